//! The audit trail, as the command line sees it.

use std::sync::Arc;

use afterimage_engine::connector::{
    Capabilities, Connector, Descriptor, Endpoint, Sampling, path_in,
};
use afterimage_engine::inspection::{DryRun, Findings, ProposedRun, Status, check_folder};
use afterimage_engine::{Checkpoint, Source, Target};
use afterimage_model::{Error, Result, Table, TableSelection};

use crate::inspection;

pub struct AuditTrail;

impl Connector for AuditTrail {
    fn descriptor(&self) -> Descriptor {
        Descriptor {
            name: "trail",
            schemes: &["trail"],
            usage: "trail:DIR",
            extensions: &[],
            settings: crate::SETTINGS,
        }
    }

    fn capabilities(&self, address: &str) -> Result<Capabilities> {
        if address == "trail:" {
            return Err(Error::usage("trail: needs a folder").fix("write trail:audit"));
        }
        Ok(Capabilities::default())
    }

    fn source(&self, at: &Endpoint) -> Result<Box<dyn Source>> {
        crate::source(path_in(at.address), &at.options.name, at.settings)
    }

    fn target(&self, at: &Endpoint) -> Result<Box<dyn Target>> {
        crate::target(path_in(at.address), &at.options.name, at.settings)
    }

    fn overlaps(&self, source: &str, target: &str) -> Result<bool> {
        Ok(path_in(source) == path_in(target))
    }

    fn tables(&self, at: &Endpoint, selection: &TableSelection) -> Result<Vec<Arc<Table>>> {
        crate::tables(path_in(at.address), selection)
    }

    fn check_source(&self, _: &Endpoint, _: &ProposedRun, _: &mut Findings) -> Result<Sampling> {
        Ok(Sampling::Feed)
    }

    fn check_target(&self, at: &Endpoint, findings: &mut Findings) -> Option<Box<dyn Target>> {
        check_folder(path_in(at.address), findings);
        findings.keep(self.target(at))
    }

    fn dry_run(&self, at: &Endpoint, _: &ProposedRun, _: &mut Findings) -> Result<Box<dyn DryRun>> {
        Ok(inspection::dry_run(path_in(at.address)))
    }

    fn source_status(&self, at: &Endpoint, checkpoint: Option<&Checkpoint>) -> Result<Status> {
        inspection::source_status(path_in(at.address), at.options, checkpoint)
    }

    fn is_target_leased(&self, at: &Endpoint) -> Result<Option<bool>> {
        Ok(inspection::target_is_leased(path_in(at.address), &at.options.name))
    }
}
