//! The values in a fixture that are tied to one server, machine or run.
//!
//! Saving a fixture replaces each with a placeholder such as `@SOURCE_LSN@`, and restoring it fills
//! in the live value. The same functions name the values both times. All other text stays exactly
//! as the release wrote it.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Context, Result, bail};
use regex_lite::{Captures, Regex};

use super::deployment::Deployment;
use crate::harness::ledger::Ledger;
use crate::harness::store::Store;
use crate::{Database, MysqlDatabase, kafka_cluster_id};

/// A run of at least this many `x`s is saved as its length, to keep a fixture small.
const LONG_RUN: usize = 100;

struct Placeholder {
    name: String,
    value: String,
    /// Finds the stored value, which is all that follows the first group.
    pattern: Regex,
}

#[derive(Default)]
pub struct Placeholders(Vec<Placeholder>);

impl Placeholders {
    /// The names and addresses of the pipeline and its ends, which are known while both are empty.
    pub fn of_names(deployment: &Deployment) -> Result<Self> {
        let mut all = Self::default();
        all.add_value("NAME", &deployment.name)?;
        all.add_value("FOLDER", deployment.folder.path().canonicalize()?.display())?;
        for (side, store) in [("SOURCE", &deployment.source), ("TARGET", &deployment.target)] {
            let url = store.url();
            if let Some(found) = Regex::new(r"(127\.0\.0\.1:\d+)/(?:queue/)?(\w+)")?.captures(&url)
            {
                all.add_value(format!("{side}_SERVER"), &found[1])?;
                all.add_value(side, &found[2])?;
            }
            if let Store::Database(Ledger::Mysql(database)) = store {
                let is_mariadb = database.is_mariadb();
                let collation = if is_mariadb { "utf8mb4_nopad_bin" } else { "utf8mb4_0900_bin" };
                all.add_value("BINARY_COLLATION", collation)?;
            }
        }
        Ok(all)
    }

    /// Adds the source's identity and its place in its log. Call it once the source is filled.
    pub fn add_source(&mut self, deployment: &Deployment) -> Result<()> {
        match &deployment.source {
            Store::Database(Ledger::Postgres(database)) => self.add_postgres(database)?,
            Store::Database(Ledger::Mysql(database)) => self.add_mysql(database)?,
            Store::Kafka(topic) => {
                self.add_value("CLUSTER_ID", kafka_cluster_id())?;
                for record in topic.read_committed() {
                    let before = format!(r"\blast\W+\[{},", record.offset);
                    self.add(
                        format!("TIMESTAMP_{}", record.offset),
                        record.timestamp,
                        &before,
                        r"\d+",
                    )?;
                }
            }
            Store::Jms(_) => {
                for (at, id) in deployment.message_ids.iter().enumerate() {
                    self.add_value(format!("MESSAGE_ID_{}", at + 1), id)?;
                }
            }
            Store::Database(Ledger::Sqlite(_)) | Store::File(_) | Store::Trail(_) => {}
        }
        Ok(())
    }

    fn add_postgres(&mut self, database: &Database) -> Result<()> {
        let system = database.value("SELECT system_identifier FROM pg_control_system()");
        self.add_value("SYSTEM_IDENTIFIER", system)?;
        let oids = database.rows(
            "SELECT upper(relname) || '_OID', relid FROM pg_stat_user_tables
             UNION ALL
             SELECT upper(prrelid::regclass::text) || '_PUBLICATION_OID', oid FROM pg_publication_rel",
        );
        for [name, oid] in oids.concat().into_iter().flatten().collect::<Vec<_>>().as_chunks().0 {
            self.add_value(name, oid)?;
        }
        // A restore makes every table in one transaction, and then the slot.
        let created_by =
            database.value("SELECT xmin FROM pg_class WHERE oid = 'journal'::regclass");
        self.add_field("CREATING_XID", created_by, "changed_by", r"\d+")?;
        let next = database.value("SELECT pg_snapshot_xmax(pg_current_snapshot())::xid");
        self.add_field("NEXT_XID", next, "horizon", r"\d+")?;
        let lsn = database.value(
            "SELECT COALESCE(max(confirmed_flush_lsn - '0/0'), 0) FROM pg_replication_slots
             WHERE database = current_database()",
        );
        self.add_field("LSN", lsn, "lsn|snapshot", r"\d+")
    }

