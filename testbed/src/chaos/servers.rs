//! The campaign's own servers, and their outages.
//!
//! A server that cannot be reached at a process's start is an error by design, so each start
//! [holds](Servers::hold) its servers up, and an outage waits until they are released.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{PoisonError, RwLock, RwLockReadGuard};
use std::thread::{self, sleep};
use std::time::Duration;

use anyhow::Result;

use super::{Fault, Kind, Pair, TIMEOUT};
use crate::harness::panic_to_error;
use crate::jms::JmsServer;
use crate::{KafkaServer, MysqlServer, PostgresServer};

pub enum Server {
    Postgres(PostgresServer),
    Mysql(MysqlServer),
    Kafka(KafkaServer),
    Jms(JmsServer),
}

pub struct Servers(BTreeMap<Kind, RwLock<Server>>);

/// Servers that stay up for as long as this lives.
pub type HeldServers<'a> = BTreeMap<Kind, RwLockReadGuard<'a, Server>>;

impl Servers {
    /// Starts the servers that `pairs` need.
    pub fn start(pairs: &[Pair]) -> Result<Self> {
        let is_needed = |kind: &Kind| kind.has_server() && pairs.iter().any(|it| it.uses(*kind));
        thread::scope(|scope| {
            let start = |kind| scope.spawn(move || Ok((kind, RwLock::new(Server::start(kind)))));
            let starts: Vec<_> = Kind::ALL.into_iter().filter(is_needed).map(start).collect();
            starts
                .into_iter()
                .map(|start| panic_to_error(start.join()))
                .collect::<Result<_>>()
                .map(Self)
        })
    }

    pub fn kinds(&self) -> impl Iterator<Item = Kind> {
        self.0.keys().copied()
    }

    pub fn hold(&self, pair: Pair) -> HeldServers<'_> {
        let used = self.0.iter().filter(|(kind, _)| pair.uses(**kind));
        used.map(|(kind, it)| (*kind, it.read().unwrap_or_else(PoisonError::into_inner))).collect()
    }

    /// Ends a server as `fault` says, calls `meanwhile`, and starts it again after `pause`.
    pub fn interrupt(&self, kind: Kind, fault: Fault, pause: Duration, meanwhile: impl FnOnce()) {
        let mut server = self.0[&kind].write().unwrap_or_else(PoisonError::into_inner);
        meanwhile();
        if fault == Fault::ServerCrash {
            server.crash()
        } else {
            server.stop()
        }
        sleep(pause);
        server.start_again();
    }

    pub fn copy_logs(&self, folder: &Path) -> Result<()> {
        for (kind, server) in &self.0 {
            let log = server.read().unwrap_or_else(PoisonError::into_inner).log_file();
            fs::copy(log, folder.join(format!("{kind}.log")))?;
        }
        Ok(())
    }
}

macro_rules! on_any_server {
    ($($method:ident($($borrow:tt)+) -> $result:ty;)*) => {$(
        fn $method(self: $($borrow)+ Self) -> $result {
            match self {
                Self::Postgres(server) => server.$method(),
                Self::Mysql(server) => server.$method(),
                Self::Kafka(server) => server.$method(),
                Self::Jms(server) => server.$method(),
            }
        }
    )*};
}

impl Server {
    fn start(kind: Kind) -> Self {
        match kind {
            Kind::Postgres => Self::Postgres(PostgresServer::start(&[
                // After a vacuum, later journal rows could be stored, and loaded, before earlier ones.
                ("autovacuum", "off"),
                // A clean stop waits this long for a reader, or a login, that is stalled.
                ("wal_sender_timeout", "15s"),
                ("authentication_timeout", "15s"),
            ])),
            Kind::Mysql => Self::Mysql(MysqlServer::start(&[])),
            Kind::Kafka => Self::Kafka(KafkaServer::start()),
            Kind::Jms => Self::Jms(JmsServer::start(TIMEOUT * 2)),
            Kind::Sqlite | Kind::File | Kind::Trail => unreachable!("{kind} has no server"),
        }
    }

    on_any_server! {
        stop(&mut) -> ();
        crash(&mut) -> ();
        start_again(&mut) -> ();
        log_file(&) -> PathBuf;
    }
}
