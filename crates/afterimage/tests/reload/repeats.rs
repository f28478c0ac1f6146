//! Loads of tables whose rows have been sent before.

use std::fs;

use serde_json::Value;
use tempfile::TempDir;

use crate::fixtures::{Configured, shop};
use crate::support::{Afterimage, Store};

#[test]
fn consumers_lose_the_rows_that_went_while_a_table_was_not_carried() {
    for (has_store, expected) in [(false, &["t", "r"][..]), (true, &["d"])] {
        let (source, folder) = (shop(Store::postgres()), TempDir::new().unwrap());
        let file = folder.path().join("changes.jsonl");
        let mut pipeline = Afterimage::replicate(source.url(), &file);
        if has_store {
            pipeline = pipeline.set(&format!("rows.store={}/rows", folder.path().display()));
        }
        let run = |tables| {
            pipeline.with(&["--format", "debezium", "--tables", tables]).catch_up();
            let operation = |line: &str| serde_json::from_str::<Value>(line).unwrap()["op"].clone();
            Vec::from_iter(fs::read_to_string(&file).unwrap().lines().map(operation))
        };
        run("part,sale");
        let sent = run("sale").len();
        source.execute("DELETE FROM part WHERE id = 2");
        assert_eq!(run("part,sale")[sent..], *expected);
        assert_eq!(run("part,sale")[sent..], *expected);
    }
}

/// The table is larger than a commit, and its last row is refused.
#[test]
fn a_history_with_no_key_has_each_row_once_after_a_failed_load() {
    let (source, copy) = (Store::postgres(), Store::sqlite());
    source.execute(
        "CREATE TABLE log AS SELECT n, repeat('words', 2000) AS line FROM generate_series(1, 5000) n",
    );
    copy.execute(
        "CREATE TABLE log (n int, line text);
         CREATE TRIGGER refuse BEFORE INSERT ON log WHEN NEW.n = 5000
         BEGIN SELECT RAISE(ABORT, 'not yet'); END",
    );
    let rule = "postgres.replica_identity = 'full'\n[[rules]]\ntable = '*'\nignore = ['truncate']";
    let configured = Configured::new(&source.url(), &copy.url(), rule);
    configured.replicate.with(&["--once"]).run().fails_with(&["not yet"]);
    copy.execute("DROP TRIGGER refuse");
    configured.replicate.catch_up();
    copy.assert_equals(&source);
}
