//! What holds for all three databases as sources.

use std::time::{Duration, Instant};

use serde_json::json;

use crate::Watched;
use crate::support::Store;

macro_rules! on_every_database {
    ($($rule:ident),*) => {
        mod postgres { $(#[test] fn $rule() { super::$rule(super::Store::postgres()) })* }
        mod mysql { $(#[test] fn $rule() { super::$rule(super::Store::mysql()) })* }
        mod sqlite { $(#[test] fn $rule() { super::$rule(super::Store::sqlite()) })* }
    };
}

on_every_database!(only_a_carried_change_is_lag, a_running_pipeline_is_seen_and_left_alone);

const TABLES: &str = "CREATE TABLE item (id integer PRIMARY KEY);
                      CREATE TABLE other (id integer PRIMARY KEY);
                      INSERT INTO item VALUES (1)";

fn only_a_carried_change_is_lag(source: Store) {
    source.execute(TABLES);
    let copy = Store::sqlite();
    let pipeline = Watched::new(&source.url(), &copy.url());
    let replicate = pipeline.replicate.with(&["--tables", "item"]);
    pipeline.shows(json!({"exists": false, "is_running": false, "is_behind": null}));

    replicate.catch_up();
    source.execute("INSERT INTO other VALUES (1)");
    source.execute("BEGIN; INSERT INTO item VALUES (9); ROLLBACK");
    source.execute("CREATE INDEX by_id ON item (id)");
    std::thread::sleep(Duration::from_secs(2));
    let status = pipeline.shows(json!({
        "exists": true, "is_running": false, "is_behind": false, "lag_seconds": 0.0,
        "lag_bytes": 0, "parked": 0, "gap": null,
    }));
    assert_eq!(status["tables"][0]["table"], "item");
    assert_eq!(status["tables"][0]["phase"], "following");

    let started = Instant::now();
    source.execute("INSERT INTO item VALUES (2)");
    std::thread::sleep(Duration::from_millis(1100));
    source.execute("INSERT INTO item VALUES (3)");
    let behind = pipeline.shows(json!({"is_behind": true, "position": status["position"]}));
    let lag = behind["lag_seconds"].as_f64().unwrap();
    assert!((1.0..started.elapsed().as_secs_f64() + 1.0).contains(&lag), "{behind}");
    assert!(behind["lag_bytes"].as_u64().unwrap() > 0);

    replicate.catch_up();
    assert_eq!(copy.rows("SELECT id FROM item").len(), 3);
    pipeline.shows(json!({"is_behind": false}));
    source.execute(match source {
        Store::Sqlite(_) => "DELETE FROM item",
        _ => "TRUNCATE item",
    });
    pipeline.shows(json!({"is_behind": true}));
}

fn a_running_pipeline_is_seen_and_left_alone(source: Store) {
    source.execute(TABLES);
    let copy = Store::sqlite();
    let pipeline = Watched::new(&source.url(), &copy.url());
    let mut running = pipeline.replicate.start();
    running.until_following();
    let said = running.stderr();
    for id in 2..6 {
        source.execute(&format!("INSERT INTO item VALUES ({id})"));
        pipeline.shows(json!({"is_running": true, "gap": null}));
    }
    running.until("the lag is gone", || pipeline.json()["is_behind"] == false);
    copy.assert_equals(&source);
    assert!(pipeline.text().contains(" is running\n"));
    assert_eq!(running.stderr(), said);
}

#[test]
fn a_target_that_is_down_leaves_what_the_source_knows() {
    let (source, copy) = (Store::sqlite(), Store::sqlite());
    source.execute(TABLES);
    let replicate = Watched::new(&source.url(), &copy.url()).replicate;
    replicate.catch_up();

    let nowhere =
        format!("postgres://me:hunter2@127.0.0.1:{}/copy", afterimage_testbed::free_port());
    let status = crate::support::Afterimage::command(&["status", &source.url(), &nowhere]);
    let outcome = status.named(&replicate.name).run().fails_with(&["cannot connect"]);
    assert!(outcome.stdout.contains("is stopped\nretained "), "{outcome:?}");
    assert!(!format!("{outcome:?}").contains("hunter2"));
}