    fn add_mysql(&mut self, database: &MysqlDatabase) -> Result<()> {
        let mut session = database.connect()?;
        let status = (session.try_rows("SHOW MASTER STATUS"))
            .or_else(|_| session.try_rows("SHOW BINARY LOG STATUS"))?;
        let status: Vec<_> = status.concat().into_iter().map(Option::unwrap_or_default).collect();
        let (file, offset) = (&status[0], &status[1]);
        let (server, gtids) = if database.is_mariadb() {
            let gtids = database.value(&format!("SELECT BINLOG_GTID_POS('{file}', {offset})"));
            (database.value("SELECT @@server_id"), gtids)
        } else {
            (database.value("SELECT @@server_uuid"), status[4].replace('\n', ""))
        };
        // A file begins with four magic bytes, and then the time of its first event.
        let path = Path::new(&database.value("SELECT @@log_bin_basename")).with_file_name(file);
        let mut time = [0; 4];
        let read = File::open(&path).and_then(|log| log.read_exact_at(&mut time, 4));
        read.with_context(|| format!("cannot read {}", path.display()))?;

        self.add_field("SERVER_ID", server, "server", r"[\w-]+")?;
        self.add_field("BINLOG_FILE", file, "file", r"\w+\.\d+")?;
        self.add_field("BINLOG_OFFSET", offset, "offset", r"\d+")?;
        self.add_field("BINLOG_FILE_TIME", u32::from_le_bytes(time), "file_time", r"\d+")?;
        self.add_field("GTIDS", gtids, "gtids", r"[0-9a-f][0-9a-f:,-]+")
    }

    /// Adds a value that is replaced wherever it occurs.
    fn add_value(&mut self, name: impl ToString, value: impl ToString) -> Result<()> {
        let value = value.to_string();
        // A number must not be a part of a longer one. A name may be, as in a slot's name.
        let before = if value.starts_with(|c: char| c.is_ascii_digit()) { r"\b" } else { "" };
        let after = if value.chars().all(|c| c.is_ascii_digit()) { r"\b" } else { "" };
        self.add(name, &value, before, &(regex_lite::escape(&value) + after))
    }

    /// Adds a value that is found after one of these `keys`, however the two are quoted. This
    /// suits a position, which may have moved on since it was stored.
    fn add_field(
        &mut self,
        name: &str,
        value: impl ToString,
        keys: &str,
        shape: &str,
    ) -> Result<()> {
        self.add(name, value, &format!(r#"\b(?:{keys})[\\"':, ]+"#), shape)
    }

    fn add(
        &mut self,
        name: impl ToString,
        value: impl ToString,
        before: &str,
        shape: &str,
    ) -> Result<()> {
        let pattern = Regex::new(&format!("({before}){shape}"))?;
        self.0.push(Placeholder { name: name.to_string(), value: value.to_string(), pattern });
        Ok(())
    }

    /// Replaces the live values in `text` with their placeholders.
    pub fn extract(&self, text: &str) -> Result<String> {
        let long_run = Regex::new(&format!("x{{{LONG_RUN},}}"))?;
        let text =
            long_run.replace_all(text, |run: &Captures| format!("@X_TIMES_{}@", run[0].len()));
        Ok(self.0.iter().fold(text.into_owned(), |text, Placeholder { name, pattern, .. }| {
            pattern.replace_all(&text, format!("${{1}}@{name}@")).into_owned()
        }))
    }

    /// Replaces the placeholders in `text` with their live values.
    pub fn fill(&self, text: &str) -> Result<String> {
        let (mut filled, mut done) = (String::new(), 0);
        for found in Regex::new("@[A-Z][A-Z0-9_]*@")?.find_iter(text) {
            let name = found.as_str().trim_matches('@');
            filled += &text[done..found.start()];
            done = found.end();
            match (self.0.iter().find(|it| it.name == name), name.strip_prefix("X_TIMES_")) {
                (Some(placeholder), _) => filled += &placeholder.value,
                (None, Some(length)) => filled += &"x".repeat(length.parse()?),
                (None, None) => bail!("the placeholder @{name}@ has no value"),
            }
        }
        Ok(filled + &text[done..])
    }
}

#[cfg(test)]
mod tests {
    use super::Placeholders;

    fn placeholders(oid: u32, lsn: u64) -> Placeholders {
        let mut all = Placeholders::default();
        all.add_value("OID", oid).unwrap();
        all.add_field("LSN", lsn, "lsn", r"\d+").unwrap();
        all
    }

    #[test]
    fn only_the_tied_values_change() {
        let long = "x".repeat(150);
        let stored = format!(r#"{{\"lsn\":7,"oid":16400,"cents":164001,"rows":7}} me@host {long}"#);
        let saved = placeholders(16400, 9).extract(&stored).unwrap();
        assert_eq!(
            saved,
            r#"{\"lsn\":@LSN@,"oid":@OID@,"cents":164001,"rows":7} me@host @X_TIMES_150@"#
        );
        let restored =
            format!(r#"{{\"lsn\":5,"oid":20000,"cents":164001,"rows":7}} me@host {long}"#);
        assert_eq!(placeholders(20000, 5).fill(&saved).unwrap(), restored);
        assert!(Placeholders::default().fill(&saved).is_err());
    }
}
