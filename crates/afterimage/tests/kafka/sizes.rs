//! Rows and transactions that are larger than a message.

use afterimage_testbed::{Database, Topic};

use crate::fixtures::{elements, landed, published, reader_of, topic_with};
use crate::support::unisys::{insert, whole};
use crate::support::{Afterimage, rows};

#[test]
fn a_row_over_the_topics_limit_stops_the_run_until_the_limit_is_raised() {
    let (source, topic) = (Database::create(), Topic::unique());
    topic.create(1, &[("max.message.bytes", "1000128")]);
    source.execute("CREATE TABLE scan (id int PRIMARY KEY, body text)");
    source.execute("INSERT INTO scan VALUES (1, 'a')");
    let writer = Afterimage::replicate(source.url(), topic.url());
    writer.catch_up();
    source.execute("INSERT INTO scan VALUES (2, 'b')");
    source.execute(
        "INSERT INTO scan SELECT 4711, string_agg(md5(n::text), '') FROM generate_series(1, 62500) n",
    );
    source.execute("INSERT INTO scan VALUES (3, 'c')");

    for _ in 0..2 {
        writer.refuses(&[
            "public.scan",
            "id=4711",
            "of 200",
            "limit is 1000000",
            "max.message.bytes",
        ]);
    }
    topic.set_config("max.message.bytes", "2100000");
    writer.catch_up();

    assert_eq!(elements(&topic, "AfterImage").len(), 4);
    let (reader, copy) = reader_of(&topic);
    reader.catch_up();
    assert_eq!(
        copy.rows("SELECT id, length(body) FROM scan ORDER BY id + 0"),
        rows(&["1|1", "2|1", "3|1", "4711|2000000"])
    );
}

fn a_large_transaction_is_split_and_arrives_whole(transmission: &str, spelled: &str) {
    let units: Vec<_> = (1..=100).map(|id| insert(id, &"x".repeat(500))).collect();
    let (source, topic) = (topic_with(&[whole(1, &units)]), Topic::unique());
    topic.create(1, &[("max.message.bytes", "20000")]);
    Afterimage::replicate(source.url(), topic.url())
        .set(&format!("unisys.transmission={transmission}"))
        .set("kafka.compression.type=none")
        .catch_up();

    let all: Vec<_> = (1..=100).collect();
    assert_eq!(published(&topic), all);
    let mut kinds = elements(&topic, "MessageType");
    kinds.dedup();
    assert_eq!(kinds, ["BeginBatch", "BatchContent", "EndBatch"]);
    assert!(elements(&topic, "DETransmissionType").iter().all(|kind| kind == spelled));

    let (reader, copy) = reader_of(&topic);
    let last_offset = topic.read_committed().last().unwrap().offset;
    let all_but_the_end = reader.with(&["--until", &(last_offset - 1).to_string()]);
    all_but_the_end.run().succeeds().says("none of it is applied");
    assert_eq!(landed(&copy), [0; 0]);
    reader.catch_up();
    assert_eq!(landed(&copy), all);
}

#[test]
fn a_large_transaction_is_split_in_batch_transmission() {
    a_large_transaction_is_split_and_arrives_whole("batch", "Batch");
}

#[test]
fn a_large_transaction_is_split_in_transaction_transmission() {
    a_large_transaction_is_split_and_arrives_whole("transaction", "Transaction");
}

#[test]
fn a_large_transaction_is_split_in_record_transmission() {
    a_large_transaction_is_split_and_arrives_whole("record", "AuditRecord");
}
