//! One scenario's two ends, the application that writes to its source, and its command line.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use tempfile::TempDir;

use super::{Scenario, Situation};
use crate::harness::bank::{self, ACCOUNT_TABLES, Transfer};
use crate::harness::check::{self, Books};
use crate::harness::ledger::Ledger;
use crate::harness::log::Log;
use crate::harness::pair::Kind;
use crate::harness::process::Launcher;
use crate::harness::store::Store;
use crate::jms::Broker;
use crate::unique;

/// How many accounts each table has. A fixture holds them all, so they are few.
pub const ACCOUNTS: i64 = 2;

/// It counts the journal's rows in a variable, and writes the count in each row's note. The frozen
/// checkpoints hold its fingerprint, so it must not change.
const SCRIPT: &str = "\
DECLARE V_ENTRIES 12 0;
DATASTORE cdc:///bank OF UTSCDC AS CHANGES;
DATASTORE RDBMS OF RELATIONAL AS COPY;
PROCESS INTO COPY SELECT
{
  IF DB2TBLNAME(CHANGES) = 'journal'
  {
    V_ENTRIES = V_ENTRIES + 1
    note = V_ENTRIES
    CDC_SET_METADATA(user_data, V_ENTRIES)
  }
  REPLICATE(COPY)
}
FROM CHANGES;
";

pub struct Deployment {
    pub scenario: Scenario,
    /// The pipeline's name, which is unique because slots and side queues belong to a whole server.
    pub name: String,
    pub broker: Broker,
    pub source: Store,
    pub target: Store,
    pub pipeline: Launcher,
    /// The SQLite database and the pipeline that fill a source which is no database. A source that
    /// is restored from a fixture has none, and holds its later transfers already.
    feeder: Option<(Ledger, Launcher)>,
    /// How many lines of the [feed](Self::feed_file) have been sent to the source.
    published: usize,
    /// The ids of the messages that were sent to a JMS source, in order.
    pub message_ids: Vec<String>,
    pub folder: TempDir,
}

impl Deployment {
    /// Creates both ends, empty.
    pub fn create(scenario: Scenario, binary: &Path) -> Result<Self> {
        let (pair, folder, name) = (scenario.pair, TempDir::new()?, unique("bank"));
        let brokers = [Broker::Artemis, Broker::Classic];
        let broker = brokers[(pair.source as usize + pair.target as usize) % brokers.len()];
        let store = |kind, side| {
            let folder = folder.path().join(side);
            fs::create_dir(&folder).map(|()| Store::create(kind, &folder, broker))
        };
        let (source, target) = (store(pair.source, "source")?, store(pair.target, "target")?);
        let mut settings = vec![
            format!("name={name}"),
            format!("source.url={}", source.url()),
            format!("target.url={}", target.url()),
        ];
        settings.extend(options(scenario, folder.path())?);
        let log = Log::create(&folder.path().join("log"))?;
        let pipeline = Launcher { role: "pipeline", binary: binary.to_owned(), settings, log };
        let (feeder, published, message_ids) = Default::default();
        Ok(Self {
            scenario,
            name,
            broker,
            source,
            target,
            pipeline,
            feeder,
            published,
            message_ids,
            folder,
        })
    }

    pub fn replace_binary(&mut self, binary: &Path) {
        binary.clone_into(&mut self.pipeline.binary);
        if let Some((_, feeder)) = &mut self.feeder {
            binary.clone_into(&mut feeder.binary);
        }
    }

    /// Creates the bank's tables, and the journal of a database target.
    pub fn open_bank(&mut self) -> Result<()> {
        if self.source.ledger().is_none() {
            let bank = Ledger::Sqlite(self.folder.path().join("bank.db"));
            let mut settings = vec![format!("source.url={}", bank.url())];
            settings.extend(match self.scenario.pair.source.holds_messages() {
                true => vec![
                    format!("target.url={}", self.feed_file().display()),
                    "format=unisys".to_owned(),
                ],
                false => vec![format!("target.url={}", self.source.url())],
            });
            let feeder = Launcher { role: "feeder", settings, ..self.pipeline.clone() };
            self.feeder = Some((bank, feeder));
        }
        bank::open(self.bank()?, ACCOUNTS)?;
        self.target.ledger().map_or(Ok(()), |copy| bank::prepare_copy(copy, self.bank()?))
    }

