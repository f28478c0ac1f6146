//! What the rows that were there hold in an added column. The log has only the statement.

use afterimage_model::{Cell, Row, Type, push_hex};

use super::MysqlSource;
use super::cells::CellWriter;
use super::state::{MysqlColumn, MysqlTable};
use crate::binlog::numbers::push_float;
use crate::binlog::temporal::Moment;
use crate::kind::Kind;
use crate::syntax::{ColumnSpec, Fill};

pub(super) fn unknown(column: &str) -> String {
    format!("the log does not say what its older rows hold in the new column {column}")
}

/// Pushes nothing, and returns `None`, if that is not known. `time` is when the statement began.
pub(super) fn push(
    source: &mut MysqlSource,
    row: &mut Row,
    table: &MysqlTable,
    field: &MysqlColumn,
    column: &ColumnSpec,
    time: u32,
) -> Option<()> {
    let value = match &column.default {
        _ if column.auto_increment || column.generated.is_some() => None,
        None | Some(Fill::Null) if field.nullable => {
            row.push(Cell::Null);
            return Some(());
        }
        None => implied(&field.kind),
        Some(default) => stated(&field.kind, default, time),
    };
    let value = value?;
    if field.kind.has_date() {
        CellWriter::new(source, table, field, None).push_date(source, row, &value);
    } else {
        field.unusual_values.note_text(&value);
        row.push(Cell::Value(&value));
    }
    Some(())
}

/// The value that the server gives a column that is NOT NULL and has no default.
fn implied(kind: &Kind) -> Option<String> {
    match kind {
        Kind::Enum(labels) => labels.first().cloned(),
        Kind::Date => Some("0000-00-00".to_owned()),
        Kind::Datetime(_) | Kind::Timestamp(_) => Some("0000-00-00 00:00:00".to_owned()),
        Kind::Time(_) => Some("00:00:00".to_owned()),
        _ if kind.ty().is_number() => stated(kind, &Fill::Number("0".to_owned()), 0),
        _ => stated(kind, &Fill::Text(String::new()), 0),
    }
}

/// The value of a stated default. It is `None` wherever the server may have stored something else,
/// as by rounding or a time zone.
fn stated(kind: &Kind, default: &Fill, time: u32) -> Option<String> {
    let (ty, mut spelled) = (kind.ty(), String::new());
    let text = match (default, kind) {
        (Fill::Now, Kind::Timestamp(0)) => return Some(Moment::in_utc(time, 0).to_string()),
        (Fill::Text(text), _) if text.contains(char::REPLACEMENT_CHARACTER) => return None,
        (Fill::Text(_), Kind::Bit(_)) => return None,
        (Fill::Text(text), _) => text,
        (Fill::Number(number) | Fill::Bits(number), _) if ty.is_number() => number,
        (Fill::Number(number), Kind::Char(_) | Kind::Varchar(_))
            if Type::BigInt.canonical(number).as_deref() == Ok(number) =>
        {
            number
        }
        _ => return None,
    };
    match kind {
        Kind::Enum(labels) => return labels.iter().find(|&label| label == text).cloned(),
        Kind::Set(labels) => {
            let mut later = labels.iter();
            let is_in_order = text.split(',').all(|member| later.any(|label| label == member));
            return (text.is_empty() || is_in_order).then(|| text.clone());
        }
        Kind::Year if text.len() != 4 && *default != Fill::Number("0".to_owned()) => return None,
        Kind::Float(Some(digits)) | Kind::Double(Some(digits))
            if Type::Decimal(Some(*digits)).canonical(text).is_err() =>
        {
            return None;
        }
        Kind::Float(_) => push_float(&mut spelled, text.parse::<f64>().ok()? as f32),
        Kind::Double(_) => push_float(&mut spelled, text.parse::<f64>().ok()?),
        Kind::Binary(length) if text.is_ascii() => {
            push_hex(&mut spelled, format!("{text:\0<0$}", *length as usize).as_bytes());
        }
        Kind::Blob { .. } if text.is_ascii() => push_hex(&mut spelled, text.as_bytes()),
        Kind::Date | Kind::Datetime(_) | Kind::Timestamp(_)
            if matches!(&**text, "0000-00-00" | "0000-00-00 00:00:00") =>
        {
            return implied(kind);
        }
        Kind::Char(_) => spelled.push_str(text.trim_end_matches(' ')),
        Kind::Binary(_)
        | Kind::Blob { .. }
        | Kind::Opaque
        | Kind::Timestamp(_)
        | Kind::Json
        | Kind::Inet4
        | Kind::Inet6 => return None,
        _ => spelled = ty.canonical(text).ok()?.into_owned(),
    }
    Some(spelled)
}
