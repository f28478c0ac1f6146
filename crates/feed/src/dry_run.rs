//! For `check`: runs the format's encoder, and sends nothing.

use std::collections::BTreeSet;

use afterimage_engine::inspection::{DryRun, DryRunSink, Finding, Findings, TableLoad};
use afterimage_model::message::Encoder;
use afterimage_model::{Event, Occupancy, Result, TableName, Transaction};

const PIPELINE_ID: &str = "00000000-0000-4000-8000-000000000000";

type Encoders = Box<dyn Fn() -> Result<Box<dyn Encoder>> + Send>;

pub struct FeedDryRun {
    encoders: Encoders,
    /// `None` after an error, since an encoder that has failed cannot be used again.
    encoder: Option<Box<dyn Encoder>>,
    transport: Box<dyn DryRunSink>,
    refused: BTreeSet<TableName>,
    has_untried_rows: bool,
}

impl FeedDryRun {
    pub fn new(encoders: Encoders, transport: Box<dyn DryRunSink>) -> Self {
        Self {
            encoders,
            encoder: None,
            transport,
            refused: BTreeSet::new(),
            has_untried_rows: false,
        }
    }

    fn new_encoder(&self) -> Result<Box<dyn Encoder>> {
        let mut encoder = (self.encoders)()?;
        encoder.resume(PIPELINE_ID, None).map(|()| encoder)
    }

    /// Each change goes alone, so that its message is the smallest that could hold it.
    fn encode(&mut self, event: &Event) -> Result<()> {
        let mut encoder = self.encoder.take().map_or_else(|| self.new_encoder(), Ok)?;
        if matches!(event, Event::Change(it) if encoder.joins_rows_of(&it.table.name)) {
            (self.encoder, self.has_untried_rows) = (Some(encoder), true);
            return Ok(());
        }
        let bounds = [Event::Begin(Transaction::default()), Event::End];
        let [begin, end] = bounds.map(|it| matches!(event, Event::Change(_)).then_some(it));
        for event in begin.iter().chain([event]).chain(&end) {
            encoder.encode(event, &mut *self.transport)?;
        }
        encoder.flush(&mut *self.transport)?;
        self.encoder = Some(encoder);
        Ok(())
    }
}

impl DryRun for FeedDryRun {
    fn take(
        &mut self,
        event: &Event,
        load: Option<&TableLoad>,
        findings: &mut Findings,
    ) -> Result<()> {
        let Some(table) = event.table().filter(|it| !self.refused.contains(&it.name)) else {
            return Ok(());
        };
        if let Event::Create(_, occupancy) = event
            && findings.keep(self.transport.admit_table(&table.name, *occupancy)).is_none()
        {
            self.refused.insert(table.name.clone());
            return Ok(());
        }
        if matches!(event, Event::Create(_, Occupancy::MustBeEmpty))
            && load.is_none_or(|load| load.is_first_run)
            && self.transport.has_earlier_messages(&table.name)?
        {
            let message =
                "it has messages from before this pipeline, so its readers may hold old rows";
            let advice = "that sends only changes; one run with --reload would have them clear \
                          each table, and send every row";
            findings.problem(Finding::new(message).option(&["--load", "skip"]).advice(advice));
        }
        if findings.keep(self.encode(event)).is_none() {
            self.refused.insert(table.name.clone());
        }
        Ok(())
    }

    fn finish(&mut self, findings: &mut Findings) {
        if self.has_untried_rows {
            findings.unchecked.push("the writing of records that are made of several tables' rows");
        }
        self.transport.finish(findings);
    }
}
