//! Targets whose names or settings promise something that they would not get.

use std::fs;
use std::process::Command;

use afterimage_testbed::{Topic, free_port, unique};
use tempfile::TempDir;

use crate::support::unisys::{insert, whole};
use crate::support::{Afterimage, Outcome, SqliteFile};

/// It has a feed in it, since only a relative path can look like an address.
struct WorkingDirectory(TempDir);

impl WorkingDirectory {
    fn new() -> Self {
        let folder = Self(TempDir::new().unwrap());
        folder.fill_feed(1);
        folder
    }

    fn fill_feed(&self, count: u32) {
        let messages = Vec::from_iter((1..=count).map(|id| whole(id, &[insert(id, "new")])));
        fs::write(self.0.path().join("feed"), messages.join("\n") + "\n").unwrap();
    }

    fn run(&self, verb: &str, target_and_options: &[&str]) -> Outcome {
        let mut command = Command::new(env!("CARGO_BIN_EXE_afterimage"));
        command.current_dir(&self.0).args([verb, "feed"]).args(target_and_options);
        let output = command.output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
        Outcome { code: output.status.code(), stdout, stderr }
    }
}

#[test]
fn a_misleading_name_is_refused_by_check_and_by_replicate() {
    let folder = WorkingDirectory::new();
    let whatever_the_format = [
        ("duckdb:wh.duckdb", "looks like an address"),
        ("s3:bucket", "looks like an address"),
        ("localhost:9092", "looks like an address"),
        ("s3://bucket/out.json", "no endpoint like s3:"),
        ("wh.duckdb", "looks like a database"),
        ("out.db", "sqlite:out.db"),
        ("sqlite3:out.db", "write sqlite:out.db"),
        ("OUT.DB", "sqlite:OUT.DB"),
        ("out-%Y%m%d.json", "placeholder"),
        ("{table}.json", "placeholder"),
        ("out.json.gz", "folder.compression"),
        ("out.json.bz2", "folder.compression"),
    ];
    let by_default = [
        ("out.parquet", "parquet, which is written only to a folder"),
        ("out.XLSX", "xlsx, which this version cannot write"),
        ("out.avro", "--format sqdata-avro"),
        ("out.xml", "--format unisys or connx"),
    ];
    for (name, phrase) in whatever_the_format.into_iter().chain(by_default) {
        folder.run("replicate", &[name]).shows_wrong_usage(&[phrase]);
        let checked = folder.run("check", &[name]);
        assert!(checked.code != Some(0), "{name}: {checked:?}");
        assert!((checked.stdout + &checked.stderr).contains(phrase), "{name}");
    }
    for (name, phrase) in whatever_the_format {
        folder.run("replicate", &[name, "--format", "debezium"]).shows_wrong_usage(&[phrase]);
    }
    assert_eq!(fs::read_dir(&folder.0).unwrap().count(), 1);
}

#[test]
fn an_ordinary_name_and_an_explicit_format_are_taken_as_they_are() {
    let folder = WorkingDirectory::new();
    for arguments in [
        &["out"][..],
        &["out.jsonl"],
        &["out-2026-01-01T10:30.json"],
        &["50%done.json"],
        &["./feed:copy"],
        &["out.csv", "--format", "debezium"],
    ] {
        folder.run("check", arguments).succeeds();
        assert!(!folder.run("replicate", arguments).succeeds().stderr.contains("looks like"));
        assert!(fs::read(folder.0.path().join(arguments[0])).unwrap().starts_with(b"{"));
    }
}

#[test]
fn a_pipeline_that_exists_goes_on_and_can_be_removed() {
    for name in ["out.parquet", "out.csv", "duckdb:wh.duckdb", "out-%Y%m%d.json"] {
        let folder = WorkingDirectory::new();
        let at = |name: &str| folder.0.path().join(name);
        folder.run("replicate", &["out"]).succeeds();
        for ending in ["", ".afterimage"] {
            fs::rename(at(&format!("out{ending}")), at(&format!("{name}{ending}"))).unwrap();
        }
        folder.fill_feed(2);
        assert!(folder.run("check", &[name]).succeeds().stdout.contains("goes on as before"));
        folder.run("replicate", &[name]).succeeds().says("goes on as before");
        assert_eq!(fs::read_to_string(at(name)).unwrap().lines().count(), 2);
        folder.run("remove", &[name]).succeeds().says("removed the checkpoint");
    }
}

#[test]
fn a_registry_that_would_go_unused_is_refused_unless_the_format_was_chosen() {
    let (source, topic) = (SqliteFile::new(), Topic::unique());
    let table = "CREATE TABLE item (id integer PRIMARY KEY); INSERT INTO item VALUES (1)";
    source.connect().execute_batch(table).unwrap();
    topic.create(1, &[]);
    let pipeline = Afterimage::command(&["replicate", &source.url(), &topic.url()])
        .named(&unique("test"))
        .set(&format!("sqdata.registry=http://127.0.0.1:{}", free_port()));
    pipeline.run().shows_wrong_usage(&["sqdata.registry", "--format sqdata-avro"]);
    let report = pipeline.verb("check").run().fails_with(&["1 problem"]).stdout;
    assert!(report.contains("--format sqdata-avro"), "{report}");

    pipeline.with(&["--format", "debezium"]).catch_up().says("uses no schema registry");
    pipeline.catch_up().says("goes on as before");
    assert_eq!(topic.read_committed().len(), 1);
}
