//! Makes up for a fault of PostgreSQL 14.
//!
//! Its replication connection works out once under which table it publishes a partition, and keeps
//! that answer when the partition is attached or detached. It then leaves out the changes of a
//! partition that has come, and sends those of one that has gone as its former parent's.

use afterimage_engine::Owner;
use afterimage_model::{Error, Result};

use super::catalog_snapshot::CatalogSnapshot;
use super::publication::Publication;
use super::{continuity, sampling};
use crate::wire::Connection;

const DATATYPE_MISMATCH: &str = "42804";

/// Whether the stream needs a new connection, as a partition was attached or detached since `seen`.
pub(super) fn is_misled(
    sql: &mut Connection,
    (seen, written): (&CatalogSnapshot, impl Iterator<Item = u32>),
    now: &CatalogSnapshot,
) -> Result<bool> {
    if !is_affected(sql) {
        return Ok(false);
    }
    let mut is_misled = false;
    for oid in seen.parts.keys().copied().chain(written).filter(|it| !now.parts.contains_key(it)) {
        is_misled |= continuity::exists(sql, oid)?;
    }
    for (&oid, part) in &now.parts {
        is_misled |= match seen.parts.get(&oid) {
            Some(was) => was.attached_by != part.attached_by,
            None => !sampling::was_created_as_partition(sql, oid)?,
        };
    }
    Ok(is_misled)
}

pub(super) fn reconnection() -> Error {
    Error::transient(
        "PostgreSQL 14 needs a new connection after a partition is attached or detached",
    )
}

/// Has the stream work the answers out again from here on, for a table that is about to be loaded.
pub(super) fn refresh(sql: &mut Connection, publication: Publication, owner: &Owner) -> Result<()> {
    if is_affected(sql) { publication.touch(sql, owner) } else { Ok(()) }
}

/// The server fails when a detached partition's columns have come to differ from its parent's.
pub(super) fn is_about_detached_partition(error: &Error) -> bool {
    error.code() == Some(DATATYPE_MISMATCH)
}

pub(super) fn explain(error: Error) -> Error {
    if is_about_detached_partition(&error) { reconnection() } else { error }
}

pub(super) fn is_affected(sql: &Connection) -> bool {
    sql.major_version() < 15
}
