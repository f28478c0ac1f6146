//! Transactions and loaded rows that a database refuses.

use std::thread::sleep;
use std::time::Duration;

use afterimage_testbed::{Database, unique};
use tempfile::TempDir;

use crate::support::unisys::{insert, whole};
use crate::support::{Afterimage, SqliteFile, assert_same_tables, rows};
use crate::{json_lines, listed, parking};

const ENTRY: &str = "CREATE TABLE entry (id int PRIMARY KEY, amount int, note text)";
const PICKY: &str = "ALTER TABLE entry ADD CONSTRAINT picky CHECK (amount >= 0)";
const IDS: &str = "SELECT id FROM entry ORDER BY id";

fn picky_pair() -> (Database, Database, Afterimage) {
    let (source, target) = (Database::create(), Database::create());
    source.execute(ENTRY);
    target.execute(&format!("{ENTRY}; {PICKY}"));
    let pipeline = parking(Afterimage::replicate(source.url(), target.url()));
    (source, target, pipeline)
}

#[test]
fn a_refused_transaction_is_parked_whole_and_replayed_once() {
    let (source, target, pipeline) = picky_pair();
    source.execute("INSERT INTO entry VALUES (1, 1), (2, -2), (3, 3)");
    pipeline.catch_up().says("parked: 1");
    for values in ["(4, 4)", "(5, 5), (6, -6), (7, 7)", "(8, 8)"] {
        source.execute(&format!("INSERT INTO entry VALUES {values}"));
    }
    let summary = &json_lines(pipeline.with(&["--once", "--json"]))[0];
    assert_eq!((&summary["parked"], &summary["tables"][0]["inserted"]), (&1.into(), &2.into()));
    assert_eq!(target.rows(IDS), rows(&["1", "3", "4", "8"]));
    assert_eq!(listed(&pipeline, "subject"), ["row", "transaction"]);
    assert!(listed(&pipeline, "reason")[1].contains("(id=6)"));
    let exported = json_lines(pipeline.parked("export").with(&["2"]));
    let ids = exported.iter().filter_map(|line| line["change"]["after"]["id"].as_str());
    assert_eq!(ids.collect::<Vec<_>>(), ["5", "6", "7"]);

    pipeline.parked("replay").run().fails_with(&["number 1", "picky"]);
    pipeline.removal().run().fails_with(&["2 parked"]);
    target.execute("ALTER TABLE entry DROP CONSTRAINT picky");
    pipeline.parked("replay").run().succeeds();
    assert_same_tables(&source, &target, &["entry"]);
    assert_eq!(listed(&pipeline, "number"), [""; 0]);
    pipeline.removal().run().succeeds();
    assert_eq!(
        target.value("SELECT count(*) FROM pg_tables WHERE tablename LIKE 'afterimage%'"),
        "0"
    );
}

#[test]
fn a_transaction_larger_than_the_queue_is_parked_whole() {
    let (source, target, pipeline) = picky_pair();
    pipeline.catch_up();
    source.execute(
        "INSERT INTO entry SELECT n, CASE n WHEN 600 THEN -1 ELSE n END, repeat('é', 5000)
         FROM generate_series(1, 1200) n",
    );
    source.execute("INSERT INTO entry VALUES (0, 0)");
    pipeline.catch_up();
    assert_eq!(target.rows(IDS), rows(&["0"]));
    target.execute("ALTER TABLE entry DROP CONSTRAINT picky");
    pipeline.parked("replay").run().succeeds();
    assert_same_tables(&source, &target, &["entry"]);
}

