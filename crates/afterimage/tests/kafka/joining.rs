//! `--from`, and what a reader meets when it joins a topic mid-stream.

use afterimage_testbed::{Topic, wait_until};

use crate::fixtures::{checkpoint_topic, item, items, landed, published};
use crate::fixtures::{reader_of, split_batch, topic_with};
use crate::support::unisys::{insert, message, transaction, update, whole};
use crate::support::{Afterimage, Rows, rows};

#[test]
fn latest_is_fixed_by_the_first_run() {
    let topic = topic_with(&items(1..=2));
    let (reader, copy) = reader_of(&topic);
    let reader = reader.with(&["--from", "latest"]);
    reader.catch_up();
    topic.produce(0, &items(3..=4));
    reader.catch_up();
    assert_eq!(landed(&copy), [3, 4]);
}

#[test]
fn latest_is_fixed_even_before_the_topic_exists() {
    let (source, target) = (Topic::unique(), Topic::unique());
    let relay = Afterimage::replicate(source.url(), target.url()).with(&["--from", "latest"]);
    let mut running = relay.start();
    running.until_it_says("waiting for it");
    running.until("a checkpoint", || !checkpoint_topic(&relay).read_committed().is_empty());
    running.kill();
    source.create(1, &[]);
    source.produce(0, &items(1..=2));
    relay.catch_up();
    assert_eq!(published(&target), [1, 2]);
}

#[test]
fn an_offset_is_included_and_must_exist() {
    let (reader, copy) = reader_of(&topic_with(&items(1..=4)));
    reader.with(&["--from", "9"]).refuses(&["--from 9", "from 0 to 4"]);
    reader.with(&["--from", "2"]).catch_up();
    assert_eq!(landed(&copy), [3, 4]);
}

/// Items 1 to 4 and their times, of which the third is later than the second.
pub fn topic_with_times() -> (Topic, Vec<String>) {
    let topic = topic_with(&items(1..=2));
    let second = topic.read_committed()[1].timestamp;
    wait_until("the clock to move", || jiff::Timestamp::now().as_millisecond() > second);
    topic.produce(0, &items(3..=4));
    let time = |millis| jiff::Timestamp::from_millisecond(millis).unwrap().to_string();
    let times = topic.read_committed().iter().map(|record| time(record.timestamp)).collect();
    (topic, times)
}

#[test]
fn a_time_is_included() {
    let (topic, times) = topic_with_times();
    let (reader, copy) = reader_of(&topic);
    reader.with(&["--from", &times[2]]).catch_up();
    assert_eq!(landed(&copy), [3, 4]);
}

#[test]
fn a_transaction_is_found_inside_a_message_and_must_exist() {
    let three = [2, 3, 4].map(|id| transaction(&format!("run {id}"), &[insert(id, "new")]));
    let topic = topic_with(&[item(1), message("WholeBatch", 2, 1, &three), item(5)]);
    let (reader, copy) = reader_of(&topic);
    reader.with(&["--from", "txn:run 9"]).run().fails_with(&["no transaction \"run 9\""]);
    reader.with(&["--from", "txn:run 3"]).catch_up();
    assert_eq!(landed(&copy), [3, 4, 5]);
}

/// Joins after item 1 was inserted, stops at its update, and runs again with `policy`.
fn after_stopping_on_a_missing_row(from: &str, policy: &str) -> Rows {
    let topic = topic_with(&[item(1)]);
    let (reader, copy) = reader_of(&topic);
    let reader = reader.with(&["--from", from]);
    if from == "latest" {
        reader.catch_up();
    }
    topic.produce(0, &[item(2), whole(3, &[update(1, "changed")]), item(4)]);
    reader.refuses(&["ITEM", "--on-missing-row"]);
    assert!(!landed(&copy).contains(&4));
    reader.with(&["--on-missing-row", "stop"]).refuses(&["--on-missing-row"]);
    reader.with(&["--on-missing-row", policy]).catch_up();
    copy.rows("SELECT ID, NAME FROM ITEM ORDER BY ID")
}

#[test]
fn an_update_of_a_row_from_before_the_start_can_be_skipped() {
    for from in ["latest", "1", "txn:t2"] {
        assert_eq!(after_stopping_on_a_missing_row(from, "skip"), rows(&["2|new", "4|new"]));
    }
}

#[test]
fn an_update_of_a_row_from_before_the_start_can_insert_it() {
    let expected = rows(&["1|changed", "2|new", "4|new"]);
    assert_eq!(after_stopping_on_a_missing_row("1", "insert"), expected);
}

#[test]
fn a_start_inside_a_split_batch_skips_to_the_next_beginning_across_a_restart() {
    let [begin, middle, end] = split_batch(1);
    let topic = topic_with(&[begin, middle]);
    let (reader, copy) = reader_of(&topic);
    reader.with(&["--from", "1"]).catch_up().says("offset 1: starting inside batch 1; skipping");
    topic.produce(0, &[end]);
    topic.produce(0, &split_batch(4));
    reader.catch_up();
    assert_eq!(landed(&copy), [4, 5, 6]);
}
