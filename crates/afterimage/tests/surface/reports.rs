//! The shape of every `--json` report and of the JSON log, and the stream that each goes to.

use std::process::{Command, Output};

use afterimage_testbed::{Database, MysqlDatabase, unique};
use serde_json::{Deserializer, Value};

use crate::facts::Facts;
use crate::sandbox::{Sandbox, plain_url};

struct Reports {
    sandbox: Sandbox,
    facts: Facts,
}

impl Reports {
    fn new() -> Self {
        Self { sandbox: Sandbox::new(), facts: Facts::default() }
    }

    #[track_caller]
    fn add(&mut self, subject: &str, line: &str) {
        self.add_command(subject, &mut self.sandbox.command(line));
    }

    /// Adds the exit code, and the shape of every JSON value on standard output.
    #[track_caller]
    fn add_command(&mut self, subject: &str, command: &mut Command) {
        let Output { status, stdout, stderr } = command.arg("--json").output().unwrap();
        assert!(!stdout.is_empty(), "{subject}: {}", String::from_utf8_lossy(&stderr));
        self.facts.add(subject, format!("exits with {}", status.code().unwrap()));
        self.add_values(subject, &stdout);
    }

    fn add_values(&mut self, subject: &str, json: &[u8]) {
        for value in Deserializer::from_slice(json).into_iter::<Value>() {
            self.facts.add_shape(subject, &value.unwrap());
        }
    }
}

const PART: &str = "CREATE TABLE part (id integer PRIMARY KEY, name text)";

#[test]
fn a_pipeline_from_postgres_keeps_its_reports() {
    let (source, mut reports) = (Database::create(), Reports::new());
    source.execute(&format!("{PART}; INSERT INTO part VALUES (1, 'bolt'), (2, 'nut')"));
    source.execute("ALTER TABLE part ADD COLUMN notes jsonb");
    let [pipeline, other] = ["copy", "other"]
        .map(|it| format!("{} sqlite:{it}.db --name {}", plain_url(&source), unique("test")));
    reports.add("status, never run", &format!("status {pipeline}"));
    reports.add("check, sound", &format!("check {pipeline}"));
    reports.add("replicate", &format!("replicate {pipeline} --once"));
    reports.add("status, caught up", &format!("status {pipeline}"));
    source.execute("INSERT INTO part VALUES (3, 'pin')");
    reports.add("status, behind", &format!("status {pipeline}"));
    reports.add("status, beside an idle slot", &format!("status {other}"));
    reports.add("status, no target", &format!("status {url} {url}_absent", url = source.url()));

    source.execute("INSERT INTO part VALUES (4, 'bolt')");
    reports.sandbox.sqlite("copy.db", "CREATE UNIQUE INDEX one_of_each ON part (name)");
    reports.sandbox.stdout(&format!("replicate {pipeline} --once --on-error park"));
    let (_, target) = pipeline.split_once(' ').unwrap();
    reports.add("parked export", &format!("parked export {target}"));
    reports.sandbox.stdout(&format!("parked discard {target} --all"));

    source.execute("CREATE TABLE tally (n int); CREATE UNLOGGED TABLE scratch (n int PRIMARY KEY)");
    source.execute("CREATE TABLE taken (id int PRIMARY KEY)");
    reports.sandbox.sqlite("copy.db", "CREATE TABLE taken (id); INSERT INTO taken VALUES (1)");
    reports.add("check, unsound", &format!("check {pipeline}"));

    let slots = "pg_replication_slots WHERE database = current_database()";
    source.execute(&format!("SELECT pg_drop_replication_slot(slot_name) FROM {slots}"));
    reports.add("status, after a gap", &format!("status {pipeline}"));
    reports.add("remove", &format!("remove {pipeline}"));

    // Other tests leave idle slots on the same server, and only one case is sure to see any.
    reports.facts.retain(|it| !it.contains("idle_slots[]") || it.contains("beside an idle slot"));
    reports.facts.assert_keeps("reports/postgres.txt");
}

#[test]
fn a_pipeline_from_mysql_keeps_its_status() {
    let (source, mut reports) = (MysqlDatabase::create(), Reports::new());
    source.execute(PART);
    let pipeline = format!("{} sqlite:copy.db --name {}", source.url(), unique("test"));
    reports.sandbox.stdout(&format!("replicate {pipeline} --once"));
    source.execute("INSERT INTO part VALUES (1, 'bolt')");
    reports.add("status, behind", &format!("status {pipeline}"));
    reports.facts.assert_keeps("reports/mysql.txt");
}