#[test]
fn a_constraint_that_waits_for_the_commit_parks_only_its_transaction() {
    let (source, target, pipeline) = picky_pair();
    target.execute(
        "CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''unlucky''; END';
         CREATE CONSTRAINT TRIGGER late AFTER INSERT ON entry INITIALLY DEFERRED
             FOR EACH ROW WHEN (NEW.id % 10 = 3) EXECUTE FUNCTION refuse();
         ALTER TABLE entry ENABLE ALWAYS TRIGGER late",
    );
    source.execute("INSERT INTO entry VALUES (2), (3), (4)");
    pipeline.catch_up();
    (12..=14).for_each(|id| source.execute(&format!("INSERT INTO entry VALUES ({id})")));
    pipeline.catch_up().says("unlucky");
    assert_eq!(target.rows(IDS), rows(&["2", "4", "12", "14"]));
}

#[test]
fn through_kills_each_transaction_is_applied_or_parked_once() {
    let (folder, copy) = (TempDir::new().unwrap(), SqliteFile::new());
    let feed = folder.path().join("feed.xml");
    let name = |id| if id % 7 == 0 { "bad" } else { "good" };
    let messages: Vec<_> = (1..=700).map(|id| whole(id, &[insert(id, name(id))])).collect();
    std::fs::write(&feed, messages.join("\n")).unwrap();
    let picky = "CREATE TABLE ITEM (ID text PRIMARY KEY, NAME text CHECK (NAME = 'good'))";
    copy.connect().execute_batch(picky).unwrap();
    let pipeline = parking(Afterimage::replicate(&feed, copy.url()));
    for pause in 0..5 {
        let mut running = pipeline.start();
        running.until_it_says("the pipeline");
        sleep(Duration::from_millis(pause * 40));
    }
    pipeline.catch_up();
    assert_eq!(copy.rows("SELECT count(*) FROM ITEM"), rows(&["600"]));
    let expected: Vec<_> = (1..=100).map(|n| format!("t{}", n * 7)).collect();
    assert_eq!(listed(&pipeline, "transaction_id"), expected);
}

#[test]
fn a_clear_is_never_parked_from_a_load_nor_replayed_unasked() {
    let (source, target, pipeline) = picky_pair();
    source.execute("INSERT INTO entry VALUES (1)");
    pipeline.catch_up();
    target.execute(
        "CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''kept''; END';
         CREATE TRIGGER keeper BEFORE DELETE ON entry FOR EACH ROW EXECUTE FUNCTION refuse();
         ALTER TABLE entry ENABLE ALWAYS TRIGGER keeper",
    );
    source.execute("TRUNCATE entry");
    source.execute("INSERT INTO entry VALUES (2)");
    pipeline.catch_up();
    assert_eq!(pipeline.with(&["--reload", "--once"]).run().says("kept").code, Some(1));
    assert_eq!(listed(&pipeline, "subject"), ["transaction"]);

    target.execute("DROP TRIGGER keeper ON entry");
    pipeline.parked("replay").run().fails_with(&["it empties public.entry"]);
    assert_eq!(target.rows(IDS), rows(&["1", "2"]));
    pipeline.parked("replay").with(&["1"]).run().succeeds();
    assert_eq!(target.rows(IDS), rows(&[]));
}

#[test]
fn a_missing_privilege_stops_the_run_and_parks_nothing() {
    let (source, target, _) = picky_pair();
    let role = unique("writer");
    target.execute(&format!(
        "CREATE ROLE {role} LOGIN PASSWORD 'secret'; GRANT ALL ON SCHEMA public TO {role};
         GRANT ALL ON entry TO {role}"
    ));
    let login = format!("{}:{}", target.user(), target.password());
    let url = target.url().replace(&login, &format!("{role}:secret"));
    let pipeline = parking(Afterimage::replicate(source.url(), url));
    pipeline.catch_up();
    target.execute(&format!("REVOKE INSERT ON entry FROM {role}"));
    source.execute("INSERT INTO entry VALUES (1, 1)");
    pipeline.refuses(&["permission denied"]);
    assert_eq!(listed(&pipeline, "number"), [""; 0]);
    target.execute(&format!("GRANT INSERT ON entry TO {role}"));
    pipeline.catch_up();
    assert_eq!(target.rows(IDS), rows(&["1"]));
}
