//! Every load option does the same on every database source.

use afterimage_testbed::{MysqlServer, wait_until};

use crate::origin::Origin;
use crate::support::{Afterimage, Store};

on_every_database!(
    auto_loads_once_and_then_follows,
    skip_starts_a_new_pipeline_with_later_changes_only,
    only_copies_each_table_once_until_it_is_reloaded,
    following_a_copy_is_a_gap_that_a_reload_closes,
    following_a_copy_is_a_gap_that_may_be_accepted,
    a_reload_replaces_the_tables_that_it_names,
    a_reload_drops_a_table_that_the_source_has_lost,
    a_repeated_copy_keeps_a_table_that_the_source_has_lost,
    a_reload_that_follows_a_copy_drops_a_table_that_the_source_has_lost,
    a_newly_selected_table_is_loaded_under_every_option,
    a_deselected_table_keeps_its_rows_under_every_option,
    an_occupied_target_is_refused_unless_reloaded_or_skipped,
    an_interrupted_load_keeps_its_finished_tables,
    a_table_that_goes_before_its_load_ends_is_dropped,
);

const SKIP: &[&str] = &["--load", "skip"];
const ONLY: &[&str] = &["--load", "only"];
const ACCEPT_GAP: &[&str] = &["--accept-gap"];

fn table(name: &str) -> String {
    format!("CREATE TABLE {name} (id int PRIMARY KEY); INSERT INTO {name} VALUES (1);")
}

/// A pipeline that has not run, from the tables `a` and `b`, which each have the row 1.
fn two_tables(origin: &Origin) -> (Afterimage, Store) {
    origin.execute(&(table("a") + &table("b")));
    let copy = Store::sqlite();
    (origin.pipeline_to(&copy.url()), copy)
}

fn insert(origin: &Origin, id: u32) {
    origin.execute(&format!("INSERT INTO a VALUES ({id}); INSERT INTO b VALUES ({id})"));
}

#[track_caller]
fn ids(copy: &Store, table: &str) -> String {
    let rows = copy.rows(&format!("SELECT id FROM {table} ORDER BY id"));
    Vec::from_iter(rows.into_iter().flatten().flatten()).join(" ")
}

#[track_caller]
fn assert_ids(copy: &Store, expected: [&str; 2]) {
    assert_eq!(["a", "b"].map(|table| ids(copy, table)), expected);
}

/// Each table's phase, in the order of their names.
#[track_caller]
fn phases(pipeline: &Afterimage) -> Vec<String> {
    let status = pipeline.verb("status").with(&["--json"]).run();
    let status: serde_json::Value = serde_json::from_str(&status.stdout).unwrap();
    let tables = status["tables"].as_array().unwrap().iter();
    tables.map(|table| table["phase"].as_str().unwrap().to_owned()).collect()
}

fn auto_loads_once_and_then_follows(origin: &Origin) {
    let (pipeline, copy) = two_tables(origin);
    pipeline.with(&["--tables", "a,c"]).refuses(&["--tables c matches no table"]);
    pipeline.catch_up().says("loading 2 tables");
    insert(origin, 2);
    assert!(!pipeline.with(&["--load", "auto"]).catch_up().stderr.contains("loading"));
    assert_ids(&copy, ["1 2", "1 2"]);
    assert_eq!(phases(&pipeline), ["following"; 2]);
}

fn skip_starts_a_new_pipeline_with_later_changes_only(origin: &Origin) {
    let (pipeline, copy) = two_tables(origin);
    pipeline.with(SKIP).catch_up();
    insert(origin, 2);
    origin.execute(&table("later"));
    pipeline.with(SKIP).catch_up().says("later is new");
    insert(origin, 3);
    pipeline.catch_up();
    assert_ids(&copy, ["2 3", "2 3"]);
    assert_eq!(ids(&copy, "later"), "1");
    pipeline.with(SKIP).with(&["--reload", "a"]).catch_up();
    assert_ids(&copy, ["1 2 3", "2 3"]);
}

fn only_copies_each_table_once_until_it_is_reloaded(origin: &Origin) {
    let (pipeline, copy) = two_tables(origin);
    let only = pipeline.with(ONLY);
    only.run().succeeds();
    insert(origin, 2);
    only.run().succeeds().says("every table has been loaded before");
    assert_ids(&copy, ["1", "1"]);
    only.with(&["--reload", "b"]).run().succeeds();
    assert_ids(&copy, ["1", "1 2"]);
    assert_eq!(phases(&pipeline), ["copied"; 2]);
}

