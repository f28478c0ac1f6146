//! Several pipelines on one database, standard output, and removal.

use serde_json::json;

use crate::pair::{ENTRIES, Pair, changes, contents};
use crate::support::{Afterimage, Rows, SqliteFile, rows};

fn schema(pair: &Pair) -> Rows {
    pair.source.rows("SELECT type, name, sql FROM sqlite_schema ORDER BY name")
}

#[test]
fn two_pipelines_keep_their_own_pace_and_leave_the_schema_as_it_was() {
    let (pair, second_copy) = (Pair::new(ENTRIES), SqliteFile::new());
    let (before, first) = (schema(&pair), &pair.pipeline);
    // One name ends with the other, as do the names of their triggers.
    let second = Afterimage::replicate(pair.source.url(), second_copy.url());
    let second = second.named(&format!("also_{}", first.name));
    first.catch_up().says("put triggers on 1 table");
    second.catch_up();
    second.named(&first.name).refuses(&["goes to", "--name"]);

    pair.execute("UPDATE entry SET note = 'changed'");
    pair.catch_up_to_equal();
    let entries = |name| pair.source.rows(&format!("SELECT count(*) FROM afterimage_log_{name}"));
    assert_eq!([&first.name, &second.name].map(entries), [rows(&["1"]), rows(&["5"])]);

    first.removal().run().succeeds().says("removed 5 triggers");
    pair.execute("DELETE FROM entry WHERE id = 1");
    second.catch_up();
    assert_eq!(contents(&second_copy), contents(&pair.source));
    second.removal().run().succeeds();
    assert_eq!(schema(&pair), before);
}

#[test]
fn a_running_pipeline_prunes_its_log_and_has_a_standby() {
    let pair = Pair::new(ENTRIES);
    let (mut running, mut standby) = (pair.follow(), pair.pipeline.start());
    standby.until_standby();
    pair.execute(
        "WITH RECURSIVE n (i) AS (SELECT 3 UNION ALL SELECT i + 1 FROM n WHERE i < 11000)
         INSERT INTO entry SELECT i, 'more' FROM n",
    );
    let entries = format!("SELECT count(*) FROM {}", pair.log());
    running.until("the log is pruned", || pair.source.rows(&entries) == rows(&["1"]));
    running.kill();
    pair.execute("DELETE FROM entry WHERE id = 1");
    pair.await_delivery(&mut standby);
}

#[test]
fn a_copy_may_be_the_source_of_another_under_the_same_name() {
    let (pair, last) = (Pair::new(ENTRIES), SqliteFile::new());
    let _first = pair.follow();
    let mut second =
        Afterimage::replicate(pair.copy.url(), last.url()).named(&pair.pipeline.name).start();
    second.until_following();
    pair.execute("ALTER TABLE entry DROP COLUMN note; INSERT INTO entry VALUES (3)");
    second.until("it arrives", || contents(&last) == contents(&pair.source));
}

#[test]
fn standard_output_shows_a_change_and_leaves_nothing_behind() {
    let pair = Pair::new(ENTRIES);
    let before = schema(&pair);
    let mut killed = pair.printer().start();
    killed.until_following();
    let mut running = pair.printer().with(&["--load", "skip"]).start();
    running.until_following();
    pair.execute("UPDATE entry SET note = 'uno' WHERE id = 1");
    for printer in [&killed, &running] {
        afterimage_testbed::wait_until("the message", || printer.stdout().contains("uno"));
    }
    killed.kill();
    let update = json!(["u", {"id": 1, "note": "one"}, {"id": 1, "note": "uno"}]);
    assert_eq!(changes(&running.stop().stdout), [update]);

    assert_ne!(schema(&pair), before);
    pair.printer().catch_up();
    assert_eq!(schema(&pair), before);
}
