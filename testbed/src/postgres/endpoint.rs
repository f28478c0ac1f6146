//! Where a PostgreSQL server listens, and how the testbed logs in to it.

use std::path::PathBuf;

use anyhow::Result;
use postgres::{Client, Config, NoTls};

use crate::host::{SUPERUSER, env_file};

pub const HOST: &str = "127.0.0.1";

/// Startup options outrank a database's own defaults and survive `RESET`.
const PINNED_OUTPUT: &str = "-c DateStyle=ISO,MDY -c IntervalStyle=postgres -c TimeZone=UTC \
                             -c bytea_output=hex -c extra_float_digits=3 -c client_encoding=UTF8";

#[derive(Clone)]
pub struct Endpoint {
    pub port: u16,
    pub password: String,
    pub socket_dir: PathBuf,
}

impl Endpoint {
    pub fn shared() -> Result<Self> {
        Ok(Self {
            port: env_file::get("POSTGRES_PORT")?.parse()?,
            password: env_file::get("POSTGRES_PASSWORD")?,
            socket_dir: env_file::get("POSTGRES_SOCKET_DIR")?.into(),
        })
    }

    pub fn env_entries(&self) -> Vec<(&'static str, String)> {
        vec![
            ("POSTGRES_URL", self.url("postgres")),
            ("POSTGRES_PORT", self.port.to_string()),
            ("POSTGRES_PASSWORD", self.password.clone()),
            ("POSTGRES_SOCKET_DIR", self.socket_dir.display().to_string()),
        ]
    }

    pub fn url(&self, database: &str) -> String {
        format!("postgres://{SUPERUSER}:{}@{HOST}:{}/{database}", self.password, self.port)
    }

    /// Connects through the socket, which leaves tests free to restrict TCP logins.
    pub fn connect(&self, database: &str) -> Result<Client> {
        Ok(Config::new()
            .host_path(&self.socket_dir)
            .port(self.port)
            .user(SUPERUSER)
            .password(&self.password)
            .dbname(database)
            .application_name("testbed")
            .options(PINNED_OUTPUT)
            .connect(NoTls)?)
    }
}
