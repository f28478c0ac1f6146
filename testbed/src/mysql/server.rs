//! A MariaDB or MySQL server that belongs to one test.

use std::path::{Path, PathBuf};
use std::process::Child;

use anyhow::Result;
use rustix::process::{Pid, Signal, kill_process};

use super::MysqlDatabase;
use crate::host::{MysqlInstance, end_process, env_file, paths};
use crate::or_panic;

/// A throwaway server, for a test that reconfigures one, purges its log or crashes it. Stopped
/// and deleted on drop.
pub struct MysqlServer {
    instance: MysqlInstance,
    process: Option<Child>,
}

impl MysqlServer {
    /// Starts a server like the shared one, but for `options` such as `--skip-log-bin`.
    #[track_caller]
    pub fn start(options: &[&str]) -> Self {
        let binaries = or_panic(env_file::get("MYSQL_BIN"));
        Self::of(or_panic(MysqlInstance::create(Path::new(&binaries), options)))
    }

    /// As [`MysqlServer::start`], but MySQL even where the shared server is MariaDB, provided that
    /// `cargo xtask` could fetch it.
    #[track_caller]
    pub fn start_mysql(options: &[&str]) -> Self {
        let (shared, fetched) = (or_panic(env_file::get("MYSQL_BIN")), paths::real_mysql());
        if Path::new(&shared).join("mariadbd").is_file() && fetched.join("bin").is_dir() {
            Self::of(or_panic(MysqlInstance::initialise(&fetched.join("bin"), options)))
        } else {
            Self::start(options)
        }
    }

    #[track_caller]
    fn of(instance: MysqlInstance) -> Self {
        let mut server = Self { instance, process: None };
        server.start_again();
        server
    }

    /// The database of this name, which is created if need be.
    #[track_caller]
    pub fn database(&self, name: &str) -> MysqlDatabase {
        MysqlDatabase::create_on(self.instance.endpoint.clone(), name.to_owned())
    }

    /// A database that exists on this server, and that outlasts the returned value.
    pub fn reach(&self, name: &str) -> MysqlDatabase {
        MysqlDatabase::existing(self.instance.endpoint.clone(), name)
    }

    /// Starts it again as a new server, on the same port.
    #[track_caller]
    pub fn wipe(&mut self) {
        self.crash();
        or_panic(self.instance.copy_template());
        self.start_again();
    }

    /// Holds the binary log, as `binlog.NNNNNN`.
    pub fn data_dir(&self) -> PathBuf {
        self.instance.directory().join("data")
    }

    pub fn log_file(&self) -> PathBuf {
        self.instance.directory().join("log")
    }

    /// Does `work` on the data directory while the server is frozen, as a snapshot of its disk would.
    #[track_caller]
    pub fn while_paused(&self, work: impl FnOnce(&Path)) {
        let process = Pid::from_child(self.process.as_ref().expect("the server is not running"));
        kill_process(process, Signal::STOP).expect("cannot pause the server");
        work(&self.data_dir());
        kill_process(process, Signal::CONT).expect("cannot wake the server");
    }

    /// Shuts down cleanly, disconnecting clients.
    #[track_caller]
    pub fn stop(&mut self) {
        or_panic(end_process(&mut self.process, Signal::TERM, "the MySQL server"));
    }

    /// `kill -9`, so that the next start recovers.
    pub fn crash(&mut self) {
        if let Some(mut process) = self.process.take() {
            let _ = process.kill();
            let _ = process.wait();
        }
    }

    /// Starts a stopped server, with the same port and data.
    #[track_caller]
    pub fn start_again(&mut self) {
        assert!(self.process.is_none(), "the server is already running");
        or_panic(self.launch());
    }

    fn launch(&mut self) -> Result<()> {
        let log = self.log_file();
        let process = self.process.insert(self.instance.server_command(&log)?.spawn()?);
        self.instance.await_ready(process, &log)
    }
}

impl Drop for MysqlServer {
    fn drop(&mut self) {
        self.crash();
    }
}
