//! Saves both ends of a pipeline as a folder of files, and restores them from it.
//!
//! The folder has a `source` and a `target`, which hold:
//!
//! | End | Files |
//! |---|---|
//! | PostgreSQL, MySQL | `dump.sql` |
//! | SQLite, a trail, a file target | Its own files, with each SQLite database as `NAME.db.sql` |
//! | A message source | `messages.xml`: every message that was sent to it, one a line |
//! | A Kafka target | A `.jsonl` file for each topic, with a key and a value on each line |
//! | A JMS target | A `.txt` file for each queue, with a message on each line |
//!
//! Every file is text with [placeholders](super::placeholders), but for a trail's sequence files.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::deployment::Deployment;
use super::dump;
use super::placeholders::Placeholders;
use crate::harness::ledger::Ledger;
use crate::harness::store::Store;
use crate::jms::Destination;
use crate::{Compression, Delivery, Message, Topic};

const DUMP: &str = "dump.sql";

/// The dumps are of an older PostgreSQL. From 18, a release gives its publication one more option.
const AS_MADE_ON_18: &str = "
    DO $$ DECLARE made name; BEGIN
        FOR made IN SELECT pubname FROM pg_publication
                    WHERE current_setting('server_version_num')::int >= 180000 LOOP
            EXECUTE format('ALTER PUBLICATION %I SET (publish_generated_columns = stored)', made);
        END LOOP;
    END $$";
const FEED: &str = "messages.xml";
/// The endings of files that hold nothing once the pipeline has stopped.
const TRANSIENT_ENDINGS: [&str; 3] = [".lock", "-wal", "-shm"];

/// The files of one end of a fixture.
struct EndFolder<'a> {
    path: PathBuf,
    placeholders: &'a Placeholders,
}

pub fn save(deployment: &Deployment, fixture: &Path) -> Result<()> {
    let mut placeholders = Placeholders::of_names(deployment)?;
    placeholders.add_source(deployment)?;
    let [source, target] = ["source", "target"]
        .map(|side| EndFolder { path: fixture.join(side), placeholders: &placeholders });
    if deployment.scenario.pair.source.holds_messages() {
        source.write(FEED, &fs::read_to_string(deployment.feed_file())?)?;
    } else {
        source.save(&deployment.source, deployment)?;
    }
    target.save(&deployment.target, deployment)
}

/// A JMS source gets back even the messages that were taken off it, as if their acknowledgements
/// had been lost. The checkpoint must keep them from being applied again.
pub fn restore(deployment: &mut Deployment, fixture: &Path) -> Result<()> {
    let mut placeholders = Placeholders::of_names(deployment)?;
    let source = EndFolder { path: fixture.join("source"), placeholders: &placeholders };
    if deployment.scenario.pair.source.holds_messages() {
        fs::write(deployment.feed_file(), source.read(FEED)?)?;
        deployment.publish_feed()?;
    } else {
        source.restore(&deployment.source, deployment)?;
    }
    if let Store::Database(Ledger::Postgres(database)) = &deployment.source {
        // No dump holds a slot. The release made one with each publication, and of the same name.
        // The name is read first: making a slot inside a table scan can fail on a busy server,
        // when decoding another session's commit releases the scan's buffer.
        for name in database.rows("SELECT pubname FROM pg_publication").concat().iter().flatten() {
            database.execute(&format!(
                "SELECT pg_create_logical_replication_slot('{name}', 'pgoutput')"
            ));
        }
    }
    placeholders.add_source(deployment)?;
    let target = EndFolder { path: fixture.join("target"), placeholders: &placeholders };
    target.restore(&deployment.target, deployment)
}

