//! Spells a column's values as cells, alike from a `SELECT` and from the log.

use std::fmt::Write;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use afterimage_model::{Cell, Error, Result, Row, Type, push_hex};
use afterimage_settings::choices;
use tracing::warn;
use uuid::Uuid;

use super::MysqlSource;
use super::charsets::{Charset, Decoded};
use super::spelling::{inet6, without_trailing_zeros, without_zerofill};
use super::state::{MysqlColumn, MysqlTable};
use super::unusual_values::UnusualValues;
use crate::binlog::Value;
use crate::binlog::numbers::push_float;
use crate::connection::Flavor;
use crate::kind::Kind;

/// What spelling needs of a source. The fuzzer has no server to ask, and answers for itself.
pub(super) trait Server {
    fn flavor(&self) -> Flavor;
    fn charset_name(&mut self, collation: u64) -> Result<String>;
    fn charset(&mut self, name: &str) -> Charset;
    fn decode(&mut self, charset: Charset, bytes: &[u8], text: &mut String) -> Result<Decoded>;
    fn zero_dates(&mut self) -> &mut ZeroDates;
}

impl Server for MysqlSource {
    fn flavor(&self) -> Flavor {
        self.sql.flavor
    }

    fn charset_name(&mut self, collation: u64) -> Result<String> {
        self.charsets.name_of(&mut self.sql, collation)
    }

    fn charset(&mut self, name: &str) -> Charset {
        self.charsets.named(name)
    }

    #[inline]
    fn decode(&mut self, charset: Charset, bytes: &[u8], text: &mut String) -> Result<Decoded> {
        self.charsets.decode(|| Ok(&mut self.sql), charset, bytes, text)
    }

    fn zero_dates(&mut self) -> &mut ZeroDates {
        &mut self.zero_dates
    }
}

choices! { pub(super) enum ZeroDatePolicy { Keep = "keep", Null = "null" } }

/// Its clones warn once between them.
#[derive(Clone)]
pub(super) struct ZeroDates {
    policy: ZeroDatePolicy,
    has_warned: Arc<AtomicBool>,
}

impl ZeroDates {
    pub fn new(policy: ZeroDatePolicy) -> Self {
        Self { policy, has_warned: Arc::default() }
    }
}

pub(super) struct CellWriter {
    name: String,
    kind: Kind,
    is_key: bool,
    charset: Charset,
    unusual_values: UnusualValues,
    /// The labels of an enum or a set, as the log gives them.
    pub labels: Vec<Vec<u8>>,
}

impl CellWriter {
    pub fn new(
        source: &mut impl Server,
        table: &MysqlTable,
        field: &MysqlColumn,
        charset: Option<&str>,
    ) -> Self {
        Self {
            name: field.name.clone(),
            kind: field.kind.clone(),
            is_key: table.is_key(field),
            charset: charset.map_or(Charset::Utf8, |name| source.charset(name)),
            unusual_values: field.unusual_values.clone(),
            labels: Vec::new(),
        }
    }

    /// `printed` is the server's text for the value, or a string's own bytes.
    pub fn push_selected(
        &self,
        source: &mut impl Server,
        row: &mut Row,
        printed: &[u8],
    ) -> Result<()> {
        let ty = self.kind.ty();
        if ty == Type::Binary {
            row.push_with(|text| push_hex(text, printed));
            return Ok(());
        }
        if let Type::Text(_) = ty {
            return row.push_with(|text| self.decode(source, printed, text));
        }
        let text = str::from_utf8(printed).map_err(|_| self.unreadable())?;
        let float = || text.parse::<f64>().map_err(|_| self.unreadable());
        match ty {
            Type::Real => {
                float().map(|number| row.push_with(|text| push_float(text, number as f32)))?
            }
            Type::Double => float().map(|number| row.push_with(|text| push_float(text, number)))?,
            Type::Time(_) => row.push(Cell::Value(without_trailing_zeros(text))),
            _ if self.kind.has_date() => self.push_date(source, row, without_trailing_zeros(text)),
            _ if ty.is_number() => row.push(Cell::Value(without_zerofill(text))),
            _ => row.push(Cell::Value(text)),
        }
        Ok(())
    }

