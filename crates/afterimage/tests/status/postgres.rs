//! Slots.

use afterimage_testbed::PostgresServer;
use serde_json::json;

use crate::Watched;
use crate::support::SqliteFile;

#[test]
fn idle_slots_are_listed_and_none_is_left_or_needed() {
    let server = PostgresServer::start(&[("max_replication_slots", "3")]);
    let source = server.database();
    source.execute("CREATE TABLE item (id int PRIMARY KEY)");
    let copies = [SqliteFile::new(), SqliteFile::new()];
    let [ours, forgotten] = [0, 1].map(|at| Watched::new(&source.url(), &copies[at].url()));
    ours.replicate.catch_up();
    forgotten.replicate.catch_up();
    source.execute("SET synchronous_commit = off; INSERT INTO item VALUES (1)");
    let slots = "SELECT slot_name, confirmed_flush_lsn FROM pg_replication_slots ORDER BY 1";
    let before = source.rows(slots);

    let status = ours.shows(json!({"is_behind": true}));
    assert_eq!(source.rows(slots), before);
    assert!(status["retained_bytes"].as_u64().unwrap() > 0);
    let [idle] = &status["idle_slots"].as_array().unwrap()[..] else { panic!("{status}") };
    assert_eq!(idle["name"], forgotten.replicate.slot());
    assert!(idle["retained_bytes"].as_u64().unwrap() > 0);

    source.execute("SELECT pg_create_physical_replication_slot('last')");
    ours.shows(json!({"is_behind": null, "lag_seconds": null}));
    let text = ours.text();
    assert!(text.contains("no replication slot is free") && !text.contains(source.password()));

    source.execute(text.lines().last().unwrap());
    ours.shows(json!({"is_behind": true, "idle_slots": []}));
    let status = forgotten.shows(json!({"is_behind": null}));
    assert!(status["gap"].as_str().unwrap().ends_with("is gone"), "{status}");
}

#[test]
fn an_unfinished_load_is_lag() {
    let server = PostgresServer::start(&[]);
    let (source, copy) = (server.database(), SqliteFile::new());
    source.execute("CREATE TABLE item (id int PRIMARY KEY)");
    let mut blocker = source.client();
    blocker.batch_execute("BEGIN; INSERT INTO item VALUES (1)").unwrap();
    let pipeline = Watched::new(&source.url(), &copy.url());
    let mut running = pipeline.replicate.start();
    running.until("its slot is begun", || {
        source.value("SELECT count(*) FROM pg_replication_slots") == "1"
    });
    let tables = json!([{"schema": "public", "table": "item", "phase": "waiting"}]);
    pipeline.shows(json!({"is_running": true, "is_behind": true, "tables": tables}));
}
