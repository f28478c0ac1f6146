//! BEGIN and END events. Each route that a transaction touches gets its own pair, among the
//! rows, so that a reader of one topic can tell when it has all of its share.

use std::collections::BTreeMap;

use afterimage_model::message::{Message, MessageSink, Route, Subject};
use afterimage_model::{Result, TableName, Transaction};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::field::{optional, required};

pub struct Boundaries {
    has_schemas: bool,
    /// The routes on which the transaction has begun, with the count of each table's events.
    begun: Vec<(Route, BTreeMap<TableName, u64>)>,
    total: u64,
}

impl Boundaries {
    pub fn new(has_schemas: bool) -> Self {
        Self { has_schemas, begun: Vec::new(), total: 0 }
    }

    /// Sends BEGIN if it is due, and numbers an event in its transaction and in its table.
    pub fn count(
        &mut self,
        transaction: &Transaction,
        table: &TableName,
        route: Route,
        sink: &mut dyn MessageSink,
    ) -> Result<[u64; 2]> {
        let known = self.begun.iter().position(|(begun, _)| *begun == route);
        let position = known.unwrap_or(self.begun.len());
        if known.is_none() {
            let begin = json!({ "status": "BEGIN", "event_count": null, "data_collections": null });
            self.send(begin, transaction, route, sink)?;
            self.begun.push((route, BTreeMap::new()));
        }
        let in_table = self.begun[position].1.entry(table.clone()).or_default();
        *in_table += 1;
        self.total += 1;
        Ok([self.total, *in_table])
    }

    pub fn end(&mut self, transaction: &Transaction, sink: &mut dyn MessageSink) -> Result<()> {
        self.total = 0;
        for (route, tables) in std::mem::take(&mut self.begun) {
            let collections: Vec<_> = (tables.iter())
                .map(|(name, n)| json!({ "data_collection": name.to_string(), "event_count": n }))
                .collect();
            let count: u64 = tables.values().sum();
            let end =
                json!({ "status": "END", "event_count": count, "data_collections": collections });
            self.send(end, transaction, route, sink)?;
        }
        Ok(())
    }

    fn send(
        &self,
        mut value: Value,
        transaction: &Transaction,
        route: Route,
        sink: &mut dyn MessageSink,
    ) -> Result<()> {
        let id = transaction.id.as_deref();
        let mut key = json!({ "id": id });
        value["id"] = id.into();
        value["ts_ms"] =
            transaction.committed_at.unwrap_or_else(Timestamp::now).as_millisecond().into();
        if self.has_schemas {
            key = with_schema("Key", json!([required("string", "id")]), key);
            value = with_schema("Value", value_fields(), value);
        }
        let (key, value) = (key.to_string(), value.to_string());
        let subject = Subject { transaction_id: id, ..Subject::default() };
        sink.send(route, Message { key: Some(key.as_bytes()), subject, ..value.as_bytes().into() })
    }
}

fn with_schema(part: &str, fields: Value, payload: Value) -> Value {
    let name = format!("io.debezium.connector.common.TransactionMetadata{part}");
    let schema = json!({ "type": "struct", "fields": fields, "optional": false, "name": name });
    json!({ "schema": schema, "payload": payload })
}

fn value_fields() -> Value {
    let mut collections = optional("array", "data_collections");
    collections["items"] = json!({
        "type": "struct", "optional": false, "name": "event.collection",
        "fields": [required("string", "data_collection"), required("int64", "event_count")],
    });
    let [status, id] = ["status", "id"].map(|name| required("string", name));
    json!([status, id, optional("int64", "event_count"), collections, required("int64", "ts_ms")])
}
