//! A database that belongs to one test.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result};
use postgres::error::SqlState;
use postgres::{Client, SimpleQueryMessage};

use super::endpoint::{Endpoint, HOST};
use crate::host::{SERVICES_FIX, SUPERUSER, paths, poll};
use crate::{or_panic, unique};

/// A uniquely named database, dropped along with its replication slots when this is.
pub struct Database {
    endpoint: Endpoint,
    name: String,
    is_owned: bool,
    /// Saves a SCRAM exchange for each statement, which is slow in a debug build.
    idle_session: Mutex<Option<Client>>,
}

impl Database {
    /// Creates a UTF-8 database on the shared server.
    #[track_caller]
    pub fn create() -> Self {
        Self::create_with("")
    }

    /// Passes `options`, such as `ENCODING 'LATIN1'`, to `CREATE DATABASE`. The template is
    /// `template0` unless they name another.
    #[track_caller]
    pub fn create_with(options: &str) -> Self {
        let endpoint = or_panic(Endpoint::shared());
        let admin = endpoint.connect("postgres");
        let admin = admin.with_context(|| format!("cannot reach PostgreSQL ({SERVICES_FIX})"));
        or_panic(Self::create_on(endpoint, or_panic(admin), options))
    }

    pub(super) fn create_on(endpoint: Endpoint, mut admin: Client, options: &str) -> Result<Self> {
        let name = unique("test");
        let names_template = options.to_ascii_uppercase().contains("TEMPLATE");
        let template = if names_template { "" } else { "TEMPLATE template0" };
        let sql = format!("CREATE DATABASE {name} {template} {options}");
        admin.batch_execute(&sql).context(sql)?;
        Ok(Self { endpoint, name, is_owned: true, idle_session: Mutex::new(None) })
    }

    /// It is not dropped.
    pub(super) fn existing(endpoint: Endpoint, name: &str) -> Self {
        Self { endpoint, name: name.to_owned(), is_owned: false, idle_session: Mutex::new(None) }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// `postgres://USER:PASSWORD@127.0.0.1:PORT/NAME`, as a superuser.
    pub fn url(&self) -> String {
        self.endpoint.url(&self.name)
    }

    /// `127.0.0.1`, which the server's certificate does not name: it names only `localhost`.
    pub fn host(&self) -> &'static str {
        HOST
    }

    pub fn port(&self) -> u16 {
        self.endpoint.port
    }

    pub fn user(&self) -> &'static str {
        SUPERUSER
    }

    pub fn password(&self) -> &str {
        &self.endpoint.password
    }

    /// The directory of the server's unix socket.
    pub fn socket_dir(&self) -> &Path {
        &self.endpoint.socket_dir
    }

    /// The PEM certificate of the authority that signed the server's.
    pub fn ca_file(&self) -> PathBuf {
        paths::certificates().join("ca.crt")
    }

    /// A new connection, for a transaction or a setting that must outlast one call.
    #[track_caller]
    pub fn client(&self) -> Client {
        or_panic(self.connect())
    }

    /// Runs `sql` in a clean session. Several statements form one transaction unless they say
    /// otherwise, and a transaction left open is rolled back.
    #[track_caller]
    pub fn execute(&self, sql: &str) {
        self.rows(sql);
    }

    /// Like [`execute`](Self::execute), returning the rows in PostgreSQL's text form: ISO dates,
    /// UTC, hex `bytea` and UTF-8, whatever the database's defaults. NULL is `None`.
    #[track_caller]
    pub fn rows(&self, sql: &str) -> Vec<Vec<Option<String>>> {
        let messages = or_panic(self.query(sql).with_context(|| format!("cannot run `{sql}`")));
        let rows = messages.iter().filter_map(|message| match message {
            SimpleQueryMessage::Row(row) => Some(row),
            _ => None,
        });
        rows.map(|row| (0..row.len()).map(|at| row.get(at).map(str::to_owned)).collect()).collect()
    }

    /// The result of `sql`, which must be one row of one column that is not NULL.
    #[track_caller]
    pub fn value(&self, sql: &str) -> String {
        let rows = self.rows(sql);
        match rows.concat().as_slice() {
            [Some(value)] => value.clone(),
            _ => panic!("expected one value from `{sql}`, got {rows:?}"),
        }
    }

    /// The quoted name of a collation that does not sort by bytes, unless the server was built
    /// without ICU and has none.
    #[track_caller]
    pub fn linguistic_collation(&self) -> String {
        self.value(
            "SELECT quote_ident(collname) FROM pg_collation WHERE collname IN ('und-x-icu', 'C')
             ORDER BY collname DESC LIMIT 1",
        )
    }

    pub(crate) fn connect(&self) -> Result<Client> {
        self.endpoint.connect(&self.name).with_context(|| format!("cannot reach {}", self.name))
    }

    fn idle_session(&self) -> MutexGuard<'_, Option<Client>> {
        self.idle_session.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn query(&self, sql: &str) -> Result<Vec<SimpleQueryMessage>> {
        let idle = self.idle_session().take();
        // The test may have restarted the server or terminated its backends.
        let live = idle.and_then(|mut session| {
            session.is_valid(Duration::from_secs(10)).is_ok().then_some(session)
        });
        let mut session = live.map_or_else(|| self.connect(), Ok)?;
        let messages = session.simple_query(sql)?;
        if session.batch_execute("DISCARD ALL").is_ok() {
            *self.idle_session() = Some(session);
        }
        Ok(messages)
    }

    fn remove(&self, admin: &mut Client) -> Result<()> {
        let name = &self.name;
        let prepared = "SELECT quote_literal(gid) FROM pg_prepared_xacts WHERE database = $1";
        for row in admin.query(prepared, &[name])? {
            self.query(&format!("ROLLBACK PREPARED {}", row.get::<_, &str>(0)))?;
        }
        self.idle_session().take();
        // Otherwise a replicator that is still running could take its slot back.
        admin.batch_execute(&format!("ALTER DATABASE {name} ALLOW_CONNECTIONS false"))?;
        let evict = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = $1";
        poll("its replication slots are released", || {
            admin.execute(evict, &[name])?;
            // This drops the database's idle slots, and fails while one is active.
            match admin.batch_execute(&format!("DROP DATABASE {name}")) {
                Err(error) if error.code() == Some(&SqlState::OBJECT_IN_USE) => Ok(false),
                outcome => Ok(outcome.map(|()| true)?),
            }
        })
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        // A private server may be gone already, and the database with it.
        if self.is_owned
            && let Ok(mut admin) = self.endpoint.connect("postgres")
            && let Err(error) = self.remove(&mut admin)
        {
            eprintln!("cannot drop database {}: {error:#}", self.name);
        }
    }
}
