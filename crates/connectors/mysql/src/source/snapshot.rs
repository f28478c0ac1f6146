//! A view of the tables, and the place in the log that it shows.

use std::time::Duration;

use afterimage_capture::Snapshot;
use afterimage_model::{Error, Result, TableName};

use super::MysqlSource;
use super::position::Position;
use crate::binlog::{Dump, GtidSet};
use crate::connection::{Connection, Flavor};
use crate::quote::{identifier, literal};

/// An application's statements queue behind a lock that we wait for, so we soon give up.
const SHORT_LOCK_TIMEOUT: &str = "SET lock_wait_timeout = 2";
const BEGIN: &str = "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ;
                     START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY";
const NO_SUCH_TABLE: &str = "1146";
const LOCK_TIMEOUT: &str = "1205";

/// The definitions of `tables` cannot change until the snapshot is dropped. The catalog has no
/// snapshots, so a second connection holds their metadata locks from before ours until after it.
pub(super) fn take(
    source: &mut MysqlSource,
    tables: &[TableName],
    needs_position: bool,
) -> Result<Snapshot<Connection, Position>> {
    let mut connection = Connection::open(&source.address)?;
    connection.run(SHORT_LOCK_TIMEOUT)?;
    source.sql.run(&format!("{SHORT_LOCK_TIMEOUT}; BEGIN"))?;
    hold(&mut source.sql, tables)?;
    let mut position = match connection.flavor {
        _ if !needs_position => connection.run(BEGIN).map(|_| None)?,
        Flavor::MariaDb => Some(begin_on_mariadb(&mut connection)?),
        Flavor::MySql => Some(begin_on_mysql(&mut connection, source.address.timeout)?),
    };
    hold(&mut connection, tables)?;
    source.sql.run("COMMIT; SET lock_wait_timeout = DEFAULT")?;
    if let Some(position) = &mut position {
        position.file_time = Some(Dump::time_of(&source.address, &position.file)?);
    }
    Ok(Snapshot { view: connection, position })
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

fn begin_on_mariadb(connection: &mut Connection) -> Result<Position> {
    let status = connection.rows(&format!("{BEGIN}; SHOW STATUS LIKE 'binlog_snapshot_%'"))?;
    let [file, offset] = ["Binlog_snapshot_file", "Binlog_snapshot_position"].map(|name| {
        let row = status.iter().find(|row| row.text(0).eq_ignore_ascii_case(name));
        row.ok_or_else(|| Error::new(format!("the server has no status {name}")))
    });
    let (file, offset) = (file?.text(1).to_owned(), offset?.get(1)?);
    let found = connection.row(&format!(
        "SELECT @@server_id, IFNULL(BINLOG_GTID_POS({}, {offset}), 'unknown')",
        literal(&file)
    ))?;
    let (server, gtids) = (found.text(0).to_owned(), GtidSet::parse(found.text(1)));
    Ok(Position { server, file, offset, file_time: None, gtids })
}

/// MySQL cannot say where a snapshot is in its log, so commits are paused while both are taken.
fn begin_on_mysql(connection: &mut Connection, timeout: Duration) -> Result<Position> {
    connection.expire_when_idle(Some(timeout))?;
    connection.run("FLUSH TABLES WITH READ LOCK").map_err(|error| match error {
        error if error.is_transient() => error.at("cannot pause commits for a snapshot"),
        error => error,
    })?;
    connection.run(BEGIN)?;
    let position = Position::end_of_log(connection)?;
    connection.run("UNLOCK TABLES")?;
    connection.expire_when_idle(None)?;
    Ok(position)
}
