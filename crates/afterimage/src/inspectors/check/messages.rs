//! Runs the format's encoder, and sends nothing.

use std::collections::BTreeSet;
use std::sync::Arc;

use afterimage_engine::inspection::{DryOutbox, Finding, Findings, Rehearsal, TableLoad};
use afterimage_model::message::{
    Encoder, Message, MessageSink, Registration, Route, SchemaRegistry,
};
use afterimage_model::{Event, Occupancy, Result, TableName, Transaction};
use afterimage_settings::Settings;

use crate::endpoint::Endpoint;
use crate::job::Job;
use crate::settings::TARGET;

const PIPELINE_ID: &str = "00000000-0000-4000-8000-000000000000";

pub(super) struct MessageRehearsal {
    settings: Settings,
    registry: Option<Arc<dyn SchemaRegistry>>,
    /// One that has failed is not used again.
    encoder: Option<Box<dyn Encoder>>,
    outbox: Box<dyn DryOutbox>,
    refused: BTreeSet<TableName>,
}

impl MessageRehearsal {
    pub fn boxed(job: &Job, outbox: Box<dyn DryOutbox>) -> Result<Box<dyn Rehearsal>> {
        let settings = job.settings.clone();
        let is_file = matches!(Endpoint::from_setting(&settings, &TARGET)?, Endpoint::Messages(_));
        #[cfg(feature = "registry")]
        let registry = afterimage_registry::from_settings(&settings)?;
        #[cfg(not(feature = "registry"))]
        let registry = None;
        let registry = registry.filter(|_| !is_file && afterimage_formats::is_avro(&settings));
        Ok(Box::new(Self { settings, registry, encoder: None, outbox, refused: BTreeSet::new() }))
    }

    fn new_encoder(&self) -> Result<Box<dyn Encoder>> {
        let mut encoder = match self.registry.clone() {
            Some(registry) => afterimage_formats::framed_avro_encoder(
                &self.settings,
                Arc::new(ReadOnly(registry)),
            ),
            None => afterimage_formats::encoder(&self.settings),
        }?;
        encoder.resume(PIPELINE_ID, None).map(|()| encoder)
    }

    /// Each change goes alone, so that its message is the smallest that could hold it.
    fn encode(&mut self, event: &Event) -> Result<()> {
        let mut encoder = self.encoder.take().map_or_else(|| self.new_encoder(), Ok)?;
        let bounds = [Event::Begin(Transaction::default()), Event::End];
        let [begin, end] = bounds.map(|it| matches!(event, Event::Change(_)).then_some(it));
        for event in begin.iter().chain([event]).chain(&end) {
            encoder.encode(event, &mut *self.outbox)?;
        }
        encoder.flush(&mut *self.outbox)?;
        self.encoder = Some(encoder);
        Ok(())
    }
}

impl Rehearsal for MessageRehearsal {
    fn take(
        &mut self,
        event: &Event,
        load: Option<&TableLoad>,
        findings: &mut Findings,
    ) -> Result<()> {
        let Some(table) = event.table().filter(|it| !self.refused.contains(&it.name)) else {
            return Ok(());
        };
        if matches!(event, Event::Create(_, Occupancy::MustBeEmpty))
            && load.is_none_or(|load| load.is_first_run)
            && self.outbox.has_earlier_messages(&table.name)?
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
        self.outbox.finish(findings);
    }
}

/// A transport with one place for all messages.
pub(super) struct OneRoute(pub Route);

impl MessageSink for OneRoute {
    fn route(&mut self, _: &TableName) -> Result<Route> {
        Ok(self.0)
    }

    fn send(&mut self, _: Route, _: Message) -> Result<()> {
        Ok(())
    }
}

impl DryOutbox for OneRoute {}

#[derive(Debug)]
struct ReadOnly(Arc<dyn SchemaRegistry>);

impl SchemaRegistry for ReadOnly {
    fn schema(&self, id: u32) -> Result<String> {
        self.0.schema(id)
    }

    fn latest(&self, subject: &str) -> Result<Option<String>> {
        self.0.latest(subject)
    }

    fn register(&self, _: &str, _: &str) -> Result<Registration> {
        Ok(Registration::Accepted(0))
    }
}
