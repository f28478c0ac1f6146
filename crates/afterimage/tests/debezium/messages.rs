//! Messages spelled as Debezium's connectors spell them.

use serde_json::{Value, json};

pub const UNAVAILABLE: &str = "__debezium_unavailable_value";

/// A change to `public.item`, or to `shop.item` in MySQL.
pub fn envelope(connector: &str, op: &str, before: Value, after: Value) -> Value {
    let mut source =
        json!({ "connector": connector, "name": "main", "db": "shop", "table": "item" });
    if connector != "mysql" {
        source["schema"] = "public".into();
    }
    json!({ "before": before, "after": after, "source": source, "op": op, "ts_ms": 1 })
}

pub fn create(after: Value) -> Value {
    envelope("postgresql", "c", Value::Null, after)
}

pub fn update(after: Value) -> Value {
    envelope("postgresql", "u", Value::Null, after)
}

pub fn delete(before: Value) -> Value {
    envelope("postgresql", "d", before, Value::Null)
}

pub fn plain(field: &str, ty: &str) -> Value {
    json!({ "field": field, "type": ty })
}

/// `name` is what follows `io.debezium.`.
pub fn logical(field: &str, ty: &str, name: &str) -> Value {
    json!({ "field": field, "type": ty, "name": format!("io.debezium.{name}") })
}

pub fn with_schema(fields: &[Value], payload: Value) -> Value {
    let row = |field| json!({ "field": field, "type": "struct", "fields": fields });
    json!({ "schema": { "type": "struct", "fields": [row("before"), row("after")] }, "payload": payload })
}

/// A line of `kcat -J`. A null value makes a tombstone.
pub fn record(key: Value, headers: &[&str], value: Value) -> String {
    let payload = Some(value).filter(|value| !value.is_null()).map(|value| value.to_string());
    json!({
        "topic": "main.public.item", "partition": 0, "headers": headers, "key": key.to_string(),
        "payload": payload,
    })
    .to_string()
}

/// A record whose key is this `id`.
pub fn keyed(id: i64, value: Value) -> String {
    record(json!({ "id": id }), &[], value)
}