    pub fn push_logged(
        &self,
        source: &mut impl Server,
        row: &mut Row,
        value: &Value,
    ) -> Result<()> {
        match (value, &self.kind) {
            (Value::Integer { signed, .. }, Kind::Signed { .. }) => {
                _ = row.push_with(|text| write!(text, "{signed}"))
            }
            (Value::Integer { unsigned, .. }, _) => {
                _ = row.push_with(|text| write!(text, "{unsigned}"))
            }
            (Value::Float(number), _) => row.push_with(|text| push_float(text, *number)),
            (Value::Double(number), _) => row.push_with(|text| push_float(text, *number)),
            (Value::Spelled(text), _) => row.push(Cell::Value(text)),
            (Value::Moment(moment), _) => self.push_date(source, row, &moment.to_string()),
            (Value::Enum(0), _) => row.push(Cell::Value("")),
            (Value::Enum(number), _) => {
                let label = self.labels.get(number - 1).ok_or_else(|| self.unreadable())?;
                row.push_with(|text| self.decode(source, label, text))?;
            }
            (Value::Set(members), _) => {
                row.push_with(|text| self.push_set(source, *members, text))?
            }
            (Value::Bytes(bytes), _) => {
                row.push_with(|text| self.push_bytes(source, bytes, text))?
            }
        }
        Ok(())
    }

    fn push_set(&self, source: &mut impl Server, members: u64, text: &mut String) -> Result<()> {
        let start = text.len();
        for (_, label) in
            self.labels.iter().take(64).enumerate().filter(|(bit, _)| members >> bit & 1 == 1)
        {
            if text.len() > start {
                text.push(',');
            }
            self.decode(source, label, text)?;
        }
        Ok(())
    }

    /// The log leaves off the trailing zeros of a value that has a fixed length.
    fn push_bytes(&self, source: &mut impl Server, bytes: &[u8], text: &mut String) -> Result<()> {
        fn padded<const N: usize>(bytes: &[u8]) -> [u8; N] {
            std::array::from_fn(|at| bytes.get(at).copied().unwrap_or(0))
        }
        match self.kind {
            Kind::Binary(length) => {
                push_hex(text, bytes);
                text.push_str(&"00".repeat((length as usize).saturating_sub(bytes.len())));
            }
            Kind::Blob { .. } | Kind::Opaque => push_hex(text, bytes),
            Kind::Uuid => _ = write!(text, "{}", Uuid::from_bytes(padded(bytes))),
            Kind::Inet4 => _ = write!(text, "{}", Ipv4Addr::from(padded::<4>(bytes))),
            Kind::Inet6 => text.push_str(&inet6(padded(bytes))),
            _ => self.decode(source, bytes, text)?,
        }
        Ok(())
    }

    pub fn push_date(&self, source: &mut impl Server, row: &mut Row, date: &str) {
        let day = date.get(..10).unwrap_or(date);
        if day.starts_with("0000") || day.parse::<jiff::civil::Date>().is_err() {
            // The zero date lies below every bound that is followed, as NULL does.
            if day != "0000-00-00" {
                self.unusual_values.note();
            }
            if source.zero_dates().policy == ZeroDatePolicy::Null && !self.is_key {
                return row.push(Cell::Null);
            }
            if !source.zero_dates().has_warned.swap(true, Ordering::Relaxed) {
                warn!(
                    "the column {} holds {day}, which is not in the calendar; if the target \
                     refuses it, --set mysql.zero_dates=null sends NULL instead, outside keys",
                    self.name
                );
            }
        }
        let zone = if let Kind::Timestamp(_) = self.kind { "+00" } else { "" };
        row.push_with(|text| text.extend([date, zone]));
    }

    #[inline]
    fn decode(&self, source: &mut impl Server, bytes: &[u8], text: &mut String) -> Result<()> {
        let start = text.len();
        if source.decode(self.charset, bytes, text)? == Decoded::Exactly {
            self.unusual_values.note_text(&text[start..]);
            return Ok(());
        }
        let (name, shown) = (&self.name, text[start..].chars().take(60).collect::<String>());
        Err(Error::new(format!(
            "column {name}: {shown:?} has bytes that mean nothing in its character set"
        ))
        .fix("mend the value or the column's character set at the source, then --reload the table"))
    }

    fn unreadable(&self) -> Error {
        Error::new(format!("column {}: a value is not of its type", self.name))
            .fix("--reload the table")
    }
}
