//! One end of a pipeline: a database, topic, queue, file or trail of its own.

use std::fs;
use std::path::{Path, PathBuf};

use super::Kind;
use super::ledger::Ledger;
use super::servers::{Server, Steady};
use crate::Topic;
use crate::jms::{Broker, Destination};
use crate::proxy::{Protocol, Proxy};

pub enum Store {
    Database(Ledger),
    Kafka(Topic),
    Jms(Destination),
    File(PathBuf),
    Trail(PathBuf),
}

pub struct End {
    pub store: Store,
    pub proxy: Option<Proxy>,
}

impl Store {
    /// `name` is unique in the campaign, and `folder` belongs to this store.
    pub fn create(kind: Kind, name: &str, folder: &Path, servers: &Steady, broker: Broker) -> Self {
        match (servers.get(&kind).map(|server| &**server), kind) {
            (Some(Server::Postgres(server)), _) => {
                Self::Database(Ledger::Postgres(Box::new(server.database())))
            }
            (Some(Server::Mysql(server)), _) => {
                Self::Database(Ledger::Mysql(server.database(name)))
            }
            (Some(Server::Kafka(server)), _) => Self::Kafka(server.topic(name)),
            (Some(Server::Jms(server)), _) => {
                Self::Jms(server.queue(broker, &format!("feed.{name}")))
            }
            (None, Kind::File) => Self::File(folder.join("messages.xml")),
            (None, Kind::Trail) => Self::Trail(folder.to_owned()),
            (None, _) => Self::Database(Ledger::Sqlite(folder.join("bank.db"))),
        }
    }

    pub fn url(&self) -> String {
        match self {
            Self::Database(ledger) => ledger.url(),
            Self::Kafka(topic) => topic.url(),
            Self::Jms(queue) => queue.url(),
            Self::File(path) => path.display().to_string(),
            Self::Trail(folder) => format!("trail:{}", folder.display()),
        }
    }

    pub fn ledger(&self) -> Option<&Ledger> {
        if let Self::Database(ledger) = self { Some(ledger) } else { None }
    }

    /// The sizes of the files that a pipeline writes here itself.
    pub fn file_sizes(&self) -> Vec<u64> {
        let folder = match self {
            Self::Database(Ledger::Sqlite(path)) | Self::File(path) => path.parent(),
            Self::Trail(folder) => Some(folder.as_path()),
            _ => None,
        };
        let files = folder.into_iter().flat_map(fs::read_dir).flatten().flatten();
        files.flat_map(|file| file.metadata()).map(|file| file.len()).collect()
    }
}

impl End {
    pub fn new(store: Store) -> Self {
        let protocol = match store {
            Store::Database(Ledger::Postgres(_)) => Some(Protocol::Postgres),
            Store::Database(Ledger::Mysql(_)) => Some(Protocol::Mysql),
            Store::Kafka(_) => Some(Protocol::Kafka),
            Store::Jms(_) => Some(Protocol::Amqp),
            _ => None,
        };
        Self { proxy: protocol.map(|protocol| Proxy::before(protocol, &store.url())), store }
    }

    /// Through the proxy, if there is one.
    pub fn url(&self) -> String {
        let url = self.store.url();
        self.proxy.as_ref().map(|proxy| proxy.reroute(&url)).unwrap_or(url)
    }
}
