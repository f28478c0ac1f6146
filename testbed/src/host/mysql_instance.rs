//! The files of one MariaDB or MySQL server, shared or private, and the command that runs it.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use anyhow::{Context, Result, bail};
use tempfile::TempDir;

use super::{command, output_of, paths, poll};
use crate::mysql::Endpoint;
use crate::{free_port, unique};

/// A socket's path may have 107 bytes, and ours add `/mysql-XXXXXX/socket`.
const LONGEST_PARENT: usize = 80;

/// Each product ignores the other's `loose` options.
const STORAGE: &[&str] = &[
    "--innodb-buffer-pool-size=64M",
    "--loose-innodb-log-file-size=16M",
    "--loose-innodb-redo-log-capacity=32M",
    // Tests kill processes, never the machine.
    "--innodb-flush-log-at-trx-commit=2",
    "--innodb-doublewrite=0",
    "--innodb-use-native-aio=0",
    "--loose-debug-no-sync",
];

const OPTIONS: &[&str] = &[
    "--bind-address=127.0.0.1",
    "--skip-name-resolve",
    "--max-connections=300",
    "--max-allowed-packet=64M",
    "--character-set-server=utf8mb4",
    "--default-time-zone=+05:30",
    "--server-id=1",
    "--log-bin=binlog",
    "--sync-binlog=0",
    "--binlog-format=ROW",
    "--binlog-row-metadata=FULL",
    "--loose-gtid-mode=ON",
    "--loose-enforce-gtid-consistency=ON",
    "--loose-mysqlx=OFF",
    "--performance-schema=OFF",
];

/// The server's program, if `binaries` holds one.
pub fn mysql_server_in(binaries: &Path) -> Option<PathBuf> {
    ["mariadbd", "mysqld"].into_iter().map(|name| binaries.join(name)).find(|path| path.is_file())
}

/// A data directory, removed on drop unless [kept](Self::keep).
pub struct MysqlInstance {
    binaries: PathBuf,
    directory: TempDir,
    options: Vec<String>,
    pub(crate) endpoint: Endpoint,
}

impl MysqlInstance {
    /// Initialises the data directory that every instance copies, as that takes seconds.
    pub fn make_template(binaries: &Path) -> Result<()> {
        Self::make_data(binaries, &template())
    }

    fn make_data(binaries: &Path, data: &Path) -> Result<()> {
        let mut initialise = if binaries.join("mariadbd").is_file() {
            let mut script = command(binaries.join("../bin/mariadb-install-db"));
            script.args([
                "--no-defaults",
                "--skip-test-db",
                "--auth-root-authentication-method=normal",
            ]);
            script.arg("--skip-name-resolve");
            script
        } else {
            let mut server = server(binaries)?;
            server.arg("--initialize-insecure");
            server
        };
        output_of(initialise.arg(option("datadir", data)).args(STORAGE))?;
        // Without the file, each copy makes a UUID of its own.
        let _ = fs::remove_file(data.join("auto.cnf"));
        Ok(())
    }

    /// `options` override the testbed's own.
    pub fn create(binaries: &Path, options: &[&str]) -> Result<Self> {
        let instance = Self::without_data(binaries, options)?;
        instance.copy_template()?;
        Ok(instance)
    }

    /// Puts a new server's data in the place of any that it has.
    pub fn copy_template(&self) -> Result<()> {
        let data = self.directory().join("data");
        if data.exists() {
            fs::remove_dir_all(&data)?;
        }
        output_of(command("cp").arg("-R").arg(template()).arg(data)).map(drop)
    }

    /// As [`MysqlInstance::create`], for other binaries than made the template.
    pub fn initialise(binaries: &Path, options: &[&str]) -> Result<Self> {
        let instance = Self::without_data(binaries, options)?;
        Self::make_data(binaries, &instance.directory().join("data"))?;
        Ok(instance)
    }

    fn without_data(binaries: &Path, options: &[&str]) -> Result<Self> {
        let parent = [paths::run(), std::env::temp_dir(), PathBuf::from("/tmp")]
            .into_iter()
            .find(|parent| parent.as_os_str().len() <= LONGEST_PARENT)
            .context("no directory has a path short enough for a socket")?;
        let directory = tempfile::Builder::new().prefix("mysql-").tempdir_in(parent)?;
        let (port, password) = (free_port(), unique("secret"));
        let accounts = format!(
            "SET sql_log_bin = 0;
             CREATE USER IF NOT EXISTS root@'%' IDENTIFIED BY '{password}';
             GRANT ALL ON *.* TO root@'%' WITH GRANT OPTION;
             DROP USER IF EXISTS root@localhost, root@'127.0.0.1', root@'::1';\n"
        );
        fs::write(directory.path().join("accounts.sql"), accounts)?;
        let endpoint = Endpoint { port, password, socket: directory.path().join("socket") };
        let options = options.iter().map(|&option| option.to_owned()).collect();
        Ok(Self { binaries: binaries.to_owned(), directory, options, endpoint })
    }

    /// Holds the socket and the data directory.
    pub fn directory(&self) -> &Path {
        self.directory.path()
    }

    pub fn keep(&mut self) {
        self.directory.disable_cleanup(true);
    }

    /// The lines of `.testbed/env` that describe this server.
    pub fn env_entries(&self) -> Vec<(&'static str, String)> {
        let mut entries = self.endpoint.env_entries();
        entries.push(("MYSQL_BIN", self.binaries.display().to_string()));
        entries
    }

    pub fn server_command(&self, log: &Path) -> Result<Command> {
        let log = File::options().create(true).append(true).open(log)?;
        let mut server = server(&self.binaries)?;
        server.args(STORAGE).args(OPTIONS).arg(format!("--port={}", self.endpoint.port));
        server.args([
            option("datadir", &self.directory().join("data")),
            option("tmpdir", self.directory()),
            option("init-file", &self.directory().join("accounts.sql")),
            option("socket", &self.endpoint.socket),
            option("ssl-cert", &paths::certificates().join("server.crt")),
            option("ssl-key", &paths::certificates().join("server.key")),
        ]);
        server.args(&self.options).stdout(log.try_clone()?).stderr(log);
        Ok(server)
    }

    pub fn await_ready(&self, server: &mut Child, log: &Path) -> Result<()> {
        poll("the MySQL server accepts connections", || {
            if let Some(status) = server.try_wait()? {
                bail!("the MySQL server ended with {status}:\n{}", fs::read_to_string(log)?);
            }
            Ok(self.endpoint.connect(None).is_ok())
        })
    }
}

fn server(binaries: &Path) -> Result<Command> {
    let mut server = command(mysql_server_in(binaries).context("the MySQL server is gone")?);
    server.arg("--no-defaults");
    if rustix::process::geteuid().is_root() {
        server.arg("--user=root");
    }
    Ok(server)
}

fn template() -> PathBuf {
    paths::run().join("mysql-template")
}

fn option(name: &str, path: &Path) -> String {
    format!("--{name}={}", path.display())
}
