//! All that one pair needs: the bank, the two ends, and the commands that join them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::servers::{HeldServers, Server};
use super::{Fault, Kind, Pair, TIMEOUT, archive, workload};
use crate::harness::bank;
use crate::harness::ledger::Ledger;
use crate::harness::log::Log;
use crate::harness::process::Launcher;
use crate::harness::store::Store;
use crate::host::paths;
use crate::jms::Broker;
use crate::proxy::Proxy;

/// Every message of the format that the campaign uses holds this.
const IN_EVERY_MESSAGE: &[u8] = b"<BatchId>";

pub struct Setup {
    pub pair: Pair,
    pub source: End,
    pub target: End,
    pub pipeline: Launcher,
    /// A source that is no database is filled from a SQLite file, by a pipeline that gets no faults.
    pub feeder: Option<(Ledger, Launcher)>,
}

/// A store, and the proxy through which the pipeline reaches its server.
pub struct End {
    pub store: Store,
    pub proxy: Option<Proxy>,
}

impl Setup {
    pub fn create(
        pair: Pair,
        binary: &Path,
        folder: &Path,
        log: &Log,
        servers: &HeldServers,
        broker: Broker,
    ) -> Result<Self> {
        let name = format!("{}_{}", pair.source, pair.target);
        let end = |kind, side| {
            let folder = folder.join(side);
            fs::create_dir(&folder)?;
            anyhow::Ok(End::create(kind, &format!("{name}_{side}"), &folder, servers, broker))
        };
        let (source, target) = (end(pair.source, "source")?, end(pair.target, "target")?);
        for (end, side) in [(&source, "source"), (&target, "target")] {
            if let Store::Jms(_) = end.store {
                warm_up(binary, &end.store, &format!("{name}_{side}_warm"))?;
            }
        }
        let launcher = |role, pair, [source, target]: [String; 2]| {
            let mut settings = settings(pair, &schema_file(folder));
            settings.push(format!("name={name}_{role}"));
            settings.extend([format!("source.url={source}"), format!("target.url={target}")]);
            Launcher { role, binary: binary.to_owned(), settings, log: log.clone() }
        };
        let feeder = source.store.ledger().is_none().then(|| {
            let bank = Ledger::Sqlite(folder.join("bank.db"));
            let first_leg = Pair { source: Kind::Sqlite, target: pair.source };
            let feeder = launcher("feeder", first_leg, [bank.url(), source.store.url()]);
            (bank, feeder)
        });
        let pipeline = launcher("pipeline", pair, [source.url(), target.url()]);
        let setup = Self { pair, source, target, pipeline, feeder };

        fs::write(schema_file(folder), bank::SCHEMA)?;
        bank::open(setup.bank()?, workload::ACCOUNTS)?;
        if Fault::Reload.applies_to(pair) {
            archive::create(setup.bank()?)?;
        }
        if let Some(copy) = setup.target.store.ledger() {
            bank::prepare_copy(copy, setup.bank()?)?;
        }
        if let (Store::Jms(_), Some(proxy)) = (&setup.target.store, &setup.target.proxy) {
            // A process also commits to the side queues to learn its status, which is no progress.
            proxy.ignore_commits_without(IN_EVERY_MESSAGE);
        }
        Ok(setup)
    }

    /// The database where the transfers are made.
    pub fn bank(&self) -> Result<&Ledger> {
        let fed_from = self.feeder.as_ref().map(|(bank, _)| bank);
        fed_from.or(self.source.store.ledger()).context("the source has no bank")
    }
}

impl End {
    /// `name` is unique in the campaign, and `folder` belongs to this end.
    fn create(
        kind: Kind,
        name: &str,
        folder: &Path,
        servers: &HeldServers,
        broker: Broker,
    ) -> Self {
        let store = match servers.get(&kind).map(|server| &**server) {
            Some(Server::Postgres(server)) => {
                Store::Database(Ledger::Postgres(Box::new(server.database())))
            }
            Some(Server::Mysql(server)) => Store::Database(Ledger::Mysql(server.database(name))),
            Some(Server::Kafka(server)) => Store::Kafka(server.topic(name)),
            Some(Server::Jms(server)) => Store::Jms(server.queue(broker, &format!("feed.{name}"))),
            None => Store::create(kind, folder, broker),
        };
        Self { proxy: store.proxy(), store }
    }

    /// The URL that leads through the proxy, if there is one.
    fn url(&self) -> String {
        let url = self.store.url();
        self.proxy.as_ref().map(|proxy| proxy.reroute(&url)).unwrap_or(url)
    }
}

/// A broker's JVM loads its AMQP classes at first use, which on a busy machine takes longer than the
/// campaign's timeout. So a pipeline with the default timeout goes first, to a queue of its own.
fn warm_up(binary: &Path, queue: &Store, name: &str) -> Result<()> {
    let mut command = Command::new(binary);
    command.arg("replicate").arg(paths::workspace().join("examples/parts.xml"));
    command.args([&format!("{}.warm", queue.url()), "--format", "unisys", "--name", name]);
    let output = command.output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(())
}

fn schema_file(folder: &Path) -> PathBuf {
    folder.join("bank.sql")
}

fn settings(pair: Pair, schema_file: &Path) -> Vec<String> {
    let mut settings = vec![format!("timeout.seconds={}", TIMEOUT.as_secs())];
    if pair.source.holds_messages() {
        settings.push(format!("schema={}", schema_file.display()));
    }
    if pair.target.holds_messages() {
        settings.extend(["format=unisys", "unisys.message_bytes=60000"].map(String::from));
    }
    if pair.uses(Kind::Kafka) {
        settings.push(format!("kafka.session.timeout.ms={}", TIMEOUT.as_millis()));
        settings.push("kafka.heartbeat.interval.ms=300".to_owned());
    }
    if pair.target == Kind::Trail {
        settings.push("trail.file_bytes=500000".to_owned());
    }
    settings
}
