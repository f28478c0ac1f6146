//! What the Kafka tests share.

use std::ops::RangeInclusive;

use afterimage_testbed::{Compression, Delivery, Message, Topic};

use crate::support::unisys::{insert, message, transaction, whole};
use crate::support::{Afterimage, SqliteFile};

/// A batch that inserts the item `id`, in the transaction `tID`.
pub fn item(id: u32) -> String {
    whole(id, &[insert(id, "new")])
}

pub fn items(ids: RangeInclusive<u32>) -> Vec<String> {
    ids.map(item).collect()
}

/// One transaction in three messages, which insert the items `first` to `first + 2`.
pub fn split_batch(first: u32) -> [String; 3] {
    [("BeginBatch", 0), ("BatchContent", 1), ("EndBatch", 2)].map(|(kind, n)| {
        let part = transaction(&format!("t{first}"), &[insert(first + n, "new")]);
        message(kind, first, n + 1, &[part])
    })
}

pub fn topic_with(messages: &[String]) -> Topic {
    let topic = Topic::unique();
    topic.create(1, &[]);
    topic.produce(0, messages);
    topic
}

/// Each transaction is followed by a marker, which takes an offset.
pub fn produce_in_transaction(topic: &Topic, messages: &[String], delivery: Delivery) {
    let messages: Vec<_> = messages.iter().map(Message::new).collect();
    topic.produce_with(0, &messages, delivery, Compression::None);
}

/// The broker refuses a member whose session is so long.
pub fn without_group(pipeline: &Afterimage) -> Afterimage {
    pipeline.set("kafka.session.timeout.ms=3600000").set("kafka.max.poll.interval.ms=3600000")
}

pub fn checkpoint_topic(pipeline: &Afterimage) -> Topic {
    Topic::named(format!("afterimage_checkpoint_{}", pipeline.name))
}

/// A pipeline from `topic` to a new database.
pub fn reader_of(topic: &Topic) -> (Afterimage, SqliteFile) {
    let copy = SqliteFile::new();
    (Afterimage::replicate(topic.url(), copy.url()), copy)
}

/// The items in a database, which may have no table yet.
pub fn landed(copy: &SqliteFile) -> Vec<u32> {
    let rows = copy.try_rows("SELECT ID FROM ITEM ORDER BY ID + 0").unwrap_or_default();
    rows.into_iter().flatten().map(|id| id.unwrap().parse().unwrap()).collect()
}

/// The items that a `read_committed` consumer sees, in order and with any repeats.
pub fn published(topic: &Topic) -> Vec<u32> {
    let ids = if topic.exists() { found_in(topic, r#""ID":""#, '"') } else { Vec::new() };
    ids.iter().map(|id| id.parse().unwrap()).collect()
}

/// The text of each element of this name in the topic's committed messages.
pub fn elements(topic: &Topic, name: &str) -> Vec<String> {
    found_in(topic, &format!("<{name}>"), '<')
}

fn found_in(topic: &Topic, opening: &str, closing: char) -> Vec<String> {
    let text: String = topic.read_committed().iter().map(|record| record.text()).collect();
    let found = text.split(opening).skip(1);
    found.map(|rest| rest.split_once(closing).unwrap().0.to_owned()).collect()
}

/// The report of `check`, which must end with this status and have each of `phrases`.
#[track_caller]
pub fn check_says(pipeline: &Afterimage, code: i32, phrases: &[&str]) -> String {
    let outcome = pipeline.verb("check").run();
    assert_eq!(outcome.code, Some(code), "{outcome:#?}");
    for phrase in phrases {
        assert!(outcome.stdout.contains(phrase), "no {phrase:?} in:\n{}", outcome.stdout);
    }
    outcome.stdout
}
