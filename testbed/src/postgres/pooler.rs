//! PgBouncer, in front of one database.

use std::fs::{self, File};
use std::net::TcpStream;
use std::process::Child;

use anyhow::{Result, bail};
use tempfile::TempDir;

use super::Database;
use super::endpoint::HOST;
use crate::host::{Account, find_program, poll};
use crate::{free_port, or_panic};

/// Stopped on drop.
pub struct Pooler {
    process: Child,
    url: String,
    _folder: TempDir,
}

impl Pooler {
    /// `settings` are lines of `pgbouncer.ini`, such as `pool_mode = transaction`.
    #[track_caller]
    pub fn start(database: &Database, settings: &[&str]) -> Self {
        or_panic(Self::launch(database, settings))
    }

    /// The database's own URL, with the pooler's port.
    pub fn url(&self) -> String {
        self.url.clone()
    }

    fn launch(database: &Database, settings: &[&str]) -> Result<Self> {
        let (account, folder, port) = (Account::unprivileged()?, TempDir::new()?, free_port());
        let [configuration, users, log] =
            ["pgbouncer.ini", "users", "log"].map(|it| folder.path().join(it));
        fs::write(&users, format!("\"{}\" \"{}\"\n", database.user(), database.password()))?;
        let lines = [
            format!("[databases]\n{} = host={HOST} port={}", database.name(), database.port()),
            format!("[pgbouncer]\nlisten_addr = {HOST}\nlisten_port = {port}\nunix_socket_dir ="),
            format!("auth_type = scram-sha-256\nauth_file = {}", users.display()),
            settings.join("\n"),
        ];
        fs::write(&configuration, lines.join("\n") + "\n")?;
        for path in [folder.path(), &configuration, &users] {
            account.take_ownership(path)?;
        }
        let program = find_program("pgbouncer").unwrap_or("/usr/sbin/pgbouncer".into());
        let process =
            account.command(program).arg(configuration).stderr(File::create(&log)?).spawn()?;
        let url = database.url().replace(&format!(":{}/", database.port()), &format!(":{port}/"));
        let mut pooler = Self { process, url, _folder: folder };
        poll("PgBouncer listens", || {
            if let Some(status) = pooler.process.try_wait()? {
                bail!("PgBouncer ended with {status}:\n{}", fs::read_to_string(&log)?);
            }
            Ok(TcpStream::connect((HOST, port)).is_ok())
        })?;
        Ok(pooler)
    }
}

impl Drop for Pooler {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}
