//! Files, folders and standard streams, as the command line sees them.

use std::path::{Path, PathBuf};

use afterimage_engine::connector::{
    Capabilities, Connector, Descriptor, Endpoint, Framing, Sampling,
};
use afterimage_engine::inspection::{
    DryRun, Findings, ProposedRun, SingleRoute, Status, check_file, check_folder, is_locked,
};
use afterimage_engine::reload::{FolderMailbox, OpenMailbox};
use afterimage_engine::transport::MessageTarget;
use afterimage_engine::{Checkpoint, Source, Target};
use afterimage_model::message::Route;
use afterimage_model::{Error, Result};

use crate::extracts::{Extracts, start_of};
use crate::folder::{self, FolderTarget, Store};
use crate::sidecar::REQUESTS_ENDING;
use crate::source::FileSource;
use crate::stream_target::StreamTarget;
use crate::target::FileTarget;
use crate::{file_error, inspection, is_stream, listing};

pub struct Files;

fn is_folder(address: &str) -> bool {
    address.ends_with('/')
}

impl Connector for Files {
    fn descriptor(&self) -> Descriptor {
        Descriptor { name: "file", settings: folder::SETTINGS, ..Descriptor::default() }
    }

    fn capabilities(&self, address: &str) -> Result<Capabilities> {
        Ok(Capabilities {
            framing: Some(if is_folder(address) { Framing::Folder } else { Framing::File }),
            is_stream: !is_folder(address) && is_stream(address.as_ref()),
            is_standard_stream: address == "-",
            ..Capabilities::default()
        })
    }

    fn source(&self, at: &Endpoint) -> Result<Box<dyn Source>> {
        let path = Path::new(at.address);
        let is_extract =
            |file: &PathBuf| at.codec.is_extract(&file.to_string_lossy(), &|| start_of(file));
        if listing::list(path)?.iter().any(is_extract) {
            return at.codec.extract_source(Box::new(Extracts(path.into())));
        }
        Ok(at.codec.source(Box::new(FileSource::new(path, at.codec.framers()))))
    }

    fn target(&self, at: &Endpoint) -> Result<Box<dyn Target>> {
        let path = Path::new(at.address);
        // The limit is the readers', so that whatever is written can be read.
        let size_fix = "raise --max-message-bytes, for the file's readers too";
        let route = Route { number: 0, size_limit: at.codec.max_message_bytes(), size_fix };
        if is_folder(at.address) {
            return at.codec.target(Box::new(FolderTarget::new(at, route)?), Framing::Folder);
        } else if path.is_dir() {
            return Err(Error::usage(format!("cannot write to {}", path.display())).fix(format!(
                "name a plain file, or write {}/ for a folder of files",
                path.display()
            )));
        } else if path.extension().is_some_and(|ending| ending == "gz" || ending == "zst") {
            return Err(Error::usage(format!("cannot write to {}", path.display()))
                .fix("name a plain file, or a folder such as out/ with folder.compression"));
        }
        let file: Box<dyn MessageTarget> = if is_stream(path) {
            Box::new(StreamTarget::open(path, route)?)
        } else {
            Box::new(FileTarget::new(path, &at.options.name, route)?)
        };
        at.codec.target(file, Framing::File)
    }

    fn mailbox(&self, at: &Endpoint) -> Result<Option<OpenMailbox>> {
        if at.capabilities.is_stream {
            return Ok(None);
        }
        let path = Path::new(at.address);
        if is_folder(at.address) {
            let store = Store::at(path)?;
            return Ok(Some(FolderMailbox::opener(store.requests(), store.root)));
        }
        let file = std::path::absolute(path).map_err(|error| file_error("find", path, error))?;
        Ok(Some(FolderMailbox::opener(file.with_added_extension(REQUESTS_ENDING), file)))
    }

    fn overlaps(&self, source: &str, target: &str) -> Result<bool> {
        let paths = std::path::absolute(source).ok().zip(std::path::absolute(target).ok());
        Ok(target != "-" && paths.is_some_and(|(source, target)| target.starts_with(source)))
    }

    fn require_source(&self, at: &Endpoint) -> Result<()> {
        let path = Path::new(at.address);
        if is_stream(path) {
            return Ok(());
        }
        path.metadata().map(drop).map_err(|error| file_error("read", path, error))
    }

    fn check_source(&self, at: &Endpoint, _: &ProposedRun, _: &mut Findings) -> Result<Sampling> {
        Ok(if at.capabilities.is_stream { Sampling::Destructive } else { Sampling::Feed })
    }

    fn check_target(&self, at: &Endpoint, findings: &mut Findings) -> Option<Box<dyn Target>> {
        let can_open = match at.capabilities {
            Capabilities { is_standard_stream: true, .. } => true,
            Capabilities { is_stream: true, .. } => {
                findings.unchecked.push("the target, as opening a pipe may wait for its reader");
                false
            }
            Capabilities { framing: Some(Framing::Folder), .. } => {
                check_folder(at.address.as_ref(), findings);
                true
            }
            Capabilities { is_stream: false, .. } => check_file(at.address.as_ref(), findings),
        };
        can_open.then(|| findings.keep(self.target(at)))?
    }

    fn dry_run(
        &self,
        at: &Endpoint,
        _: &ProposedRun,
        findings: &mut Findings,
    ) -> Result<Box<dyn DryRun>> {
        if is_folder(at.address) {
            findings.keep(Store::at(at.address.as_ref())?.check_is_free(&at.options.name));
        } else if !at.capabilities.is_stream {
            inspection::check_target(at.address.as_ref(), findings)?;
        }
        let size_limit = at.codec.max_message_bytes();
        let route = Route { number: 0, size_limit, size_fix: "raise --max-message-bytes" };
        Ok(at.codec.dry_run(
            Box::new(SingleRoute(route)),
            at.capabilities.framing.unwrap_or(Framing::File),
        ))
    }

    fn source_status(&self, _: &Endpoint, checkpoint: Option<&Checkpoint>) -> Result<Status> {
        inspection::source_status(checkpoint)
    }

    fn is_target_leased(&self, at: &Endpoint) -> Result<Option<bool>> {
        Ok(is_locked(at.address.as_ref()))
    }
}
