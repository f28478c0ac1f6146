//! Messages and values that could be taken for others.

use serde_json::{Value, json};

use crate::fixtures::{Feed, replicate};
use crate::messages::{create, keyed};
use crate::support::{SqliteFile, Store, rows};

/// A flattened row or a tombstone, as `kcat -J` saves it. All have one timestamp.
fn saved(topic: &str, value: Value) -> String {
    let payload = if value.is_null() { value } else { value.to_string().into() };
    let key = json!({ "id": 1 }).to_string();
    json!({ "topic": topic, "partition": 0, "offset": 0, "ts": 5, "key": key, "payload": payload })
        .to_string()
}

#[test]
fn each_tombstone_of_one_millisecond_deletes_its_row() {
    let [row, tombstone] = [json!({ "id": 1 }), Value::Null].map(|it| saved("a.shop.item", it));
    let (feed, copy) =
        (Feed::of(&[row.clone(), tombstone.clone(), row, tombstone]), SqliteFile::new());
    replicate(feed.path(), copy.url()).set("debezium.read_flattened=true").catch_up();
    assert_eq!(copy.rows("SELECT * FROM item"), rows(&[]));
}

#[test]
fn flattened_rows_of_two_databases_are_told_by_their_topics() {
    let feed =
        Feed::of(&["a.east.dbo.item", "a.west.dbo.item"].map(|it| saved(it, json!({ "id": 1 }))));
    replicate(feed.path(), SqliteFile::new().url())
        .set("debezium.read_flattened=true")
        .run()
        .shows_wrong_usage(&["two databases, east and west"]);
}

#[test]
fn a_flattened_row_may_look_like_the_end_of_a_transaction() {
    let row = |status| json!({ "id": status, "status": status, "ts_ms": 2 }).to_string();
    let (feed, copy) = (Feed::of(&["BEGIN", "END"].map(row)), SqliteFile::new());
    replicate(feed.path(), copy.url()).set("debezium.read_table=item").catch_up();
    assert_eq!(copy.rows("SELECT status FROM item"), rows(&["BEGIN", "END"]));
}

#[test]
fn avros_json_encoding_is_refused() {
    let feed = Feed::of(&[create(json!({ "a.shop.item.Value": { "id": 1 } })).to_string()]);
    replicate(feed.path(), SqliteFile::new().url()).refuses(&["Avro's JSON encoding"]);
}

#[test]
fn a_column_that_becomes_text_keeps_the_spelling_of_its_values() {
    let values = [(json!(true), json!(10)), (json!(false), json!(1.5)), (json!("x"), json!("y"))];
    let row = |((a, b), id)| keyed(id, create(json!({ "id": id, "a": a, "b": b })));
    let feed = Feed::of(&Vec::from_iter(values.into_iter().zip(1..).map(row)));
    for copy in [Store::sqlite(), Store::postgres(), Store::mysql()] {
        replicate(feed.path(), copy.url()).catch_up();
        assert_eq!(
            copy.rows("SELECT a, b FROM item ORDER BY id"),
            rows(&["true|10", "false|1.5", "x|y"])
        );
    }
}
