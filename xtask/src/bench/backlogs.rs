//! How fast a backlog of changes drains, to each kind of target.

use std::cell::LazyCell;
use std::fs;
use std::path::Path;
use std::thread::sleep;
use std::time::Duration;

use afterimage_testbed::host::{output_of, paths};
use afterimage_testbed::{Database, Topic, duckdb};
use anyhow::{Result, ensure};

use super::arena::{self, Arena, peer_slot};
use super::counter;
use super::measure::{self, Measurement};
use super::race::{Attempt, Contender, Race};
use super::workload::{self, Backlog, Tables};

const COUNTER: &str = "counting reader";
const FILE: &str = "file, debezium";
const MIRROR: &str = "PostgreSQL";
const FORMATS: [&str; 5] = ["debezium", "unisys", "connx", "sqdata-json", "sqdata-avro"];

/// A source and its backlog, with a method that prepares a run for each contender.
#[derive(Clone, Copy)]
struct Scenario<'a> {
    arena: &'a Arena,
    source: &'a Database,
    backlog: Backlog,
}

pub fn run(arena: &Arena, race: &Race, tables: Tables, backlog: Backlog) -> Result<()> {
    let (source, template) = (arena.source.database(), arena.target.database());
    tables.fill(&source);
    tables.fill(&template);
    let history = LazyCell::new(|| as_history(arena.copy_of(&template)));
    let scenario = Scenario { arena, source: &source, backlog };
    let script = paths::workspace().join("testbed/peers/clients.sqd").display().to_string();

    let mut contenders = vec![Contender::new(COUNTER, || Ok(scenario.counter()))];
    contenders.extend(FORMATS.map(|format| {
        let prepare = move || scenario.file(&["--format", format, "--set", "sqdata.absent=null"]);
        Contender::new(format!("file, {format}"), prepare).against(COUNTER)
    }));
    contenders.extend([
        Contender::new("Debezium to a file", || scenario.debezium_to_file()).against(FILE),
        Contender::new("file, with a script", || {
            scenario.file(&["--script", &script, "--format", "debezium"])
        })
        .against(FILE),
        Contender::new("trail", || scenario.trail()).against(FILE),
        Contender::new("Debezium to Kafka", || scenario.debezium_to_kafka()),
        Contender::new("Kafka", || scenario.kafka()).against("Debezium to Kafka"),
        Contender::new("subscription", || Ok(scenario.subscription(arena.copy_of(&template)))),
        Contender::new(MIRROR, || scenario.postgres(arena.copy_of(&template)))
            .against("subscription"),
        Contender::new("history", || scenario.history(arena.copy_of(&history))).against(MIRROR),
        Contender::new("Parquet", || scenario.parquet()).against(COUNTER),
    ]);
    race.run(&contenders, || backlog.write(&source, tables))
}

/// Gives the table the columns and the key that a load into a history would have.
fn as_history(copy: Database) -> Database {
    copy.execute(
        "ALTER TABLE client0 DROP CONSTRAINT client0_pkey, ADD _valid_from timestamptz DEFAULT now(),
             ADD _valid_to timestamptz, ADD _operation varchar(8) DEFAULT 'load', ADD _transaction text,
             ADD _user text, ADD PRIMARY KEY (id, _valid_from)",
    );
    ["VACUUM FULL client0", "VACUUM (FREEZE, ANALYZE)"].iter().for_each(|sql| copy.execute(sql));
    copy
}

/// The same backlog, in one table and spread over a thousand.
pub fn run_spread(arena: &Arena, race: &Race, rows: u64, backlog: Backlog) -> Result<()> {
    let sources = [1, 1000].map(|count| (arena.source.database(), Tables { count, rows }));
    sources.iter().for_each(|(source, tables)| tables.fill(source));
    let [one, many] = sources.each_ref().map(|(source, _)| Scenario { arena, source, backlog });
    let contenders = [
        Contender::new("one table", || one.file(&[])),
        Contender::new("1,000 tables", || many.file(&[])).against("one table"),
        Contender::new("Parquet, one table", || one.parquet()),
        Contender::new("Parquet, 1,000 tables", || many.parquet()).against("Parquet, one table"),
        Contender::new("CSV in gzip, 1,000 tables", || many.folder("csv", "gzip"))
            .against("Parquet, one table"),
    ];
    race.run(&contenders, || {
        sources.iter().for_each(|(source, tables)| backlog.write(source, *tables))
    })
}

