//! Loads that are killed go on where they stopped, and reloads leave the other tables running.
//!
//! `LOAD_TEST_ROWS` sets the size of the large table, for a soak.

use std::time::Duration;

use afterimage_testbed::{Topic, free_port};
use serde_json::Value;

use crate::origin::Origin;
use crate::support::{Afterimage, Running, Store, get};

on_every_database!(
    a_killed_load_reads_only_what_the_target_lacks,
    a_killed_copy_goes_on_from_a_new_snapshot_and_says_so,
    a_load_into_a_database_ends_equal_after_many_kills_under_writes,
    a_load_through_kafka_ends_equal_after_many_kills_under_writes,
    a_reload_writes_only_differences_while_other_tables_flow,
);

/// How many rows there are, and how many kills.
fn size() -> (u32, u32) {
    match std::env::var("LOAD_TEST_ROWS") {
        Ok(rows) => (rows.parse().unwrap(), 20),
        Err(_) => (30_000, 5),
    }
}

/// The key is skewed, and sorts in no order of bytes. One row in 50 has a large picture.
fn create_stock(origin: &Origin) {
    let (collation, extra) = match &origin.database {
        Store::Postgres(database) => (
            database.linguistic_collation(),
            "ALTER TABLE stock ALTER picture SET STORAGE EXTERNAL",
        ),
        Store::Mysql(_) => ("utf8mb4_general_ci".to_owned(), "DO 0"),
        Store::Sqlite(_) => ("NOCASE".to_owned(), "PRAGMA journal_mode = WAL"),
    };
    origin.execute(&format!(
        "CREATE TABLE stock (shelf varchar(9) COLLATE {collation} NOT NULL, id int NOT NULL,
             code int NOT NULL UNIQUE, amount int, picture text, PRIMARY KEY (shelf, id));
         CREATE INDEX stock_id ON stock (id);
         CREATE TABLE sale (id int PRIMARY KEY); {extra}"
    ));
}

/// The other rows have so many `words`.
fn fill_stock(origin: &Origin, words: u32) {
    origin.count_to(size().0);
    origin.execute(&format!(
        "INSERT INTO stock
         SELECT CASE n % 20 WHEN 1 THEN 'a' WHEN 2 THEN 'c' WHEN 3 THEN 'D' ELSE 'B' END,
             n, n, 0, CASE n % 50 WHEN 0 THEN '{}' ELSE '{}' END FROM number;
         DROP TABLE number",
        "large".repeat(600),
        "small".repeat(words as usize),
    ));
}

/// A pipeline that has not run, to a PostgreSQL database that has the tables, empty.
fn prepared(origin: &Origin) -> (Afterimage, Store) {
    create_stock(origin);
    let copy = Store::postgres();
    let pipeline = origin.pipeline_to(&copy.url());
    pipeline.with(&["--load", "only"]).run().succeeds();
    pipeline.removal().run().succeeds();
    copy.rows("CREATE UNIQUE INDEX ON stock (code)");
    fill_stock(origin, 40);
    (pipeline, copy)
}

fn number(store: &Store, sql: &str) -> u32 {
    store.rows(sql)[0][0].as_ref().unwrap().parse().unwrap()
}

fn until_the_target_sleeps(running: &mut Running, copy: &Store) {
    let sleeping = "SELECT 1 FROM pg_stat_activity
                    WHERE wait_event = 'PgSleep' AND datname = current_database()";
    running.until("the target sleeps", || !copy.rows(sleeping).is_empty());
}

/// Runs it, and returns how many rows it loaded and what it said.
fn loaded(pipeline: &Afterimage) -> (u32, String) {
    let outcome = pipeline.with(&["--json"]).run().succeeds();
    let summary: Value = serde_json::from_str(outcome.stdout.lines().last().unwrap()).unwrap();
    let tables = summary["tables"].as_array().unwrap().iter();
    (tables.map(|table| table["loaded"].as_u64().unwrap() as u32).sum(), outcome.stderr)
}

