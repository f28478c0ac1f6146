//! The replication slot, and whether it still holds everything after our position.

use std::time::{Duration, Instant};

use afterimage_engine::Outlet;
use afterimage_model::{Error, Result};

use super::lsn::Lsn;
use crate::wire::{Connection, UNDEFINED_OBJECT};

const OBJECT_IN_USE: &str = "55006";
/// The first version that can copy a logical slot to its standbys.
pub(super) const FIRST_WITH_FAILOVER: u32 = 17;

/// Its name needs no quoting.
pub(super) struct Slot<'a>(pub &'a str);

pub(super) struct SlotStatus {
    pub is_in_this_database: bool,
    /// `None` if the slot cannot be read from.
    pub confirmed: Option<Lsn>,
    /// Whether the server could copy it to a standby, and has not been asked to.
    pub lacks_failover: bool,
}

impl Slot<'_> {
    pub fn status(&self, sql: &mut Connection) -> Result<Option<SlotStatus>> {
        let rows = sql.query(
            "SELECT database = current_database(), confirmed_flush_lsn,
                    plugin = 'pgoutput' AND wal_status IS DISTINCT FROM 'lost',
                    to_jsonb(s) ->> 'failover' = 'false'
             FROM pg_replication_slots s WHERE slot_name = $1",
            &[self.0],
        )?;
        Ok(rows.first().map(|row| SlotStatus {
            is_in_this_database: row.is_true(0),
            confirmed: row.get(1).ok().filter(|_| row.is_true(2)),
            lacks_failover: row.is_true(3),
        }))
    }

    pub fn taken(&self) -> Error {
        Error::new(format!("the slot {} exists, and this pipeline did not make it", self.0))
            .fix("choose another --name: all the databases of a server share its slots")
    }

    /// Makes the slot, and leaves `replication` in a transaction that sees exactly what was
    /// committed before the returned LSN. `None` if a stop came first.
    ///
    /// This waits for every open write in the cluster, so our own target must have committed.
    pub fn create(
        &self,
        replication: &mut Connection,
        temporary: bool,
        outlet: &Outlet,
    ) -> Result<Option<Lsn>> {
        replication.execute("BEGIN READ ONLY ISOLATION LEVEL REPEATABLE READ")?;
        let options = match replication.major_version() {
            _ if temporary => "TEMPORARY LOGICAL pgoutput USE_SNAPSHOT",
            FIRST_WITH_FAILOVER.. => "LOGICAL pgoutput (SNAPSHOT 'use', FAILOVER true)",
            _ => "LOGICAL pgoutput USE_SNAPSHOT",
        };
        replication.queue_sql(&format!("CREATE_REPLICATION_SLOT {} {options}", self.0))?;
        replication.send()?;
        let mut quiet_since = Some(Instant::now());
        while !replication.has_message() {
            replication.wait()?;
            if outlet.stopping() {
                return Ok(None);
            }
            if quiet_since.take_if(|since| since.elapsed() > Duration::from_secs(3)).is_some() {
                tracing::info!(
                    "waiting for the source's open transactions to end, to take a snapshot"
                );
            }
        }
        let reply = replication.finish().map_err(|error| error.at("cannot make a slot"))?;
        reply.rows.first().ok_or_else(|| Error::new("PostgreSQL made no slot"))?.get(1).map(Some)
    }

    /// For a slot that an earlier version of ours, or of the server, has made.
    pub fn allow_failover(&self, sql: &mut Connection, replication: &mut Connection) -> Result<()> {
        if self.status(sql)?.is_some_and(|status| status.lacks_failover) {
            replication.execute(&format!("ALTER_REPLICATION_SLOT {} (FAILOVER true)", self.0))?;
        }
        Ok(())
    }

    /// A walsender that has just lost its client keeps the slot for a moment.
    pub fn remove(&self, sql: &mut Connection) -> Result<()> {
        let deadline = Instant::now() + Duration::from_secs(5);
        loop {
            match sql.query("SELECT pg_drop_replication_slot($1)", &[self.0]) {
                Err(error) if error.code() == Some(OBJECT_IN_USE) && Instant::now() < deadline => {
                    std::thread::sleep(Duration::from_millis(50));
                }
                Err(error) if error.code() == Some(OBJECT_IN_USE) => {
                    return Err(error.fix("stop the program that reads the slot, and run again"));
                }
                Err(error) if error.code() != Some(UNDEFINED_OBJECT) => return Err(error),
                _ => return Ok(()),
            }
        }
    }
}

/// An LSN after every commit so far, that the stream is sure to reach. The end of the log is not
/// that: the server sends only what is flushed, and need not flush a quiet log's tail.
pub(super) fn marker(sql: &mut Connection) -> Result<Lsn> {
    let rows = sql.execute("SELECT pg_logical_emit_message(true, 'afterimage.marker', '')")?;
    rows.first().ok_or_else(|| Error::new("PostgreSQL wrote no marker"))?.get(0)
}
