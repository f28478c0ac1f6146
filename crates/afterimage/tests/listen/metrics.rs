//! Metrics, as Prometheus's Python client reads them, and the lag.

use afterimage_testbed::Database;
use afterimage_testbed::host::{output_of, python_with};
use serde_json::{Value, json};

use crate::fixtures::{Server, sqlite_with};
use crate::support::{Afterimage, SqliteFile};

const READER: &str = "
import json, sys
from prometheus_client.parser import text_string_to_metric_families as read
print(json.dumps([[s.name, f.type, s.labels, s.value] for f in read(sys.argv[1]) for s in f.samples]))";

fn samples(server: &Server) -> Vec<Value> {
    let mut python = python_with("prometheus", &["prometheus-client==0.21.1"]).unwrap();
    python.args(["-c", READER, &server.get("/metrics").body]);
    serde_json::from_str(&output_of(&mut python).unwrap()).unwrap()
}

#[test]
fn counters_follow_the_commits_and_the_lag_follows_a_stall() {
    let (source, copy, name) = (Database::create(), Database::create(), "a\"b\\c\nd");
    let table = format!("\"{}\"", name.replace('"', "\"\""));
    source.execute(&format!("CREATE TABLE {table} (id int PRIMARY KEY)"));
    source.execute(&format!("INSERT INTO {table} VALUES (1), (2), (3)"));
    let pipeline = Afterimage::replicate(source.url(), copy.url());
    pipeline.catch_up();
    let server = Server::start(&pipeline, ":0");
    server.until("the source is polled", |it| it["retained_bytes"].is_u64());
    server.until_caught_up(0);

    let mut blocker = copy.client();
    blocker.batch_execute(&format!("BEGIN; LOCK {table}")).unwrap();
    source
        .execute(&format!("INSERT INTO {table} VALUES (4), (5); DELETE FROM {table} WHERE id = 1"));
    let stalled = server.until("the lag grows", |it| it["lag_seconds"].as_f64() > Some(2.0));
    assert_eq!((&stalled["state"], &stalled["transactions"]), (&json!("running"), &json!(0)));
    blocker.batch_execute("COMMIT").unwrap();
    server.until_caught_up(1);
    let history = server.json("/history.json");
    assert!(history.as_array().unwrap().iter().any(|it| it["lag_seconds"].as_f64() > Some(0.5)));

    let samples = samples(&server);
    let changes = |operation| json!({ "schema": "public", "table": name, "operation": operation });
    for (name, kind, mut labels, value) in [
        ("state", "gauge", json!({ "state": "running" }), 1.0),
        ("state", "gauge", json!({ "state": "retrying" }), 0.0),
        ("transactions_total", "counter", json!({}), 1.0),
        ("retries_total", "counter", json!({}), 0.0),
        ("parked_total", "counter", json!({}), 0.0),
        ("changes_total", "counter", changes("insert"), 2.0),
        ("changes_total", "counter", changes("delete"), 1.0),
    ] {
        labels["pipeline"] = pipeline.name.as_str().into();
        let name = format!("afterimage_{name}");
        let found = samples.iter().find(|it| it[0] == name && it[1] == kind && it[2] == labels);
        assert_eq!(found.and_then(|it| it[3].as_f64()), Some(value), "{name}: {samples:?}");
    }
    for name in ["lag_seconds", "source_retained_bytes", "commits_total"] {
        assert!(samples.iter().any(|it| it[0] == format!("afterimage_{name}")), "{name}");
    }
    assert!(samples.iter().all(|it| it[2]["pipeline"] == pipeline.name));
}

#[test]
fn a_standby_is_healthy_but_not_ready_until_it_takes_over() {
    let (source, copy) =
        (sqlite_with("CREATE TABLE t (id INTEGER PRIMARY KEY)"), SqliteFile::new());
    let pipeline = Afterimage::replicate(source.url(), copy.url());
    let first = Server::start(&pipeline, "0");
    first.until_caught_up(0);
    let second = Server::start(&pipeline, "0");
    second.until("it stands by", |it| it["state"] == "standby");
    assert_eq!([first.get("/readyz").status, second.get("/readyz").status], [200, 503]);
    assert_eq!(second.get("/healthz").status, 200);

    first.process.stop();
    second.until("it takes over", |it| it["state"] == "running");
    assert_eq!(second.get("/readyz").status, 200);
}

#[test]
fn what_is_unknown_is_absent() {
    let (copy, (input, _silent)) = (SqliteFile::new(), std::io::pipe().unwrap());
    let pipeline = Afterimage::replicate("-", copy.url()).with(&["--listen", "0"]);
    let metrics = Server::of(pipeline.start_with_input(input)).get("/metrics").body;
    assert!(metrics.contains("afterimage_state{"), "{metrics}");
    assert!(!metrics.contains("lag_seconds") && !metrics.contains("retained"), "{metrics}");
}
