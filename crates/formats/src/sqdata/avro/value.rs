//! Turns the values that the Avro library decodes into the text of cells.

use std::borrow::Cow;

use afterimage_model::{Column, Digits, Result, Type, in_hex};
use apache_avro::types::Value;
use jiff::SignedDuration;
use jiff::civil::DateTime;

use super::datum::EPOCH;
use super::description::TableDescription;
use crate::decimal;
use crate::input::limits::check_occurrences;
use crate::json::is_number;
use crate::nested::message::{Datum, Member};
use crate::sqdata::AFTER_IMAGE;
use crate::sqdata::incoming::{RawImage, malformed};

const MICROSECONDS_IN_A_DAY: i64 = 86_400_000_000;

pub fn without_union(value: &Value) -> &Value {
    match value {
        Value::Union(_, inner) => inner,
        other => other,
    }
}

/// Returns `None` for a null image.
pub fn image<'a>(
    value: &'a Value,
    description: &'a TableDescription,
    field: &str,
) -> Result<Option<RawImage<'a>>> {
    if let Some(specimen) = description.specimen(field).filter(|it| it.is_nested()) {
        let image = Some(datum(value, specimen, field)?).filter(|it| *it != Datum::Null);
        return Ok(image.map(RawImage::Nested));
    }
    let columns = if field == AFTER_IMAGE { &description.after } else { &description.before };
    let values = match without_union(value) {
        Value::Null => return Ok(None),
        Value::Record(values) if values.len() == columns.len() => values,
        _ => return Err(malformed("an image is not a record of the table's columns")),
    };
    let mut fields = Vec::with_capacity(columns.len());
    for ((_, value), Column { name, ty, .. }) in values.iter().zip(columns) {
        let out_of_range = || malformed(format!("column {name} is out of range for {ty}"));
        let cell = match without_union(value) {
            Value::Null => None,
            value => Some(text(value, *ty).ok_or_else(out_of_range)?),
        };
        fields.push((name.into(), cell));
    }
    Ok(Some(RawImage::Fields(fields)))
}

/// A value with the members and the types of `specimen`. `name` is for errors.
pub fn datum<'a>(value: &'a Value, specimen: &'a Datum, name: &str) -> Result<Datum<'a>> {
    Ok(match (without_union(value), specimen) {
        (Value::Null, _) => Datum::Null,
        (Value::Record(values), Datum::Object(members)) if values.len() == members.len() => {
            let member = |((_, value), (name, specimen)): (&'a (String, Value), &'a Member)| {
                Ok((Cow::Borrowed(&**name), datum(value, specimen, name)?))
            };
            Datum::Object(values.iter().zip(members).map(member).collect::<Result<_>>()?)
        }
        (Value::Array(items), Datum::Array(specimens)) => {
            check_occurrences(items.len())?;
            let items = items.iter().map(|item| datum(item, &specimens[0], name));
            Datum::Array(items.collect::<Result<_>>()?)
        }
        (value, Datum::Typed(ty)) => {
            let text = text(value, *ty)
                .ok_or_else(|| malformed(format!("column {name} is out of range for {ty}")))?;
            let is_bare = *ty == Type::Boolean || ty.is_number() && is_number(&text);
            if is_bare { Datum::Bare(text) } else { Datum::Text(text) }
        }
        _ => return Err(malformed(format!("{name} is not what its schema says"))),
    })
}

fn text(value: &Value, ty: Type) -> Option<Cow<'_, str>> {
    let time = |micros| {
        let is_in_a_day = (0..MICROSECONDS_IN_A_DAY).contains(&micros);
        Some(timestamp(micros).filter(|_| is_in_a_day)?.time().to_string())
    };
    Some(Cow::Owned(match value {
        Value::String(text) | Value::Enum(_, text) => return Some(text.into()),
        Value::Boolean(truth) => truth.to_string(),
        Value::Int(number) => number.to_string(),
        Value::Long(number)
        | Value::TimestampNanos(number)
        | Value::LocalTimestampNanos(number) => number.to_string(),
        Value::Float(number) => format!("{number:?}"),
        Value::Double(number) => format!("{number:?}"),
        Value::Uuid(uuid) => uuid.to_string(),
        Value::Bytes(bytes) | Value::Fixed(_, bytes) => in_hex(bytes),
        Value::Decimal(unscaled) => {
            let Type::Decimal(Some(Digits { scale, .. })) = ty else { return None };
            decimal::from_unscaled(&unscaled.clone().into(), scale.into())?
        }
        Value::Date(days) => {
            timestamp(i64::from(*days).checked_mul(MICROSECONDS_IN_A_DAY)?)?.date().to_string()
        }
        Value::TimeMillis(millis) => time(i64::from(*millis) * 1000)?,
        Value::TimeMicros(micros) => time(*micros)?,
        Value::TimestampMillis(millis) | Value::LocalTimestampMillis(millis) => {
            timestamp(millis.checked_mul(1000)?)?.to_string()
        }
        Value::TimestampMicros(micros) | Value::LocalTimestampMicros(micros) => {
            timestamp(*micros)?.to_string()
        }
        _ => return None,
    }))
}

fn timestamp(microseconds: i64) -> Option<DateTime> {
    EPOCH.checked_add(SignedDuration::from_micros(microseconds)).ok()
}