/// Kills a load when nine tenths of it have been written, and returns how many rows are missing.
fn kill_late(pipeline: &Afterimage, copy: &Store) -> u32 {
    let (rows, late) = (size().0, size().0 / 10 * 9);
    // The short sleep outlasts a batch, so that even a small load has committed by the long one.
    copy.rows(&format!(
        "CREATE SEQUENCE public.written;
         CREATE FUNCTION pause() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN
             CASE nextval(''public.written'')
                 WHEN {late} THEN PERFORM pg_sleep(600);
                 WHEN 5000 THEN PERFORM pg_sleep(0.6);
                 ELSE NULL;
             END CASE; RETURN NEW; END';
         CREATE TRIGGER pause BEFORE INSERT ON stock FOR EACH ROW EXECUTE FUNCTION pause();
         ALTER TABLE stock ENABLE ALWAYS TRIGGER pause"
    ));
    let mut running = pipeline.start();
    let is_late = format!("SELECT 1 FROM public.written WHERE last_value = {late}");
    running.until("nine tenths are written", || !copy.rows(&is_late).is_empty());
    until_the_target_sleeps(&mut running, copy);
    running.kill();
    copy.rows(
        "SELECT pg_terminate_backend(pid, 9000) FROM pg_stat_activity
         WHERE wait_event = 'PgSleep' AND datname = current_database();
         DROP TRIGGER pause ON stock",
    );
    let kept = number(copy, "SELECT count(*) FROM stock");
    assert!(kept >= 5000, "{kept}");
    println!("{} of {rows} rows are left to read", rows - kept);
    rows - kept
}

fn a_killed_load_reads_only_what_the_target_lacks(origin: &Origin) {
    let (pipeline, copy) = prepared(origin);
    let missing = kill_late(&pipeline, &copy);
    assert_eq!(rows_read(&pipeline), Some(size().0 - missing));
    assert_eq!(loaded(&pipeline.with(&["--once"])).0, missing);
    copy.assert_equals(&origin.database);
}

fn a_killed_copy_goes_on_from_a_new_snapshot_and_says_so(origin: &Origin) {
    let (pipeline, copy) = prepared(origin);
    let pipeline = pipeline.with(&["--load", "only"]);
    let missing = kill_late(&pipeline, &copy);
    let (loaded, said) = loaded(&pipeline);
    assert!(loaded == missing && said.contains("stock goes on from a new snapshot"), "{said}");
    copy.assert_equals(&origin.database);
}

/// How many rows of `stock` the checkpoint says are loaded. It is the most once they all are.
fn rows_read(pipeline: &Afterimage) -> Option<u32> {
    let status = pipeline.verb("status").with(&["--json"]).run();
    let status: Value = serde_json::from_str(&status.stdout).ok()?;
    let stock = status["tables"].as_array()?.iter().find(|table| table["table"] == "stock")?;
    match stock["phase"].as_str()? {
        "following" => Some(u32::MAX),
        _ => stock["rows_read"].as_u64().map(|rows| rows as u32),
    }
}

/// Moves a row with a large value to another shelf, changes another in place, swaps two codes
/// that lie far apart, and replaces a row.
fn churn(round: u32) -> String {
    let rows = size().0;
    let pick = |prime: u64| (u64::from(round) * prime % u64::from(rows / 50)) as u32 * 50;
    let [moved, changed, a, b, gone] = [7919, 104_729, 1_299_709, 15_485_863, 611_953].map(pick);
    let (a, b, gone, shelf) = (a + 1, b + 3, gone + 7, ["a", "B", "c", "D"][round as usize % 4]);
    let take_code = |id, other| {
        let code = format!("SELECT amount FROM (SELECT amount FROM stock WHERE id = {other}) x");
        format!("UPDATE stock SET code = ({code}) WHERE id = {id}")
    };
    format!(
        "UPDATE stock SET shelf = '{shelf}' WHERE id = {moved};
         UPDATE stock SET amount = amount + 1 WHERE id = {changed};
         UPDATE stock SET amount = code WHERE id IN ({a}, {b});
         UPDATE stock SET code = -1 WHERE id = {a}; {}; {};
         DELETE FROM stock WHERE id = {gone};
         INSERT INTO stock VALUES ('{shelf}', {new}, {new}, 0, 'new');
         INSERT INTO sale VALUES ({round})",
        take_code(b, a),
        take_code(a, b),
        new = rows + round,
    )
}

/// Whether this process has committed so many rows of its load, or has finished it.
fn has_loaded(port: u16, rows: u32) -> bool {
    let Ok(status) = serde_json::from_str::<Value>(&get(port, "/status.json")) else {
        return false;
    };
    let loaded = status["tables"].as_array().unwrap().iter().map(|it| it["loaded"].as_u64());
    status["load_totals"].is_null() || loaded.flatten().sum::<u64>() > u64::from(rows)
}

