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
mod error;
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

use afterimage_settings::{Kind, Setting, Settings};

pub use audited::{Audit, AuditedConnection, Outcome, Selection};
pub use connector::AuditTrail;
pub use error::sql_error;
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

pub fn file_bytes(settings: &Settings) -> u64 {
    settings.count(&FILE_BYTES) as u64
}
