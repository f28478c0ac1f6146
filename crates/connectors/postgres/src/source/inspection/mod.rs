//! What `check` and `status` ask of a PostgreSQL source.

mod backlog;
mod check;
mod privileges;
mod status;

pub use check::check;
pub use status::status;

use super::LEASE_CLASS;

/// An SQL condition. Trying for the lease instead could send a starting pipeline to standby.
fn is_leased(slot: &str) -> String {
    format!(
        "EXISTS (SELECT FROM pg_locks WHERE locktype = 'advisory' AND granted
                 AND classid = {LEASE_CLASS} AND objid = hashtext({slot})::oid)"
    )
}
