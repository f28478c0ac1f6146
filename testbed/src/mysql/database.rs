//! A MySQL database that belongs to one test.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::{Endpoint, MysqlSession};
use crate::host::{SERVICES_FIX, paths};
use crate::{or_panic, unique};

/// A uniquely named database, dropped when this is.
pub struct MysqlDatabase {
    endpoint: Endpoint,
    name: String,
    is_owned: bool,
}

impl MysqlDatabase {
    /// Creates a database on the shared server.
    #[track_caller]
    pub fn create() -> Self {
        Self::create_on(or_panic(Endpoint::shared()), unique("test"))
    }

    #[track_caller]
    pub(super) fn create_on(endpoint: Endpoint, name: String) -> Self {
        let admin = endpoint.connect(None);
        let mut admin =
            or_panic(admin.with_context(|| format!("cannot reach MySQL ({SERVICES_FIX})")));
        admin.execute(&format!("CREATE DATABASE IF NOT EXISTS {name}"));
        Self { endpoint, name, is_owned: true }
    }

    /// It is not dropped.
    pub(super) fn existing(endpoint: Endpoint, name: &str) -> Self {
        Self { endpoint, name: name.to_owned(), is_owned: false }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// With TLS off, as setting it up would take most of a short run's time.
    pub fn url(&self) -> String {
        self.bare_url() + "?ssl-mode=disabled"
    }

    /// `mysql://root:PASSWORD@127.0.0.1:PORT/NAME`. The server's certificate names only `localhost`.
    pub fn bare_url(&self) -> String {
        self.endpoint.url(&self.name)
    }

    pub fn port(&self) -> u16 {
        self.endpoint.port
    }

    pub fn password(&self) -> &str {
        &self.endpoint.password
    }

    pub fn socket(&self) -> &Path {
        &self.endpoint.socket
    }

    /// The PEM certificate of the authority that signed the server's.
    pub fn ca_file(&self) -> PathBuf {
        paths::certificates().join("ca.crt")
    }

    #[track_caller]
    pub fn is_mariadb(&self) -> bool {
        self.value("SELECT VERSION()").contains("MariaDB")
    }

    #[track_caller]
    pub fn session(&self) -> MysqlSession {
        or_panic(self.connect())
    }

    pub(crate) fn connect(&self) -> Result<MysqlSession> {
        self.endpoint.connect(Some(&self.name))
    }

    /// Runs `sql` in a new session. Each statement commits by itself unless they say otherwise.
    #[track_caller]
    pub fn execute(&self, sql: &str) {
        self.session().execute(sql);
    }

    /// Like [`MysqlSession::rows`], in a new session.
    #[track_caller]
    pub fn rows(&self, sql: &str) -> Vec<Vec<Option<String>>> {
        self.session().rows(sql)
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
}

impl Drop for MysqlDatabase {
    fn drop(&mut self) {
        let name = &self.name;
        let remove = format!("SET lock_wait_timeout = 5; DROP DATABASE IF EXISTS {name}");
        // A private server may be gone already, and the database with it.
        if self.is_owned
            && let Ok(mut admin) = self.endpoint.connect(None)
            && let Err(error) = admin.try_rows(&remove)
        {
            eprintln!("cannot drop database {name}: {error:#}");
        }
    }
}
