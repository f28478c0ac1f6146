//! Where a MySQL server listens, and how the testbed logs in to it.

use std::path::PathBuf;

use anyhow::Result;
use mysql::{Conn, OptsBuilder};

use super::MysqlSession;
use crate::host::env_file;

#[derive(Clone)]
pub struct Endpoint {
    pub port: u16,
    pub password: String,
    pub socket: PathBuf,
}

impl Endpoint {
    pub fn shared() -> Result<Self> {
        Ok(Self {
            port: env_file::get("MYSQL_PORT")?.parse()?,
            password: env_file::get("MYSQL_PASSWORD")?,
            socket: env_file::get("MYSQL_SOCKET")?.into(),
        })
    }

    pub fn env_entries(&self) -> Vec<(&'static str, String)> {
        vec![
            ("MYSQL_URL", self.url("mysql")),
            ("MYSQL_PORT", self.port.to_string()),
            ("MYSQL_PASSWORD", self.password.clone()),
            ("MYSQL_SOCKET", self.socket.display().to_string()),
        ]
    }

    pub fn url(&self, database: &str) -> String {
        format!("mysql://root:{}@127.0.0.1:{}/{database}", self.password, self.port)
    }

    pub fn connect(&self, database: Option<&str>) -> Result<MysqlSession> {
        let options = OptsBuilder::new()
            .socket(self.socket.to_str())
            .user(Some("root"))
            .pass(Some(&self.password))
            .db_name(database)
            .init(vec!["SET NAMES utf8mb4, time_zone = '+00:00'"]);
        Ok(MysqlSession(Conn::new(options)?))
    }
}
