//! All that one pair needs: the bank, the two ends, and the commands that join them.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::ledger::Ledger;
use super::log::Log;
use super::process::Launcher;
use super::servers::Steady;
use super::store::{End, Store};
use super::{Kind, Pair, TIMEOUT, bank};
use crate::jms::Broker;

pub struct Scene {
    pub pair: Pair,
    pub source: End,
    pub target: End,
    pub pipeline: Launcher,
    /// A source that is no database is filled from a SQLite file, by a pipeline left in peace.
    pub feeder: Option<(Ledger, Launcher)>,
}

impl Scene {
    pub fn set(
        pair: Pair,
        binary: &Path,
        folder: &Path,
        log: &Log,
        servers: &Steady,
        broker: Broker,
    ) -> Result<Self> {
        let name = format!("{}_{}", pair.source, pair.target);
        let end = |kind, side| {
            let folder = folder.join(side);
            fs::create_dir(&folder)?;
            let store = Store::create(kind, &format!("{name}_{side}"), &folder, servers, broker);
            anyhow::Ok(End::new(store))
        };
        let (source, target) = (end(pair.source, "source")?, end(pair.target, "target")?);
        let launcher = |role, pair, ends: [String; 2]| {
            let mut arguments = vec!["replicate".to_owned(), format!("--name={name}_{role}")];
            arguments.extend(ends.into_iter().chain(options(pair, &schema_file(folder))));
            Launcher { role, binary: binary.to_owned(), arguments, log: log.clone() }
        };
        let feeder = source.store.ledger().is_none().then(|| {
            let bank = Ledger::Sqlite(folder.join("bank.db"));
            let first_leg = Pair { source: Kind::Sqlite, target: pair.source };
            let feeder = launcher("feeder", first_leg, [bank.url(), source.store.url()]);
            (bank, feeder)
        });
        let pipeline = launcher("pipeline", pair, [source.url(), target.url()]);
        let scene = Self { pair, source, target, pipeline, feeder };

        fs::write(schema_file(folder), bank::SCHEMA)?;
        bank::open(scene.bank()?)?;
        if let Some(copy) = scene.target.store.ledger() {
            let schema = match scene.bank()? {
                Ledger::Mysql(database) => Some(database.name()),
                _ => None,
            };
            bank::prepare_copy(copy, schema)?;
        }
        Ok(scene)
    }

    /// Where the transfers are made.
    pub fn bank(&self) -> Result<&Ledger> {
        let fed_from = self.feeder.as_ref().map(|(bank, _)| bank);
        fed_from.or(self.source.store.ledger()).context("the source has no bank")
    }
}

fn schema_file(folder: &Path) -> PathBuf {
    folder.join("bank.sql")
}

fn options(pair: Pair, schema_file: &Path) -> Vec<String> {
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
    settings.iter().map(|setting| format!("--set={setting}")).collect()
}