fn following_a_copy_is_a_gap_that_a_reload_closes(origin: &Origin) {
    let (pipeline, copy) = two_tables(origin);
    pipeline.with(ONLY).run().succeeds();
    insert(origin, 2);
    for options in [&[][..], SKIP, &["--reload", "a"]] {
        pipeline.with(options).refuses(&["gap", "copied by --load only", "--accept-gap"]);
    }
    let check = pipeline.verb("check").run();
    assert_eq!(check.code, Some(1));
    assert!(check.stdout.contains("copied by --load only"), "{}", check.stdout);
    assert_ids(&copy, ["1", "1"]);

    pipeline.with(&["--reload"]).catch_up();
    insert(origin, 3);
    pipeline.catch_up();
    assert_ids(&copy, ["1 2 3", "1 2 3"]);
}

fn following_a_copy_is_a_gap_that_may_be_accepted(origin: &Origin) {
    let (pipeline, copy) = two_tables(origin);
    pipeline.with(ONLY).run().succeeds();
    insert(origin, 2);
    pipeline.with(ACCEPT_GAP).with(&["--reload", "a"]).catch_up().says("as --accept-gap allows");
    insert(origin, 3);
    pipeline.catch_up();
    assert_ids(&copy, ["1 2 3", "1 3"]);
}

fn a_reload_replaces_the_tables_that_it_names(origin: &Origin) {
    let (pipeline, copy) = two_tables(origin);
    pipeline.catch_up();
    copy.execute("INSERT INTO a VALUES (9); INSERT INTO b VALUES (9)");
    insert(origin, 2);
    pipeline.with(&["--reload", "c"]).refuses(&["--reload c matches none"]);
    pipeline.with(&["--tables", "a", "--reload"]).refuses(&["would also stop carrying"]);
    assert_ids(&copy, ["1 9", "1 9"]);

    let outcome = pipeline.with(&["--reload", "a"]).catch_up().says("loading 1 table");
    // The insert that the reload's snapshot shows is not sent again from the log.
    let summary = outcome.stderr.lines().map(|line| Vec::from_iter(line.split_whitespace()));
    let counts: Vec<_> =
        summary.filter(|row| row.len() == 6).map(|row| row[1..].join(" ")).collect();
    let expected = ["loaded inserted updated deleted cleared", "2 0 0 0 0", "0 1 0 0 0"];
    assert_eq!(counts[counts.len() - 3..], expected, "{}", outcome.stderr);
    assert_ids(&copy, ["1 2", "1 2 9"]);
    pipeline.with(&["--reload"]).catch_up().says("loading 2 tables");
    insert(origin, 3);
    pipeline.catch_up();
    assert_ids(&copy, ["1 2 3", "1 2 3"]);
}

fn a_reload_drops_a_table_that_the_source_has_lost(origin: &Origin) {
    let (pipeline, copy) = two_tables(origin);
    pipeline.catch_up();
    insert(origin, 2);
    origin.execute("DROP TABLE b");
    pipeline.with(&["--reload", "b"]).catch_up().says("b is gone from the source");
    copy.assert_equals(&origin.database);
}

fn a_repeated_copy_keeps_a_table_that_the_source_has_lost(origin: &Origin) {
    let (pipeline, copy) = two_tables(origin);
    pipeline.with(ONLY).run().succeeds();
    insert(origin, 2);
    origin.execute("DROP TABLE b");
    pipeline.with(ONLY).with(&["--reload"]).run().succeeds().says("its rows stay at the target");
    assert_ids(&copy, ["1 2", "1"]);
}

fn a_reload_that_follows_a_copy_drops_a_table_that_the_source_has_lost(origin: &Origin) {
    let (pipeline, copy) = two_tables(origin);
    pipeline.with(ONLY).run().succeeds();
    origin.execute("DROP TABLE b");
    pipeline.with(&["--reload"]).catch_up().says("b is gone from the source");
    copy.assert_equals(&origin.database);
    assert!(copy.try_rows("SELECT id FROM b").is_err());
}