fn kill_again_and_again(origin: &Origin, pipeline: &Afterimage) {
    let (rows, kills) = size();
    let rounds = |turn: u32| 1 + turn * (rows / 300)..1 + (turn + 1) * (rows / 300);
    let (mut read, mut unfinished) = (None, 0);
    for kill in 0..kills {
        let port = free_port();
        let due = (rows / (kills + 3) * (kill + 1)).saturating_sub(read.unwrap_or(0));
        let mut running = pipeline.with(&["--listen", &port.to_string()]).start();
        // These make a backlog, and the next ones meet the load.
        origin.while_writing(rounds(2 * kill), churn, || {
            running.until_it_says(if read == Some(u32::MAX) { "following" } else { "loading" });
        });
        origin.while_writing(rounds(2 * kill + 1), churn, || {
            running.until("the load has come further", || has_loaded(port, due));
            std::thread::sleep(Duration::from_millis(u64::from(kill * 37 % 100)));
            running.kill();
        });
        read = rows_read(pipeline);
        println!("killed with {read:?} rows read");
        unfinished += u32::from(read.is_some_and(|rows| rows > 0 && rows < u32::MAX));
    }
    assert!(unfinished > 0, "the load was over before the first kill");
    origin.while_writing(rounds(2 * kills), churn, || pipeline.catch_up());
    pipeline.catch_up();
}

fn a_load_into_a_database_ends_equal_after_many_kills_under_writes(origin: &Origin) {
    let (pipeline, copy) = prepared(origin);
    kill_again_and_again(origin, &pipeline);
    copy.assert_equals(&origin.database);
}

fn a_load_through_kafka_ends_equal_after_many_kills_under_writes(origin: &Origin) {
    create_stock(origin);
    // Kafka would take a smaller table in one commit.
    fill_stock(origin, 40.max(9_000_000 / size().0));
    let (topic, copy) = (Topic::unique(), Store::sqlite());
    kill_again_and_again(origin, &origin.pipeline_to(&topic.url()));
    copy.execute(
        "CREATE TABLE stock (shelf text, id int, code int UNIQUE, amount int, picture text,
             PRIMARY KEY (shelf, id));
         CREATE TABLE sale (id int PRIMARY KEY)",
    );
    let said = Afterimage::replicate(topic.url(), copy.url()).catch_up().stderr;
    assert!(!said.contains("warning"), "{said}");
    copy.assert_equals(&origin.database);
}

fn a_reload_writes_only_differences_while_other_tables_flow(origin: &Origin) {
    let (pipeline, copy) = prepared(origin);
    pipeline.catch_up();
    let [first, last] = ["shelf, id", "shelf DESC, id DESC"].map(|order| {
        number(&origin.database, &format!("SELECT id FROM stock ORDER BY {order} LIMIT 1"))
    });
    copy.rows(&format!(
        "UPDATE stock SET amount = 9 WHERE id IN ({first}, {last});
         INSERT INTO stock VALUES ('B', 0, 0, 0, 'stray');
         CREATE TABLE public.afterimage_write (at serial, what text);
         CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN
             INSERT INTO public.afterimage_write (what)
             VALUES (concat_ws('' '', TG_OP, TG_TABLE_NAME, coalesce(NEW.id, OLD.id)));
             IF NEW.id = {first} AND TG_TABLE_NAME = ''stock'' THEN PERFORM pg_sleep(1.5); END IF;
             RETURN NULL; END';
         CREATE TRIGGER note AFTER INSERT OR UPDATE OR DELETE ON stock
             FOR EACH ROW EXECUTE FUNCTION note();
         CREATE TRIGGER note AFTER INSERT ON sale FOR EACH ROW EXECUTE FUNCTION note();
         ALTER TABLE stock ENABLE ALWAYS TRIGGER note; ALTER TABLE sale ENABLE ALWAYS TRIGGER note",
    ));
    let mut running = pipeline.with(&["--reload", "stock"]).start();
    until_the_target_sleeps(&mut running, &copy);
    origin.execute("INSERT INTO sale VALUES (1)");
    running.until("the stray row has gone", || {
        let count = number(&copy, "SELECT count(*) FROM stock");
        assert!(count >= size().0, "a reader saw {count} rows");
        count == size().0
    });
    running.stop().succeeds();
    let writes = copy.rows("SELECT what FROM afterimage_write ORDER BY at").concat();
    let [first, last] = [first, last].map(|id| format!("UPDATE stock {id}"));
    let expected = [&first, "INSERT sale 1", &last, "DELETE stock 0"];
    assert_eq!(Vec::from_iter(writes.iter().flatten()), expected);
    copy.assert_equals(&origin.database);
}