/// A Kafka target's own topics, with the names of their files.
fn side_topics(deployment: &Deployment) -> [(&'static str, Topic); 2] {
    let topic = |ending| Topic::named(format!("afterimage_checkpoint_{}{ending}", deployment.name));
    [("checkpoint.jsonl", topic("")), ("parked.jsonl", topic(".parked"))]
}

/// A JMS target's side queues, with the names of their files.
fn side_queues(deployment: &Deployment) -> [(String, Destination); 3] {
    ["checkpoint", "pipeline", "parked"].map(|role| {
        let queue = deployment.broker.queue(&format!("afterimage.{role}.{}", deployment.name));
        (format!("{role}.txt"), queue)
    })
}

impl EndFolder<'_> {
    fn save(&self, store: &Store, deployment: &Deployment) -> Result<()> {
        match store {
            Store::Database(Ledger::Postgres(it)) => self.write(DUMP, &dump::postgres(it)?),
            Store::Database(Ledger::Mysql(it)) => self.write(DUMP, &dump::mysql(it)?),
            Store::Database(Ledger::Sqlite(file)) | Store::File(file) => {
                self.save_files(file.parent().context("no folder")?)
            }
            Store::Trail(folder) => self.save_files(folder),
            Store::Kafka(topic) => {
                self.save_topic("messages.jsonl", topic)?;
                let mut topics = side_topics(deployment).into_iter().filter(|(_, it)| it.exists());
                topics.try_for_each(|(name, topic)| self.save_topic(name, &topic))
            }
            Store::Jms(queue) => {
                self.save_queue("messages.txt", queue)?;
                side_queues(deployment).iter().try_for_each(|(name, it)| self.save_queue(name, it))
            }
        }
    }

    fn restore(&self, store: &Store, deployment: &Deployment) -> Result<()> {
        match store {
            Store::Database(ledger @ Ledger::Postgres(_)) => {
                ledger.connect()?.execute(&(self.read(DUMP)? + AS_MADE_ON_18))
            }
            Store::Database(ledger @ Ledger::Mysql(_)) => {
                ledger.connect()?.execute(&self.read(DUMP)?)
            }
            Store::Database(Ledger::Sqlite(file)) | Store::File(file) => {
                self.restore_files(file.parent().context("no folder")?)
            }
            Store::Trail(folder) => self.restore_files(folder),
            Store::Kafka(topic) => {
                self.restore_topic("messages.jsonl", topic, "delete")?;
                let mut topics = side_topics(deployment).into_iter().filter(|(it, _)| self.has(it));
                topics.try_for_each(|(name, topic)| self.restore_topic(name, &topic, "compact"))
            }
            Store::Jms(queue) => {
                self.restore_queue("messages.txt", queue)?;
                let mut queues = side_queues(deployment).into_iter().filter(|(it, _)| self.has(it));
                queues.try_for_each(|(name, queue)| self.restore_queue(&name, &queue))
            }
        }
    }

    fn save_files(&self, folder: &Path) -> Result<()> {
        for name in file_names(folder)? {
            let file = folder.join(&name);
            if name.ends_with(".db") {
                self.write(&format!("{name}.sql"), &dump::sqlite(&file)?)?;
            } else if name.ends_with(".seq") {
                write_file(&self.path.join(name), fs::read(file)?)?;
            } else if !TRANSIENT_ENDINGS.iter().any(|ending| name.ends_with(ending)) {
                self.write(&self.placeholders.extract(&name)?, &fs::read_to_string(file)?)?;
            }
        }
        Ok(())
    }

    fn restore_files(&self, folder: &Path) -> Result<()> {
        for name in file_names(&self.path)? {
            let file = folder.join(self.placeholders.fill(&name)?);
            if name.ends_with(".db.sql") {
                let database = rusqlite::Connection::open(file.with_extension(""))?;
                database.execute_batch(&self.read(&name)?)?;
            } else if name.ends_with(".seq") {
                write_file(&file, fs::read(self.path.join(name))?)?;
            } else {
                write_file(&file, self.read(&name)?)?;
            }
        }
        Ok(())
    }

    fn save_topic(&self, name: &str, topic: &Topic) -> Result<()> {
        let text = |bytes: Option<Vec<u8>>| bytes.map(String::from_utf8).transpose();
        let mut lines = String::new();
        for record in topic.read_committed() {
            lines += &(serde_json::to_string(&(text(record.key)?, text(record.value)?))? + "\n");
        }
        self.write(name, &lines)
    }

    fn restore_topic(&self, name: &str, topic: &Topic, cleanup_policy: &str) -> Result<()> {
        let mut messages = Vec::new();
        for line in self.read(name)?.lines() {
            let fields: [Option<String>; 2] = serde_json::from_str(line)?;
            let [key, value] = fields.map(|field| field.map(String::into_bytes));
            messages.push(Message { key, value });
        }
        topic.create(1, &[("cleanup.policy", cleanup_policy)]);
        topic.produce_with(0, &messages, Delivery::Plain, Compression::None);
        Ok(())
    }

    fn save_queue(&self, name: &str, queue: &Destination) -> Result<()> {
        let lines: String = queue.receive_all().into_iter().map(|it| it.text + "\n").collect();
        if lines.is_empty() { Ok(()) } else { self.write(name, &lines) }
    }

    fn restore_queue(&self, name: &str, queue: &Destination) -> Result<()> {
        queue.send_text(&self.read(name)?.lines().map(String::from).collect::<Vec<_>>());
        Ok(())
    }

    fn has(&self, name: &str) -> bool {
        self.path.join(name).exists()
    }

    fn read(&self, name: &str) -> Result<String> {
        let path = self.path.join(name);
        let text = fs::read_to_string(&path).map_err(Into::into);
        text.and_then(|text| self.placeholders.fill(&text))
            .with_context(|| format!("cannot read {}", path.display()))
    }

    fn write(&self, name: &str, text: &str) -> Result<()> {
        let text = self.placeholders.extract(text)?;
        // Each password of the test servers begins with `secret_`.
        for private in ["127.0.0.1", "secret_", &std::env::temp_dir().display().to_string()] {
            ensure!(!text.contains(private), "{name} would hold `{private}`");
        }
        write_file(&self.path.join(name), text)
    }
}

fn write_file(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    fs::create_dir_all(path.parent().context("no folder")?)?;
    Ok(fs::write(path, contents)?)
}

/// The paths, from `folder`, of all the files in and below it.
fn file_names(folder: &Path) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in
        fs::read_dir(folder).with_context(|| format!("cannot list {}", folder.display()))?
    {
        let entry = entry?;
        let name = entry.file_name().display().to_string();
        if entry.file_type()?.is_dir() {
            names.extend(file_names(&entry.path())?.iter().map(|inner| format!("{name}/{inner}")));
        } else {
            names.push(name);
        }
    }
    Ok(names)
}
