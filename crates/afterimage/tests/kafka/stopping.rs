//! `--until`. The target is a topic, where a repeat would show.

use afterimage_testbed::Topic;

use crate::fixtures::{item, items, published, split_batch, topic_with};
use crate::joining::topic_with_times;
use crate::support::Afterimage;
use crate::support::unisys::{insert, message, transaction};

/// Runs to each bound in turn, and checks that the items up to its number have come, once each.
fn assert_stops(source: &Topic, stops: &[(&str, u32)]) {
    let target = Topic::unique();
    let relay = Afterimage::replicate(source.url(), target.url());
    for (bound, last) in stops {
        relay.with(&["--until", bound]).run().succeeds();
        assert_eq!(published(&target), Vec::from_iter(1..=*last), "until {bound}");
    }
}

#[test]
fn an_offset_is_the_last_one_read() {
    assert_stops(&topic_with(&items(1..=4)), &[("1", 2), ("0", 2), ("2", 3), ("latest", 4)]);
}

#[test]
fn a_time_is_the_last_one_read() {
    let (topic, times) = topic_with_times();
    assert_stops(&topic, &[(&times[1], 2), (&times[3], 4)]);
}

#[test]
fn a_transaction_inside_a_message_is_the_last_one_read() {
    let three = [2, 3, 4].map(|id| transaction(&format!("t{id}"), &[insert(id, "new")]));
    let topic = topic_with(&[item(1), message("WholeBatch", 2, 1, &three), item(5)]);
    assert_stops(&topic, &[("txn:t2", 2), ("txn:t2", 2), ("txn:t3", 3), ("latest", 5)]);
}

#[test]
fn a_transaction_that_spans_messages_is_read_to_its_end() {
    let topic = topic_with(&split_batch(1));
    topic.produce(0, &items(4..=5));
    assert_stops(&topic, &[("txn:t1", 3), ("txn:t4", 4), ("latest", 5)]);
}

#[test]
fn a_transaction_that_never_came_is_reported() {
    let target = Topic::unique();
    let relay = Afterimage::replicate(topic_with(&items(1..=2)).url(), target.url());
    relay.with(&["--until", "txn:t9"]).catch_up().says("ended before the transaction \"t9\"");
    assert_eq!(published(&target), [1, 2]);
}
