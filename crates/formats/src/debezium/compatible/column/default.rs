//! The default that Debezium puts in a column's schema, and so in the schema of a key.
//!
//! It evaluates nothing. It takes a constant from the expression's text, and for a function it
//! invents one: a `serial` column has the default 0.

use afterimage_model::Type;
use afterimage_model::declaration::{ColumnDeclaration, System};

use super::encoding::{DecimalForm, Encoding};
use super::substitute;
use super::value::{self, Conversion};
use crate::debezium::compatible::connect::Datum;

/// The types of PostgreSQL whose defaults it reads, beside enums.
const POSTGRES_TYPES: &[&str] = &[
    "int2",
    "int4",
    "int8",
    "numeric",
    "float4",
    "float8",
    "bool",
    "bit",
    "varbit",
    "text",
    "varchar",
    "bpchar",
    "date",
    "time",
    "timestamp",
    "timestamptz",
    "interval",
    "uuid",
    "json",
    "jsonb",
    "xml",
];
const CLOCK_WORDS: &[&str] =
    &["CURRENT_TIMESTAMP", "CURRENT_TIME", "CURRENT_DATE", "LOCALTIME", "LOCALTIMESTAMP"];

pub fn of(
    system: System,
    column: &ColumnDeclaration,
    encoding: &Encoding,
) -> Option<Datum<'static>> {
    let expression = column.default.as_deref()?;
    let default = match system {
        System::Postgres => postgres(expression, column, encoding),
        System::MySql | System::MariaDb => mysql(expression, column, encoding),
    };
    // Kafka Connect's converters take no struct for a default.
    default.filter(|it| !matches!(it, Datum::Null | Datum::Struct(_)))
}

fn constant(text: &str, ty: Type, encoding: &Encoding) -> Option<Datum<'static>> {
    let is_text = matches!(encoding, Encoding::Text(_) | Encoding::Labels(..));
    let cell = if is_text { text.into() } else { ty.canonical(text).ok()? };
    Conversion::default().convert(encoding, &cell).map(Datum::into_owned)
}

fn postgres(
    expression: &str,
    column: &ColumnDeclaration,
    encoding: &Encoding,
) -> Option<Datum<'static>> {
    let is_read = column.labels.is_some() || POSTGRES_TYPES.contains(&&*column.type_name);
    if !is_read || column.is_array || column.is_domain || expression.starts_with("NULL") {
        return None;
    }
    if !is_call(expression) && !CLOCK_WORDS.contains(&expression) {
        return match (first_string(expression).as_deref().unwrap_or(expression), encoding) {
            (text, Encoding::Boolean) => Some(Datum::Boolean(matches!(text, "true" | "1"))),
            (text, _) => constant(text, column.element_type, encoding),
        };
    }
    let invented = match encoding {
        Encoding::Text(Some("Uuid")) => "00000000-0000-0000-0000-000000000000",
        Encoding::Text(Some("Json")) => "{}",
        Encoding::ZonedTimestamp { .. } => "1970-01-01 00:00:00+00",
        Encoding::Decimal(DecimalForm::String) => "0.0",
        _ => return substitute::zero(encoding),
    };
    constant(invented, column.element_type, encoding)
}

/// Whether it starts with a function's name and its bracket, perhaps inside another bracket.
fn is_call(expression: &str) -> bool {
    let start = expression.strip_prefix('(').unwrap_or(expression);
    let rest = start.trim_start_matches(|it: char| it.is_ascii_alphanumeric() || "_.".contains(it));
    rest.len() < start.len() && rest.starts_with('(')
}

fn first_string(expression: &str) -> Option<String> {
    let (mut rest, mut text) = (expression.split_once('\'')?.1, String::new());
    loop {
        let (piece, after) = rest.split_once('\'')?;
        text.push_str(piece);
        let Some(more) = after.strip_prefix('\'') else { return Some(text) };
        text.push('\'');
        rest = more;
    }
}

/// Debezium takes what lies between the quotes, and undoes no escape.
fn mysql(
    expression: &str,
    column: &ColumnDeclaration,
    encoding: &Encoding,
) -> Option<Datum<'static>> {
    let unquoted = |prefix| expression.strip_prefix(prefix)?.strip_suffix('\'');
    let text = unquoted("'").unwrap_or(expression);
    let is_now = expression.to_ascii_lowercase().starts_with("current_timestamp");
    match (column.ty, encoding) {
        (Type::Uuid | Type::Json, _) | (_, Encoding::Geometry(_)) => None,
        (Type::Timestamp(_), _) if is_now => substitute::zero(encoding),
        (Type::TimestampTz(_), _) if is_now => {
            constant("1970-01-01 00:00:00+00", column.ty, encoding).filter(|_| column.is_required)
        }
        (Type::Date | Type::Timestamp(_) | Type::TimestampTz(_), _)
            if text.starts_with("0000-") =>
        {
            substitute::zero(encoding).filter(|_| column.is_required)
        }
        (Type::TimestampTz(_), _) => constant(&format!("{text}+00"), column.ty, encoding),
        (_, Encoding::Binary(mode)) => Some(value::binary(*mode, unquoted("'")?.into())),
        (_, Encoding::Text(_) | Encoding::Labels(..)) => {
            constant(unquoted("'")?, column.ty, encoding)
        }
        (_, Encoding::WidenedFloat) => text.parse().ok().map(Datum::Double),
        _ => match unquoted("b'") {
            Some(bits) => {
                constant(&u64::from_str_radix(bits, 2).ok()?.to_string(), column.ty, encoding)
            }
            None => constant(text, column.ty, encoding),
        },
    }
}
