//! The files of one PostgreSQL server, shared or private, and the command that runs it.

use std::fs::{self, File, OpenOptions, Permissions};
use std::io::Write;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use anyhow::{Context, Result, bail, ensure};
use tempfile::TempDir;

use super::account::Account;
use super::{command, output_of, paths, poll};
use crate::postgres::Endpoint;
use crate::{free_port, unique};

pub const SUPERUSER: &str = "postgres";

/// A socket's path may have 107 bytes, and ours add `/postgres-XXXXXX/.s.PGSQL.NNNNN`.
const LONGEST_PARENT: usize = 70;

const SETTINGS: &[(&str, &str)] = &[
    ("listen_addresses", "127.0.0.1"),
    ("wal_level", "logical"),
    ("max_replication_slots", "64"),
    ("max_wal_senders", "64"),
    ("max_connections", "200"),
    ("max_prepared_transactions", "16"),
    ("ssl", "on"),
    ("timezone", "UTC"),
    ("log_line_prefix", "%m [%p] %d "),
    // Tests kill processes, never the machine.
    ("fsync", "off"),
];

/// An initialised data directory, removed on drop unless [kept](Self::keep).
pub struct Cluster {
    binaries: PathBuf,
    account: Account,
    directory: TempDir,
    pub(crate) endpoint: Endpoint,
}

impl Cluster {
    pub fn binaries(&self) -> &Path {
        &self.binaries
    }

    /// Runs `initdb`. `settings` override the testbed's own.
    pub fn create(binaries: &Path, settings: &[(&str, &str)]) -> Result<Self> {
        let account = Account::unprivileged()?;
        ensure!(
            account.can_enter(binaries),
            "PostgreSQL's unprivileged user cannot reach {}\n  fix: install it somewhere public",
            binaries.display()
        );
        let directory = reachable_directory(account)?;
        let endpoint = Endpoint {
            port: free_port(),
            password: unique("secret"),
            socket_dir: directory.path().to_owned(),
        };
        let cluster = Self { binaries: binaries.to_owned(), account, directory, endpoint };
        cluster.initialise()?;
        cluster.configure(settings)?;
        Ok(cluster)
    }

    /// Replaces the data with a base backup of `primary`, and makes it a standby that copies slots
    /// where its version can. It streams through a slot, and under an application name, of `name`.
    pub fn become_standby_of(&mut self, primary: &Self, name: &str) -> Result<()> {
        let Endpoint { port, password, .. } = &primary.endpoint;
        self.endpoint.password.clone_from(password);
        let login = format!("host=127.0.0.1 port={port} user={SUPERUSER} password={password}");
        fs::remove_dir_all(self.data_dir())?;
        let mut backup = self.program("pg_basebackup");
        backup.args(["--checkpoint=fast", "--no-sync", "--create-slot", "--slot", name]);
        output_of(backup.args(["--dbname", &login]))?;
        fs::write(self.data_dir().join("postgresql.auto.conf"), "")?;
        self.write_private(&self.data_dir().join("standby.signal"), b"")?;
        let version: u32 =
            fs::read_to_string(self.data_dir().join("PG_VERSION"))?.trim().parse()?;
        let connection = format!("{login} dbname=postgres application_name={name}");
        let mut settings = vec![
            ("primary_conninfo", &*connection),
            ("primary_slot_name", name),
            ("hot_standby_feedback", "on"),
            ("wal_retrieve_retry_interval", "100ms"),
        ];
        settings.extend((version >= 17).then_some(("sync_replication_slots", "on")));
        self.configure(&settings)
    }

    /// Runs `pg_upgrade` from a cluster that is stopped, and takes over its port and password.
    pub fn upgrade_from(&mut self, old: &Self) -> Result<()> {
        self.endpoint =
            Endpoint { socket_dir: self.directory().to_owned(), ..old.endpoint.clone() };
        self.configure(&[])?;
        let rules = self.data_dir().join("pg_hba.conf");
        let usual = fs::read_to_string(&rules)?;
        fs::write(&rules, "local all all trust\n")?;
        let mut upgrade = self.program("pg_upgrade");
        upgrade.current_dir(self.directory()).env("PGPASSWORD", &old.endpoint.password);
        upgrade.args(["--no-sync", "--username", SUPERUSER, "--old-bindir"]).arg(&old.binaries);
        output_of(upgrade.arg("--old-datadir").arg(old.data_dir()))?;
        Ok(fs::write(rules, usual)?)
    }

