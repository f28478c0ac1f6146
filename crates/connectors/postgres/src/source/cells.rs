//! PostgreSQL's text for a value, as a cell. The load and the stream both come through here, with
//! the same session settings, and so give the same cell for the same value.

use afterimage_model::{Cell, Column, Error, Result, Row, Type};

pub(super) const NOT_UTF8: &str = "mend the value at the source, then --reload the table";

/// Only a database whose encoding is `SQL_ASCII` can hold such text.
pub(super) fn not_utf8(column: &Column) -> Error {
    Error::new(format!("column {} holds text that is not UTF-8", column.name)).fix(NOT_UTF8)
}

#[inline(always)]
pub(super) fn push_value(row: &mut Row, ty: Type, text: &str) {
    match ty {
        Type::Boolean => row.push(Cell::Value(if text == "t" { "true" } else { "false" })),
        Type::Binary => row.push_with(|buffer| {
            let start = buffer.len();
            buffer.push_str(text.strip_prefix("\\x").unwrap_or(text));
            buffer[start..].make_ascii_uppercase();
        }),
        Type::Decimal(Some(digits)) if has_currency_symbol(text) => {
            row.push(Cell::Value(&amount(text, digits.scale.into())));
        }
        _ => row.push(Cell::Value(text)),
    }
}

/// `money` has its symbol at one end, or just after its sign.
#[inline]
fn has_currency_symbol(decimal: &str) -> bool {
    let is_text = |end: Option<&u8>| end.is_some_and(|byte| !byte.is_ascii_digit());
    let unsigned = decimal.strip_prefix('-').unwrap_or(decimal).as_bytes();
    (is_text(unsigned.first()) || is_text(unsigned.last())) && decimal != "NaN"
}

/// The number in a `money` value, whose locale always prints all of its decimals.
fn amount(money: &str, scale: usize) -> String {
    let digits = String::from_iter(money.chars().filter(char::is_ascii_digit));
    let (whole, fraction) = digits.split_at(digits.len().saturating_sub(scale));
    let sign = if money.contains(['-', '(']) { "-" } else { "" };
    format!("{sign}{whole}{}{fraction}", if scale == 0 { "" } else { "." })
}

/// One line of `COPY`'s text format.
pub(super) fn copied_row(line: &[u8], columns: &[Column]) -> Result<Row> {
    let malformed = || Error::new("COPY sent a malformed row");
    let line = str::from_utf8(line).map_err(|error| {
        let field = memchr::memchr_iter(b'\t', &line[..error.valid_up_to()]).count();
        columns.get(field).map_or_else(malformed, not_utf8)
    })?;
    let mut row = Row::with_capacity(columns.len(), line.len());
    let has_escapes = memchr::memchr(b'\\', line.as_bytes()).is_some();
    let mut ends = memchr::memchr2_iter(b'\t', b'\n', line.as_bytes());
    let mut start = 0;
    for column in columns {
        let end = ends.next().ok_or_else(malformed)?;
        match &line[start..end] {
            "\\N" => row.push(Cell::Null),
            field if has_escapes && field.contains('\\') => {
                push_value(&mut row, column.ty, &unescape(field))
            }
            field => push_value(&mut row, column.ty, field),
        }
        start = end + 1;
    }
    Ok(row)
}

/// `COPY TO` writes no octal or hex escapes, though `COPY FROM` reads them.
fn unescape(field: &str) -> String {
    let mut text = String::with_capacity(field.len());
    let mut rest = field;
    while let Some((plain, escaped)) = rest.split_once('\\') {
        let mut characters = escaped.chars();
        text.push_str(plain);
        text.extend(characters.next().map(|character| match character {
            'b' => '\u{8}',
            'f' => '\u{c}',
            'n' => '\n',
            'r' => '\r',
            't' => '\t',
            'v' => '\u{b}',
            other => other,
        }));
        rest = characters.as_str();
    }
    text + rest
}
