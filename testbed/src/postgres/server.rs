//! A PostgreSQL server that belongs to one test.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Child;

use anyhow::{Context, Result, bail};
use rustix::process::Signal;

use super::Database;
use crate::host::{Cluster, SUPERUSER, end_process, env_file, paths, poll};
use crate::or_panic;

/// A throwaway server, for a test that reconfigures, stops or crashes one. Stopped and deleted
/// on drop.
pub struct PostgresServer {
    pub(super) cluster: Cluster,
    process: Option<Child>,
}

impl PostgresServer {
    /// Starts a server like the shared one, TLS included, but for `settings`. With `wal_level`
    /// at `minimal`, set `max_wal_senders` to 0 as well.
    #[track_caller]
    pub fn start(settings: &[(&str, &str)]) -> Self {
        Self::start_from(Path::new(&or_panic(env_file::get("POSTGRES_BIN"))), settings)
    }

    /// As [`PostgresServer::start`], but version 18, provided that `cargo xtask` could fetch it.
    #[track_caller]
    pub fn start_newest(settings: &[(&str, &str)]) -> Self {
        match paths::newest_postgres().join("bin") {
            binaries if binaries.is_dir() => Self::start_from(&binaries, settings),
            _ => Self::start(settings),
        }
    }

    /// Starts version 17, which [`PostgresServer::upgrade`] takes to 18.
    #[track_caller]
    pub fn start_upgradable() -> Self {
        Self::start_from(&paths::upgradable_postgres().join("bin"), &[])
    }

    /// A server with no data of its own yet, for a standby.
    pub(super) fn stopped_like(other: &Self) -> Result<Self> {
        Ok(Self { cluster: Cluster::create(other.cluster.binaries(), &[])?, process: None })
    }

    /// Stops it, runs `pg_upgrade`, and starts version 18 on the same port. A [`Database`] of the
    /// old server must be [reached](PostgresServer::reach) again.
    #[track_caller]
    pub fn upgrade(&mut self) {
        self.stop();
        let mut new = or_panic(Cluster::create(&paths::newest_postgres().join("bin"), &[]));
        or_panic(new.upgrade_from(&self.cluster));
        self.cluster = new;
        self.start_again();
    }

    /// Restarts it with these locales, such as `ja_JP`, which it knows as `ja_JP.UTF-8`.
    #[track_caller]
    pub fn add_locales(&mut self, names: &[&str]) {
        self.stop();
        names.iter().for_each(|name| or_panic(self.cluster.add_locale(name)));
        self.start_again();
    }

    /// A database that exists on this server, and that outlasts the returned value.
    pub fn reach(&self, name: &str) -> Database {
        Database::existing(self.cluster.endpoint.clone(), name)
    }

    /// `ALTER SYSTEM SET`, and waits until the setting applies. `value` is SQL.
    #[track_caller]
    pub fn set(&self, name: &str, value: &str) {
        self.reach("postgres").execute(&format!("ALTER SYSTEM SET {name} = {value}"));
        or_panic(self.reload());
    }

    #[track_caller]
    fn start_from(binaries: &Path, settings: &[(&str, &str)]) -> Self {
        let cluster = or_panic(Cluster::create(binaries, settings));
        let mut server = Self { cluster, process: None };
        server.start_again();
        server
    }

    /// The URL of the `postgres` database, as a superuser.
    pub fn url(&self) -> String {
        self.cluster.endpoint.url("postgres")
    }

    pub fn port(&self) -> u16 {
        self.cluster.endpoint.port
    }

    pub fn data_dir(&self) -> PathBuf {
        self.cluster.data_dir()
    }

    /// All that the server has logged.
    #[track_caller]
    pub fn log(&self) -> String {
        let log = or_panic(fs::read(self.log_file()).context("cannot read the server's log"));
        String::from_utf8_lossy(&log).into_owned()
    }

    /// Like [`Database::create`], on this server.
    #[track_caller]
    pub fn database(&self) -> Database {
        self.database_with("")
    }

    /// Like [`Database::create_with`], on this server.
    #[track_caller]
    pub fn database_with(&self, options: &str) -> Database {
        let endpoint = self.cluster.endpoint.clone();
        let admin = or_panic(endpoint.connect("postgres"));
        or_panic(Database::create_on(endpoint, admin, options))
    }

    /// Replaces `pg_hba.conf` with `rules` and waits until they apply. One rule stays ahead of
    /// them: the superuser's over the unix socket, which the testbed itself needs.
    #[track_caller]
    pub fn replace_hba(&self, rules: &str) {
        or_panic(self.load_hba(rules));
    }

    /// Shuts down cleanly, disconnecting clients: `pg_ctl stop -m fast`.
    #[track_caller]
    pub fn stop(&mut self) {
        or_panic(self.end(Signal::INT));
    }

    /// Quits without a checkpoint, so that the next start recovers: `pg_ctl stop -m immediate`.
    #[track_caller]
    pub fn crash(&mut self) {
        or_panic(self.end(Signal::QUIT));
    }

    /// Starts a stopped server, with the same port and data.
    #[track_caller]
    pub fn start_again(&mut self) {
        assert!(self.process.is_none(), "the server is already running");
        or_panic(self.launch());
    }

    pub(crate) fn log_file(&self) -> PathBuf {
        self.cluster.directory().join("log")
    }

    fn launch(&mut self) -> Result<()> {
        let log = self.log_file();
        let process = self.process.insert(self.cluster.server_command(&log)?.spawn()?);
        self.cluster.await_ready(process, &log)
    }

    fn end(&mut self, signal: Signal) -> Result<()> {
        end_process(&mut self.process, signal, "PostgreSQL")
    }

    fn load_hba(&self, rules: &str) -> Result<()> {
        let rules = format!("local all {SUPERUSER} scram-sha-256\n{rules}\n");
        fs::write(self.data_dir().join("pg_hba.conf"), rules)?;
        if self.process.is_none() {
            return Ok(());
        }
        let mut admin = self.cluster.endpoint.connect("postgres")?;
        // The server would only log a bad rule and keep the old file.
        let faults = "SELECT error FROM pg_hba_file_rules WHERE error IS NOT NULL LIMIT 1";
        if let Some(fault) = admin.query_opt(faults, &[])? {
            bail!("bad pg_hba.conf: {}", fault.get::<_, &str>(0));
        }
        self.reload()
    }

    fn reload(&self) -> Result<()> {
        let mut admin = self.cluster.endpoint.connect("postgres")?;
        let load_time = "SELECT pg_conf_load_time()::text";
        let before: String = admin.query_one(load_time, &[])?.get(0);
        admin.batch_execute("SELECT pg_reload_conf()")?;
        poll("PostgreSQL has reloaded its configuration", || {
            Ok(admin.query_one(load_time, &[])?.get::<_, &str>(0) != before)
        })
    }
}

impl Drop for PostgresServer {
    fn drop(&mut self) {
        if self.process.is_some()
            && let Err(error) = self.end(Signal::QUIT)
        {
            eprintln!("cannot stop PostgreSQL on port {}: {error:#}", self.port());
        }
    }
}
