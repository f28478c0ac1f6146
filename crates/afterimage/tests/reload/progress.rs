//! The progress of a whole load.

use afterimage_testbed::{Database, PostgresServer, free_port, wait_until};
use serde_json::{Value, json};

use crate::fixtures::status;
use crate::support::{Afterimage, Store, get};
use crate::terminal::{AFTERIMAGE, HungUp};

/// `wide` is larger than the pipeline's queue and than one commit.
const TABLES: &str = "
    CREATE TABLE tiny (id int PRIMARY KEY);
    CREATE TABLE wide (id int PRIMARY KEY, filler text);";
const ROWS: &str = "
    INSERT INTO tiny SELECT generate_series(1, 100);
    INSERT INTO wide SELECT i, rpad('', 20000, md5(i::text)) FROM generate_series(1, 6000) i;
    ANALYZE";
/// Holds up the load half way through `wide`, for as long as another session has the lock.
const GATE: &str = "
    CREATE FUNCTION gate() RETURNS trigger LANGUAGE plpgsql AS
    $$ BEGIN PERFORM pg_sleep(0.6) WHERE NEW.id = 1000;
             PERFORM pg_advisory_xact_lock_shared(7) WHERE NEW.id = 3500; RETURN NEW; END $$;
    CREATE TRIGGER gate BEFORE INSERT ON wide FOR EACH ROW EXECUTE FUNCTION gate();
    ALTER TABLE wide ENABLE ALWAYS TRIGGER gate";

/// The open transaction would hold up every new slot on a shared server.
fn gated(server: &PostgresServer) -> (Store, Database, postgres::Client) {
    let (source, copy) = (Store::postgres(), server.database());
    source.execute(&[TABLES, ROWS].concat());
    copy.execute(&[TABLES, GATE].concat());
    let mut keeper = copy.client();
    keeper.batch_execute("SELECT pg_advisory_lock(7)").unwrap();
    (source, copy, keeper)
}

fn is_half_way(totals: &Value) -> bool {
    totals["tables_done"] == 1 && totals["seconds_left"].is_u64()
}

#[test]
fn status_and_the_metrics_show_the_whole_load() {
    let server = PostgresServer::start(&[]);
    let ((source, copy, keeper), port) = (gated(&server), free_port());
    let pipeline = Afterimage::replicate(source.url(), copy.url()).set("load.workers=1");
    let mut running = pipeline.with(&["--listen", &port.to_string()]).start();

    let mut seen = Value::Null;
    running.until("the load is half way", || {
        seen = status(&pipeline);
        is_half_way(&seen["load"]) && seen["tables"][1]["rows_read"].as_u64() > Some(0)
    });
    let (load, wide) = (&seen["load"], &seen["tables"][1]);
    assert_eq!((&load["tables_total"], &load["rows_expected"]), (&json!(2), &json!(6100)));
    assert!((101..6100).contains(&load["rows_read"].as_u64().unwrap()), "{seen}");
    assert_eq!((&wide["phase"], &wide["rows_expected"]), (&json!("loading"), &json!(6000)));
    let text = pipeline.verb("status").run().succeeds().stdout;
    for phrase in ["1 of 2 tables, ", " of about 6,100 rows, ", " left\n", " of about 6,000 rows"] {
        assert!(text.contains(phrase), "no {phrase:?} in:\n{text}");
    }

    let served: Value = serde_json::from_str(&get(port, "/status.json")).unwrap();
    assert!(is_half_way(&served["load_totals"]) && served["load"]["table"] == "wide", "{served}");
    assert_eq!(served["load_tables"][0]["phase"], "following");
    let metrics = get(port, "/metrics").replace(&format!("pipeline=\"{}\"", pipeline.name), "");
    for line in [
        "load_tables{} 2",
        "load_done_tables{} 1",
        "load_overall_read_rows{} ",
        "load_overall_expected_rows{} 6100",
        "load_remaining_seconds{} ",
        r#"load_phase{,schema="public",table="tiny",phase="following"} 1"#,
        r#"load_phase{,schema="public",table="wide",phase="loading"} 1"#,
        r#"load_expected_rows{,schema="public",table="wide"} 6000"#,
    ] {
        assert!(metrics.contains(&format!("\nafterimage_{line}")), "no {line} in:\n{metrics}");
    }

    // A stopped load has no time left to tell of.
    running.kill();
    wait_until("it is seen to be stopped", || status(&pipeline)["is_running"] == false);
    let load = &status(&pipeline)["load"];
    assert_eq!((&load["tables_done"], &load["seconds_left"]), (&json!(1), &Value::Null));

    drop(keeper);
    let mut running = pipeline.with(&["--listen", &port.to_string()]).start();
    running.until("the load is done", || status(&pipeline)["load"].is_null());
    running.until("the metrics agree", || {
        let metrics = get(port, "/metrics");
        metrics.contains("afterimage_state") && !metrics.contains("afterimage_load_")
    });
    assert_eq!(copy.value("SELECT count(*) FROM wide"), "6000");
}

#[test]
fn a_request_in_the_middle_of_a_load_leaves_that_load_to_finish() {
    let server = PostgresServer::start(&[]);
    let (source, copy, keeper) = gated(&server);
    let pipeline = Afterimage::replicate(source.url(), copy.url()).set("load.workers=1");
    let mut running = pipeline.start();
    running.until("the load is half way", || is_half_way(&status(&pipeline)["load"]));
    copy.execute("DELETE FROM tiny");
    pipeline.reload("tiny").set("timeout.seconds=2").run().succeeds();
    drop(keeper);

    let count = |table| copy.value(&format!("SELECT count(*) FROM {table}"));
    running.until("all is loaded", || ["tiny", "wide"].map(count) == ["100", "6000"]);
    running.until("the load is over", || status(&pipeline)["load"].is_null());
    assert_eq!(running.stop().stderr.matches("as requested").count(), 1);
}

#[test]
fn a_terminal_shows_the_whole_load() {
    let server = PostgresServer::start(&[]);
    let (source, copy, _keeper) = gated(&server);
    let (source, copy, name) = (source.url(), copy.url(), afterimage_testbed::unique("test"));
    let command = [AFTERIMAGE, "replicate", &source, &copy, "--name", &name];
    assert_eq!(HungUp::after(" of about 6,100 rows, ", &command).wait(), -1);
}