#[test]
fn verify_keeps_its_report() {
    let mut reports = Reports::new();
    let rows = "INSERT INTO part VALUES (1, 'bolt'), (2, 'nut'), (3, NULL)";
    let more = "CREATE TABLE lost (id integer PRIMARY KEY); CREATE TABLE narrow (id integer PRIMARY KEY, n)";
    reports.sandbox.sqlite("shop.db", &format!("{PART}; {rows}; {more}"));
    let pipeline = "sqlite:shop.db sqlite:copy.db";
    reports.sandbox.stdout(&format!("replicate {pipeline} --load only"));
    reports.add("status, load only", &format!("status {pipeline}"));
    reports.add("verify, equal", &format!("verify {pipeline}"));
    reports.sandbox.sqlite(
        "copy.db",
        "UPDATE part SET id = 9 WHERE id = 1; UPDATE part SET name = 'pin' WHERE id < 9;
         DROP TABLE lost; ALTER TABLE narrow DROP COLUMN n",
    );
    reports.sandbox.sqlite("shop.db", "CREATE TABLE late (id integer PRIMARY KEY)");
    reports.add("verify, different", &format!("verify {pipeline}"));
    reports.add("verify --repair", &format!("verify {pipeline} --tables part --repair"));
    reports.facts.assert_keeps("reports/verify.txt");
}

#[test]
fn parking_keeps_its_reports() {
    let mut reports = Reports::new();
    reports.sandbox.sqlite("shop.db", &format!("{PART}; INSERT INTO part VALUES (1, 'bad')"));
    let strict = "CREATE TABLE part (id integer PRIMARY KEY, name text CHECK (name <> 'bad'))";
    reports.sandbox.sqlite("copy.db", strict);
    let pipeline = "replicate sqlite:shop.db sqlite:copy.db --once --on-error park";
    reports.add("replicate", pipeline);
    reports.sandbox.sqlite("shop.db", "INSERT INTO part VALUES (2, 'bad')");
    reports.sandbox.stdout(pipeline);
    reports.add("status", "status sqlite:shop.db sqlite:copy.db");
    reports.add("parked list", "parked list sqlite:copy.db");
    reports.add("parked export", "parked export sqlite:copy.db");
    reports.sandbox.sqlite("copy.db", &format!("DROP TABLE part; {PART}"));
    reports.add("parked replay", "parked replay sqlite:copy.db");

    reports.sandbox.write("feed.json", "{\"op\":\"unheard of\"}\n");
    let feed = "feed.json sqlite:feed.db --from-format debezium";
    reports.sandbox.stdout(&format!("replicate {feed} --on-error park"));
    reports.add("status of a file", &format!("status {feed}"));
    reports.add("parked export of a message", "parked export sqlite:feed.db");
    reports.facts.assert_keeps("reports/parking.txt");
}

#[test]
fn a_trail_keeps_its_reports() {
    let mut reports = Reports::new();
    reports.sandbox.sqlite("app.db", "VACUUM");
    let mut audited =
        reports.sandbox.command("sql sqlite:app.db --trail audit --set trail.file_bytes=1");
    audited.arg(format!(
        "BEGIN; {PART}; INSERT INTO part VALUES (1, 'bolt'); UPDATE part SET name = NULL;
         ALTER TABLE part ADD COLUMN size integer DEFAULT 7; DELETE FROM part; COMMIT;
         BEGIN; INSERT INTO part (id) VALUES (2); ROLLBACK; INSERT INTO part (id) VALUES (3);
         SELECT 1 AS whole, 1.5 AS real, 'a' AS text, x'00' AS blob, NULL AS absent, 9e999 AS huge"
    ));
    reports.add_command("sql", &mut audited);
    reports.add("trail list", "trail list audit");
    reports.add("trail list --aborted", "trail list audit --aborted");
    reports.add("trail show", "trail show audit 1");
    reports.add("trail show, aborted", "trail show audit 2");
    reports.add("trail history", "trail history audit part id=1");
    reports.add("trail check", "trail check audit");
    reports.sandbox.stdout("replicate trail:audit sqlite:copy.db --until txn:1");
    reports.add("status", "status trail:audit sqlite:copy.db");
    reports.sandbox.write("audit/00000002.seq", "damaged");
    reports.add("trail check, damaged", "trail check audit");
    reports.add("trail purge", "trail purge audit --before 9999-01-01");
    reports.facts.assert_keeps("reports/trail.txt");
}

#[test]
fn standard_error_keeps_its_json() {
    let mut reports = Reports::new();
    reports.sandbox.sqlite("shop.db", &format!("{PART}; INSERT INTO part VALUES (1, 'bolt')"));
    reports.sandbox.write("feed.json", "{\"op\":\"unheard of\"}\n");
    for (subject, line) in [
        ("a warning", "replicate feed.json sqlite:feed.db --from-format debezium --on-error park"),
        ("a failure", "replicate absent.xml -"),
        ("wrong usage", "replicate --unheard-of"),
    ] {
        let log = reports.sandbox.run(&format!("{line} --log-format json")).stderr;
        reports.add_values(&format!("the log of {subject}"), &log);
    }
    let log = reports.sandbox.run("replicate sqlite:shop.db - --load only --json").stderr;
    let summary = String::from_utf8(log).unwrap().lines().last().unwrap().to_owned();
    reports.add_values("the summary, when messages take standard output", summary.as_bytes());
    reports.facts.assert_keeps("reports/logs.txt");
}