    /// The database where transfers are made.
    pub fn bank(&self) -> Result<&Ledger> {
        let fed_from = self.feeder.as_ref().map(|(bank, _)| bank);
        fed_from.or(self.source.ledger()).context("a restored feed or trail has no bank")
    }

    /// Commits the next transfer. `note` is the SQL for its journal row's note.
    pub fn transfer(&self, note: &str) -> Result<()> {
        let mut session = self.bank()?.connect()?;
        let number = bank::last_transfer(&mut session)? + 1;
        let (first_ids, memo) = ([number % ACCOUNTS, 0], &"m".repeat(number as usize));
        let transfer = Transfer { number, cents: 100 + number, accounts: 1, first_ids, memo, note };
        session.execute(&format!("BEGIN; {}; COMMIT", transfer.sql()))
    }

    /// Carries the bank's new transfers to a source that is no database.
    pub fn feed_source(&mut self) -> Result<()> {
        let Some((_, feeder)) = &self.feeder else { return Ok(()) };
        feeder.catch_up()?;
        if self.scenario.pair.source.holds_messages() { self.publish_feed() } else { Ok(()) }
    }

    /// The file that holds every message of a message source, even those taken off a queue.
    pub fn feed_file(&self) -> PathBuf {
        self.folder.path().join("feed.xml")
    }

    /// Sends the feed's new lines to the source, as an outside producer would.
    pub fn publish_feed(&mut self) -> Result<()> {
        let feed = fs::read_to_string(self.feed_file())?;
        let lines: Vec<_> = feed.lines().skip(self.published).map(String::from).collect();
        match &self.source {
            Store::Kafka(topic) => {
                if self.published == 0 {
                    let is_shared = self.scenario.situation == Situation::Sharing;
                    topic.create(if is_shared { 2 } else { 1 }, &[]);
                }
                topic.produce(0, &lines);
            }
            Store::Jms(queue) => self.message_ids.extend(queue.send_text_for_ids(&lines)),
            Store::File(path) => {
                let mut file = File::options().create(true).append(true).open(path)?;
                lines.iter().try_for_each(|line| writeln!(file, "{line}"))?;
            }
            Store::Database(_) | Store::Trail(_) => bail!("the source holds no messages"),
        }
        self.published += lines.len();
        Ok(())
    }

    /// What the target must hold once it has caught up.
    pub fn expected_books(&self) -> Result<Books> {
        let mut books = match (self.bank(), self.scenario.pair.source) {
            (Ok(bank), _) => Books::of_bank(bank)?,
            (Err(_), Kind::Trail) => check::read(&self.source)?,
            (Err(_), _) => check::read(&Store::File(self.feed_file()))?,
        };
        books.accounts.retain(|(table, _), _| ACCOUNT_TABLES.contains(&table.as_str()));
        Ok(books)
    }
}

/// The settings that both binaries are given. It writes the files that they name in `folder`.
fn options(scenario: Scenario, folder: &Path) -> Result<Vec<String>> {
    let file = |key: &str, name: &str, text: &str| {
        let path = folder.join(name);
        fs::write(&path, text).map(|()| format!("{key}={}", path.display()))
    };
    let mut settings = Vec::new();
    if scenario.pair.source.holds_messages() {
        settings.push(file("schema", "bank.sql", bank::SCHEMA)?);
    }
    if scenario.pair.target.holds_messages() {
        settings.push("format=unisys".to_owned());
    }
    if scenario.passes_over_a_table() {
        settings.push("tables=checking,savings,journal".to_owned());
    }
    match scenario.situation {
        Situation::Streaming | Situation::MidLoad | Situation::Sharing => {}
        Situation::LoadOnly => settings.push("load=only".to_owned()),
        Situation::Script => settings.push(file("script", "count.sqd", SCRIPT)?),
        Situation::Parked | Situation::ParkedRow => settings.push("on_error=park".to_owned()),
    }
    Ok(settings)
}
