//! Prometheus's text format.

use std::fmt::Display;

use afterimage_engine::Counts;

use super::snapshot::{Snapshot, State};

pub fn render(now: &Snapshot) -> String {
    let mut out = Exposition { text: String::new(), pipeline: now.name, family: "" };
    out.family("build_info", "The version of Afterimage, as a label.");
    out.sample(&[("version", env!("CARGO_PKG_VERSION"))], 1);
    out.family("state", "1 for the state that this process is in.");
    for state in State::ALL {
        out.sample(&[("state", state.name())], u8::from(state == now.state));
    }
    if let Some(lag) = now.lag_seconds {
        out.family("lag_seconds", "The age of the oldest transaction that the target lacks.");
        out.sample(&[], lag);
    }
    if let Some(bytes) = now.retained_bytes {
        out.family("source_retained_bytes", "The log that the source keeps for this pipeline.");
        out.sample(&[], bytes);
    }
    for (name, help, count) in [
        ("commits_total", "Commits at the target.", now.commits),
        ("transactions_total", "The source's transactions in those commits.", now.transactions),
        ("retries_total", "Attempts that ended in a passing error.", now.retries),
        ("parked_total", "Transactions and messages set aside.", now.parked),
    ] {
        out.family(name, help);
        out.sample(&[], count);
    }
    out.family("changes_total", "Changes committed at the target.");
    for (name, counts) in &now.tables {
        for (operation, count) in by_operation(*counts) {
            let (schema, table) = (name.schema.as_str(), name.table.as_str());
            out.sample(&[("schema", schema), ("table", table), ("operation", operation)], count);
        }
    }
    if let Some(load) = &now.load {
        let labels = [("schema", load.table.schema.as_str()), ("table", load.table.table.as_str())];
        out.family("load_read_rows", "Rows read of the table that is being loaded.");
        out.sample(&labels, load.rows_read);
        out.family("load_expected_rows", "The source's estimate of that table's rows, or 0.");
        out.sample(&labels, load.rows_expected);
    }
    out.text
}

fn by_operation(counts: Counts) -> [(&'static str, u64); 5] {
    [
        ("load", counts.loaded),
        ("insert", counts.inserted),
        ("update", counts.updated),
        ("delete", counts.deleted),
        ("clear", counts.cleared),
    ]
}

struct Exposition<'a> {
    text: String,
    pipeline: &'a str,
    family: &'static str,
}

impl Exposition<'_> {
    fn family(&mut self, name: &'static str, help: &str) {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        self.family = name;
        self.text += &format!("# HELP afterimage_{name} {help}\n# TYPE afterimage_{name} {kind}\n");
    }

    fn sample(&mut self, labels: &[(&str, &str)], value: impl Display) {
        let pipeline = [("pipeline", self.pipeline)];
        let labels = pipeline.iter().chain(labels).map(|(name, text)| {
            let text = text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
            format!("{name}=\"{text}\"")
        });
        let labels = labels.collect::<Vec<_>>().join(",");
        self.text += &format!("afterimage_{}{{{labels}}} {value}\n", self.family);
    }
}
