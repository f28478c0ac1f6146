//! Decides whether this server's log goes on from the checkpoint.

use afterimage_capture::log_gap;
use afterimage_model::{ErrorKind, Result};

use super::MysqlSource;
use super::position::Position;
use crate::binlog::{Dump, GtidSet, event};
use crate::connection::Flavor;
use crate::quote::literal;

const RESTORED: &str = "the server's log was reset, or the server restored or replaced";
const LACKS: &str = "the server lacks transactions that the target has";

/// Returns the position as it is on this server, or fails with a gap.
pub(super) fn check(source: &mut MysqlSource, position: Position) -> Result<Position> {
    let now = Position::end_of_log(&mut source.sql)?;
    let files = source.sql.rows("SHOW BINARY LOGS")?;
    let oldest = files.first().map_or("", |file| file.text(0));
    let is_same_server = now.server == position.server;
    if is_same_server {
        let listed = files.iter().find(|file| file.text(0) == position.file);
        let is_listed = listed.is_some();
        // A server begins a new file at each start, so one that was restored in part stays short.
        let is_short = listed
            .map(|file| file.get::<u64>(1))
            .transpose()?
            .is_some_and(|it| it < position.offset);
        let time = is_listed.then(|| Dump::time_of(&source.address, &position.file)).transpose()?;
        if !now.has_reached(&position)
            || is_short
            || time.zip(position.file_time).is_some_and(|(a, b)| a != b)
        {
            return Err(log_gap(RESTORED));
        }
        if is_listed {
            let gtids = position.gtids.clone().filter(|_| now.gtids.is_some());
            return Ok(Position { gtids, ..position });
        }
    }
    let purged =
        || log_gap(&format!("the log after {}:{} has been purged", position.file, position.offset));
    let Some((ours, theirs)) = position.gtids.as_ref().zip(now.gtids.as_ref()) else {
        let other = "this is another server, and without GTIDs its log cannot be matched";
        return Err(if is_same_server { purged() } else { log_gap(other) });
    };
    if !theirs.contains_all(ours) {
        return Err(log_gap(LACKS));
    }
    let before_oldest = source.sql.row(&match source.sql.flavor {
        Flavor::MySql => "SELECT @@gtid_purged".to_owned(),
        Flavor::MariaDb => format!("SELECT BINLOG_GTID_POS({}, 4)", literal(oldest)),
    })?;
    let gone = GtidSet::parse(before_oldest.text(0)).filter(|gone| ours.contains_all(gone));
    // The purged files reached past the position, so they held all of its transactions. A position
    // with no offset has yet to be found in this server's files.
    if !gone.ok_or_else(purged)?.contains_all(ours) && is_same_server && position.offset > 0 {
        return Err(log_gap(RESTORED));
    }
    if source.sql.flavor == Flavor::MariaDb && !ours.is_empty() && !has_logged(source, ours)? {
        return Err(log_gap(LACKS));
    }
    let file = oldest.to_owned();
    Ok(Position { file, offset: 0, file_time: None, gtids: position.gtids, ..now })
}

/// A MariaDB replica that was promoted while it was behind gives out the missing numbers again, so
/// its GTIDs seem to include ours. But it refuses to send its log from one that it never had.
fn has_logged(source: &MysqlSource, gtids: &GtidSet) -> Result<bool> {
    let read_on = || -> Result<()> {
        let mut dump = Dump::after_gtids(&source.address, gtids)?;
        while !matches!(dump.advance()?.kind, event::MARIADB_GTID | event::HEARTBEAT) {}
        Ok(())
    };
    match read_on() {
        Err(error) if error.kind() == ErrorKind::Gap => Ok(false),
        outcome => outcome.map(|()| true),
    }
}
