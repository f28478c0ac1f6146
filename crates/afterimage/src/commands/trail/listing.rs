//! Prints notifications.

use afterimage_model::Result;
use afterimage_sqlite::{RowSink, Value};
use afterimage_trail::Notification;

use crate::console::rows::{JsonLines, TextTable};

const COLUMNS: [&str; 9] = [
    "transaction_id",
    "schema",
    "table",
    "table_number",
    "session",
    "user",
    "commit_time",
    "file",
    "offset",
];

pub struct NotificationPrinter {
    json: Option<JsonLines>,
    table: TextTable,
    is_empty: bool,
}

impl NotificationPrinter {
    pub fn new(json: bool) -> Self {
        Self { json: json.then(JsonLines::default), table: TextTable::default(), is_empty: true }
    }

    pub fn print(&mut self, it: &Notification) -> Result<()> {
        let out: &mut dyn RowSink = match &mut self.json {
            Some(json) => json,
            None => &mut self.table,
        };
        if std::mem::take(&mut self.is_empty) {
            out.columns(&COLUMNS)?;
        }
        let number = |number: u64| Value::Integer(number.cast_signed());
        out.row(&[
            Value::Text(it.transaction_id.as_str().into()),
            Value::Text(it.table.schema.as_str().into()),
            Value::Text(it.table.table.as_str().into()),
            number(it.table_number),
            Value::Text(it.session.as_str().into()),
            Value::Text(it.user.as_str().into()),
            Value::Text(it.commit_time.as_str().into()),
            number(it.file),
            number(it.offset),
        ])
    }

    pub fn finish(mut self) -> Result<()> {
        self.table.flush()
    }
}
