//! The bulk load, and how it joins the stream.

use afterimage_testbed::PostgresServer;

use crate::fixtures::{ENTRIES, Gate, Pair, footprint};
use crate::support::rows;

const OTHERS: &str = "CREATE TABLE other (id int PRIMARY KEY); INSERT INTO other VALUES (1);";

#[test]
fn a_load_killed_midway_under_a_writer_keeps_finished_tables_and_ends_equal() {
    let tables = "CREATE TABLE early (id int); ALTER TABLE early REPLICA IDENTITY FULL;
                  CREATE TABLE large (id int, note text); ALTER TABLE large REPLICA IDENTITY FULL;";
    let server = PostgresServer::start(&[]);
    let pair = Pair::on(&server, tables);
    pair.source.execute(
        "INSERT INTO early VALUES (0);
         INSERT INTO large SELECT n, repeat('x', 200) FROM generate_series(1, 20000) n",
    );
    // The pause outlasts a batch, so part of the table is committed before the gate.
    pair.target.execute(&format!(
        "{tables} CREATE FUNCTION pause() RETURNS trigger LANGUAGE plpgsql
             AS 'BEGIN PERFORM pg_sleep(0.6); RETURN NEW; END';
         CREATE TRIGGER pause BEFORE INSERT ON large
             FOR EACH ROW WHEN (NEW.id = 1) EXECUTE FUNCTION pause();
         ALTER TABLE large ENABLE ALWAYS TRIGGER pause"
    ));
    let first_row = "SELECT xmin FROM early WHERE id = 0";
    std::thread::scope(|scope| {
        let loads = scope.spawn(|| {
            Gate::before(&pair.target, "large", 19_000).kill_on_arrival(pair.pipeline.start());
            assert_eq!(pair.target.value("SELECT count(*) BETWEEN 1 AND 18999 FROM large"), "t");
            let written_by = pair.target.value(first_row);
            pair.pipeline.catch_up().says("loading 1 table");
            assert_eq!(pair.target.value(first_row), written_by);
        });
        while !loads.is_finished() {
            pair.source.execute(
                "INSERT INTO early VALUES (1); INSERT INTO large VALUES (-1); SELECT pg_sleep(0.005)",
            );
        }
    });
    pair.assert_catches_up(&["early", "large"]);
}

#[test]
fn a_table_rewritten_after_the_snapshot_is_not_loaded_as_empty() {
    let server = PostgresServer::start(&[]);
    // More than the pipeline queues, so that the next table is not read until the gate opens.
    let bulky = "CREATE TABLE bulky (id int PRIMARY KEY, note text);";
    let pair = Pair::on(&server, &format!("{bulky} {ENTRIES}"));
    pair.source
        .execute("INSERT INTO bulky SELECT n, repeat('x', 100000) FROM generate_series(1, 500) n");
    pair.target.execute(bulky);
    let gate = Gate::before(&pair.target, "bulky", 1);
    let mut running = pair.pipeline.with(&["--once"]).set("load.workers=1").start();
    gate.await_arrival(&mut running);
    pair.source.execute("SET lock_timeout = '30s'; ALTER TABLE entry ALTER id TYPE bigint");
    drop(gate);
    running.wait().succeeds().says("public.entry was altered");
    pair.assert_equal(&["entry"]);
    assert_eq!(pair.target.value("SELECT count(*) FROM bulky"), "500");
}

#[test]
fn a_target_table_that_has_rows_is_refused_until_the_user_chooses() {
    let pair = Pair::new(ENTRIES);
    pair.target.execute(&format!("{ENTRIES} INSERT INTO entry VALUES (9, 'theirs')"));
    pair.pipeline.refuses(&["public.entry", "already has rows", "--reload"]);
    assert_eq!(pair.target.value("SELECT count(*) FROM entry"), "3");
    assert_eq!(footprint(&pair.source), 0);
    pair.pipeline.with(&["--reload", "public.entry"]).catch_up();
    pair.assert_equal(&["entry"]);
}

