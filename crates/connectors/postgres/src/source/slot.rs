//! The replication slot, and whether it still holds everything after our position.

use std::time::{Duration, Instant};

use afterimage_engine::Outlet;
use afterimage_model::{Error, Result};

use super::lsn::Lsn;
use super::state::Position;
use crate::wire::Connection;

const OBJECT_IN_USE: &str = "55006";
const UNDEFINED_OBJECT: &str = "42704";

/// Its name needs no quoting.
pub(super) struct Slot<'a>(pub &'a str);

pub(super) struct SlotStatus {
    pub is_in_this_database: bool,
    /// `None` if the slot cannot be read from.
    pub confirmed: Option<Lsn>,
}

impl Slot<'_> {
    pub fn status(&self, sql: &mut Connection) -> Result<Option<SlotStatus>> {
        let rows = sql.query(
            "SELECT database = current_database(), confirmed_flush_lsn,
                    plugin = 'pgoutput' AND wal_status IS DISTINCT FROM 'lost'
             FROM pg_replication_slots WHERE slot_name = $1",
            &[self.0],
        )?;
        Ok(rows.first().map(|row| SlotStatus {
            is_in_this_database: row.is_true(0),
            confirmed: row.get(1).ok().filter(|_| row.is_true(2)),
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
        let kind = if temporary { "TEMPORARY LOGICAL" } else { "LOGICAL" };
        replication.queue_sql(&format!(
            "CREATE_REPLICATION_SLOT {} {kind} pgoutput USE_SNAPSHOT",
            self.0
        ))?;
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

    /// A walsender that has just lost its client keeps the slot for a moment.
    pub fn remove(&self, sql: &mut Connection) -> Result<()> {
        let deadline = Instant::now() + Duration::from_secs(5);
        loop {
            match sql.query("SELECT pg_drop_replication_slot($1)", &[self.0]) {
                Err(error) if error.code() == Some(OBJECT_IN_USE) && Instant::now() < deadline => {
                    std::thread::sleep(Duration::from_millis(50));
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
    let rows = sql.execute(
        "SET synchronous_commit = local; SELECT pg_logical_emit_message(true, 'afterimage.marker', '')",
    )?;
    rows.first().ok_or_else(|| Error::new("PostgreSQL wrote no marker"))?.get(0)
}

/// The end of the server's log.
pub(super) fn end_of_log(replication: &mut Connection) -> Result<Position> {
    let rows = replication.execute("IDENTIFY_SYSTEM")?;
    let row = rows.first().ok_or_else(|| Error::new("PostgreSQL did not identify itself"))?;
    Ok(Position { timeline: row.get(1)?, lsn: row.get(2)? })
}

/// Whether the server's history runs through `position`. After a restore or a failover it may not,
/// and the target then holds transactions that the source has lost.
pub(super) fn history_includes(replication: &mut Connection, position: Position) -> Result<bool> {
    let end = end_of_log(replication)?;
    if end.timeline <= position.timeline {
        return Ok(end.timeline == position.timeline && end.lsn >= position.lsn);
    }
    let history = replication.execute(&format!("TIMELINE_HISTORY {}", end.timeline))?;
    Ok(history.iter().flat_map(|row| row.text(1).lines()).any(|line| {
        let mut fields = line.split_whitespace();
        fields.next().and_then(|timeline| timeline.parse().ok()) == Some(position.timeline)
            && fields.next().and_then(|left_at| left_at.parse().ok()) >= Some(position.lsn)
    }))
}
