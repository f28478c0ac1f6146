//! Kafka, as the command line sees it.

use afterimage_engine::connector::{
    Capabilities, Connector, Descriptor, Endpoint, Framing, Sampling,
};
use afterimage_engine::inspection::{DryRun, Findings, ProposedRun, Status};
use afterimage_engine::{Checkpoint, Source, Target};
use afterimage_model::Result;

use crate::inbox::KafkaSource;
use crate::outbox::KafkaTarget;
use crate::{inspection, properties};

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
        Ok(at.codec.source(Box::new(KafkaSource::connect(
            at.address,
            &at.options.name,
            at.settings,
        )?)))
    }

    fn target(&self, at: &Endpoint) -> Result<Box<dyn Target>> {
        let topics = KafkaTarget::connect(at.address, &at.options.name, at.settings)?;
        at.codec.target(Box::new(topics.with_topics(at.topics.to_vec())), Framing::Broker)
    }

    fn check_source(
        &self,
        at: &Endpoint,
        run: &ProposedRun,
        findings: &mut Findings,
    ) -> Result<Sampling> {
        inspection::check_source(at.address, run, findings)
    }

    fn dry_run(
        &self,
        at: &Endpoint,
        run: &ProposedRun,
        findings: &mut Findings,
    ) -> Result<Box<dyn DryRun>> {
        let topics = inspection::check_target(at.address, at.topics, run, findings)?;
        Ok(at.codec.dry_run(topics, Framing::Broker))
    }

    fn source_status(&self, at: &Endpoint, checkpoint: Option<&Checkpoint>) -> Result<Status> {
        inspection::source_status(at.address, &at.options.name, at.settings, checkpoint)
    }

    fn is_target_leased(&self, _: &Endpoint) -> Result<Option<bool>> {
        Ok(None)
    }
}