fn a_newly_selected_table_is_loaded_under_every_option(origin: &Origin) {
    let (pipeline, copy) = two_tables(origin);
    let mut selected = "a".to_owned();
    pipeline.with(&["--tables", &selected]).catch_up();
    let options = [&[][..], SKIP, ACCEPT_GAP, &["--reload"], &["--reload", "a"], ONLY];
    (0..options.len()).for_each(|at| origin.execute(&table(&format!("t{at}"))));
    for (at, options) in options.into_iter().enumerate() {
        let name = format!("t{at}");
        selected = format!("{selected},{name}");
        let pipeline = pipeline.with(&["--tables", &selected]);
        pipeline.with(options).catch_up();
        assert_eq!(ids(&copy, &name), "1", "with {options:?}");

        origin.execute(&format!("INSERT INTO {name} VALUES (2); INSERT INTO a VALUES (1{at})"));
        if options == ONLY {
            pipeline.refuses(&["gap", &format!("{name}: it was copied")]);
            pipeline.with(ACCEPT_GAP).catch_up();
            origin.execute(&format!("INSERT INTO {name} VALUES (3)"));
        }
        pipeline.catch_up();
        let expected = if options == ONLY { "1 3" } else { "1 2" };
        assert_eq!(ids(&copy, &name), expected, "with {options:?}");
    }
    assert_eq!(ids(&copy, "a"), "1 10 11 12 13 14 15");
}

fn a_deselected_table_keeps_its_rows_under_every_option(origin: &Origin) {
    let (pipeline, copy) = two_tables(origin);
    pipeline.catch_up();
    let without_b = pipeline.with(&["--tables", "a"]);
    for (options, id) in [&[][..], SKIP, ACCEPT_GAP, ONLY].into_iter().zip(2..) {
        let before = ids(&copy, "b");
        insert(origin, id);
        without_b.with(options).catch_up().says("b is no longer carried");
        assert_eq!(ids(&copy, "b"), before, "with {options:?}");
        assert_eq!(phases(&pipeline), ["following"]);

        pipeline.with(options).refuses(&["already has rows", "--reload", "a new pipeline with"]);
        pipeline.with(&["--reload", "b"]).catch_up();
        copy.assert_equals(&origin.database);
    }
}

fn an_occupied_target_is_refused_unless_reloaded_or_skipped(origin: &Origin) {
    origin.execute(&table("a"));
    for (options, expected) in [(&["--reload", "a"][..], "1"), (SKIP, "9")] {
        let copy = Store::sqlite();
        copy.execute("CREATE TABLE a (id int PRIMARY KEY); INSERT INTO a VALUES (9)");
        let pipeline = origin.pipeline_to(&copy.url());
        for refused in [&[][..], ONLY, ACCEPT_GAP] {
            pipeline.with(refused).refuses(&["already has rows", "--reload"]);
            assert_eq!(ids(&copy, "a"), "9");
        }
        pipeline.with(options).catch_up();
        assert_eq!(ids(&copy, "a"), expected, "with {options:?}");
    }
}

/// Runs a load of `a` and then `large` that the target fails part-way through `large`, and returns
/// with the target working again.
#[track_caller]
fn interrupt(pipeline: &Afterimage, copy: &Store) {
    // The pause outlasts a batch, so the first rows are committed before the failure.
    copy.rows(
        "CREATE OR REPLACE FUNCTION trip() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN
             IF NEW.id > 1 THEN RAISE ''tripped''; END IF; PERFORM pg_sleep(0.6); RETURN NEW; END';
         CREATE TRIGGER trip BEFORE INSERT ON large
             FOR EACH ROW WHEN (NEW.id IN (1, 16384)) EXECUTE FUNCTION trip();
         ALTER TABLE large ENABLE ALWAYS TRIGGER trip",
    );
    assert_eq!(pipeline.with(&["--once"]).run().says("tripped").code, Some(1));
    copy.rows("DROP TRIGGER trip ON large");
    let is_partial = copy.rows("SELECT 1 FROM large HAVING count(*) BETWEEN 1 AND 16383");
    assert_eq!(is_partial.len(), 1);
}

