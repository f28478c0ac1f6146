//! Whether the server's log is the one that the checkpoint's position is in.
//!
//! After a failover or a restore, the same LSNs may hold other transactions, and the target has
//! some that the source has lost. A promotion starts a new timeline, and records where it left the
//! old one. A restore from a copy of the files leaves no such record. But it also puts the slot back,
//! so the log before the position can be read again, and must end with the commit that we last got.

use std::cmp::Ordering;

use afterimage_model::{Error, Result};

use super::lsn::Lsn;
use super::pgoutput::{self, Message};
use super::state::{LastCommit, Position, TableStates};
use super::{PostgresSource, version_14};
use crate::wire::{Connection, Mode, UNDEFINED_OBJECT, identifier, literal};

/// The end of what the server has flushed, and so could have sent.
pub(super) fn end_of_log(sql: &mut Connection) -> Result<Position> {
    let rows = sql.execute(
        "SELECT lsn, ('x' || left(pg_walfile_name(lsn), 8))::bit(32)::bigint,
                (extract(epoch FROM pg_postmaster_start_time()) * 1e6)::bigint
         FROM pg_current_wal_flush_lsn() AS lsn",
    )?;
    let row =
        rows.first().ok_or_else(|| Error::new("PostgreSQL did not say where its log ends"))?;
    let (lsn, timeline, server_start) = (row.get(0)?, row.get(1)?, Some(row.get(2)?));
    Ok(Position { lsn, timeline, changes_end: None, last_commit: None, server_start })
}

/// The position on the server's timeline, or `None` if the target has what that lacks.
///
/// A promoted standby may lack the end of the old log. That does no harm if the end held neither a
/// change for us nor a table's snapshot, and the position then goes back to the promotion.
pub(super) fn on_timeline(
    source: &mut PostgresSource,
    position: Position,
    states: &TableStates,
) -> Result<Option<Position>> {
    let end = end_of_log(&mut source.sql)?;
    let (shared_until, may_go_back) = match end.timeline.cmp(&position.timeline) {
        Ordering::Less => return Ok(None),
        Ordering::Equal => (end.lsn, false),
        Ordering::Greater => match promotion(source, position.timeline, end.timeline)? {
            Some(lsn) => (lsn, position.changes_end.is_some_and(|end| end <= lsn)),
            None => return Ok(None),
        },
    };
    let mut snapshots = states.values().filter_map(|state| Some(state.join_point()?.snapshot));
    let is_shared =
        (position.lsn <= shared_until || may_go_back) && snapshots.all(|it| it <= shared_until);
    let lsn = position.lsn.min(shared_until);
    let last_commit = position.last_commit.filter(|commit| commit.lsn < lsn);
    Ok(is_shared.then_some(Position { lsn, changes_end: position.changes_end, last_commit, ..end }))
}

/// Where the history of the timeline `now` leaves the timeline `former`, if it was ever on it.
fn promotion(source: &PostgresSource, former: u32, now: u32) -> Result<Option<Lsn>> {
    let mut replication = Connection::open(&source.address, Mode::Replication)?;
    let history = replication.execute(&format!("TIMELINE_HISTORY {now}"))?;
    Ok(history.iter().flat_map(|row| row.text(1).lines()).find_map(|line| {
        let mut fields = line.split_whitespace();
        (fields.next()?.parse() == Ok(former)).then(|| fields.next()?.parse().ok())?
    }))
}

/// Whether the log between the slot, which is at `confirmed`, and the position has other
/// transactions than it had. The slot must be idle, and stays where it is.
pub(super) fn is_rewritten(
    source: &mut PostgresSource,
    confirmed: Lsn,
    position: Position,
) -> Result<bool> {
    let Some(expected) = position.last_commit.filter(|_| confirmed < position.lsn) else {
        return Ok(false);
    };
    let (slot, publication) = (source.slot_name(), literal(&identifier(source.publication_name())));
    // As SQL_ASCII, text is not converted and so cannot be refused. The first byte of a Begin is 66.
    let peeked = source.sql.execute(&format!(
        "SET LOCAL client_encoding = 'SQL_ASCII';
         SELECT encode(data, 'hex') FROM pg_logical_slot_peek_binary_changes(
             '{slot}', '{}', NULL, 'proto_version', '1', 'messages', 'true',
             'publication_names', {publication}
         ) WITH ORDINALITY AS message (lsn, xid, data, place)
         WHERE get_byte(data, 0) = 66 ORDER BY place DESC LIMIT 1",
        position.lsn
    ));
    let rows = match peeked {
        Err(error) if version_14::is_about_detached_partition(&error) => return Ok(false),
        // The stream read this part of the log without that error.
        Err(error) if error.code() == Some(UNDEFINED_OBJECT) => return Ok(true),
        rows => rows.map_err(|error| error.at("cannot compare the log with the checkpoint"))?,
    };
    let found = match rows.first().map(|row| pgoutput::from_hex(row.text(0))) {
        Some(bytes) => match pgoutput::parse(&bytes)? {
            Message::Begin(commit) => Some(LastCommit::from(commit)),
            _ => None,
        },
        None => None,
    };
    Ok(found != Some(expected).filter(|commit| commit.lsn >= confirmed))
}