#[test]
fn a_skipped_load_carries_only_later_changes() {
    let pair = Pair::new(ENTRIES);
    pair.pipeline.with(&["--load", "skip"]).catch_up();
    pair.source.execute("INSERT INTO entry VALUES (3, 'three')");
    pair.pipeline.catch_up();
    assert_eq!(pair.target.rows("SELECT * FROM entry"), rows(&["3|three"]));
}

#[test]
fn a_load_alone_makes_nothing_at_the_source_and_cannot_be_followed() {
    let pair = Pair::new(&format!("{ENTRIES} CREATE TABLE keyless AS SELECT 1 AS n"));
    for _ in 0..2 {
        pair.pipeline.with(&["--load", "only"]).run().succeeds();
        pair.assert_equal(&["entry", "keyless"]);
    }
    assert_eq!(footprint(&pair.source), 0);
    pair.source.execute("DROP TABLE keyless; DELETE FROM entry WHERE id = 1");
    pair.pipeline.refuses(&["--load only", "--reload"]);
    pair.pipeline.with(&["--reload"]).catch_up();
    pair.assert_equal(&["entry"]);
}

#[test]
fn a_reload_replaces_only_the_tables_named_and_the_rest_miss_nothing() {
    let pair = Pair::loaded(&format!("{ENTRIES} {OTHERS}"));
    pair.target.execute("INSERT INTO entry VALUES (9, 'stray'); INSERT INTO other VALUES (9)");
    pair.source.execute("UPDATE entry SET id = id + 2; INSERT INTO other VALUES (2)");
    pair.pipeline.with(&["--reload", "entry"]).catch_up();
    pair.assert_equal(&["entry"]);
    assert_eq!(pair.target.rows("SELECT * FROM other ORDER BY 1"), rows(&["1", "2", "9"]));
    pair.pipeline.with(&["--reload"]).catch_up();
    pair.assert_equal(&["entry", "other"]);
    assert_eq!(footprint(&pair.source), 2);
}

#[test]
fn a_table_selected_later_is_loaded_and_followed() {
    let pair = Pair::new(&format!("{ENTRIES} {OTHERS}"));
    pair.pipeline.with(&["--tables", "entry,absent"]).refuses(&["absent", "matches no table"]);
    pair.pipeline.with(&["--tables", "entry"]).catch_up();
    assert!(pair.target.rows("SELECT FROM pg_tables WHERE tablename = 'other'").is_empty());
    let both = pair.pipeline.with(&["--tables", "entry,oth*"]);
    for id in [3, 4] {
        pair.source
            .execute(&format!("INSERT INTO entry VALUES ({id}); INSERT INTO other VALUES ({id})"));
        both.catch_up();
        pair.assert_equal(&["entry", "other"]);
    }
}

#[test]
fn a_table_that_leaves_and_returns_must_be_reloaded() {
    let pair = Pair::loaded(&format!("{ENTRIES} {OTHERS}"));
    pair.source.execute("INSERT INTO other VALUES (2)");
    pair.pipeline.with(&["--tables", "entry"]).catch_up().says("no longer carried");
    pair.pipeline.refuses(&["--reload public.other"]);
    pair.pipeline.with(&["--reload", "public.other"]).catch_up();
    pair.assert_equal(&["other"]);
}

#[test]
fn a_table_dropped_at_the_target_is_not_made_again_without_its_rows() {
    let pair = Pair::loaded(&format!("{ENTRIES} {OTHERS}"));
    pair.target.execute("DROP TABLE entry");
    pair.source.execute("INSERT INTO entry VALUES (3, 'three')");
    pair.pipeline.refuses(&["gone from the target", "--reload public.entry"]);
    pair.pipeline.with(&["--tables", "entry", "--reload"]).refuses(&["stop carrying public.other"]);
    pair.pipeline.with(&["--reload", "public.entry"]).catch_up();
    pair.assert_equal(&["entry"]);
}
