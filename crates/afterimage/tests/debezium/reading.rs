//! Messages spelled as Debezium spells them, so that our reader is not judged by our writer.

use serde_json::{Value, json};

use crate::fixtures::{Feed, replicate};
use crate::support::{Afterimage, SqliteFile, rows};

fn envelope(op: &str, before: Value, after: Value) -> Value {
    let source = json!({ "connector": "postgresql", "schema": "public", "table": "item" });
    json!({ "before": before, "after": after, "source": source, "op": op, "ts_ms": 1 })
}

fn create(id: u32, name: &str) -> Value {
    envelope("c", Value::Null, json!({ "id": id, "name": name }))
}

/// A line of `kcat -J`.
fn record(id: u32, headers: &[&str], value: Value) -> String {
    let (key, payload) = (json!({ "id": id }).to_string(), value.to_string());
    json!({
        "topic": "item", "partition": 0, "offset": 0, "headers": headers, "key": key,
        "payload": payload,
    })
    .to_string()
}

fn reader(messages: &[String]) -> (Afterimage, SqliteFile, Feed) {
    let (feed, copy) = (Feed::of(messages), SqliteFile::new());
    (replicate(feed.path(), copy.url()).with(&["--key", "item=id"]), copy, feed)
}

#[test]
fn logical_types_become_real_types() {
    let field = |field, ty, name: &str| json!({ "field": field, "type": ty, "name": name });
    let mut price = field("price", "bytes", "org.apache.kafka.connect.data.Decimal");
    price["parameters"] = json!({ "scale": "2" });
    let fields = json!([
        { "field": "id", "type": "int32" },
        price,
        field("day", "int32", "io.debezium.time.Date"),
        field("never", "int32", "io.debezium.time.Date"),
        field("at", "int64", "io.debezium.time.MicroTimestamp"),
        field("clock", "int32", "io.debezium.time.Time"),
        { "field": "tags", "type": "array", "items": { "type": "string" } },
    ]);
    let after = json!({
        "id": 1, "price": "/x8=", "day": -735_160, "at": -1, "clock": 86_400_000,
        "tags": ["a b", null, "NULL"], "never": -2_147_472_692,
    });
    let after_schema = json!({ "field": "after", "type": "struct", "fields": fields });
    let schema = json!({ "type": "struct", "fields": [after_schema] });
    let message = json!({ "schema": schema, "payload": envelope("r", Value::Null, after) });
    let (reader, copy, _feed) = reader(&[message.to_string()]);
    reader.catch_up();
    assert_eq!(
        copy.rows("SELECT price, day, at, clock, tags FROM item"),
        rows(&[r#"-2.25|0044-03-15 BC|1969-12-31 23:59:59.999999|24:00:00|{"a b",NULL,"NULL"}"#])
    );
    assert_eq!(copy.rows("SELECT never FROM item"), rows(&["infinity"]));
}

#[test]
fn a_transaction_waits_for_its_end() {
    let boundary = |status, id| json!({ "status": status, "id": id, "ts_ms": 1 });
    let messages = [
        json!({ "ts_ms": 1 }),
        boundary("BEGIN", "7:100"),
        create(1, "whole"),
        boundary("END", "7:180"),
        boundary("BEGIN", "8:200"),
        create(2, "unfinished"),
    ];
    let (reader, copy, _feed) = reader(&messages.map(|message| message.to_string()));
    reader.catch_up().says("none of it is applied");
    assert_eq!(copy.rows("SELECT name FROM item"), rows(&["whole"]));
}

#[test]
fn headers_tie_a_create_to_its_delete_and_a_delete_without_one_still_counts() {
    let delete = |id, new_key| {
        let before = json!({ "id": id, "name": "" });
        record(id, &["__debezium.newkey", new_key], envelope("d", before, Value::Null))
    };
    let moved = create(5, "__debezium_unavailable_value");
    let (reader, copy, _feed) = reader(&[
        record(1, &[], create(1, "large")),
        record(2, &[], create(2, "gone")),
        record(3, &[], create(3, "gone too")),
        delete(2, r#"{"id":6}"#),
        delete(1, r#"{"id":5}"#),
        record(5, &["__debezium.oldkey", r#"{"id": 1}"#], moved),
        delete(3, r#"{"id":7}"#),
    ]);
    reader.catch_up();
    assert_eq!(copy.rows("SELECT id, name FROM item"), rows(&["5|large"]));
}

#[test]
fn what_cannot_be_applied_is_refused_by_name() {
    let partial = create(5, "__debezium_unavailable_value");
    for (message, complaint) in [
        (envelope("d", Value::Null, Value::Null).to_string(), "identifies no row"),
        (envelope("x", Value::Null, Value::Null).to_string(), r#"op "x" is unknown"#),
        (partial.to_string(), "a new row has __debezium_unavailable_value"),
        (record(5, &["__debezium.oldkey", r#"{"id":1}"#], partial), "is not just before it"),
        (json!({ "id": 1, "name": "flattened" }).to_string(), "whole envelope"),
    ] {
        let (reader, _copy, _feed) = reader(&[message]);
        reader.with(&["--from-format", "debezium"]).refuses(&["feed, line 1", complaint]);
    }
}
