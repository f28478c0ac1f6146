//! `sqdata-json` on Kafka.

use afterimage_testbed::{Database, Topic};
use serde_json::Value;

use crate::fixtures::{STAFF, database, reader, writer};
use crate::support::assert_same_tables;

#[test]
fn changes_cross_kafka_under_their_keys_and_renamed_tags() {
    let (source, topic, copy) = (database(STAFF), Topic::unique(), Database::create());
    topic.create(1, &[]);
    let metadata = "sqdata.metadata=change_op AS op, object_name AS t, uow, seq";
    let writer = writer(&source, &topic.url(), "sqdata-json").set(metadata);
    writer.catch_up();
    source.execute("INSERT INTO staff VALUES (2, NULL, 1); UPDATE staff SET id = 3 WHERE id = 1");
    writer.catch_up();

    let records = topic.read_committed();
    let keys: Vec<_> = records.iter().map(|it| it.key.as_deref().unwrap()).collect();
    assert_eq!(keys, [b"1\0", b"2\0", b"1\0", b"3\0"]);
    let bodies: Vec<Value> = records.iter().map(|it| it.text().parse().unwrap()).collect();
    let outline: Vec<_> = bodies.iter().map(|it| format!("{}{}", it["op"], it["seq"])).collect();
    assert_eq!(outline, ["\"I\"1", "\"I\"1", "\"D\"2", "\"I\"3"]);
    assert!(bodies[0]["uow"] != bodies[1]["uow"] && bodies[1]["uow"] == bodies[3]["uow"]);

    let reader = reader(&topic.url(), &copy.url()).with(&["--key", "staff=id"]);
    reader.refuses(&["offset 0", "object_name", "sqdata.metadata"]);
    reader.set(metadata).catch_up();
    assert_same_tables(&source, &copy, &["staff"]);
}

#[test]
fn a_table_that_logs_no_whole_rows_is_refused_at_the_start() {
    let source = database("CREATE TABLE staff (id int PRIMARY KEY, name text)");
    writer(&source, "-", "sqdata-json").refuses(&["sqdata-json", "REPLICA IDENTITY FULL"]);
}

#[test]
fn a_label_fills_the_tags_of_its_own_transaction_and_survives_a_feed() {
    let (source, folder) = (database(STAFF), tempfile::TempDir::new().unwrap());
    let feed = folder.path().join("feed").display().to_string();
    let metadata = "sqdata.metadata=change_op, object_name, userid, txn_name";
    let first = writer(&source, &feed, "sqdata-json").set(metadata);
    first.catch_up();
    for (id, label) in [(2, r#"{"userid":"teller7","txn_name":"PAY"}"#), (3, "teller7")] {
        source.execute(&format!(
            "SELECT pg_logical_emit_message(false, 'afterimage', 'not transactional');
             SELECT pg_logical_emit_message(true, 'afterimage', '{label}');
             INSERT INTO staff VALUES ({id})"
        ));
    }
    assert!(first.catch_up().stderr.contains("no JSON object"));

    let again = reader(&feed, "-").with(&["--format", "sqdata-json"]).set(metadata).catch_up();
    let records = again.stdout.lines().map(|line| line.parse::<Value>().unwrap());
    let tags: Vec<_> = records.map(|it| format!("{}{}", it["userid"], it["txn_name"])).collect();
    assert_eq!(tags, [r#"" "" ""#, r#""teller7""PAY""#, r#"" "" ""#]);
}
