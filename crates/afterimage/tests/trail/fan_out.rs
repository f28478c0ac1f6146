//! One capture from PostgreSQL, read by several targets at their own pace.

#![cfg(all(feature = "postgres", feature = "kafka"))]

use std::ops::RangeInclusive;

use afterimage_testbed::{Database, Topic};
use serde_json::Value;

use crate::fixtures::Trail;
use crate::support::{Afterimage, Rows, SqliteFile};

const QUERIES: [&str; 2] =
    ["SELECT * FROM account ORDER BY id", "SELECT * FROM transfer ORDER BY id"];

fn open_bank() -> Database {
    let bank = Database::create();
    bank.execute(
        "CREATE TABLE account (id int PRIMARY KEY, owner text, balance numeric(30,2));
         CREATE TABLE transfer (id int PRIMARY KEY, payer int);
         INSERT INTO account SELECT i, 'Zoë ' || i, 1e25 FROM generate_series(1, 3000) i",
    );
    bank
}

fn transfer(bank: &Database, ids: RangeInclusive<u32>) {
    let mut client = bank.client();
    for id in ids {
        let work = format!(
            "UPDATE account SET balance = balance - 0.01 WHERE id = {id} % 7 + 1;
             INSERT INTO transfer VALUES ({id}, {id} % 7 + 1);
             UPDATE account SET balance = balance + 0.01 WHERE id = {id} + 10"
        );
        client.batch_execute(&format!("BEGIN; {work}; ROLLBACK; BEGIN; {work}; COMMIT")).unwrap();
    }
}

fn contents(copy: &SqliteFile) -> [Rows; 2] {
    QUERIES.map(|query| copy.try_rows(query).unwrap_or_default())
}

/// As Java's `read_committed` consumer sees them: the operation, the table and the row's id.
fn published(topic: &Topic) -> Vec<String> {
    let records = if topic.exists() { topic.read_committed() } else { Vec::new() };
    let changes = records.iter().filter_map(|record| {
        let message: Value = serde_json::from_str(record.text()).unwrap();
        let it = message.get("payload").unwrap_or(&message);
        Some(format!(
            "{} {} {}",
            it["op"].as_str()?,
            it["source"]["table"].as_str()?,
            it["after"]["id"]
        ))
    });
    changes.collect()
}

#[test]
fn one_capture_feeds_kafka_and_sqlite_and_rebuilds_the_past() {
    let (bank, trail, topic) = (open_bank(), Trail::new(), Topic::unique());
    let state = || QUERIES.map(|query| bank.rows(query));
    let capture = Afterimage::replicate(bank.url(), trail.url()).set("trail.file_bytes=5000");
    capture.catch_up();
    let mut capturing = capture.start();
    let (to_sqlite, copy) = trail.reader();
    let to_kafka = Afterimage::replicate(trail.url(), topic.url()).with(&["--format", "debezium"]);
    let (mut copying, mut publishing) = (to_sqlite.start(), to_kafka.start());

    transfer(&bank, 1..=40);
    let past = state();
    copying.until("SQLite has the first transfers", || contents(&copy) == past);
    let chosen = trail.ids(&[]).pop().unwrap();
    copying.stop();

    for round in 0..4 {
        transfer(&bank, 41 + round * 40..=80 + round * 40);
        capturing.kill();
        capturing = capture.start();
    }
    let loaded = (1..=3000).map(|id| format!("r account {id}"));
    let streamed = (1..=200).flat_map(|id| {
        [
            format!("u account {}", id % 7 + 1),
            format!("c transfer {id}"),
            format!("u account {}", id + 10),
        ]
    });
    let expected: Vec<_> = loaded.chain(streamed).collect();
    publishing.until("Kafka has everything", || published(&topic).len() >= expected.len());
    assert_eq!(published(&topic), expected);
    assert_eq!(contents(&copy), past, "it is stopped");

    // The source is no longer needed.
    capturing.stop();
    capture.removal().run().succeeds();
    to_sqlite.catch_up();
    assert_eq!(contents(&copy), state());
    let (rebuild, rebuilt) = trail.reader();
    rebuild.with(&["--until", &format!("txn:{chosen}")]).run().succeeds();
    assert_eq!(contents(&rebuilt), past);
    rebuild.catch_up();
    assert_eq!(contents(&rebuilt), state());
    trail.assert_sound();

    // PostgreSQL logged no old values, so they come from the row's earlier changes.
    let history = trail.lines(
        "history",
        &["account", "id=11"],
        &["operation", "before/balance", "after/balance"],
    );
    let whole = format!("1{}", "0".repeat(25));
    assert_eq!(history, [format!("load - {whole}.00"), format!("update {whole}.00 {whole}.01")]);
}

#[test]
fn a_second_load_must_clear_what_readers_hold() {
    let (bank, trail) = (open_bank(), Trail::new());
    let capture = Afterimage::replicate(bank.url(), trail.url());
    capture.catch_up();
    capture.removal().run().succeeds();
    bank.execute("DELETE FROM account WHERE id > 5");
    capture.refuses(&["earlier rows of public.account", "--reload"]);
    capture.with(&["--reload"]).catch_up();
    assert_eq!(contents(&trail.copy()), QUERIES.map(|query| bank.rows(query)));
    capture.removal().run().succeeds();
}
