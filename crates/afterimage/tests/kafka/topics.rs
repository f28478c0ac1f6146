//! Wildcards, partitions, and the kinds of record that a topic can hold.

use afterimage_testbed::{Compression, Delivery, Message, Topic, unique};

use crate::fixtures::{elements, item, items, landed, produce_in_transaction, published};
use crate::fixtures::{reader_of, split_batch, topic_with};
use crate::support::Afterimage;
use crate::support::unisys::{insert, whole};

#[test]
fn a_star_in_the_target_gives_each_table_a_topic_with_its_part_of_the_transaction() {
    let other_table = insert(2, "new").replace("ITEM", "ORDER LINE");
    let source = topic_with(&[whole(1, &[insert(1, "new"), other_table, insert(3, "new")])]);
    let prefix = unique("shop");
    let topic = |suffix| Topic::named(format!("{prefix}.{suffix}"));
    Afterimage::replicate(source.url(), topic("*").url()).catch_up();
    for (table, ids) in [("ITEM", &[1, 3][..]), ("ORDER_LINE", &[2])] {
        assert_eq!(published(&topic(table)), ids);
        assert_eq!(elements(&topic(table), "SourceTransactionId"), ["t1"]);
    }
}

#[test]
fn a_star_in_the_source_takes_on_new_topics_but_no_checkpoint() {
    let name = unique("shop");
    let [first, second] = ["a", "b"].map(|prefix| Topic::named(format!("{prefix}_{name}")));
    Afterimage::replicate(topic_with(&[item(1)]).url(), first.url()).named(&name).catch_up();

    let (reader, copy) = reader_of(&Topic::named(format!("*_{name}")));
    let mut running = reader.start();
    running.until("the first topic", || landed(&copy) == [1]);
    second.create(1, &[]);
    second.produce(0, &[item(2)]);
    running.until("the second topic", || landed(&copy) == [1, 2]);
    running.stop();
}

#[test]
fn a_star_in_the_source_must_not_match_the_target() {
    let source = topic_with(&[item(1)]);
    let target = Topic::named(format!("{}_copy", source.name()));
    let relay = Afterimage::replicate(format!("{}*", source.url()), target.url());
    relay.with(&["--once"]).run().shows_wrong_usage(&["its own messages"]);
}

#[test]
fn an_unfinished_batch_holds_up_only_its_own_partition() {
    let (source, target) = (Topic::unique(), Topic::unique());
    source.create(3, &[]);
    let (slow, quick) = (split_batch(1), split_batch(4));
    for part in 0..2 {
        source.produce(0, &[&slow[part]]);
        source.produce(1, &[&quick[part]]);
    }
    source.produce(1, &[&quick[2]]);
    let relay = Afterimage::replicate(source.url(), target.url());
    relay.catch_up().says("reading 3 partitions");
    assert_eq!(published(&target), [4, 5, 6]);
    source.produce(0, &[&slow[2]]);
    relay.catch_up();
    assert_eq!(published(&target), [4, 5, 6, 1, 2, 3]);
}

#[test]
fn aborted_records_are_never_read_even_at_the_end() {
    let topic = topic_with(&[]);
    let (reader, copy) = reader_of(&topic);
    produce_in_transaction(&topic, &[item(1)], Delivery::Aborted);
    produce_in_transaction(&topic, &[item(2)], Delivery::Committed);
    produce_in_transaction(&topic, &[item(3)], Delivery::Aborted);
    reader.catch_up();
    produce_in_transaction(&topic, &[item(4)], Delivery::Aborted);
    reader.catch_up();
    assert_eq!(landed(&copy), [2]);
}

#[test]
fn gzip_is_read_and_resumed_inside_a_compressed_batch() {
    let topic = topic_with(&[]);
    let messages: Vec<_> = items(1..=3).iter().map(Message::new).collect();
    topic.produce_with(0, &messages, Delivery::Plain, Compression::Gzip);
    let target = Topic::unique();
    let relay = Afterimage::replicate(topic.url(), target.url()).set("kafka.compression.type=gzip");
    relay.with(&["--until", "1"]).catch_up();
    relay.catch_up();
    assert_eq!(published(&target), [1, 2, 3]);
}

#[test]
fn tombstones_are_passed_over_even_inside_a_batch() {
    let topic = topic_with(&[]);
    let tombstone = || Message { key: Some(b"1".to_vec()), value: None };
    let [begin, middle, end] = split_batch(1).map(Message::new);
    let messages = [tombstone(), begin, tombstone(), middle, end, tombstone()];
    topic.produce_with(0, &messages, Delivery::Plain, Compression::None);
    let (reader, copy) = reader_of(&topic);
    reader.catch_up();
    assert_eq!(landed(&copy), [1, 2, 3]);
}

#[test]
fn once_refuses_a_missing_topic_and_ends_on_an_empty_one() {
    let topic = Topic::unique();
    let (reader, _copy) = reader_of(&topic);
    reader.refuses(&["no topic", topic.name()]);
    topic.create(2, &[]);
    reader.catch_up().says("nothing new was delivered");
}
