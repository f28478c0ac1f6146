//! The metrics, in version 0.0.4 of Prometheus's text format, which every scraper reads.
//!
//! `prometheus-client` writes OpenMetrics, which declares the counter `x_total` under the name `x`.
//! A reader of 0.0.4 would take that counter for untyped. So a counter is declared here under its
//! full name, and its samples are written as a gauge's, to which the library adds no suffix.

use std::collections::BTreeSet;
use std::fmt;

use afterimage_engine::inspection::TableStatus;
use afterimage_model::TableName;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeGaugeValue, MetricEncoder, text};
use prometheus_client::metrics::MetricType::{Counter, Gauge};
use prometheus_client::registry::Registry;

use super::snapshot::{PipelineState, Snapshot};

pub fn render(snapshot: Snapshot) -> Result<String, fmt::Error> {
    let pipeline = ("pipeline".into(), escaped(&snapshot.name).into());
    let mut registry = Registry::with_prefix_and_labels("afterimage", [pipeline].into_iter());
    registry.register_collector(Box::new(snapshot));
    let mut body = String::new();
    text::encode_registry(&mut body, &registry)?;
    Ok(body)
}

impl Collector for Snapshot {
    fn encode(&self, mut out: DescriptorEncoder) -> fmt::Result {
        let help = "The version of Afterimage, as a label.";
        let mut build_info = out.encode_descriptor("build_info", help, None, Gauge)?;
        sample(&mut build_info, &[("version", env!("CARGO_PKG_VERSION"))], 1)?;

        let help = "1 for the state that this process is in.";
        let mut states = out.encode_descriptor("state", help, None, Gauge)?;
        for state in PipelineState::ALL {
            sample(&mut states, &[("state", state.name())], u32::from(state == self.state))?;
        }
        if let Some(lag) = self.lag_seconds {
            let help = "The age of the oldest transaction that the target lacks.";
            out.encode_descriptor("lag_seconds", help, None, Gauge)?.encode_gauge(&lag)?;
        }
        if let Some(bytes) = self.retained_bytes {
            let help = "The log that the source keeps for this pipeline.";
            out.encode_descriptor("source_retained_bytes", help, None, Gauge)?
                .encode_gauge(&bytes)?;
        }
        for (name, help, count) in [
            ("commits_total", "Commits at the target.", self.commits),
            (
                "transactions_total",
                "The source's transactions in those commits.",
                self.transactions,
            ),
            ("retries_total", "Attempts that ended in a transient error.", self.retries),
            ("parked_total", "Transactions and messages set aside.", self.parked),
            (
                "repeats_total",
                "Messages and changes dropped as a producer's repeats.",
                self.repeats,
            ),
        ] {
            out.encode_descriptor(name, help, None, Counter)?.encode_gauge(&count)?;
        }

        let help = "Changes committed at the target.";
        let mut changes = out.encode_descriptor("changes_total", help, None, Counter)?;
        for (name, counts) in &self.tables {
            let [schema, table] = table_labels(name);
            for (operation, count) in [
                ("load", counts.loaded),
                ("insert", counts.inserted),
                ("update", counts.updated),
                ("delete", counts.deleted),
                ("clear", counts.cleared),
            ] {
                sample(&mut changes, &[schema, table, ("operation", operation)], count)?;
            }
        }

        let help = "Reloads that the pipeline began by itself, after a change that was not logged.";
        let mut reloads = out.encode_descriptor("healing_reloads_total", help, None, Counter)?;
        for name in BTreeSet::from_iter(self.tables.keys().chain(self.healing_reloads.keys())) {
            let count = self.healing_reloads.get(name).copied().unwrap_or(0);
            sample(&mut reloads, &table_labels(name), count)?;
        }

        self.encode_load(&mut out)
    }
}

impl Snapshot {
    fn encode_load(&self, out: &mut DescriptorEncoder) -> fmt::Result {
        let Some(totals) = &self.load_totals else { return Ok(()) };
        for (name, help, figure) in [
            ("load_tables", "The tables of the unfinished load.", Some(totals.tables_total)),
            ("load_done_tables", "Those of them that are loaded.", Some(totals.tables_done)),
            ("load_overall_read_rows", "Rows read of all those tables.", Some(totals.rows_read)),
            ("load_overall_expected_rows", "An estimate of all their rows.", totals.rows_expected),
            ("load_remaining_seconds", "An estimate of the time left.", totals.seconds_left),
        ] {
            if let Some(figure) = figure {
                out.encode_descriptor(name, help, None, Gauge)?.encode_gauge(&gauge(figure))?;
            }
        }

        let help = "1 for the phase of each table of the unfinished load.";
        let mut phases = out.encode_descriptor("load_phase", help, None, Gauge)?;
        for TableStatus { name, phase, .. } in &self.load_tables {
            let [schema, table] = table_labels(name);
            sample(&mut phases, &[schema, table, ("phase", phase.name())], 1)?;
        }

        let help = "Rows read of each table that is being loaded.";
        let mut read = out.encode_descriptor("load_read_rows", help, None, Gauge)?;
        for load in &self.loads {
            sample(&mut read, &table_labels(&load.table), gauge(load.rows_read))?;
        }
        let help = "The source's estimate of that table's rows, or 0.";
        let mut expected = out.encode_descriptor("load_expected_rows", help, None, Gauge)?;
        for load in &self.loads {
            sample(&mut expected, &table_labels(&load.table), gauge(load.rows_expected))?;
        }
        Ok(())
    }
}

/// The library refuses a number above this, and a source's estimate may be anything.
fn gauge(figure: u64) -> i64 {
    figure.try_into().unwrap_or(i64::MAX)
}

fn table_labels(name: &TableName) -> [(&str, &str); 2] {
    [("schema", &name.schema), ("table", &name.table)]
}

fn sample(
    metric: &mut MetricEncoder,
    labels: &[(&str, &str)],
    value: impl EncodeGaugeValue,
) -> fmt::Result {
    let labels = Vec::from_iter(labels.iter().map(|&(name, text)| (name, escaped(text))));
    metric.encode_family(&labels)?.encode_gauge(&value)
}

/// The library writes a label's value as it is, and a table's name may hold any character.
fn escaped(label: &str) -> String {
    label.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n")
}
