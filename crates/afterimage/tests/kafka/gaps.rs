//! Messages that were lost before they were read.

use afterimage_testbed::{Delivery, Topic, unique};
use rustix::process::Signal;

use crate::fixtures::{check_says, item, items, landed, produce_in_transaction};
use crate::fixtures::{reader_of, split_batch, topic_with};
use crate::support::{Afterimage, SqliteFile};

/// The gap is refused with nothing applied, then accepted, and then forgotten.
fn assert_gap(reader: &Afterimage, copy: &SqliteFile, why: &str, in_the_end: &[u32]) {
    let before = landed(copy);
    check_says(reader, 1, &["gap", why]);
    reader.refuses(&["gap", why, "--accept-gap"]);
    assert_eq!(landed(copy), before);
    reader.with(&["--accept-gap"]).catch_up().says("as --accept-gap allows");
    reader.catch_up();
    assert_eq!(landed(copy), in_the_end);
}

/// A topic of items 1 and 2, which have been read.
fn read_topic() -> (Topic, Afterimage, SqliteFile) {
    let topic = topic_with(&items(1..=2));
    let (reader, copy) = reader_of(&topic);
    reader.catch_up();
    (topic, reader, copy)
}

#[test]
fn records_deleted_before_they_were_read_are_a_gap() {
    let (topic, reader, copy) = read_topic();
    topic.produce(0, &split_batch(3));
    topic.produce(0, &[item(6)]);
    topic.delete_records_before(0, 4);
    assert_gap(&reader, &copy, "offsets 2 to 3", &[1, 2, 6]);
}

/// Of the ten items from 11, retention leaves the last two.
fn fill_and_expire(topic: &Topic, partition: i32) {
    topic.produce(partition, &items(11..=20));
    topic.delete_records_before(partition, 8);
}

#[test]
fn a_partition_that_appears_and_loses_its_first_records_is_a_gap() {
    let (topic, reader, copy) = read_topic();
    topic.grow(2);
    fill_and_expire(&topic, 1);
    assert!(reader.verb("status").run().stdout.contains("offsets 0 to 7"));
    assert_gap(&reader, &copy, "offsets 0 to 7", &[1, 2, 19, 20]);
}

#[test]
fn a_topic_that_appears_and_loses_its_first_records_is_a_gap() {
    for is_running in [false, true] {
        let prefix = unique("shop");
        let [first, second, all] = ["a", "b", "*"].map(|it| Topic::named(format!("{prefix}.{it}")));
        first.create(1, &[]);
        first.produce(0, &[item(1)]);
        let (reader, copy) = reader_of(&all);
        let mut running = reader.start();
        running.until("the item", || landed(&copy) == [1]);
        running.signal(if is_running { Signal::STOP } else { Signal::KILL });
        second.create(1, &[]);
        fill_and_expire(&second, 0);
        if is_running {
            running.signal(Signal::CONT);
            running.wait().fails_with(&["gap", second.name()]);
        }
        assert_gap(&reader, &copy, "offsets 0 to 7", &[1, 19, 20]);
    }
}

#[test]
fn a_pipeline_that_has_only_waited_for_its_topic_is_owed_the_first_records() {
    for exists in [false, true] {
        let topic = Topic::unique();
        if exists {
            topic.create(1, &[]);
        }
        let (reader, copy) = reader_of(&topic);
        let mut running = reader.start();
        running.until("it has committed", || {
            copy.try_rows("SELECT 1 FROM afterimage_checkpoint WHERE entry = 'pipeline'")
                .is_ok_and(|found| !found.is_empty())
        });
        running.kill();
        if !exists {
            topic.create(1, &[]);
        }
        fill_and_expire(&topic, 0);
        assert_gap(&reader, &copy, "offsets 0 to 7", &[19, 20]);
    }
}

#[test]
fn records_deleted_before_the_pipeline_began_are_no_gap_in_a_partition_that_it_has_not_read() {
    let topic = Topic::unique();
    topic.create(2, &[]);
    topic.produce(0, &[item(1), "damaged".to_owned()]);
    topic.produce(1, &items(2..=3));
    topic.delete_records_before(1, 2);
    let (reader, copy) = reader_of(&topic);
    reader.refuses(&["offset 1"]);
    assert_eq!(landed(&copy), [1]);
    topic.produce(1, &[item(4)]);
    reader.with(&["--on-error", "park", "--once"]).run();
    assert_eq!(landed(&copy), [1, 4]);
}

#[test]
fn records_and_markers_deleted_after_they_were_read_are_no_gap() {
    let topic = topic_with(&[]);
    produce_in_transaction(&topic, &items(1..=2), Delivery::Committed);
    let (reader, copy) = reader_of(&topic);
    reader.catch_up();
    let next = topic.produce(0, &[item(3)])[0];
    topic.delete_records_before(0, next);
    reader.catch_up();
    assert_eq!(landed(&copy), [1, 2, 3]);
}

#[test]
fn a_topic_deleted_under_a_running_reader_is_a_gap() {
    let topic = topic_with(&[item(1)]);
    let (reader, copy) = reader_of(&topic);
    let mut running = reader.start();
    running.until("the item", || landed(&copy) == [1]);
    topic.delete();
    running.wait().fails_with(&["gap", "no longer exists"]);
}

#[test]
fn a_topic_made_again_with_fewer_messages_is_a_gap() {
    let (topic, reader, copy) = read_topic();
    topic.delete();
    topic.create(1, &[]);
    topic.produce(0, &[item(5)]);
    assert_gap(&reader, &copy, "ends at offset 1", &[1, 2, 5]);
}

#[test]
fn a_topic_made_again_with_more_messages_is_a_gap() {
    let (topic, reader, copy) = read_topic();
    topic.delete();
    topic.create(1, &[]);
    topic.produce(0, &items(5..=8));
    assert_gap(&reader, &copy, "offset 1", &[1, 2, 5, 6, 7, 8]);
}

#[test]
fn a_topic_made_again_with_a_marker_where_the_last_message_was_is_a_gap() {
    for later in [&[][..], &[6]] {
        let (topic, reader, copy) = read_topic();
        topic.delete();
        topic.create(1, &[]);
        produce_in_transaction(&topic, &[item(5)], Delivery::Committed);
        topic.produce(0, &Vec::from_iter(later.iter().copied().map(item)));
        assert_gap(&reader, &copy, "offset 1", &[&[1, 2, 5], later].concat());
    }
}

#[test]
fn a_topic_made_again_under_a_running_reader_is_a_gap() {
    let topic = topic_with(&items(1..=2));
    let (reader, copy) = reader_of(&topic);
    let mut running = reader.start();
    running.until("the items", || landed(&copy) == [1, 2]);
    running.signal(Signal::STOP);
    topic.delete();
    topic.create(1, &[]);
    topic.produce(0, &items(5..=8));
    running.signal(Signal::CONT);
    running.wait().fails_with(&["gap"]);
    assert_eq!(landed(&copy), [1, 2]);
}

#[test]
fn a_batch_that_lacks_any_one_part_is_a_gap() {
    for missing in 0..3 {
        let (topic, reader, copy) = read_topic();
        let mut parts = split_batch(3).to_vec();
        parts.remove(missing);
        topic.produce(0, &[parts, vec![item(6)]].concat());
        assert_gap(&reader, &copy, "batch 3", &[1, 2, 6]);
    }
}
