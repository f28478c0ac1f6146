//! Turns the values that the Avro library decodes into the text of cells.

use std::borrow::Cow;

use afterimage_model::{Column, Digits, Result, Type, in_hex};
use apache_avro::types::Value;
use jiff::SignedDuration;
use jiff::civil::DateTime;

use super::datum::EPOCH;
use crate::decimal;
use crate::sqdata::incoming::{RawImage, malformed};

const MICROSECONDS_IN_A_DAY: i64 = 86_400_000_000;

pub fn without_union(value: &Value) -> &Value {
    match value {
        Value::Union(_, inner) => inner,
        other => other,
    }
}

/// Returns `None` for a null image.
pub fn image<'a>(value: &'a Value, columns: &'a [Column]) -> Result<Option<RawImage<'a>>> {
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
