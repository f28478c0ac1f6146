//! Keys, tombstones, transactions and sizes on a real broker.

use afterimage_testbed::{Database, Record, Topic};
use serde_json::Value;

use crate::fixtures::{database, replicate};
use crate::support::assert_same_tables;

const SEATS: &str = "CREATE TABLE seat (hall int, num int, plan text, PRIMARY KEY (hall, num));
                     ALTER TABLE seat ALTER plan SET STORAGE EXTERNAL;
                     INSERT INTO seat VALUES (2, 7, repeat('plan', 5000));";

fn outline(record: &Record) -> String {
    let key = String::from_utf8_lossy(record.key.as_deref().unwrap_or(b"-"));
    let Some(value) = &record.value else { return format!("tombstone {key}") };
    let value: Value = serde_json::from_slice(value).unwrap();
    match value["status"].as_str() {
        Some(status) => status.to_owned(),
        None => format!("{} {key}", value["op"].as_str().unwrap()),
    }
}

#[test]
fn a_key_change_deletes_the_old_key_and_keeps_large_values() {
    for has_transactions in [false, true] {
        let (source, topic, copy) = (database(SEATS), Topic::unique(), Database::create());
        topic.create(1, &[]);
        let writer = replicate(source.url(), topic.url());
        let writer = writer.set(&format!("debezium.transactions={has_transactions}"));
        writer.catch_up();
        source.execute("UPDATE seat SET num = 8");
        writer.catch_up();

        let mut expected = vec![
            r#"r {"hall":2,"num":7}"#,
            "BEGIN",
            r#"d {"hall":2,"num":7}"#,
            r#"tombstone {"hall":2,"num":7}"#,
            r#"c {"hall":2,"num":8}"#,
            "END",
        ];
        expected.retain(|line| has_transactions || line.contains(' '));
        assert_eq!(topic.read_committed().iter().map(outline).collect::<Vec<_>>(), expected);
        replicate(topic.url(), copy.url()).catch_up();
        assert_same_tables(&source, &copy, &["seat"]);
    }
}

#[test]
fn a_row_over_the_limit_stops_the_run_until_the_limit_is_raised() {
    let (source, topic) = (database(SEATS), Topic::unique());
    topic.create(1, &[("max.message.bytes", "10000")]);
    let writer = replicate(source.url(), topic.url()).with(&["--load", "skip"]);
    writer.catch_up();
    source.execute("INSERT INTO seat VALUES (3, 1, repeat('x', 20000))");
    writer.refuses(&["public.seat (hall=3, num=1)", "is 20", "limit is 9872", "max.message.bytes"]);
    topic.set_config("max.message.bytes", "30000");
    writer.catch_up();
    let sent: Vec<_> = topic.read_committed().iter().map(outline).collect();
    assert_eq!(sent, [r#"c {"hall":3,"num":1}"#]);
}
