//! A table of all types, changes to it, and the records that they become in Kafka.

use std::thread;

use afterimage_testbed::{Database, Record, Topic};

use crate::masks::assert_same_bytes;
use crate::sandbox::{Sandbox, plain_url};

pub const TABLE: &str = include_str!("every_type.sql");

/// One transaction, so that timing cannot change how it is batched. It clears the table, inserts
/// all rows but one again, updates one, changes the key of one and deletes one.
pub const CHANGES: &str = "
    CREATE TEMPORARY TABLE kept AS SELECT * FROM sample WHERE id < 5;
    TRUNCATE sample;
    INSERT INTO sample SELECT * FROM kept ORDER BY id;
    UPDATE sample SET a_varchar = 'new', a_int2 = NULL WHERE id = 1;
    UPDATE sample SET id = 6 WHERE id = 3;
    DELETE FROM sample WHERE id = 4";

pub fn sample_database() -> Database {
    let database = Database::create();
    database.execute(TABLE);
    database
}

/// Does `work` for all `items` at once, since a run mostly waits for a server.
pub fn side_by_side<T: Sync>(items: &[T], work: impl Fn(&T) + Sync) {
    thread::scope(|scope| items.iter().for_each(|item| _ = scope.spawn(|| work(item))));
}

/// A file shows no keys, no tombstones and no framing for a schema registry. Each variant is the
/// name of a fixture, and its options.
pub fn assert_kafka_records_are_as_released<const N: usize>(variants: [(&str, &str); N]) {
    let (source, sandbox) = (sample_database(), Sandbox::new());
    let pipelines = variants.map(|(variant, options)| (variant, options, Topic::unique()));
    let catch_up = |(_, options, topic): &(_, &str, Topic)| {
        let (source, target, name) = (plain_url(&source), topic.url(), topic.name());
        let common = "--once --load skip --set sqdata.truncate=emit";
        sandbox.stdout(&format!("replicate {source} {target} --name {name} {common} {options}"));
    };
    pipelines.iter().for_each(|(.., topic)| topic.create(1, &[]));
    side_by_side(&pipelines, catch_up);
    source.execute(CHANGES);
    side_by_side(&pipelines, catch_up);
    for (variant, _, topic) in pipelines {
        let part = |bytes: Option<Vec<u8>>| bytes.unwrap_or(b"(null)".into());
        let lines = topic.read_committed().into_iter().flat_map(|Record { key, value, .. }| {
            [b"key: ", &part(key)[..], b"\nvalue: ", &part(value), b"\n"].concat()
        });
        assert_same_bytes(&format!("formats/{variant}.kafka"), &Vec::from_iter(lines));
    }
}
