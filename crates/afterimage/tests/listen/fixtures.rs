//! A process that listens, and a bare HTTP client for it.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use afterimage_testbed::wait_until;
use serde_json::Value;
use tempfile::TempDir;

use crate::support::{Afterimage, Running, SqliteFile};

pub const TOKEN: &str = "open-sesame-4711";
pub const MARKUP: &str = "<img src=x onerror=alert(1)>";

pub struct Server {
    pub process: Running,
    pub port: u16,
}

pub struct Reply {
    pub status: u16,
    pub head: String,
    pub body: String,
}

impl Server {
    pub fn start(command: &Afterimage, address: &str) -> Self {
        Self::of(command.with(&["--listen", address]).start())
    }

    pub fn of(mut process: Running) -> Self {
        process.until_it_says("listening on http://");
        let log = process.stderr();
        let line = log.lines().find(|line| line.starts_with("listening on")).unwrap();
        Self { port: line.rsplit(':').next().unwrap().parse().unwrap(), process }
    }

    pub fn connect(&self) -> TcpStream {
        let stream = TcpStream::connect(("127.0.0.1", self.port)).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(30))).unwrap();
        stream
    }

    pub fn send(&self, request: &[u8]) -> Reply {
        let (mut stream, mut reply) = (self.connect(), String::new());
        stream.write_all(request).unwrap();
        stream.read_to_string(&mut reply).unwrap();
        let (head, body) = reply.split_once("\r\n\r\n").unwrap();
        Reply { status: head[9..12].parse().unwrap(), head: head.into(), body: body.into() }
    }

    pub fn get(&self, path: &str) -> Reply {
        self.send(format!("GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n").as_bytes())
    }

    pub fn get_with_token(&self, path: &str, token: &str) -> Reply {
        let headers = format!("Host: localhost\r\nAuthorization: Bearer {token}");
        self.send(format!("GET {path} HTTP/1.1\r\n{headers}\r\n\r\n").as_bytes())
    }

    #[track_caller]
    pub fn json(&self, path: &str) -> Value {
        let reply = self.get(path);
        assert_eq!(reply.status, 200, "{}", reply.body);
        serde_json::from_str(&reply.body).unwrap()
    }

    /// The first status for which `holds`.
    #[track_caller]
    pub fn until(&self, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        let mut status = Value::Null;
        wait_until(what, || {
            status = self.json("/status.json");
            holds(&status)
        });
        status
    }

    #[track_caller]
    pub fn until_caught_up(&self, transactions: u64) -> Value {
        self.until("it has caught up", |it| {
            it["state"] == "running"
                && it["lag_seconds"] == 0.0
                && it["transactions"] == transactions
        })
    }
}

pub fn sqlite_with(sql: &str) -> SqliteFile {
    let file = SqliteFile::new();
    file.connect().execute_batch(sql).unwrap();
    file
}

/// `trail serve` for an audited database that has run `sql`, and the folder that holds both.
pub fn audited(sql: &str) -> (Afterimage, TempDir) {
    let folder = TempDir::new().unwrap();
    let [database, trail] =
        ["app.db", "audit"].map(|it| folder.path().join(it).display().to_string());
    rusqlite::Connection::open(&database).unwrap().execute_batch("VACUUM").unwrap();
    let url = format!("sqlite:{database}");
    Afterimage::command(&["sql", &url, "--trail", &trail, "--user", "ada", sql]).run().succeeds();
    (Afterimage::command(&["trail", "serve", &trail]), folder)
}
