//! A session in which values read and write alike, whatever the server's defaults.

use std::mem::ManuallyDrop;
use std::ops::ControlFlow;
use std::str::FromStr;
use std::sync::mpsc;
use std::time::Duration;

use afterimage_engine::Lease;
use afterimage_model::{Error, Result};
use mysql::consts::CapabilityFlags;
use mysql::prelude::Queryable;
use mysql::{Conn, DriverError, OptsBuilder, SslOpts, Value};

use crate::address::{Address, Tls};
use crate::error::convert;
use crate::quote::literal;
use crate::role;
use crate::watchdog::Watchdog;

/// The protocol's own limit. The server sends rows above its setting when they are in the log.
const LARGEST_PACKET: usize = 1 << 30;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// The timeouts are a year: a session may sit idle, or unread while a target stalls.
const SESSION: &str = "
    SET NAMES utf8mb4, time_zone = '+00:00', autocommit = 1, completion_type = 0,
        sql_mode = 'STRICT_ALL_TABLES,ALLOW_INVALID_DATES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION',
        sql_select_limit = 18446744073709551615, sql_safe_updates = 0, sql_auto_is_null = 0,
        sql_quote_show_create = 1, wait_timeout = 31536000, net_write_timeout = 31536000";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flavor {
    MySql,
    MariaDb,
}

pub struct Connection {
    watchdog: Option<Watchdog>,
    pub client: Conn,
    /// Leads to the very server that this connection has reached.
    pub address: Address,
    pub flavor: Flavor,
    /// Whether the server takes the names of tables and databases in any letter case.
    pub folds_names: bool,
}

pub struct TextRow(Vec<Option<String>>);

impl Connection {
    pub fn open(address: &Address) -> Result<Self> {
        Self::open_with_timeout(address, None)
    }

    /// `silence` is the longest that a read may wait. With none, it waits while the server works.
    pub fn open_with_timeout(address: &Address, silence: Option<Duration>) -> Result<Self> {
        if let Some(path) = address.authority.as_ref().filter(|path| !path.is_file()) {
            return Err(Error::usage(format!("ssl-ca: there is no file {}", path.display()))
                .fix("name the PEM certificate of the server's authority"));
        }
        if !address.is_chosen {
            return role::choose(address, silence);
        }
        let client = match connect(address, address.tls, silence) {
            Err(mysql::Error::DriverError(DriverError::TlsNotSupported))
                if address.tls == Tls::Preferred =>
            {
                connect(address, Tls::Disabled, silence)
            }
            outcome => outcome,
        };
        let client = client.map_err(|error| match address.is_list() {
            true => convert(error).at(&address.server),
            false => convert(error).at(address),
        })?;
        let watchdog = silence.is_none().then(|| Watchdog::start(address, &client));
        let address = address.clone();
        let mut connection =
            Self { watchdog, client, address, flavor: Flavor::MySql, folds_names: false };
        let server =
            connection.row(&format!("{SESSION}; SELECT VERSION(), @@lower_case_table_names"))?;
        connection.folds_names = server.text(1) != "0";
        if server.text(0).contains("MariaDB") {
            connection.flavor = Flavor::MariaDb;
            connection.run("SET max_statement_time = 0")?;
        } else {
            connection.run("SET max_execution_time = 0")?;
        }
        Ok(connection)
    }

    /// Runs statements, and returns how many rows each matched or selected.
    pub fn run(&mut self, sql: &str) -> Result<Vec<u64>> {
        watched(&self.watchdog, || {
            let (mut results, mut counts) = (self.client.query_iter(sql)?, Vec::new());
            while let Some(mut result) = results.iter() {
                let matched = result.affected_rows();
                counts.push(result.try_fold(matched, |count, row| row.map(|_| count + 1))?);
            }
            Ok(counts)
        })
        .map_err(convert)
    }

    pub fn rows(&mut self, sql: &str) -> Result<Vec<TextRow>> {
        let text = |value| match value {
            Value::Bytes(bytes) => Some(String::from_utf8_lossy(&bytes).into_owned()),
            _ => None,
        };
        watched(&self.watchdog, || {
            let (mut results, mut rows) = (self.client.query_iter(sql)?, Vec::new());
            while let Some(result) = results.iter() {
                for row in result {
                    rows.push(TextRow(row?.unwrap().into_iter().map(text).collect()));
                }
            }
            Ok(rows)
        })
        .map_err(convert)
    }

    /// Visits the rows of a query as they come. If `visit` breaks, the connection is of no more
    /// use.
    pub fn stream(
        &mut self,
        sql: &str,
        mut visit: impl FnMut(&[Value]) -> Result<ControlFlow<()>>,
    ) -> Result<ControlFlow<()>> {
        // Dropping a result reads it to its end, which a stop must not wait for.
        let rows = watched(&self.watchdog, || self.client.query_iter(sql));
        let mut rows = ManuallyDrop::new(rows.map_err(convert)?);
        while let Some(row) = watched(&self.watchdog, || rows.next()) {
            if visit(&row.map_err(convert)?.unwrap())?.is_break() {
                return Ok(ControlFlow::Break(()));
            }
        }
        drop(ManuallyDrop::into_inner(rows));
        Ok(ControlFlow::Continue(()))
    }

