//! Whether a server is a primary or a replica, and which of a URL's servers to use.

use std::time::Duration;

use afterimage_model::{Error, ErrorKind, Result};

use crate::address::Address;
use crate::connection::{Connection, Flavor, TextRow};

pub const SYNTAX_ERROR: &str = "1064";

/// Whether a server takes changes from another.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Replication {
    None,
    /// It has done so, and the account may not see whether it is set up to go on.
    Past,
    Stopped,
    Running,
}

/// Connects to the first listed server that is a writable primary. Failing that it takes a writable
/// replica, and then any server.
pub fn choose(address: &Address, silence: Option<Duration>) -> Result<Connection> {
    let (mut others, mut failures) = (Vec::new(), Vec::new());
    for address in address.each_server() {
        let examine = |mut sql: Connection| {
            Ok(((is_read_only(&mut sql)?, replication(&mut sql)? == Replication::Running), sql))
        };
        match Connection::open_with_timeout(&address, silence).and_then(examine) {
            Ok(((false, false), connection)) => return Ok(connection),
            Ok(other) => others.push(other),
            Err(error) => failures.push(error),
        }
    }
    let best = others.into_iter().min_by_key(|(rank, _)| *rank);
    best.map(|(_, connection)| connection)
        .ok_or_else(|| Error::of_alternatives(failures).at(address))
}

/// Whether the server has turned read-only, and another in the URL takes writes. If the former
/// primary does not replicate from that one, its log has ended for good.
pub fn is_superseded(sql: &mut Connection) -> Result<bool> {
    if !sql.address.is_list() || !is_read_only(sql)? {
        return Ok(false);
    }
    let is_writable = |mut other: Connection| Ok(!is_read_only(&mut other)?);
    Ok(choose(&sql.address, None).and_then(is_writable).unwrap_or(false))
}

pub fn is_read_only(sql: &mut Connection) -> Result<bool> {
    Ok(sql.row("SELECT CONCAT(@@read_only) NOT IN ('0', 'OFF')")?.text(0) == "1")
}

pub fn replication(sql: &mut Connection) -> Result<Replication> {
    // The two threads of each channel are in these columns.
    let (channels, threads) = match sql.flavor {
        Flavor::MariaDb => (sql.rows("SHOW ALL SLAVES STATUS"), [12, 13]),
        Flavor::MySql => match sql.rows("SHOW REPLICA STATUS") {
            Err(error) if error.code() == Some(SYNTAX_ERROR) => {
                (sql.rows("SHOW SLAVE STATUS"), [10, 11])
            }
            channels => (channels, [10, 11]),
        },
    };
    let is_running = |channel: &TextRow| threads.iter().all(|&at| channel.text(at) != "No");
    match channels {
        Ok(channels) if channels.is_empty() => Ok(Replication::None),
        Ok(channels) if channels.iter().any(is_running) => Ok(Replication::Running),
        Ok(_) => Ok(Replication::Stopped),
        Err(error) if error.kind() != ErrorKind::Denied => Err(error),
        Err(_) if sql.flavor == Flavor::MariaDb => replication_by_status(sql),
        Err(_) => Ok(Replication::None),
    }
}

/// MariaDB shows its channels only with a privilege that we do not ask for. But anyone may see
/// whether one is running, and whether one ever has.
fn replication_by_status(sql: &mut Connection) -> Result<Replication> {
    let channels = sql.row("SHOW GLOBAL STATUS LIKE 'Slaves_running'")?;
    Ok(match (channels.text(1), sql.row("SELECT @@gtid_slave_pos")?.text(0)) {
        ("0" | "", "") => Replication::None,
        ("0" | "", _) => Replication::Past,
        _ => Replication::Running,
    })
}
