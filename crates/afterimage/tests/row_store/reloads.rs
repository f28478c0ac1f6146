//! Reloads that send only the differences.

use std::fs;

use afterimage_testbed::jms::Broker;

use crate::fixtures::{
    assert_replay_equals, compacted_topic, items, messages_of, outline, replicate,
};
use crate::support::{Afterimage, Folder, Store};

/// A reload passes over the changes that its table has waiting in the log, or delivers them first.
/// Either way the consumers get each difference once.
const DRIFT: &str = "UPDATE item SET name = 'changed' WHERE id = 2; DELETE FROM item WHERE id = 3;
                     INSERT INTO item VALUES (9, 'new', NULL)";

/// Changes a MySQL table behind the log's back.
fn drift(source: &Store, sql: &str) {
    source.execute(&format!("SET sql_log_bin = 0; {sql}"));
}

#[test]
fn a_compacted_topic_gets_the_differences_and_a_tombstone_from_each_source() {
    for source in [Store::postgres(), Store::mysql(), Store::sqlite()] {
        let (source, topic, folder) = (items(source, 4), compacted_topic(), Folder::new());
        let pipeline = folder.with_store(&replicate(&source.url(), &topic.url()));
        pipeline.catch_up();
        source.execute(DRIFT);
        for _ in 0..2 {
            pipeline.with(&["--reload"]).catch_up();
            assert_eq!(outline(&messages_of(&topic)), "c9 d3 r1 r2 r3 r4 u2");
        }
        assert_replay_equals(&messages_of(&topic), &source);
        let tombstones = topic.read_committed().into_iter().filter(|it| it.value.is_none());
        assert_eq!(Vec::from_iter(tombstones.flat_map(|it| it.key)), [br#"{"id":3}"#]);
    }
}

#[test]
fn a_reload_that_is_killed_among_changes_sends_no_row_twice_and_none_that_is_unchanged() {
    let (source, folder) = (items(Store::mysql(), 30_000), Folder::new());
    let pipeline = folder.with_store(&replicate(&source.url(), &folder.path("feed")));
    pipeline.catch_up();
    drift(
        &source,
        "UPDATE item SET name = 'changed' WHERE id % 10 = 0; DELETE FROM item WHERE id % 100 = 1",
    );
    let committed_at =
        || fs::metadata(folder.path("feed.afterimage")).map(|it| it.modified().unwrap());
    for round in 0..4 {
        let mut running = pipeline.with(if round == 0 { &["--reload"] } else { &[] }).start();
        for step in 0..3 {
            let (before, id) = (committed_at().ok(), 7000 * round + 2000 * step + 5);
            source.execute(&format!("UPDATE item SET id = -id WHERE id = {id}"));
            running.until("it commits", || committed_at().ok() != before);
        }
        running.kill();
    }
    pipeline.catch_up();
    let messages = folder.messages();
    assert_replay_equals(&messages, &source);
    assert_eq!(messages.len(), 30_000 + 3000 + 300 + 12 * 2);
}

#[test]
fn a_running_pipeline_takes_a_request_for_a_reload() {
    let (source, topic, folder) = (items(Store::mysql(), 4), compacted_topic(), Folder::new());
    let pipeline = folder.with_store(&replicate(&source.url(), &topic.url()));
    pipeline.catch_up();
    let mut running = pipeline.start();
    running.until_following();
    drift(&source, DRIFT);
    pipeline.reload("item").run().succeeds();
    running.until("the differences arrive", || messages_of(&topic).len() >= 7);
    running.stop();
    assert_eq!(outline(&messages_of(&topic)), "c9 d3 r1 r2 r3 r4 u2");
}

#[test]
fn a_first_load_that_is_killed_sends_each_row_once() {
    let (source, folder) = (items(Store::postgres(), 60_000), Folder::new());
    let pipeline = folder.with_store(&replicate(&source.url(), &folder.path("feed")));
    let length = || fs::metadata(folder.path("feed")).map_or(0, |it| it.len());
    for round in 1..=3 {
        let mut running = pipeline.start();
        running.until("more is loaded", || length() > round * 4_000_000);
        running.kill();
        source.execute(&format!(
            "UPDATE item SET name = 'round {round}' WHERE abs(id) % 997 = {round};
             UPDATE item SET id = CASE WHEN id < 20 THEN id + 70000 ELSE -id END
             WHERE id IN ({round} + 5, 59000 + {round})"
        ));
    }
    pipeline.catch_up();
    assert_replay_equals(&folder.messages(), &source);
    assert!(!outline(&folder.messages()).contains('t'));
}

#[test]
fn every_format_and_transport_carries_a_reload_to_a_database() {
    let queue = Broker::Artemis.unique_queue();
    for (format, place) in [
        ("unisys", ""),
        ("connx", ""),
        ("sqdata-json", ""),
        ("sqdata-avro", ""),
        ("unisys", "trail"),
        ("debezium", "queue"),
    ] {
        let (source, copy, folder) = (items(Store::mysql(), 4), Store::sqlite(), Folder::new());
        source.execute("CREATE TABLE log (line text); INSERT INTO log VALUES ('a'), ('a'), ('b')");
        let between = match place {
            "trail" => format!("trail:{}", folder.path("trail")),
            "queue" => queue.url(),
            _ => folder.path("feed"),
        };
        let writer = replicate(&source.url(), &between).with(&["--format", format]);
        // An Avro file holds one table.
        let tables = if format == "sqdata-avro" { "item" } else { "item,log" };
        let writer = folder.with_store(&writer).with(&["--tables", tables]);
        writer.catch_up();
        drift(&source, DRIFT);
        drift(&source, "DELETE FROM log WHERE line = 'a' LIMIT 1; INSERT INTO log VALUES ('b')");
        writer.with(&["--reload"]).catch_up();
        let reader = replicate(&between, &copy.url()).with(&["--key", "item=id", "--json"]);
        let counts = reader.catch_up().stdout;
        assert!(!counts.contains(r#""cleared":1"#), "{format}: {counts}");
        for table in tables.split(',') {
            let rows = format!("SELECT * FROM {table} ORDER BY 1");
            assert_eq!(copy.rows(&rows), source.rows(&rows), "{format}");
        }
    }
}

#[test]
fn a_store_is_added_to_a_pipeline_and_replaced_by_one_clear_each() {
    let (source, folder) = (items(Store::mysql(), 4), Folder::new());
    let plain = replicate(&source.url(), &folder.path("feed"));
    let reload = folder.with_store(&plain).with(&["--reload"]);
    plain.catch_up();
    let sent_by = |run: &Afterimage| {
        let before = folder.messages().len();
        run.catch_up();
        outline(&folder.messages()[before..])
    };
    drift(&source, DRIFT);
    assert_eq!(sent_by(&reload), "r1 r2 r4 r9 t");
    assert_eq!(sent_by(&reload), "");
    fs::remove_file(folder.store()).unwrap();
    drift(&source, "DELETE FROM item WHERE id = 1");
    assert_eq!(sent_by(&reload), "r2 r4 r9 t");
    assert_replay_equals(&folder.messages(), &source);
}

#[test]
fn a_compacted_topic_that_had_no_store_gets_upserts_and_a_warning() {
    let (source, topic, folder) = (items(Store::mysql(), 2), compacted_topic(), Folder::new());
    let plain = replicate(&source.url(), &topic.url());
    plain.catch_up();
    let reload = folder.with_store(&plain).with(&["--reload"]);
    reload.catch_up().says("cannot delete any of them");
    drift(&source, "DELETE FROM item WHERE id = 1");
    reload.catch_up();
    assert_eq!(outline(&messages_of(&topic)), "d1 r1 r1 r2 r2");
}

#[test]
fn a_trail_has_every_row_after_a_reload_under_a_new_definition() {
    let (source, copy, folder) = (items(Store::mysql(), 4), Store::sqlite(), Folder::new());
    let trail = format!("trail:{}", folder.path("trail"));
    let writer = folder.with_store(&replicate(&source.url(), &trail));
    writer.catch_up();
    drift(&source, "ALTER TABLE item DROP note");
    writer.with(&["--reload"]).catch_up();
    replicate(&trail, &copy.url()).catch_up();
    copy.assert_equals(&source);
}
