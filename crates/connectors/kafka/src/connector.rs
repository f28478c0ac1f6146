//! Kafka, as the command line sees it.

use afterimage_engine::connector::{
    Capabilities, Connector, Descriptor, Endpoint, Framing, Sampling,
};
use afterimage_engine::inspection::{DryRun, Findings, ProposedRun, Status};
use afterimage_engine::reload::OpenMailbox;
use afterimage_engine::{Checkpoint, Source, Target};
use afterimage_model::Result;

use crate::source::KafkaSource;
use crate::target::KafkaTarget;
use crate::{inspection, mailbox, properties};

pub struct Kafka;

impl Connector for Kafka {
    fn descriptor(&self) -> Descriptor {
        Descriptor {
            name: "kafka",
            schemes: &["kafka"],
            usage: "kafka://HOST:PORT/TOPIC",
            extensions: &[],
            settings: properties::SETTINGS,
        }
    }

    fn capabilities(&self, _: &str) -> Result<Capabilities> {
        Ok(Capabilities { framing: Some(Framing::Broker), ..Capabilities::default() })
    }

    fn source(&self, at: &Endpoint) -> Result<Box<dyn Source>> {
        Ok(at.codec.source(Box::new(KafkaSource::connect(at)?)))
    }

    fn target(&self, at: &Endpoint) -> Result<Box<dyn Target>> {
        at.codec.target(Box::new(KafkaTarget::connect(at)?), Framing::Broker)
    }

    fn mailbox(&self, at: &Endpoint) -> Result<Option<OpenMailbox>> {
        mailbox::opener(at).map(Some)
    }

    fn check_source(
        &self,
        at: &Endpoint,
        _: &ProposedRun,
        findings: &mut Findings,
    ) -> Result<Sampling> {
        inspection::check_source(at, findings)
    }

    fn dry_run(
        &self,
        at: &Endpoint,
        _: &ProposedRun,
        findings: &mut Findings,
    ) -> Result<Box<dyn DryRun>> {
        let topics = inspection::check_target(at, findings)?;
        Ok(at.codec.dry_run(topics, Framing::Broker))
    }

    fn source_status(&self, at: &Endpoint, checkpoint: Option<&Checkpoint>) -> Result<Status> {
        inspection::source_status(at, checkpoint)
    }

    fn is_target_leased(&self, _: &Endpoint) -> Result<Option<bool>> {
        Ok(None)
    }
}
