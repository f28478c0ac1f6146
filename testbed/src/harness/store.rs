//! One end of a pipeline: a database, topic, queue, file or trail of its own.

use std::fs;
use std::path::{Path, PathBuf};

use super::ledger::Ledger;
use super::pair::Kind;
use crate::jms::{Broker, Destination};
use crate::proxy::{Protocol, Proxy};
use crate::{Database, MysqlDatabase, Topic};

pub enum Store {
    Database(Ledger),
    Kafka(Topic),
    Jms(Destination),
    File(PathBuf),
    Trail(PathBuf),
}

impl Store {
    /// A new store, on the shared test servers or in `folder`, which belongs to it.
    pub fn create(kind: Kind, folder: &Path, broker: Broker) -> Self {
        match kind {
            Kind::Postgres => Self::Database(Ledger::Postgres(Box::new(Database::create()))),
            Kind::Mysql => Self::Database(Ledger::Mysql(MysqlDatabase::create())),
            Kind::Sqlite => Self::Database(Ledger::Sqlite(folder.join("bank.db"))),
            Kind::Kafka => Self::Kafka(Topic::unique()),
            Kind::Jms => Self::Jms(broker.unique_queue()),
            Kind::File => Self::File(folder.join("messages.xml")),
            Kind::Trail => Self::Trail(folder.to_owned()),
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

    /// A new proxy in front of its server, if it has one.
    pub fn proxy(&self) -> Option<Proxy> {
        let protocol = match self {
            Self::Database(Ledger::Postgres(_)) => Protocol::Postgres,
            Self::Database(Ledger::Mysql(_)) => Protocol::Mysql,
            Self::Kafka(_) => Protocol::Kafka,
            Self::Jms(_) => Protocol::Amqp,
            Self::Database(Ledger::Sqlite(_)) | Self::File(_) | Self::Trail(_) => return None,
        };
        Some(Proxy::before(protocol, &self.url()))
    }

    /// The sizes of the files that a pipeline writes here itself.
    pub fn file_sizes(&self) -> Vec<u64> {
        let folder = match self {
            Self::Database(Ledger::Sqlite(path)) | Self::File(path) => path.parent(),
            Self::Trail(folder) => Some(folder.as_path()),
            Self::Database(Ledger::Postgres(_) | Ledger::Mysql(_)) => None,
            Self::Kafka(_) | Self::Jms(_) => None,
        };
        let files = folder.into_iter().flat_map(fs::read_dir).flatten().flatten();
        files.flat_map(|file| file.metadata()).map(|file| file.len()).collect()
    }
}
