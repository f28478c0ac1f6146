//! The audit trail: append-only sequence files for each table, and a notification for each table
//! that a committed transaction touched.
//!
//! A writer holds the write lock of the database that has the notifications. It appends its actions
//! as Prepared and makes them durable, commits the notifications, and then marks the actions
//! Committed. So a notification always leads to durable bytes, and that one commit decides: readers
//! follow notifications and never look at a mark. The same commit records each file's length, so
//! whatever the next holder of the lock finds past it has no notification, and is Aborted.

mod audited;
mod connector;
#[cfg(test)]
mod crashes;
mod failure;
mod folder;
mod format;
#[cfg(fuzzing)]
pub mod fuzzing;
mod index;
mod inspect;
mod inspection;
mod read;
mod target;
mod trail;
mod write;

use std::path::Path;
use std::sync::Arc;

use afterimage_engine::{Source, Target};
use afterimage_model::{Result, Table, TableSelection};
use afterimage_settings::{Kind, Setting, Settings};

pub use audited::{Audit, AuditedConnection, Outcome, Selection};
pub use connector::AuditTrail;
pub use failure::sql_failure;
pub use format::{Action, Status};
pub use index::Notification;
pub use inspect::{Checked, Filter, Purged, Recorded};
pub use trail::Trail;

const FILE_BYTES: Setting = Setting {
    key: "trail.file_bytes",
    kind: Kind::Count,
    default: "67108864",
    help: "A trail's sequence file ends at the first commit past this size.",
};

const SETTINGS: &[Setting] = &[FILE_BYTES];

pub fn file_bytes(settings: &Settings) -> u64 {
    settings.count(&FILE_BYTES) as u64
}

fn source(folder: &Path, pipeline_name: &str, _: &Settings) -> Result<Box<dyn Source>> {
    Ok(Box::new(read::TrailSource::new(Trail::open(folder)?, pipeline_name)))
}

/// The trail is made when the pipeline is claimed, and not before.
fn target(folder: &Path, pipeline_name: &str, settings: &Settings) -> Result<Box<dyn Target>> {
    let mut target = target::TrailTarget::new(folder, pipeline_name, file_bytes(settings))?;
    target.is_reloading = settings.is_given(&afterimage_engine::RELOAD);
    Ok(Box::new(target))
}

/// The latest definitions of the selected tables.
fn tables(folder: &Path, selection: &TableSelection) -> Result<Vec<Arc<Table>>> {
    let tables = Trail::open(folder)?.select(selection)?;
    Ok(tables.into_iter().filter_map(|table| table.definition).collect())
}
