//! Committed work arrives whole, in order and once.

use std::fs;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use serde_json::Value;
use tempfile::TempDir;

use crate::origin::Origin;
use crate::support::{Store, rows};

on_every_source!(
    committed_changes_arrive_once_and_in_order,
    keys_move_and_null_differs_from_empty,
    transactions_stay_whole_through_kills,
    only_selected_tables_arrive,
    a_second_copy_waits_and_takes_over,
    a_removed_pipeline_frees_its_name,
);

const NOTES: &str = "CREATE TABLE note (id int PRIMARY KEY, body varchar(20));
                     INSERT INTO note VALUES (1, 'one');";

fn committed_changes_arrive_once_and_in_order(origin: &Origin) {
    origin.execute(&format!("{NOTES} CREATE TABLE tag (id int PRIMARY KEY)"));
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("changes.json");
    let pipeline = origin.pipeline_to(file.to_str().unwrap()).with(&["--format", "debezium"]);
    pipeline.catch_up();
    let start = fs::read_to_string(&file).unwrap().len();

    origin.execute(
        "BEGIN; INSERT INTO note VALUES (2, 'two'); INSERT INTO tag VALUES (7);
         UPDATE note SET body = 'uno' WHERE id = 1; COMMIT",
    );
    origin.execute("BEGIN; INSERT INTO note VALUES (3, 'undone'); ROLLBACK");
    pipeline.catch_up();
    origin.execute("DELETE FROM note WHERE id = 2");
    pipeline.catch_up();
    pipeline.catch_up();

    let summary = |line: &str| {
        let change: Value = serde_json::from_str(line).unwrap();
        let image = if change["op"] == "d" { "before" } else { "after" };
        let parts = [&change["op"], &change["source"]["table"], &change[image]["id"]];
        parts.map(Value::to_string).join(" ").replace('"', "")
    };
    let changes: Vec<_> =
        fs::read_to_string(&file).unwrap()[start..].lines().map(summary).collect();
    assert_eq!(changes, ["c note 2", "c tag 7", "u note 1", "d note 2"]);
}

fn keys_move_and_null_differs_from_empty(origin: &Origin) {
    let (pipeline, copy) = origin.copied(NOTES);
    origin.execute(
        "INSERT INTO note VALUES (2, NULL), (3, ''); UPDATE note SET id = 4 WHERE id = 1;
         INSERT INTO note VALUES (1, 'again'); UPDATE note SET body = NULL WHERE id = 4",
    );
    pipeline.catch_up();
    let expected = rows(&["1|again", "2|NULL", "3|", "4|NULL"]);
    assert_eq!(copy.rows("SELECT * FROM note ORDER BY id"), expected);
}

fn transactions_stay_whole_through_kills(origin: &Origin) {
    let (pipeline, copy) = origin.copied(
        "CREATE TABLE sale (id int PRIMARY KEY, cents int); INSERT INTO sale VALUES (0, 0);
         CREATE TABLE till (id int PRIMARY KEY, cents int); INSERT INTO till VALUES (1, 0)",
    );
    let has_arrived = |enough: u32| {
        let sql = "SELECT count(*), sum(cents) - (SELECT cents FROM till) FROM sale";
        let Ok(result) = copy.try_rows(sql) else { return false };
        let [count, difference] = [0, 1].map(|at| result[0][at].clone().unwrap());
        assert_eq!(difference, "0", "a sale arrived in part");
        count.parse::<u32>().unwrap() >= enough
    };
    let is_closed = AtomicBool::new(false);
    thread::scope(|scope| {
        let killer = scope.spawn(|| {
            for round in 1..=4 {
                let mut running = pipeline.start();
                running.until("more sales arrive", || has_arrived(round * 10));
                running.kill();
            }
        });
        scope.spawn(|| {
            for id in (1..).take_while(|_| !is_closed.load(Ordering::Relaxed)) {
                origin.execute(&format!(
                    "BEGIN; INSERT INTO sale VALUES ({id}, 5);
                     UPDATE till SET cents = cents + 5; COMMIT"
                ));
            }
        });
        let verdict = killer.join();
        is_closed.store(true, Ordering::Relaxed);
        verdict.unwrap();
    });
    pipeline.catch_up();
    copy.assert_equals(&origin.database);
}

fn only_selected_tables_arrive(origin: &Origin) {
    origin.execute(&format!("{NOTES} CREATE TABLE secret (id int PRIMARY KEY)"));
    let copy = Store::sqlite();
    let pipeline = origin.pipeline_to(&copy.url()).with(&["--tables", "no*"]);
    pipeline.catch_up();
    origin.execute(
        "BEGIN; INSERT INTO secret VALUES (1); INSERT INTO note VALUES (2, 'two'); COMMIT",
    );
    pipeline.catch_up();
    let expected = [("note".to_owned(), rows(&["body|id", "one|1", "two|2"]))];
    assert_eq!(copy.contents().unwrap(), expected.into());
}

fn a_second_copy_waits_and_takes_over(origin: &Origin) {
    let (pipeline, copy) = origin.copied(NOTES);
    let mut first = pipeline.start();
    origin.execute("INSERT INTO note VALUES (2, 'two')");
    origin.await_delivery(&mut first, &copy);
    let mut second = pipeline.start();
    second.until_standby();
    first.kill();
    origin.execute("INSERT INTO note VALUES (3, 'three')");
    origin.await_delivery(&mut second, &copy);
}

fn a_removed_pipeline_frees_its_name(origin: &Origin) {
    let (pipeline, copy) = origin.copied(NOTES);
    pipeline.removal().run().succeeds();
    copy.assert_equals(&origin.database);
    origin.execute("INSERT INTO note VALUES (2, 'two')");
    let other = Store::sqlite();
    origin.pipeline_to(&other.url()).named(&pipeline.name).catch_up();
    other.assert_equals(&origin.database);
}
