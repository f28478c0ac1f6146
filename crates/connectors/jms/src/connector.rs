//! JMS brokers, as the command line sees them.

use afterimage_engine::connector::{
    Capabilities, Connector, Descriptor, Endpoint, Framing, Sampling,
};
use afterimage_engine::inspection::{DryRun, Findings, ProposedRun, SingleRoute, Status};
use afterimage_engine::reload::OpenMailbox;
use afterimage_engine::transport::MessageTarget;
use afterimage_engine::{Checkpoint, Lease, Source, Target};
use afterimage_model::Result;

use crate::source::JmsSource;
use crate::target::{JmsTarget, ROUTE};
use crate::{address, mailbox};

pub struct Jms;

impl Connector for Jms {
    fn descriptor(&self) -> Descriptor {
        Descriptor {
            name: "jms",
            schemes: &["jms", "jmss", "failover"],
            usage: "jms://HOST:PORT/queue/NAME",
            extensions: &[],
            settings: address::SETTINGS,
        }
    }

    fn capabilities(&self, _: &str) -> Result<Capabilities> {
        Ok(Capabilities { framing: Some(Framing::Broker), ..Capabilities::default() })
    }

    fn source(&self, at: &Endpoint) -> Result<Box<dyn Source>> {
        Ok(at.codec.source(Box::new(JmsSource::connect(at)?)))
    }

    fn target(&self, at: &Endpoint) -> Result<Box<dyn Target>> {
        at.codec.target(Box::new(JmsTarget::connect(at)?), Framing::Broker)
    }

    fn mailbox(&self, at: &Endpoint) -> Result<Option<OpenMailbox>> {
        mailbox::opener(at).map(Some)
    }

    fn check_source(
        &self,
        at: &Endpoint,
        run: &ProposedRun,
        findings: &mut Findings,
    ) -> Result<Sampling> {
        findings.keep(JmsSource::connect(at)?.check(run));
        Ok(Sampling::Destructive)
    }

    fn dry_run(
        &self,
        at: &Endpoint,
        _: &ProposedRun,
        findings: &mut Findings,
    ) -> Result<Box<dyn DryRun>> {
        let checked = JmsTarget::connect(at)?.check(findings);
        findings.keep(checked);
        Ok(at.codec.dry_run(Box::new(SingleRoute(ROUTE)), Framing::Broker))
    }

    fn source_status(&self, _: &Endpoint, _: Option<&Checkpoint>) -> Result<Status> {
        let notes = vec!["the lag is not known; the broker's console shows it".to_owned()];
        Ok(Status { notes, ..Status::default() })
    }

    fn is_target_leased(&self, at: &Endpoint) -> Result<Option<bool>> {
        Ok(Some(JmsTarget::connect(at)?.lease()? == Lease::Busy))
    }

    fn latest_checkpoint(&self, at: &Endpoint, _: Checkpoint) -> Result<Option<Checkpoint>> {
        if self.is_target_leased(at)? == Some(true) {
            return Ok(None);
        }
        JmsTarget::connect(at)?.browse_checkpoint()
    }
}