/// A pipeline whose first load was cut short.
fn interrupted(origin: &Origin) -> (Afterimage, Store) {
    origin.execute(
        "CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE large (id int PRIMARY KEY, note text)",
    );
    let copy = Store::postgres();
    let pipeline = origin.pipeline_to(&copy.url());
    // This leaves the tables at the target, empty, for the trigger to go on.
    pipeline.with(ONLY).run().succeeds();
    pipeline.removal().run().succeeds();

    let note = "x".repeat(200);
    let doublings =
        (0..14).map(|it| format!("INSERT INTO large SELECT id + {}, note FROM large;", 1 << it));
    origin.execute(&format!(
        "INSERT INTO a VALUES (1); INSERT INTO large VALUES (1, '{note}'); {}",
        String::from_iter(doublings)
    ));
    interrupt(&pipeline, &copy);
    assert_eq!(phases(&pipeline), ["following", "loading"]);
    (pipeline, copy)
}

fn an_interrupted_load_keeps_its_finished_tables(origin: &Origin) {
    let (pipeline, copy) = interrupted(origin);
    for (options, id) in [&[][..], SKIP].into_iter().zip(2..) {
        if options == SKIP {
            copy.rows("DELETE FROM large");
            interrupt(&pipeline.with(&["--reload", "large"]), &copy);
        }
        origin.execute(&format!("INSERT INTO a VALUES ({id}); DELETE FROM large WHERE id = {id}"));
        pipeline.with(options).catch_up().says("loading 1 table");
        copy.assert_equals(&origin.database);
    }
}

fn a_table_that_goes_before_its_load_ends_is_dropped(origin: &Origin) {
    let (pipeline, _copy) = interrupted(origin);
    origin.execute("DROP TABLE large");
    pipeline.catch_up().says("large is gone from the source");
    assert_eq!(phases(&pipeline), ["following"]);
}

/// `lose_log` takes away every change that the pipeline has yet to read.
fn a_lost_log_is_a_gap(origin: &Origin, lose_log: impl Fn(&Afterimage)) {
    let (pipeline, copy) = two_tables(origin);
    origin.execute(&table("gone"));
    pipeline.catch_up();
    insert(origin, 2);
    origin.execute(&format!("DROP TABLE gone; {}", table("later")));
    lose_log(&pipeline);
    for options in [&[][..], SKIP, &["--reload", "a"]] {
        pipeline.with(options).refuses(&["gap", "--reload", "--accept-gap"]);
    }

    let accepting = pipeline.with(ACCEPT_GAP).with(SKIP).with(&["--reload", "a"]);
    accepting.catch_up().says("as --accept-gap allows").says("its rows stay at the target");
    insert(origin, 3);
    pipeline.catch_up();
    assert_ids(&copy, ["1 2 3", "1 3"]);
    assert_eq!(["gone", "later"].map(|table| ids(&copy, table)), ["1", "1"]);

    insert(origin, 4);
    lose_log(&pipeline);
    pipeline.with(&["--reload"]).catch_up();
    insert(origin, 5);
    pipeline.catch_up();
    assert_ids(&copy, ["1 2 3 4 5"; 2]);
}

#[test]
fn a_dropped_postgres_slot_is_a_gap() {
    let origin = Origin::postgres();
    a_lost_log_is_a_gap(&origin, |pipeline| {
        let drop = format!("SELECT pg_drop_replication_slot('{}')", pipeline.slot());
        wait_until("the slot is free", || origin.database.try_rows(&drop).is_ok());
    });
}

#[test]
fn a_reset_mysql_log_is_a_gap() {
    let server = MysqlServer::start(&[]);
    let database = server.database("shop");
    let reset = if database.is_mariadb() { "RESET MASTER" } else { "RESET BINARY LOGS AND GTIDS" };
    // The pipeline's position is then in a later file than any that follows the reset.
    database.execute("FLUSH BINARY LOGS; FLUSH BINARY LOGS");
    let origin = Origin::of(Store::Mysql(database));
    let flushes = std::cell::Cell::new("; FLUSH BINARY LOGS");
    a_lost_log_is_a_gap(&origin, |_| origin.execute(&format!("{reset}{}", flushes.take())));
}

#[test]
fn an_emptied_sqlite_log_is_a_gap() {
    let origin = Origin::sqlite();
    a_lost_log_is_a_gap(&origin, |pipeline| {
        origin.execute(&format!("DELETE FROM afterimage_log_{}", pipeline.name));
    });
}
