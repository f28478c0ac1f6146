//! Each change to the schema, while streaming and while stopped and behind.

use afterimage_testbed::Database;
use serde_json::json;
use tempfile::TempDir;

use crate::pair::{ENTRIES, Pair, changes};
use crate::support::{Afterimage, rows};

const BEFORE: &str = "INSERT INTO entry (id, note) VALUES (3, 'three');";

/// The steps arrive one at a time, then in one transaction, and then while we are stopped.
#[track_caller]
fn is_followed(setup: &str, steps: &[&str]) {
    let pair = Pair::new(setup);
    let mut running = pair.follow();
    for step in steps {
        pair.execute(step);
        pair.await_delivery(&mut running);
    }
    running.stop();

    let pair = Pair::new(setup);
    let mut running = pair.follow();
    pair.execute(&format!("BEGIN IMMEDIATE; {}; COMMIT", steps.join(";")));
    pair.await_delivery(&mut running);
    running.stop();

    let pair = Pair::loaded(setup);
    steps.iter().for_each(|step| pair.execute(step));
    pair.catch_up_to_equal();
    // The checksums must have followed too.
    pair.execute("CREATE TABLE scratch (a); DROP TABLE scratch");
    pair.catch_up_to_equal();
}

/// With `on_doubt=stop` it stops a running pipeline and a stopped one. Otherwise it is healed.
#[track_caller]
fn stops(migration: &str, phrases: &[&str]) {
    for is_running in [true, false] {
        let mut pair = Pair::loaded(ENTRIES);
        let healing = pair.pipeline.clone();
        pair.pipeline = healing.set("on_doubt=stop");
        let running = is_running.then(|| pair.follow());
        pair.execute(&format!("BEGIN IMMEDIATE; {BEFORE} {migration}; COMMIT"));
        match running {
            Some(running) => running.wait().fails_with(phrases),
            None => pair.pipeline.refuses(phrases),
        };
        pair.pipeline.refuses(&["--reload entry"]);
        assert_eq!(pair.copy.rows("SELECT * FROM entry"), rows(&["1|one", "2|two"]));

        healing.catch_up().says("reloading entry because");
        pair.execute("DELETE FROM entry WHERE id = 1");
        pair.catch_up_to_equal();
    }
}

fn rebuild(columns: &str) -> String {
    format!(
        "CREATE TABLE rebuilt ({columns}); INSERT INTO rebuilt SELECT * FROM entry;
         DROP TABLE entry; ALTER TABLE rebuilt RENAME TO entry"
    )
}

#[test]
fn an_added_column_reaches_old_rows_and_new() {
    is_followed(
        ENTRIES,
        &[
            BEFORE,
            "ALTER TABLE entry ADD COLUMN price REAL NOT NULL DEFAULT 5",
            "ALTER TABLE entry ADD COLUMN tag; ALTER TABLE entry ADD COLUMN kind DEFAULT '7'",
            "UPDATE entry SET price = 0.1, tag = x'00' WHERE id = 2",
            "INSERT INTO entry VALUES (4, 'four', 5, NULL, 7)",
        ],
    );
}

#[test]
fn a_dropped_column_goes() {
    is_followed(
        "CREATE TABLE entry (id INTEGER PRIMARY KEY, code, note, last);
         CREATE UNIQUE INDEX by_code ON entry (abs(code)) WHERE code > 0;
         INSERT INTO entry VALUES (1, 1, 'one', 1), (2, 2, 'two', 2);",
        &[
            BEFORE,
            "DROP INDEX by_code; ALTER TABLE entry DROP COLUMN code",
            "REPLACE INTO entry VALUES (1, 'uno', 9); UPDATE entry SET last = 8 WHERE id = 2",
            "ALTER TABLE entry DROP COLUMN last",
            "ALTER TABLE entry ADD COLUMN other DEFAULT 1",
        ],
    );
}

#[test]
fn a_table_with_no_key_gains_and_loses_columns() {
    is_followed(
        "CREATE TABLE heap (a, b); INSERT INTO heap VALUES (1, 1), (1, 1), (2, 2)",
        &[
            "ALTER TABLE heap ADD COLUMN c DEFAULT 'x'; UPDATE heap SET c = 'y' WHERE rowid = 1",
            "ALTER TABLE heap DROP COLUMN b; REPLACE INTO heap (rowid, a, c) VALUES (3, 3, 'z')",
        ],
    );
}

#[test]
fn a_column_may_come_to_allow_null() {
    is_followed(
        "CREATE TABLE t (id INTEGER PRIMARY KEY, a TEXT NOT NULL); INSERT INTO t VALUES (1, 'a')",
        &["ALTER TABLE t ALTER COLUMN a DROP NOT NULL", "INSERT INTO t VALUES (2, NULL)"],
    );
}

