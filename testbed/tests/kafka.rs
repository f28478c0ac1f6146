use afterimage_testbed::{Compression, Delivery, Message, Record, SecureKafka, Topic};

fn texts(records: &[Record]) -> Vec<&str> {
    records.iter().map(Record::text).collect()
}

#[test]
fn aborted_records_reach_the_log_but_are_invisible() {
    let topic = Topic::unique();
    topic.create(1, &[]);
    topic.produce(0, &["plain"]);
    topic.produce_with(0, &[Message::new("lost")], Delivery::Aborted, Compression::None);
    topic.produce_with(0, &[Message::new("kept")], Delivery::Committed, Compression::Gzip);
    topic.produce_with(0, &[Message::new("last")], Delivery::Aborted, Compression::Gzip);

    assert_eq!(texts(&topic.read_committed()), ["plain", "kept"]);
    assert_eq!(texts(&topic.read_uncommitted()), ["plain", "lost", "kept", "last"]);
}

#[test]
fn null_empty_and_binary_messages_come_back_unchanged() {
    let topic = Topic::unique();
    topic.create(3, &[("max.message.bytes", "4000000")]);
    let every_byte: Vec<u8> = (0..=255).cycle().take(2_000_000).collect();
    let sent = [Message::default(), Message::keyed("\n", every_byte), Message::keyed("", "")];
    assert_eq!(topic.produce_with(2, &sent, Delivery::Plain, Compression::None), [0, 1, 2]);

    let records = topic.read_committed();
    assert!(records.iter().all(|record| record.partition == 2 && record.timestamp > 0));
    let read = records.into_iter().map(|Record { key, value, .. }| Message { key, value });
    assert!(read.eq(sent));
}

#[test]
fn administration_is_visible_at_once() {
    let topic = Topic::unique();
    assert!(!topic.exists());
    topic.create(2, &[("retention.ms", "600000")]);
    assert!(topic.exists());
    assert_eq!((topic.partitions(), topic.config("retention.ms")), (2, "600000".to_owned()));
    topic.set_config("retention.ms", "-1");
    assert_eq!(topic.config("retention.ms"), "-1");

    topic.produce(1, &["a", "b", "c"]);
    topic.delete_records_before(1, 2);
    assert_eq!(texts(&topic.read_committed()), ["c"]);

    topic.delete();
    assert!(!topic.exists());
    topic.create(1, &[]);
    assert_eq!(topic.read_committed(), []);
}

#[test]
#[should_panic(expected = "UnknownTopicOrPartitionException")]
fn a_missing_topic_does_not_read_as_empty() {
    Topic::unique().read_committed();
}

#[test]
fn the_secure_listener_checks_passwords() {
    let right = SecureKafka::shared();
    let wrong = SecureKafka { password: "wrong".to_owned(), ..right.clone() };
    for mechanism in ["SCRAM-SHA-256", "PLAIN"] {
        assert!(right.can_log_in(mechanism), "{mechanism}");
        assert!(!wrong.can_log_in(mechanism), "{mechanism}");
    }
}
