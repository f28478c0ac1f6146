//! The `source` block, which says where in which database a change was made.

use afterimage_model::declaration::System;
use afterimage_model::place::{LoadRank, LogPlace};
use afterimage_model::{Change, Table, Transaction};
use jiff::Timestamp;

use super::connect::{Datum, Kind, Schema};

const SNAPSHOTS: &str =
    "true,first,first_in_data_collection,last_in_data_collection,last,false,incremental";

pub struct SourceBlock {
    /// `None` for a source that Debezium has no connector for.
    system: Option<System>,
    prefix: String,
    database: String,
}

impl SourceBlock {
    pub fn new(table: &Table, prefix: &str) -> Self {
        let declaration = table.declaration.get();
        let database = declaration.map_or(&table.name.schema, |it| &it.database).clone();
        Self { system: declaration.map(|it| it.system), prefix: prefix.to_owned(), database }
    }

    pub fn connector(&self) -> &'static str {
        match self.system {
            Some(System::Postgres) => "postgresql",
            Some(System::MySql) => "mysql",
            Some(System::MariaDb) => "mariadb",
            // Readers trust the `before` of a connector named afterimage, and this one is padded.
            None => "generic",
        }
    }

    pub fn schema(&self) -> Schema {
        let (text, long) = (|| Kind::String.required(), || Kind::Int64.required());
        let snapshot = Kind::String.logical("io.debezium.data.Enum").with("allowed", SNAPSHOTS);
        let mut fields = vec![
            ("version", text()),
            ("connector", text()),
            ("name", text()),
            ("ts_ms", long()),
            ("snapshot", Schema { default: Some(Datum::text("false")), ..snapshot.optional() }),
            ("db", text()),
            ("sequence", text().optional()),
            ("ts_us", long().optional()),
            ("ts_ns", long().optional()),
        ];
        fields.extend(match self.system {
            Some(System::Postgres) => vec![
                ("schema", text()),
                ("table", text()),
                ("txId", long().optional()),
                ("lsn", long().optional()),
                ("xmin", long().optional()),
                ("origin", text().optional()),
                ("origin_lsn", long().optional()),
            ],
            Some(System::MySql | System::MariaDb) => vec![
                ("table", text().optional()),
                ("server_id", long()),
                ("gtid", text().optional()),
                ("file", text()),
                ("pos", long()),
                ("row", Kind::Int32.required()),
                ("thread", long().optional()),
                ("query", text().optional()),
            ],
            None => vec![("schema", text()), ("table", text()), ("txId", text().optional())],
        });
        Kind::of_fields(fields)
            .logical(&format!("io.debezium.connector.{}.Source", self.connector()))
    }

    pub fn datum<'a>(&'a self, change: &'a Change, transaction: &'a Transaction) -> Datum<'a> {
        let (name, place) = (&change.table.name, change.envelope.source.as_deref());
        let log = place.and_then(|it| it.log.as_ref());
        let sequence = match log {
            Some(LogPlace::Wal { lsn, transaction }) => {
                let previous =
                    transaction.previous_end.map_or("null".into(), |it| format!("\"{it}\""));
                Datum::text(format!("[{previous},\"{lsn}\"]"))
            }
            _ => Datum::Null,
        };
        let [ms, us, ns] = times(commit_time(log, transaction));
        let snapshot = match place.and_then(|it| it.rank) {
            _ if !transaction.bulk => "false",
            Some(LoadRank::First) => "first",
            Some(LoadRank::FirstOfTable) => "first_in_data_collection",
            Some(LoadRank::LastOfTable) => "last_in_data_collection",
            Some(LoadRank::Last) => "last",
            None if self.system.is_some() => "incremental",
            Some(LoadRank::Middle) | None => "true",
        };
        let text = |it: &'a str| Datum::text(it);
        let mut members = Vec::with_capacity(17);
        members.extend([env!("CARGO_PKG_VERSION"), self.connector(), &self.prefix].map(text));
        members.extend([ms, text(snapshot), text(&self.database), sequence, us, ns]);
        match (self.system, log) {
            (Some(System::Postgres), _) => {
                let (xid, lsn) = match log {
                    Some(LogPlace::Wal { lsn, transaction }) => (Some(transaction.xid), Some(*lsn)),
                    _ => (None, None),
                };
                members.extend([text(&name.schema), text(&name.table)]);
                members.extend([Datum::integer(xid), Datum::integer(lsn)]);
                members.extend([Datum::Null, Datum::Null, Datum::Null]);
            }
            (Some(_), Some(LogPlace::Binlog(event))) => members.extend([
                text(&name.table),
                Datum::Integer(event.server_id.into()),
                event.gtid.as_deref().map_or(Datum::Null, text),
                text(&event.file),
                Datum::Integer(event.offset.cast_signed()),
                Datum::Integer(event.row.into()),
                Datum::integer(event.thread),
                Datum::Null,
            ]),
            (Some(_), _) => {
                let zero = || Datum::Integer(0);
                members.extend([text(&name.table), zero(), Datum::Null, text(""), zero(), zero()]);
                members.extend([Datum::Null, Datum::Null]);
            }
            (None, _) => {
                let id = transaction.id.as_deref().map_or(Datum::Null, text);
                members.extend([text(&name.schema), text(&name.table), id]);
            }
        }
        Datum::Struct(members)
    }
}

/// In milliseconds, microseconds and nanoseconds.
pub fn times(time: Timestamp) -> [Datum<'static>; 3] {
    let (millis, micros) = (time.as_millisecond(), time.as_microsecond());
    [Datum::Integer(millis), Datum::Integer(micros), Datum::integer(Some(time.as_nanosecond()))]
}

/// A binary log may tell it more finely than the transaction does.
pub fn commit_time(place: Option<&LogPlace>, transaction: &Transaction) -> Timestamp {
    let own = if let Some(LogPlace::Binlog(event)) = place { event.time } else { None };
    own.or(transaction.committed_at).unwrap_or_else(Timestamp::now)
}
