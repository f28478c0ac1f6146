//! Rows that the transform `ExtractNewRecordState` has taken out of their envelopes.
//!
//! What is left of an envelope is in the fields and headers that the transform was asked to add,
//! such as `__op` and `__source_ts_ms`. They are made into an envelope again.

use std::borrow::Cow;

use afterimage_model::message::Message;
use afterimage_model::{Error, Result, TableName};
use afterimage_settings::Settings;

use super::envelope::{Document, Envelope, Raw, Source, header, member, parse_row};
use crate::debezium::settings::{READ_FLATTENED, READ_TABLE};
use crate::json::{self, Members, Text};

/// The members of an envelope and of its `source`, which the transform adds with `__` in front.
const ADDED: &str = "op deleted ts_ms ts_us ts_ns version connector name snapshot db sequence \
    schema table txId lsn xmin server_id gtid file pos row thread query change_lsn commit_lsn \
    event_serial_no scn commit_scn rs_id ssn redo_thread user_name row_id lcr_position";

pub struct Flattening {
    /// The user says that rows are flattened.
    is_given: bool,
    pub table: Option<TableName>,
}

pub fn is_added(name: &str) -> bool {
    name.strip_prefix("__").is_some_and(|name| {
        name.starts_with("source_")
            || name.starts_with("transaction_")
            || ADDED.split(' ').any(|added| added == name)
    })
}

/// Whether the row shows that it is a flattened one. `schema_name` is that of its Connect schema.
pub fn is_marked(document: Document, schema_name: Option<&str>, message: &Message) -> bool {
    let has_added = |row: Members| row.iter().any(|(name, _)| is_added(name));
    schema_name.is_some_and(|name| name.ends_with(".Value"))
        || message.headers.iter().any(|(name, _)| is_added(name) || name.starts_with("__debezium"))
        || json::members(document.payload).is_ok_and(has_added)
}

/// The table at the end of a topic's name, which Debezium makes `PREFIX.SCHEMA.TABLE`.
pub fn table_in(topic: &str) -> TableName {
    let mut parts = topic.rsplit('.');
    let (table, schema) = (parts.next().unwrap_or_default(), parts.next());
    TableName::new(schema.filter(|_| parts.next().is_some()).unwrap_or_default(), table)
}

impl Flattening {
    pub fn new(settings: &Settings) -> Self {
        let table = Some(settings.text(&READ_TABLE)).filter(|name| !name.is_empty()).map(|name| {
            let (schema, table) = name.split_once('.').unwrap_or(("", name));
            TableName::new(schema, table)
        });
        Self { is_given: settings.switch(&READ_FLATTENED) || table.is_some(), table }
    }

    pub fn is_given(&self) -> bool {
        self.is_given
    }

    pub fn envelope<'a>(
        &self,
        document: Document<'a>,
        schema_name: Option<&str>,
        message: &Message<'a>,
    ) -> Result<Envelope<'a>> {
        let row = parse_row(document.payload)?;
        let added = |name: &str| {
            [format!("__{name}"), format!("__source_{name}")].iter().find_map(|name| {
                let in_row = member(&row, name).filter(|json| *json != "null");
                let in_row = in_row.map(|json| json::string(json).unwrap_or(json.into()));
                in_row.or_else(|| str::from_utf8(header(message, name)?).ok().map(Cow::from))
            })
        };
        let topic = message.metadata.and_then(|it| it.topic.as_deref());
        let usual = topic.or(schema_name.and_then(|name| name.strip_suffix(".Value")));
        // SQL Server's topics are `PREFIX.DATABASE.SCHEMA.TABLE`.
        let database = usual
            .filter(|name| self.table.is_none() && name.split('.').count() > 3)
            .and_then(|name| name.rsplit('.').nth(2));
        let database = added("db").or(database.map(|name| name.to_owned().into()));
        let usual = self.table.clone().or_else(|| usual.map(table_in));
        let table = added("table").or_else(|| Some(usual.as_ref()?.table.clone().into()));
        let table = table.ok_or_else(|| {
            Error::usage("this flattened row names no table, and has no topic")
                .fix(format!("set {}, or have the transform add the field table", READ_TABLE.key))
        })?;
        let usual = usual.filter(|it| it.table == table && !it.schema.is_empty());
        let schema = added("schema").or_else(|| Some(usual?.schema.into()));
        let op = match added("deleted").as_deref() {
            Some("true") => "d".into(),
            _ => added("op").unwrap_or_default(),
        };
        let source = Source {
            connector: added("connector").map(Text),
            db: database.map(Text),
            schema: schema.map(Text),
            table: Some(Text(table)),
            ts_ms: member(&row, "__source_ts_ms").map(Raw),
            ..Source::default()
        };
        let row = Some(Raw(document.payload));
        let (before, after) = if op == "d" { (row, None) } else { (None, row) };
        Ok(Envelope { schema: document.schema, is_flattened: true, before, after, source, op })
    }
}
