//! Requests that are taken.

use std::fs;
use std::path::{Path, PathBuf};

use afterimage_testbed::jms::Broker;
use afterimage_testbed::{Topic, unique};
use rustix::process::Signal;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::fixtures::{json, labels, shop, status, tamper, until_labels};
use crate::support::{Afterimage, Outcome, Store};

fn a_running_pipeline_reloads_and_keeps_its_turn(source: Store, copy: Store) {
    let source = shop(source);
    let pipeline = Afterimage::replicate(source.url(), copy.url());
    let mut running = pipeline.start();
    until_labels(&mut running, &copy, "sale", &["first"]);
    running.until_following();
    let mut standby = pipeline.start();
    standby.until_standby();

    tamper(&copy, "sale");
    for _ in 0..2 {
        tamper(&copy, "part");
        let answer = json(&pipeline.reload("PAR*"));
        assert_eq!(answer, json!({ "tables": ["PAR*"], "state": "taken", "refusal": null }));
        until_labels(&mut running, &copy, "part", &["bolt", "nut"]);
    }
    source.execute("INSERT INTO sale VALUES (2, 'second')");
    until_labels(&mut running, &copy, "sale", &["tampered", "second"]);
    assert_eq!(status(&pipeline)["reloads"], json!([]));

    assert!(!standby.stop().stderr.contains("resuming"));
    let log = running.stop().stderr;
    assert_eq!(log.matches("reloading PAR*, as requested").count(), 2, "{log}");
    assert!(!log.contains("standby") && !log.contains("trying again"), "{log}");

    // `remove` takes a waiting request with it, and so leaves no table of its own.
    pipeline.reload("part").run().succeeds();
    pipeline.removal().run().succeeds();
    assert!(copy.try_rows("SELECT 1 FROM afterimage_checkpoint").is_err());
}

#[test]
fn from_postgres_to_mysql() {
    a_running_pipeline_reloads_and_keeps_its_turn(Store::postgres(), Store::mysql());
}

#[test]
fn from_mysql_to_sqlite() {
    a_running_pipeline_reloads_and_keeps_its_turn(Store::mysql(), Store::sqlite());
}

#[test]
fn from_sqlite_to_postgres() {
    a_running_pipeline_reloads_and_keeps_its_turn(Store::sqlite(), Store::postgres());
}

#[track_caller]
fn loaded(outcome: &Outcome, table: &str) -> u64 {
    let summary: Value = serde_json::from_str(&outcome.stdout).unwrap();
    let mut tables = summary["tables"].as_array().unwrap().iter();
    tables.find(|it| it["table"] == table).map_or(0, |it| it["loaded"].as_u64().unwrap())
}

/// Asks once while the pipeline is stopped, and once while it runs. Each is carried out once.
fn the_rows_are_sent_again(target: &str, name: &str) {
    let source = shop(Store::sqlite());
    let pipeline = Afterimage::command(&["replicate", &source.url(), target, "--format", "unisys"]);
    let pipeline = pipeline.named(name);
    let counted = pipeline.with(&["--json"]);
    pipeline.catch_up();

    pipeline.reload("sale").run().succeeds().says("will reload sale when it starts");
    let waiting = &status(&pipeline)["reloads"][0];
    assert_eq!((&waiting["tables"], &waiting["state"]), (&json!(["sale"]), &json!("waiting")));
    let taken = counted.catch_up();
    assert_eq!((loaded(&taken, "sale"), loaded(&taken, "part")), (1, 0));
    assert_eq!(status(&pipeline)["reloads"], json!([]));

    let mut running = counted.start();
    running.until_following();
    pipeline.reload("nothing").run().fails_with(&["nothing matches none of the pipeline's tables"]);
    pipeline.reload("part").run().succeeds().says("is reloading part");
    let (stopped, rest) = (running.stop(), counted.catch_up());
    assert_eq!(loaded(&stopped, "sale") + loaded(&rest, "sale"), 0);
    assert!(loaded(&stopped, "part") + loaded(&rest, "part") >= 2);
    assert!(!stopped.stderr.contains("trying again") && !rest.stderr.contains("as requested"));
    assert_eq!(loaded(&counted.catch_up(), "part"), 0);
    assert_eq!(status(&pipeline)["reloads"], json!([]));

    pipeline.reload("sale").run().succeeds();
    pipeline.removal().run().succeeds();
}

#[test]
fn to_kafka() {
    let name = unique("test");
    the_rows_are_sent_again(&Topic::unique().url(), &name);
    assert!(!Topic::named(format!("afterimage_checkpoint_{name}.requests")).exists());
}