    /// Compiles a locale such as `ja_JP` for this server alone, as `ja_JP.UTF-8`.
    pub fn add_locale(&self, name: &str) -> Result<()> {
        fs::create_dir_all(self.locales())?;
        let compiled = self.locales().join(format!("{name}.UTF-8"));
        output_of(command("localedef").args(["-f", "UTF-8", "-i", name]).arg(compiled)).map(drop)
    }

    fn locales(&self) -> PathBuf {
        self.directory().join("locales")
    }

    /// Holds the socket and the data directory.
    pub fn directory(&self) -> &Path {
        self.directory.path()
    }

    pub fn data_dir(&self) -> PathBuf {
        self.directory().join("data")
    }

    pub fn keep(&mut self) {
        self.directory.disable_cleanup(true);
    }

    /// The lines of `.testbed/env` that describe this server.
    pub fn env_entries(&self) -> Vec<(&'static str, String)> {
        let mut entries = self.endpoint.env_entries();
        entries.push(("POSTGRES_BIN", self.binaries.display().to_string()));
        entries
    }

    /// The server itself, not `pg_ctl`, so that the child's pid is the one to signal.
    pub fn server_command(&self, log: &Path) -> Result<Command> {
        let log = File::options().create(true).append(true).open(log)?;
        let mut server = self.program("postgres");
        if self.locales().is_dir() {
            server.env("LOCPATH", self.locales());
        }
        server.stdout(log.try_clone()?).stderr(log);
        Ok(server)
    }

    pub fn await_ready(&self, server: &mut Child, log: &Path) -> Result<()> {
        // What `pg_ctl start` watches: unlike a login, it works whatever pg_hba.conf says.
        let pid_file = self.data_dir().join("postmaster.pid");
        poll("PostgreSQL accepts connections", || {
            if let Some(status) = server.try_wait()? {
                bail!("PostgreSQL ended with {status}:\n{}", fs::read_to_string(log)?);
            }
            let text = fs::read_to_string(&pid_file).unwrap_or_default();
            let lines: Vec<_> = text.lines().map(str::trim).collect();
            Ok(lines.first() == Some(&server.id().to_string().as_str())
                && lines.last().is_some_and(|state| ["ready", "standby"].contains(state)))
        })
    }

    fn program(&self, name: &str) -> Command {
        let mut program = self.account.command(self.binaries.join(name));
        program.arg("-D").arg(self.data_dir()).env("LC_ALL", "C");
        program
    }

    fn initialise(&self) -> Result<()> {
        let password_file = self.directory().join("password");
        self.write_private(&password_file, self.endpoint.password.as_bytes())?;
        // The C locale sorts alike everywhere and admits databases of any encoding.
        let mut initdb = self.program("initdb");
        initdb.args(["--auth=scram-sha-256", "--encoding=UTF8", "--locale=C", "--no-sync"]);
        // They are the default from version 18, and `pg_upgrade` needs them in both clusters or neither.
        if self.binaries.starts_with(paths::upgradable_postgres()) {
            initdb.arg("--data-checksums");
        }
        output_of(initdb.args(["--username", SUPERUSER, "--pwfile"]).arg(password_file))?;
        for name in ["server.crt", "server.key"] {
            let contents = fs::read(paths::certificates().join(name))?;
            self.write_private(&self.data_dir().join(name), &contents)?;
        }
        Ok(())
    }

    fn configure(&self, settings: &[(&str, &str)]) -> Result<()> {
        let port = self.endpoint.port.to_string();
        let sockets = format!("\"{}\"", self.directory().display());
        let address = [("port", port.as_str()), ("unix_socket_directories", sockets.as_str())];
        let mut file =
            File::options().append(true).open(self.data_dir().join("postgresql.conf"))?;
        for (name, value) in SETTINGS.iter().chain(&address).chain(settings) {
            writeln!(file, "{name} = '{}'", value.replace('\\', "\\\\").replace('\'', "''"))?;
        }
        Ok(())
    }

    fn write_private(&self, path: &Path, contents: &[u8]) -> Result<()> {
        let mut file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(path)?;
        file.write_all(contents)?;
        self.account.take_ownership(path)
    }
}

/// A new directory under `.testbed/`, or a temporary one if the server could not use that.
fn reachable_directory(account: Account) -> Result<TempDir> {
    let parent = [paths::run(), std::env::temp_dir(), PathBuf::from("/tmp")]
        .into_iter()
        .find(|parent| parent.as_os_str().len() <= LONGEST_PARENT && account.can_enter(parent))
        .context("PostgreSQL can reach neither .testbed nor a temporary directory")?;
    let directory = tempfile::Builder::new()
        .prefix("postgres-")
        .permissions(Permissions::from_mode(0o700))
        .tempdir_in(parent)?;
    account.take_ownership(directory.path())?;
    Ok(directory)
}