#[test]
fn a_new_table_is_loaded_and_then_followed() {
    is_followed(
        ENTRIES,
        &[
            "CREATE TABLE wide (a PRIMARY KEY, b, c, d); INSERT INTO wide VALUES (1, 2, 3, 4)",
            "UPDATE wide SET d = 5",
            BEFORE,
        ],
    );
}

#[test]
fn a_dropped_table_goes_and_a_renamed_one_is_loaded_again() {
    is_followed(
        &format!("{ENTRIES} CREATE TABLE other (a); INSERT INTO other VALUES (1)"),
        &[
            BEFORE,
            "DROP TABLE entry",
            "ALTER TABLE other RENAME TO moved",
            "UPDATE moved SET a = 2",
        ],
    );
}

#[test]
fn vacuum_and_a_new_trigger_do_no_harm() {
    let pair = Pair::loaded(ENTRIES);
    pair.execute(&format!(
        "{BEFORE} VACUUM; CREATE TRIGGER guard BEFORE DELETE ON entry BEGIN SELECT 1; END"
    ));
    pair.catch_up_to_equal();
}

#[test]
fn messages_have_a_dropped_column_until_it_went() {
    let (pair, folder) = (Pair::new(ENTRIES), TempDir::new().unwrap());
    let feed = folder.path().join("feed.json");
    let pipeline = Afterimage::command(&["replicate", &pair.source.url(), feed.to_str().unwrap()]);
    pipeline.with(&["--load", "skip"]).catch_up();
    pair.execute(&format!(
        "{BEFORE} ALTER TABLE entry DROP COLUMN note; INSERT INTO entry VALUES (4)"
    ));
    pipeline.catch_up();
    assert_eq!(
        changes(&std::fs::read_to_string(feed).unwrap()),
        [json!(["c", null, {"id": 3, "note": "three"}]), json!(["c", null, {"id": 4}])]
    );
}

#[test]
fn postgres_follows_added_and_dropped_columns_and_tables() {
    let (pair, target) = (Pair::new(ENTRIES), Database::create());
    let pipeline = Afterimage::replicate(pair.source.url(), target.url());
    pipeline.catch_up();
    pair.execute(
        "ALTER TABLE entry ADD COLUMN is_paid BOOLEAN NOT NULL DEFAULT FALSE;
         ALTER TABLE entry DROP COLUMN note; INSERT INTO entry VALUES (3, 1)",
    );
    pipeline.catch_up();
    assert_eq!(target.rows("SELECT * FROM entry ORDER BY id"), rows(&["1|f", "2|f", "3|t"]));
    pair.execute("DROP TABLE entry");
    pipeline.catch_up();
    assert_eq!(target.rows("SELECT to_regclass('entry')"), rows(&["NULL"]));
}

#[test]
fn a_new_key_or_type_stops() {
    stops(&rebuild("id INTEGER, note TEXT PRIMARY KEY"), &["its key has changed"]);
    stops(&rebuild("id INTEGER PRIMARY KEY, note INTEGER"), &["type of its column note"]);
}

#[test]
fn a_rebuilt_table_is_a_gap() {
    stops(&rebuild("id INTEGER PRIMARY KEY, note TEXT"), &["gap", "rebuilt"]);
}

#[test]
fn a_rebuild_that_puts_our_triggers_back_is_a_gap_if_it_changed_a_value() {
    let pair = Pair::loaded(ENTRIES);
    let triggers = pair.source.rows("SELECT sql || ';' FROM sqlite_schema WHERE type = 'trigger'");
    let triggers: String = triggers.into_iter().flatten().flatten().collect();
    let rebuild = rebuild("id INTEGER PRIMARY KEY, note TEXT CHECK (note <> '')");
    pair.execute(&format!("{rebuild}; {triggers} {BEFORE}"));
    pair.catch_up_to_equal();
    pair.execute(&format!("{rebuild}; UPDATE entry SET note = 'uno' WHERE id = 1; {triggers}"));
    pair.pipeline.set("on_doubt=stop").refuses(&["gap", "triggers did not see"]);
}

#[test]
fn a_column_dropped_and_added_again_stops() {
    let (drop, add) =
        ("ALTER TABLE entry DROP COLUMN note", "ALTER TABLE entry ADD COLUMN note TEXT");
    stops(&format!("{drop}; {add}"), &["gap", "triggers did not see"]);
    stops(&format!("{drop}; INSERT INTO entry VALUES (4); {add}"), &["dropped and added again"]);
}

#[test]
fn a_new_trigger_that_rewrites_its_row_is_a_gap_only_until_ours_fire_first_again() {
    let shout = "CREATE TRIGGER shout AFTER INSERT ON entry BEGIN
                     UPDATE entry SET note = upper(note) WHERE id = new.id; END";
    stops(&format!("{shout}; INSERT INTO entry VALUES (4, 'four')"), &["gap", "shout"]);
    let pair = Pair::loaded(ENTRIES);
    for step in [shout, BEFORE] {
        pair.execute(step);
        pair.catch_up_to_equal();
    }
}