#[test]
fn to_artemis() {
    the_rows_are_sent_again(&Broker::Artemis.unique_queue().url(), &unique("test"));
}

#[test]
fn to_activemq_classic() {
    the_rows_are_sent_again(&Broker::Classic.unique_queue().url(), &unique("test"));
}

#[test]
fn to_a_file() {
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("shop.xml");
    the_rows_are_sent_again(file.to_str().unwrap(), "shop");
    assert_eq!(files_in(folder.path()), [file]);
}

#[test]
fn to_a_trail() {
    let folder = TempDir::new().unwrap();
    the_rows_are_sent_again(&format!("trail:{}/audit", folder.path().display()), "shop");
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn a_reader_of_the_folder_passes_over_the_requests() {
    let (source, copy, folder) = (shop(Store::sqlite()), Store::sqlite(), TempDir::new().unwrap());
    let writer = Afterimage::replicate(source.url(), folder.path().join("shop.json"));
    let writer = writer.with(&["--format", "debezium"]);
    writer.catch_up();
    writer.reload("part").run().succeeds();
    Afterimage::replicate(folder.path(), copy.url()).catch_up();
    assert_eq!(labels(&copy, "part"), ["bolt", "nut"]);
}

#[test]
fn a_crash_neither_loses_a_request_nor_repeats_it() {
    let (source, copy) = (shop(Store::sqlite()), Store::sqlite());
    let pipeline = Afterimage::replicate(source.url(), copy.url());
    let mut running = pipeline.start();
    running.until_following();
    running.signal(Signal::STOP);
    let impatient = pipeline.reload("part").set("timeout.seconds=1");
    impatient.run().succeeds().says("has not answered yet");
    running.kill();
    tamper(&copy, "part");

    let database = copy.url().replace("sqlite:", "");
    let file = &files_in(format!("{database}-{}.requests", pipeline.name).as_ref())[0];
    let request = fs::read(file).unwrap();
    pipeline.catch_up();
    assert_eq!(labels(&copy, "part"), ["bolt", "nut"]);

    // This is what a crash leaves between the commit and the removal of the request.
    fs::write(file, request).unwrap();
    tamper(&copy, "part");
    assert_eq!(status(&pipeline)["reloads"], json!([]));
    pipeline.catch_up();
    assert_eq!(labels(&copy, "part"), ["tampered", "nut"]);
    assert!(!file.exists());
}

#[test]
fn a_request_follows_a_start_that_reloads_or_leaves_out_other_tables() {
    let (source, copy) = (shop(Store::postgres()), Store::sqlite());
    let pipeline = Afterimage::replicate(source.url(), copy.url());
    pipeline.catch_up();
    for options in [["--reload", "sale"], ["--tables", "part"]] {
        tamper(&copy, "part");
        pipeline.reload("part").run().succeeds();
        pipeline.with(&options).catch_up();
        assert_eq!(labels(&copy, "part"), ["bolt", "nut"], "{options:?}");
    }
}

#[test]
fn a_request_mends_a_gap_in_its_table() {
    let (source, copy) = (shop(Store::postgres()), Store::sqlite());
    let pipeline = Afterimage::replicate(source.url(), copy.url()).set("on_doubt=stop");
    pipeline.catch_up();
    source.execute(&format!(
        "ALTER PUBLICATION {} DROP TABLE part, sale; DELETE FROM part WHERE id = 2",
        pipeline.slot()
    ));
    pipeline.refuses(&["gap"]);
    // It is not the request's fault that the other table stops the run, so it goes on waiting.
    pipeline.reload("part").run().succeeds();
    pipeline.refuses(&["gap"]);
    assert_eq!(status(&pipeline)["reloads"][0]["state"], "waiting");
    pipeline.reload("sale").run().succeeds();
    pipeline.catch_up();
    copy.assert_equals(&source);
}

#[test]
fn a_trail_has_its_readers_make_a_redefined_table_anew() {
    let (source, copy, folder) = (shop(Store::sqlite()), Store::sqlite(), TempDir::new().unwrap());
    let trail = format!("trail:{}", folder.path().display());
    let writer = Afterimage::replicate(source.url(), &trail);
    let reader = Afterimage::replicate(&trail, copy.url());
    writer.catch_up();
    reader.catch_up();
    source.execute("ALTER TABLE part RENAME COLUMN label TO title");
    writer.reload("part").run().succeeds();
    writer.catch_up();
    reader.catch_up();
    copy.assert_equals(&source);
}
