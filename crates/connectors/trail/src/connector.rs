//! The audit trail, as the command line sees it.

use std::sync::Arc;

use afterimage_engine::connector::{
    Capabilities, Connector, Descriptor, Endpoint, Sampling, path_in,
};
use afterimage_engine::inspection::{
    DryRun, Findings, ProposedRun, Status, check_folder, is_locked,
};
use afterimage_engine::reload::{FolderMailbox, OpenMailbox};
use afterimage_engine::{Checkpoint, Source, Target};
use afterimage_model::{Error, Result, Table, TableSelection};

use crate::folder::Folder;
use crate::inspection::{self, TrailDryRun};
use crate::read::TrailSource;
use crate::target::TrailTarget;
use crate::{FILE_BYTES, Trail, file_bytes};

pub struct AuditTrail;

impl Connector for AuditTrail {
    fn descriptor(&self) -> Descriptor {
        Descriptor {
            name: "trail",
            schemes: &["trail"],
            usage: "trail:DIR",
            extensions: &[],
            settings: &[FILE_BYTES],
        }
    }

    fn capabilities(&self, address: &str) -> Result<Capabilities> {
        if address == "trail:" {
            return Err(Error::usage("trail: needs a folder").fix("write trail:audit"));
        }
        Ok(Capabilities::default())
    }

    fn source(&self, at: &Endpoint) -> Result<Box<dyn Source>> {
        Ok(Box::new(TrailSource::new(Trail::open(path_in(at.address))?, &at.options.name)))
    }

    /// The trail is made when the pipeline claims it, and not before.
    fn target(&self, at: &Endpoint) -> Result<Box<dyn Target>> {
        let (folder, name) = (path_in(at.address), &at.options.name);
        Ok(Box::new(TrailTarget::new(folder, name, file_bytes(at.settings))?))
    }

    fn mailbox(&self, at: &Endpoint) -> Result<Option<OpenMailbox>> {
        let folder = Folder::new(path_in(at.address))?;
        let requests = folder.writer_lock_path(&at.options.name).with_extension("requests");
        Ok(Some(FolderMailbox::opener(requests, folder.0)))
    }

    fn overlaps(&self, source: &str, target: &str) -> Result<bool> {
        Ok(path_in(source) == path_in(target))
    }

    fn tables(&self, at: &Endpoint, selection: &TableSelection) -> Result<Vec<Arc<Table>>> {
        let tables = Trail::open(path_in(at.address))?.select(selection)?;
        Ok(tables.into_iter().filter_map(|table| table.definition).collect())
    }

    fn check_source(&self, _: &Endpoint, _: &ProposedRun, _: &mut Findings) -> Result<Sampling> {
        Ok(Sampling::Feed)
    }

    fn check_target(&self, at: &Endpoint, findings: &mut Findings) -> Option<Box<dyn Target>> {
        check_folder(path_in(at.address), findings);
        findings.keep(self.target(at))
    }

    fn dry_run(&self, at: &Endpoint, _: &ProposedRun, _: &mut Findings) -> Result<Box<dyn DryRun>> {
        Ok(Box::new(TrailDryRun(Trail::open(path_in(at.address)).ok())))
    }

    fn source_status(&self, at: &Endpoint, checkpoint: Option<&Checkpoint>) -> Result<Status> {
        inspection::source_status(path_in(at.address), at.options, checkpoint)
    }

    fn is_target_leased(&self, at: &Endpoint) -> Result<Option<bool>> {
        Ok(is_locked(&Folder::new(path_in(at.address))?.writer_lock_path(&at.options.name)))
    }
}
