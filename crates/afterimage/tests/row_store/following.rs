//! Whole rows in the stream, and the store's place among the commands.

use std::fs;

use afterimage_testbed::Topic;

use crate::fixtures::{
    assert_replay_equals, compacted_topic, items, messages_of, outline, replicate,
};
use crate::support::{Afterimage, Folder, Store};

/// Each round changes keys and names, and leaves the long notes alone.
fn assert_whole_rows_survive_kills(
    source: &Store,
    pipeline: &Afterimage,
    messages: impl Fn() -> Vec<serde_json::Value>,
) {
    pipeline.catch_up();
    for round in 0..5 {
        let mut running = pipeline.start();
        running.until_following();
        for step in 0..10 + 7 * round {
            source.execute(&format!(
                "UPDATE item SET name = '{round}.{step}' WHERE abs(id) % 5 = {step} % 5;
                 UPDATE item SET id = -id WHERE abs(id) = {step}"
            ));
        }
        running.kill();
    }
    source.execute("DELETE FROM item WHERE abs(id) < 4");
    pipeline.catch_up();
    assert_replay_equals(&messages(), source);
}

#[test]
fn a_topic_gets_whole_rows_through_kills() {
    let (source, topic, folder) = (items(Store::postgres(), 30), Topic::unique(), Folder::new());
    let pipeline = folder.with_store(&replicate(&source.url(), &topic.url()));
    assert_whole_rows_survive_kills(&source, &pipeline, || messages_of(&topic));
}

#[test]
fn a_file_gets_whole_rows_through_kills() {
    let (source, folder) = (items(Store::postgres(), 30), Folder::new());
    let pipeline = folder.with_store(&replicate(&source.url(), &folder.path("feed")));
    assert_whole_rows_survive_kills(&source, &pipeline, || folder.messages());
}

#[test]
fn a_truncate_reaches_a_compacted_topic_as_tombstones() {
    let (source, topic, folder) = (items(Store::postgres(), 3), compacted_topic(), Folder::new());
    let pipeline = folder.with_store(&replicate(&source.url(), &topic.url()));
    pipeline.catch_up();
    source.execute("TRUNCATE item; INSERT INTO item VALUES (2, 'again', NULL)");
    pipeline.catch_up();
    assert_eq!(outline(&messages_of(&topic)), "c2 d1 d2 d3 r1 r2 r3");
    assert_eq!(topic.read_committed().iter().filter(|it| it.value.is_none()).count(), 3);
    assert_replay_equals(&messages_of(&topic), &source);
}

#[test]
fn a_feeds_partial_updates_are_completed_on_standard_output_in_every_run() {
    let (source, folder) = (items(Store::sqlite(), 1), Folder::new());
    let feed = Afterimage::replicate(source.url(), folder.path("feed"));
    feed.catch_up();
    source.execute("UPDATE item SET name = 'second'");
    feed.catch_up();
    let conversion = replicate(&folder.path("feed"), "-");
    assert!(conversion.catch_up().stdout.contains("unavailable"));
    for _ in 0..2 {
        let output = folder.with_store(&conversion).catch_up().stdout;
        assert!(output.contains("second") && !output.contains("unavailable"), "{output}");
    }
}

#[test]
fn check_and_a_run_name_a_lost_or_forgotten_store_and_remove_deletes_it() {
    let (source, folder) = (items(Store::sqlite(), 3), Folder::new());
    let plain = replicate(&source.url(), &folder.path("feed"));
    let pipeline = folder.with_store(&plain);
    pipeline.verb("check").run().succeeds();
    assert!(!folder.store().exists());
    pipeline.catch_up();
    pipeline.verb("check").run().succeeds();
    plain.refuses(&["has run with a row store", "rows.store"]);

    fs::remove_file(folder.store()).unwrap();
    assert!(pipeline.verb("check").run().fails_with(&["1 problem"]).stdout.contains("is missing"));
    pipeline.refuses(&["gap", "is missing", "--reload"]);
    pipeline.with(&["--accept-gap"]).catch_up().says("starting an empty one");
    pipeline.catch_up();
    assert_eq!(outline(&folder.messages()), "r1 r2 r3");
    pipeline.removal().run().succeeds();
    assert!(!folder.store().exists());
}

#[test]
fn a_database_target_and_a_bad_path_are_refused() {
    let (source, target, folder) = (items(Store::sqlite(), 1), Store::sqlite(), Folder::new());
    let to_database = folder.with_store(&replicate(&source.url(), &target.url()));
    to_database.run().shows_wrong_usage(&["rows.store", "takes messages"]);
    let to_file = replicate(&source.url(), &folder.path("feed"));
    let with_store_at = |name| to_file.set(&format!("rows.store={}", folder.path(name)));
    with_store_at("feed").run().shows_wrong_usage(&["rows.store", "the target"]);
    with_store_at("no/rows").refuses(&["cannot write the row store", "no/rows"]);
}

#[test]
fn a_reload_into_a_compacted_topic_is_refused_without_a_store_and_changes_nothing() {
    for source in [Store::postgres(), Store::mysql(), Store::sqlite()] {
        let (source, topic) = (items(source, 2), compacted_topic());
        let pipeline = replicate(&source.url(), &topic.url());
        pipeline.catch_up();
        source.execute("DELETE FROM item WHERE id = 1");
        for on_error in ["stop", "park"] {
            let reload = pipeline.with(&["--reload", "--on-error", on_error]);
            reload.refuses(&["item", "compacted", "rows.store"]);
        }
        pipeline.catch_up();
        assert_eq!(outline(&messages_of(&topic)), "d1 r1 r2");
    }
}
