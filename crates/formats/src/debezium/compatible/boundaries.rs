//! The BEGIN and END of each transaction, in the topic `PREFIX.transaction`.

use std::collections::BTreeMap;

use afterimage_model::message::{MessageSink, Subject};
use afterimage_model::place::LogPlace;
use afterimage_model::{Change, Operation, Result, TableName, Transaction};
use jiff::Timestamp;

use super::connect::{Datum, Kind, Schema};
use super::converter::Serializer;
use super::output::{Converters, Destination, Output, Record};
use super::source::commit_time;

pub struct Boundaries {
    key: Serializer,
    value: Serializer,
    output: Output,
    open: Option<OpenTransaction>,
}

struct OpenTransaction {
    /// That of its first change.
    place: Option<LogPlace>,
    id: String,
    committed_at: Timestamp,
    destination: Destination,
    total: u64,
    counts: BTreeMap<TableName, u64>,
}

#[derive(Clone, Copy, PartialEq)]
enum Status {
    Begin,
    End,
}

/// Of the envelope's field `transaction`.
pub fn block_schema() -> Schema {
    let orders = ["total_order", "data_collection_order"].map(|it| (it, Kind::Int64.required()));
    let fields = [("id", Kind::String.required())].into_iter().chain(orders);
    Kind::of_fields(fields).logical("event.block").optional()
}

impl Boundaries {
    pub fn new(converters: &Converters) -> Self {
        let name = |part| format!("io.debezium.connector.common.TransactionMetadata{part}");
        let text = |name| (name, Kind::String.required());
        let collection = [text("data_collection"), ("event_count", Kind::Int64.required())];
        let collection = Kind::of_fields(collection).logical("event.collection").optional();
        let fields = [
            text("status"),
            text("id"),
            ("event_count", Kind::Int64.optional()),
            ("data_collections", Kind::Array(collection.into()).optional()),
            ("ts_ms", Kind::Int64.required()),
        ];
        Self {
            key: converters.keys.serializer(Kind::of_fields([text("id")]).logical(&name("Key"))),
            value: converters.values.serializer(Kind::of_fields(fields).logical(&name("Value"))),
            output: Output::default(),
            open: None,
        }
    }

    /// Sends BEGIN if it is due, and returns the event's `transaction` block.
    pub fn count(
        &mut self,
        change: &Change,
        transaction: &Transaction,
        prefix: &str,
        sink: &mut dyn MessageSink,
    ) -> Result<Datum<'static>> {
        let place = change.envelope.source.as_ref().and_then(|it| it.log.as_ref());
        // To MySQL a truncate is DDL, and no transaction.
        let is_ddl =
            change.operation == Operation::Clear && matches!(place, Some(LogPlace::Binlog(_)));
        if transaction.bulk || is_ddl {
            return Ok(Datum::Null);
        }
        let mut open = match self.open.take() {
            Some(open) => open,
            None => {
                let topic = format!("{prefix}.transaction");
                let open = OpenTransaction {
                    place: place.cloned(),
                    id: transaction.id.clone().unwrap_or_else(|| uuid::Uuid::new_v4().to_string()),
                    destination: Destination::named(&topic, &change.table.name, sink)?,
                    committed_at: commit_time(place, transaction),
                    total: 0,
                    counts: BTreeMap::new(),
                };
                self.send(&open, Status::Begin, transaction, sink)?;
                open
            }
        };
        let in_table = open.counts.entry(change.table.name.clone()).or_default();
        *in_table += 1;
        open.total += 1;
        let [total, in_table] = [open.total, *in_table].map(|it| Datum::integer(Some(it)));
        let id = Datum::text(self.open.insert(open).id_at(place));
        Ok(Datum::Struct(vec![id, total, in_table]))
    }

    pub fn end(&mut self, transaction: &Transaction, sink: &mut dyn MessageSink) -> Result<()> {
        let Some(mut open) = self.open.take() else { return Ok(()) };
        if let Some(LogPlace::Wal { lsn, transaction }) = &mut open.place {
            *lsn = transaction.end.get().copied().unwrap_or(*lsn);
        }
        self.send(&open, Status::End, transaction, sink)
    }

    fn send(
        &mut self,
        open: &OpenTransaction,
        status: Status,
        transaction: &Transaction,
        sink: &mut dyn MessageSink,
    ) -> Result<()> {
        let (id, ended) = (open.id_at(None), (status == Status::End).then_some(open));
        let collection = |(name, count): (&TableName, &u64)| {
            Datum::Struct(vec![Datum::text(name.to_string()), Datum::integer(Some(*count))])
        };
        let key = Datum::Struct(vec![Datum::text(&id)]);
        let value = Datum::Struct(vec![
            Datum::text(if ended.is_some() { "END" } else { "BEGIN" }),
            Datum::text(&id),
            Datum::integer(ended.map(|it| it.total)),
            ended
                .map_or(Datum::Null, |it| Datum::Array(it.counts.iter().map(collection).collect())),
            Datum::Integer(open.committed_at.as_millisecond()),
        ]);
        let record = Record {
            key: Some((&mut self.key, &key)),
            value: Some((&mut self.value, &value)),
            headers: &[],
            subject: Subject { transaction_id: transaction.id.as_deref(), ..Subject::default() },
        };
        self.output.send(record, &open.destination, sink)
    }
}

impl OpenTransaction {
    /// For PostgreSQL it is `XID:LSN`, with the LSN of the event that bears it.
    fn id_at(&self, place: Option<&LogPlace>) -> String {
        match place.or(self.place.as_ref()) {
            Some(LogPlace::Wal { lsn, transaction }) => {
                format!("{}:{lsn}", transaction.xid)
            }
            _ => self.id.clone(),
        }
    }
}
