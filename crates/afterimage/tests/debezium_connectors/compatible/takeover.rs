//! Debezium is killed while the application writes, and a pipeline takes over its slot and its topics.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use afterimage_testbed::debezium_connectors::{Connector, Debezium};
use afterimage_testbed::debezium_consumer::{Consumed, consume};
use afterimage_testbed::registry::Registry;
use afterimage_testbed::{Database, PostgresServer, Topic, kafka_brokers, unique, wait_until};
use serde_json::{Value, json};

use crate::support::Afterimage;
use crate::types::MARKER;

/// Inserts, updates, deletes and key changes, of a few keys, so that a lost or misplaced one shows.
fn write(source: &Database, count: &AtomicU64, stops: &AtomicBool) {
    let mut client = source.client();
    while !stops.load(Relaxed) {
        let step = count.fetch_add(1, Relaxed);
        let id = step * 7 % 101;
        let change = match step % 5 {
            0 => format!("DELETE FROM item WHERE id = {id}"),
            1 => format!("UPDATE item SET id = {} WHERE id = {id}", 1000 + step),
            _ => format!(
                "INSERT INTO item VALUES ({id}, 'step {step}') ON CONFLICT (id) DO UPDATE SET name = excluded.name"
            ),
        };
        client
            .batch_execute(&format!("{change}; INSERT INTO item VALUES (-{step} - 1, 'once')"))
            .unwrap();
        std::thread::sleep(std::time::Duration::from_millis(2));
    }
}

/// What compaction would leave: the last value under each key's bytes, in each partition.
fn apply_by_key(records: &[Consumed]) -> Vec<Value> {
    let mut latest = BTreeMap::new();
    for Consumed { partition, key_bytes, value, .. } in records {
        let row = value.as_ref().map(|it| it["payload"]["after"].clone());
        latest.insert((partition, key_bytes), row.unwrap_or_default());
    }
    let mut rows = Vec::from_iter(latest.into_values().filter(|row| !row.is_null()));
    rows.sort_by_key(|row| row["id"].as_i64());
    rows
}

#[test]
fn a_consumer_that_applies_the_topic_by_key_ends_equal_to_the_source() {
    let (server, registry) = (PostgresServer::start(&[]), Registry::start());
    let source = server.database();
    source.execute(&format!(
        "CREATE TABLE item (id serial PRIMARY KEY, name text NOT NULL);
         INSERT INTO item SELECT g, 'loaded' FROM generate_series(0, 200) g; {MARKER}"
    ));
    let connector =
        Connector::postgres(&source).only("schemas").with("offset.flush.interval.ms=100");
    let (slot, prefix) = (&connector.prefix, format!("schemas.{}", connector.prefix));
    let topic = Topic::named(format!("{prefix}.public.item"));
    topic.create(3, &[]);
    let topics = format!("kafka://{}/{prefix}.{{schema}}.*", kafka_brokers());
    let pipeline = Afterimage::command(&["replicate", &source.url(), &topics])
        .named(&unique("test"))
        .set("debezium.compatible=true")
        .set("debezium.schemas=true")
        .set(&format!("debezium.prefix={slot}"));
    let adopting =
        pipeline.set(&format!("postgres.slot={slot}")).set(&format!("postgres.publication={slot}"));
    let of_slot = |what: &str| source.value(&format!("SELECT {what} FROM pg_replication_slots"));

    let debezium = Debezium::start([&connector], &registry);
    let (count, stops, start) =
        (AtomicU64::new(0), AtomicBool::new(false), of_slot("confirmed_flush_lsn"));
    let write_more = || {
        let goal = count.load(Relaxed) + 200;
        wait_until("the application has written more", || count.load(Relaxed) >= goal);
    };
    std::thread::scope(|scope| {
        scope.spawn(|| write(&source, &count, &stops));
        let _stop = StopOnDrop(&stops);
        wait_until("Debezium confirms changes", || of_slot("confirmed_flush_lsn") != start);
        adopting.refuses(&["is in use", "stop its reader"]);
        write_more();
        drop(debezium);
        wait_until("the slot is free", || of_slot("active") == "f");
        write_more();
        let mut running = adopting.start();
        running.until_following();
        write_more();
        running.kill();
        write_more();
    });
    pipeline.catch_up();

    let records = consume(&[slot], None).remove(topic.name()).unwrap();
    let rows = source.rows("SELECT id, name FROM item ORDER BY id").into_iter();
    let row = |it: Vec<Option<String>>| json!({ "id": it[0].as_ref().unwrap().parse::<i64>().unwrap(), "name": it[1] });
    assert_eq!(apply_by_key(&records), Vec::from_iter(rows.map(row)));
    let (ours, theirs): (Vec<_>, Vec<_>) =
        records.iter().partition(|it| it.headers.get("afterimage.sequence").is_some());
    let loaded = |records: &[&Consumed]| {
        records
            .iter()
            .filter_map(|it| it.value.as_ref())
            .filter(|it| it["payload"]["op"] == "r")
            .count()
    };
    assert_eq!([loaded(&theirs), loaded(&ours)], [201, 0]);
    assert!(theirs.len() > 300 && ours.len() > 600, "{} and {}", theirs.len(), ours.len());
    assert_eq!(of_slot("string_agg(slot_name, ',')"), *slot);
}

struct StopOnDrop<'a>(&'a AtomicBool);

impl Drop for StopOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}