    pub fn row(&mut self, sql: &str) -> Result<TextRow> {
        self.rows(sql)?.pop().ok_or_else(|| Error::new(format!("MySQL has no answer to {sql}")))
    }

    /// Tries to take a lock on a name within this database. It ends with the connection.
    pub fn lock(&mut self, name: &str, seconds: u32) -> Result<Lease> {
        let answer = self.row(&format!("SELECT GET_LOCK({}, {seconds})", lock_name(name)))?;
        Ok(Lease::held_if(answer.text(0) == "1"))
    }

    /// Ends the session that holds a lock. One that we lack the privilege to end is left alone, and
    /// the caller has to wait for it.
    pub fn terminate_holder(&mut self, name: &str) -> Result<()> {
        let holder = self.row(&format!("SELECT IS_USED_LOCK({})", lock_name(name)))?;
        match holder.get::<u64>(0).map(|session| self.run(&format!("KILL {session}"))) {
            Ok(Err(error)) if error.is_transient() => Err(error),
            _ => Ok(()),
        }
    }

    /// Has the server close the session after such a silence, so that a pause frees its locks.
    pub fn expire_when_idle(&mut self, silence: Option<Duration>) -> Result<()> {
        let seconds = silence.map_or(31_536_000, |silence| silence.as_secs());
        self.run(&format!("SET wait_timeout = {seconds}")).map(drop)
    }

    pub fn are_all_free(&mut self, locks: &[String]) -> Result<bool> {
        let tests = locks.iter().map(|name| format!("IS_FREE_LOCK({})", lock_name(name)));
        Ok(self.row(&format!("SELECT {}", Vec::from_iter(tests).join(" AND ")))?.text(0) == "1")
    }

    /// Tells the database from every other that is running, however its URL is spelled.
    pub fn fingerprint(&mut self) -> Result<String> {
        let sql = "SELECT @@hostname, @@port, @@datadir, @@server_id, DATABASE()";
        Ok(self.row(sql)?.into_texts().join(" "))
    }

    pub fn unlock(&mut self, name: &str) -> Result<()> {
        self.run(&format!("DO RELEASE_LOCK({})", lock_name(name))).map(drop)
    }
}

/// SQL for a lock's name. Locks are shared by the whole server and their names are limited to 64
/// characters, so it is a hash of the database and the name.
pub fn lock_name(name: &str) -> String {
    format!(
        "CONCAT('afterimage ', LEFT(SHA2(CONCAT(DATABASE(), '/', {}), 256), 40))",
        literal(name)
    )
}

#[inline]
fn watched<T>(watchdog: &Option<Watchdog>, wait: impl FnOnce() -> T) -> T {
    match watchdog {
        Some(watchdog) => watchdog.during(wait),
        None => wait(),
    }
}

/// The library has no timeout for the login alone, so it runs on a thread that we can abandon.
fn connect(address: &Address, tls: Tls, silence: Option<Duration>) -> mysql::Result<Conn> {
    let (options, (done, outcome)) = (options(address, tls).read_timeout(silence), mpsc::channel());
    std::thread::spawn(move || done.send(Conn::new(options)));
    let too_slow = || Err(mysql::Error::DriverError(DriverError::ConnectTimeout));
    outcome.recv_timeout(address.timeout).unwrap_or_else(|_| too_slow())
}

fn options(address: &Address, tls: Tls) -> OptsBuilder {
    let unchecked = tls != Tls::VerifyIdentity;
    let encryption = SslOpts::default()
        .with_root_cert_path(address.authority.clone())
        .with_danger_accept_invalid_certs(unchecked)
        .with_danger_skip_domain_validation(unchecked);
    OptsBuilder::new()
        .ip_or_hostname(Some(&address.server.host))
        .tcp_port(address.server.port)
        .socket(address.socket.as_ref())
        .prefer_socket(false)
        .user(Some(&address.user))
        .pass(address.password.as_ref())
        .db_name(Some(&address.database))
        .ssl_opts((tls != Tls::Disabled && address.socket.is_none()).then_some(encryption))
        .tcp_connect_timeout(Some(CONNECT_TIMEOUT))
        .tcp_keepalive_time_ms(Some(30_000))
        .max_allowed_packet(Some(LARGEST_PACKET))
        // An update then counts the rows that it matched, changed or not.
        .additional_capabilities(CapabilityFlags::CLIENT_FOUND_ROWS)
}

impl TextRow {
    /// Empty for NULL.
    pub fn text(&self, column: usize) -> &str {
        self.0.get(column).and_then(Option::as_deref).unwrap_or_default()
    }

    /// Leaves out NULLs.
    pub fn into_texts(self) -> Vec<String> {
        self.0.into_iter().flatten().collect()
    }

    pub fn get<T: FromStr>(&self, column: usize) -> Result<T> {
        let text = self.text(column);
        text.parse().map_err(|_| Error::new(format!("MySQL gave the unexpected answer {text:?}")))
    }
}
