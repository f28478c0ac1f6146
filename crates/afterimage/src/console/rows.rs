//! A query's rows on standard output.

use afterimage_model::{Result, in_hex};
use afterimage_sqlite::{RowSink, Value};
use serde_json::json;

use super::columns::{self, Cell};
use super::output::print;

/// Columns are aligned over this many rows at a time, so that memory stays bounded.
const PAGE_ROWS: usize = 1000;

#[derive(Default)]
pub struct TextTable {
    page: Vec<Vec<Cell>>,
    widths: Vec<usize>,
}

impl TextTable {
    pub fn flush(&mut self) -> Result<()> {
        match std::mem::take(&mut self.page) {
            page if page.is_empty() => Ok(()),
            page => print(&columns::align(&page, &mut self.widths)),
        }
    }
}

impl RowSink for TextTable {
    fn columns(&mut self, names: &[&str]) -> Result<()> {
        self.flush()?;
        if !std::mem::take(&mut self.widths).is_empty() {
            print("")?;
        }
        self.page.push(names.iter().map(|name| (columns::printable(name), false)).collect());
        Ok(())
    }

    fn row(&mut self, values: &[Value]) -> Result<()> {
        let text = |value: &Value| match value {
            Value::Null => "NULL".to_owned(),
            Value::Integer(number) => number.to_string(),
            Value::Real(number) => format!("{number:?}"),
            Value::Text(text) => columns::printable(text),
            Value::Blob(bytes) => format!("x'{}'", in_hex(bytes)),
        };
        self.page.push(values.iter().map(|value| (text(value), false)).collect());
        if self.page.len() >= PAGE_ROWS { self.flush() } else { Ok(()) }
    }
}

/// Prints each row as a JSON object on a line, with its members in the columns' order.
#[derive(Default)]
pub struct JsonLines {
    names: Vec<serde_json::Value>,
}

impl RowSink for JsonLines {
    fn columns(&mut self, names: &[&str]) -> Result<()> {
        self.names = names.iter().map(|name| json!(name)).collect();
        Ok(())
    }

    fn row(&mut self, values: &[Value]) -> Result<()> {
        let member = |(name, value): (_, &Value)| {
            let value = match value {
                Value::Null => json!(null),
                Value::Integer(number) => json!(number),
                Value::Real(number) if number.is_finite() => json!(number),
                Value::Real(number) => json!(if *number > 0.0 { "Infinity" } else { "-Infinity" }),
                Value::Text(text) => json!(text),
                Value::Blob(bytes) => json!(in_hex(bytes)),
            };
            format!("{name}:{value}")
        };
        let members: Vec<_> = self.names.iter().zip(values).map(member).collect();
        print(&format!("{{{}}}", members.join(",")))
    }
}
