//! A whole feed with all that can happen to one, against the producer's own tables.

use std::collections::BTreeSet;

use afterimage_testbed::debezium_readers::flink;

use crate::fixtures::{reader_of, replicate, summary, topic};
use crate::producer::Producer;
use crate::support::{Afterimage, Folder, SqliteFile};

const TABLES: usize = 20;

/// `FEED_SEED` chooses another feed.
fn seed() -> u64 {
    std::env::var("FEED_SEED").map_or(1, |seed| seed.parse().unwrap())
}

/// The pipeline is killed after each stretch of the feed, once it has begun to read.
fn play(producer: &mut Producer, pipeline: &Afterimage) {
    // A killed reader holds its place in its group until its session ends.
    let pipeline = pipeline.set("timeout.seconds=6");
    for stretch in 0..6 {
        let mut running = pipeline.start();
        running.until_it_says("the pipeline");
        match stretch {
            0 => producer.load(4),
            2 | 4 => producer.add_partition(),
            _ => {}
        }
        producer.change(25);
        running.kill();
    }
}

#[track_caller]
fn assert_equal(copy: &SqliteFile, producer: &Producer) {
    for table in 0..TABLES {
        let name = Producer::table_name(table);
        let rows = copy.rows(&format!("SELECT ID, NAME, CITY, NOTE FROM {name} ORDER BY ID + 0"));
        assert_eq!(rows, producer.rows(table), "in {name}");
    }
}

#[test]
fn the_copy_equals_the_producers_tables_live_and_as_a_backlog() {
    let topic = topic(3);
    let mut producer = Producer::new(&topic, TABLES, seed());
    let (live, copy) = reader_of(&topic.url());
    play(&mut producer, &live);
    live.catch_up();
    assert_equal(&copy, &producer);
    live.verb("verify").run().succeeds();

    let (backlog, copy) = reader_of(&topic.url());
    assert!(producer.resent_messages > 0);
    assert_eq!(summary(&backlog)["repeats"], producer.resent_messages);
    assert_equal(&copy, &producer);
}

#[test]
fn flink_builds_the_filtered_table_from_partial_updates() {
    let (topic, folder) = (topic(3), Folder::new());
    let mut producer = Producer::new(&topic, 1, seed());
    let rule = ["[[rules]]", "table = 'T00'", "filter = \"CITY < 'b'\"", "drop = ['NOTE']"];
    let pipeline = replicate(&topic.url(), &folder.path("events"))
        .with(&["--config", &folder.append("rules.toml", &rule), "--partial-rows", "complete"])
        .set(&format!("rows.store={}", folder.path("rows")));
    play(&mut producer, &pipeline);
    pipeline.catch_up();

    let mut table = BTreeSet::new();
    for change in flink(&folder.read("events"), "ROW<ID STRING, NAME STRING, CITY STRING>", false) {
        let is_sound = match change.split_once(' ').unwrap() {
            ("+I" | "+U", row) => table.insert(row.to_owned()),
            (_, row) => table.remove(row),
        };
        assert!(is_sound, "{change} repeats a row, or retracts one that is not there");
    }
    let passing = producer.rows(0).into_iter().filter(|row| row[2].as_deref() < Some("b"));
    let expected = passing.map(|row| Vec::from_iter(row.into_iter().take(3).flatten()).join("|"));
    assert_eq!(table, expected.collect());
    assert!(table.len() > 20);
}