impl<'a> Scenario<'a> {
    fn counter(self) -> Attempt<'a> {
        let slot = peer_slot(self.source);
        Box::new(move || measure::time(|| counter::drain(self.source, &slot, self.backlog.changes)))
    }

    fn file(self, options: &[&str]) -> Result<Attempt<'a>> {
        let file = self.arena.new_path();
        let mut pipeline =
            self.arena.pipeline(self.source, &file.display().to_string(), options)?;
        Ok(Box::new(move || self.check_file(measure::program(&mut pipeline)?, &file)))
    }

    fn debezium_to_file(self) -> Result<Attempt<'a>> {
        let file = self.arena.new_path();
        let mut peer = self.debezium(&file.display().to_string())?;
        Ok(Box::new(move || self.check_file(measure::program(&mut peer)?, &file)))
    }

    fn trail(self) -> Result<Attempt<'a>> {
        let trail = format!("trail:{}", self.arena.new_path().display());
        let mut pipeline = self.arena.pipeline(self.source, &trail, &[])?;
        Ok(Box::new(move || self.check_feed(measure::program(&mut pipeline)?, &trail)))
    }

    fn kafka(self) -> Result<Attempt<'a>> {
        let topic = Topic::unique();
        topic.create(1, &[]);
        let mut pipeline = self.arena.pipeline(self.source, &topic.url(), &[])?;
        Ok(Box::new(move || self.check_topic(measure::program(&mut pipeline)?, &topic)))
    }

    fn debezium_to_kafka(self) -> Result<Attempt<'a>> {
        let topic = Topic::unique();
        topic.create(1, &[]);
        let mut peer = self.debezium(&topic.url())?;
        Ok(Box::new(move || self.check_topic(measure::program(&mut peer)?, &topic)))
    }

    fn postgres(self, copy: Database) -> Result<Attempt<'a>> {
        let mut pipeline = self.arena.pipeline(self.source, &copy.url(), &[])?;
        Ok(Box::new(move || self.check_copy(measure::program(&mut pipeline)?, &copy)))
    }

    fn history(self, copy: Database) -> Result<Attempt<'a>> {
        let rules = self.arena.new_path();
        fs::write(&rules, "[[rules]]\ntable = '*'\nmode = 'history'")?;
        let options = ["--config", &rules.display().to_string()];
        let mut pipeline = self.arena.pipeline(self.source, &copy.url(), &options)?;
        Ok(Box::new(move || {
            let measured = measure::program(&mut pipeline)?;
            let versions: u64 = copy.value("SELECT count(_transaction) FROM client0").parse()?;
            ensure!(versions == self.backlog.changes, "the history has {versions} new versions");
            copy.execute(
                "DELETE FROM client0 WHERE _valid_to IS NOT NULL;
                 ALTER TABLE client0 DROP _valid_from, DROP _valid_to, DROP _operation, DROP _transaction, DROP _user",
            );
            self.check_copy(measured, &copy)
        }))
    }

    fn parquet(self) -> Result<Attempt<'a>> {
        self.folder("parquet", "none")
    }

    fn folder(self, format: &'static str, compression: &str) -> Result<Attempt<'a>> {
        let folder = format!("{}/", self.arena.new_path().display());
        let options = ["--format", format, "--set", &format!("folder.compression={compression}")];
        let mut pipeline = self.arena.pipeline(self.source, &folder, &options)?;
        Ok(Box::new(move || {
            let measured = measure::program(&mut pipeline)?;
            let found = duckdb::rows(&format!(
                "SELECT count(*), count(mail) FROM read_{format}('{folder}public.*/*')"
            ));
            let expected =
                [self.backlog.changes, self.backlog.new_rows()].map(|it| Some(it.to_string()));
            ensure!(found == [expected], "the files have {found:?} changes and new rows");
            fs::remove_dir_all(folder)?;
            Ok(measured)
        }))
    }

    fn subscription(self, copy: Database) -> Attempt<'a> {
        let (slot, url) = (peer_slot(self.source), self.source.url());
        Box::new(move || {
            let last = self.source.value("SELECT max(id) FROM client0");
            let has_last = format!("SELECT FROM client0 WHERE id = {last}");
            let measured = measure::time(|| {
                copy.execute(&format!(
                    "CREATE SUBSCRIPTION {slot} CONNECTION '{url}' PUBLICATION {slot}
                     WITH (create_slot = false, copy_data = false)"
                ));
                while copy.rows(&has_last).is_empty() {
                    sleep(Duration::from_millis(50));
                }
                Ok(())
            })?;
            // The last insert may have a few updates and a delete behind it.
            sleep(Duration::from_millis(500));
            copy.execute(&format!("DROP SUBSCRIPTION {slot}"));
            self.check_copy(measured, &copy)
        })
    }

    fn debezium(self, sink: &str) -> Result<std::process::Command> {
        arena::debezium(self.source, &peer_slot(self.source), "no_data", self.backlog.changes, sink)
    }

    fn check_file(self, measured: Measurement, file: &Path) -> Result<Measurement> {
        workload::check_new_rows(file, self.backlog.new_rows())?;
        fs::remove_file(file)?;
        Ok(measured)
    }

    fn check_feed(self, measured: Measurement, feed: &str) -> Result<Measurement> {
        let file = self.arena.new_path();
        let mut reader =
            self.arena.afterimage(&["replicate", feed, "--once", "--partial-rows", "allow"]);
        output_of(reader.args(["--key", "client0=id"]).arg(&file))?;
        self.check_file(measured, &file)
    }

    fn check_topic(self, measured: Measurement, topic: &Topic) -> Result<Measurement> {
        self.check_feed(measured, &topic.url()).inspect(|_| topic.delete())
    }

    fn check_copy(self, measured: Measurement, copy: &Database) -> Result<Measurement> {
        ensure!(workload::digest(copy) == workload::digest(self.source), "the copy differs");
        Ok(measured)
    }
}
