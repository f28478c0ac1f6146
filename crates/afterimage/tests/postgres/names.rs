//! A name belongs to one pipeline, which takes nothing of another's and can be removed whole.

use afterimage_testbed::{Database, unique, wait_until};

use crate::fixtures::{ENTRIES, Pair, footprint};
use crate::support::{Afterimage, SqliteFile};

const THIRD: &str = "INSERT INTO entry VALUES (3, 'three')";

fn namesake(pair: &Pair, source: &Database, target: &str) -> Afterimage {
    Afterimage::replicate(source.url(), target).named(&pair.pipeline.name)
}

#[test]
fn the_same_name_with_another_target_is_refused_running_or_stopped() {
    let (pair, elsewhere) = (Pair::new(ENTRIES), SqliteFile::new());
    let second = namesake(&pair, &pair.source, &elsewhere.url());
    let running = pair.follow();
    second.refuses(&["--name", pair.target.name()]);
    running.stop();
    pair.source.execute(THIRD);
    second.refuses(&["--name", pair.target.name()]);
    second.with(&["--reload"]).refuses(&["--name"]);
    remove(&pair.source, &elsewhere.url(), &pair.pipeline.name).run().fails_with(&["--name"]);
    pair.assert_catches_up(&["entry"]);
}

#[test]
fn the_same_name_in_another_database_is_refused() {
    let (pair, other) = (Pair::loaded(ENTRIES), Pair::new(ENTRIES));
    pair.source.execute(THIRD);
    namesake(&pair, &other.source, &pair.target.url()).refuses(&["another source", "--name"]);
    namesake(&pair, &other.source, &other.target.url()).refuses(&["slot", "--name"]);
    remove(&other.source, &other.target.url(), &pair.pipeline.name).run().succeeds();
    assert_eq!(footprint(&other.source), 0);
    pair.assert_catches_up(&["entry"]);
}

#[test]
fn a_slot_or_publication_that_we_did_not_make_is_left_alone() {
    for make in
        ["SELECT pg_create_logical_replication_slot('NAME', 'pgoutput')", "CREATE PUBLICATION NAME"]
    {
        let pair = Pair::new(ENTRIES);
        pair.source.execute(&make.replace("NAME", &pair.pipeline.slot()));
        pair.pipeline.refuses(&[&pair.pipeline.slot(), "--name"]);
        pair.pipeline.with(&["--reload"]).refuses(&["--name"]);
        remove(&pair.source, &pair.target.url(), &pair.pipeline.name).run();
        assert_eq!(footprint(&pair.source), 1);
    }
}

#[test]
fn removal_takes_what_was_made_and_leaves_the_rows() {
    let pair = Pair::new(ENTRIES);
    let removal = remove(&pair.source, &pair.target.url(), &pair.pipeline.name);
    let running = pair.follow();
    removal.run().fails_with(&["is running"]);
    running.stop();
    removal.run().succeeds().says("the slot").says("the publication").says("the checkpoint");
    assert_eq!(footprint(&pair.source), 0);
    pair.assert_equal(&["entry"]);
    removal.run().succeeds().says("no pipeline");
    pair.pipeline.refuses(&["already has rows"]);
}

#[test]
fn a_wiped_target_is_not_taken_for_a_new_one() {
    let pair = Pair::loaded(ENTRIES);
    pair.target.execute("DROP TABLE entry, afterimage_checkpoint");
    pair.pipeline.refuses(&["checkpoint is gone", "afterimage remove"]);
    remove(&pair.source, &pair.target.url(), &pair.pipeline.name).run().succeeds();
    pair.assert_catches_up(&["entry"]);
}

#[test]
fn standard_output_leaves_nothing_behind_even_after_a_kill() {
    let source = Database::create();
    source.execute(ENTRIES);
    let pipeline = Afterimage::replicate(source.url(), "-");
    let mut running = pipeline.start();
    running.until_following();
    source.execute(THIRD);
    wait_until("the change is printed", || running.stdout().contains("three"));
    running.kill();
    let sessions = "SELECT FROM pg_stat_activity
                    WHERE datname = current_database() AND application_name = 'afterimage'";
    wait_until("its sessions end", || source.rows(sessions).is_empty());

    assert!(pipeline.catch_up().stdout.contains("three"));
    wait_until("nothing is left", || footprint(&source) == 0);
}

#[test]
fn a_pipeline_named_temporary_is_not_cleared_away() {
    let mut pair = Pair::new(ENTRIES);
    pair.pipeline = pair.pipeline.named(&unique("temporary"));
    pair.pipeline.catch_up();
    Afterimage::replicate(pair.source.url(), "-").catch_up();
    pair.source.execute(THIRD);
    pair.assert_catches_up(&["entry"]);
}

fn remove(source: &Database, target: &str, name: &str) -> Afterimage {
    Afterimage::command(&["remove", &source.url(), target]).named(name)
}

#[test]
fn a_database_is_not_reloaded_into_itself_under_another_url() {
    let database = Database::create();
    database.execute("CREATE TABLE kept (id int PRIMARY KEY); INSERT INTO kept VALUES (1)");
    let other_spelling = database.url().replace(database.host(), "localhost");
    let pipeline = Afterimage::replicate(database.url(), other_spelling);
    pipeline.with(&["--reload", "--once"]).run().shows_wrong_usage(&["are the same"]);
    assert_eq!(database.value("SELECT count(*) FROM kept"), "1");
}
