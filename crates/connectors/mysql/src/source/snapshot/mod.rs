//! A view of the tables, and the place in the log that it shows.
//!
//! MariaDB says where a snapshot is in its log. MySQL does not, so [`locate`] works that out.

mod locate;
mod probe;
#[cfg(test)]
mod tests;
mod window;

use afterimage_capture::Snapshot;
use afterimage_model::{Error, Result, TableName};

use self::window::Window;
use super::MysqlSource;
use super::catalog::NO_SUCH_TABLE;
use super::position::{Position, log_status, order};
use crate::binlog::{Dump, GtidSet};
use crate::connection::{Connection, Flavor};
use crate::quote::{identifier, literal};

/// An application's statements may queue behind a lock that we wait for, so we soon give up.
const SHORT_LOCK_TIMEOUT: &str = "SET lock_wait_timeout = 2";
const BEGIN: &str = "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ;
                     START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY";
const LOCK_TIMEOUT: &str = "1205";
/// How often MariaDB's snapshot is taken again, for commits that were under way to finish.
const MARIADB_TRIES: usize = 50;

/// The view shows the rows of `tables` as the transactions before its position left them. Of other
/// tables it promises nothing.
pub(super) fn take(
    source: &mut MysqlSource,
    tables: &[TableName],
    needs_position: bool,
) -> Result<Snapshot<Connection, Position>> {
    take_exact_for(source, tables, needs_position.then_some(tables))
}

/// For tables that are described and followed, but not read. It never locks them.
pub(super) fn take_unread(
    source: &mut MysqlSource,
    tables: &[TableName],
) -> Result<Snapshot<Connection, Position>> {
    take_exact_for(source, tables, Some(&[]))
}

/// The definitions of `tables` cannot change until the snapshot is dropped. The catalog has no
/// snapshots, so a second connection holds their metadata locks from before ours until after it.
fn take_exact_for(
    source: &mut MysqlSource,
    tables: &[TableName],
    exact: Option<&[TableName]>,
) -> Result<Snapshot<Connection, Position>> {
    let mut connection = Connection::open(&source.address)?;
    connection.run(SHORT_LOCK_TIMEOUT)?;
    source.sql.run(&format!("{SHORT_LOCK_TIMEOUT}; BEGIN"))?;
    hold(&mut source.sql, tables)?;
    let mut position = match (exact, connection.flavor) {
        (None, _) => connection.run(BEGIN).map(|_| None)?,
        (Some(_), Flavor::MariaDb) => Some(begin_on_mariadb(source, &mut connection)?),
        (Some(exact), Flavor::MySql) => Some(locate::begin(source, &mut connection, exact)?),
    };
    hold(&mut connection, tables)?;
    source.sql.run("COMMIT; SET lock_wait_timeout = DEFAULT")?;
    if let Some(position) = position.as_mut().filter(|it| it.file_time.is_none()) {
        position.file_time = Some(time_of(source, &position.file)?);
    }
    Ok(Snapshot { view: connection, position })
}

/// Asking takes a connection, and an online reload takes many snapshots in one file.
fn time_of(source: &mut MysqlSource, file: &str) -> Result<u32> {
    if let Some((_, time)) = source.file_time.as_ref().filter(|(known, _)| known == file) {
        return Ok(*time);
    }
    let time = Dump::time_of(&source.address, file)?;
    source.file_time = Some((file.to_owned(), time));
    Ok(time)
}

fn hold(connection: &mut Connection, tables: &[TableName]) -> Result<()> {
    for name in tables {
        let held = connection.run(&format!("SELECT * FROM {} LIMIT 0", identifier(&name.table)));
        held.map_err(|error| match error.code() {
            Some(NO_SUCH_TABLE | LOCK_TIMEOUT) => {
                Error::transient(format!("{name} is being altered"))
            }
            _ => error.at(name),
        })?;
    }
    Ok(())
}

/// The server finds the GTIDs of an offset by reading its file from the start, which may be a
/// gigabyte. So they are found from those of a place just before, where that can be done.
fn begin_on_mariadb(source: &MysqlSource, view: &mut Connection) -> Result<Position> {
    // Its GTIDs are read after its offset, and so are those of some place up to `covered`.
    let earlier = Position::end_of_log(view)?;
    let status = log_status(view)?;
    let covered = order(status.text(0), status.get(1)?);
    let mut place = place_on_mariadb(view, BEGIN)?;
    for _ in 0..MARIADB_TRIES {
        if order(&place.0, place.1) >= covered {
            break;
        }
        place = place_on_mariadb(view, BEGIN)?;
    }
    let (file, offset) = place;
    let mut position = Position { file, offset, ..earlier.clone() };
    if position.order() < covered {
        let file = literal(&position.file);
        let found =
            view.row(&format!("SELECT IFNULL(BINLOG_GTID_POS({file}, {offset}), 'unknown')"))?;
        position.gtids = GtidSet::parse(found.text(0));
    } else if position.order() > earlier.order() {
        let mut window = Window::open(source, earlier, &|_| false)?;
        window.read_to(&position)?;
        window.transactions.iter().for_each(|logged| position.add(logged.gtid));
    }
    Ok(position)
}

/// Runs `first`, and returns the file and offset of the open snapshot, or with none of the last commit.
pub(super) fn place_on_mariadb(sql: &mut Connection, first: &str) -> Result<(String, u64)> {
    let status = sql.rows(&format!("{first}; SHOW STATUS LIKE 'binlog_snapshot_%'"))?;
    let [file, offset] = ["Binlog_snapshot_file", "Binlog_snapshot_position"].map(|name| {
        let row = status.iter().find(|row| row.text(0).eq_ignore_ascii_case(name));
        row.ok_or_else(|| Error::new(format!("the server has no status {name}")))
    });
    Ok((file?.text(1).to_owned(), offset?.get(1)?))
}
