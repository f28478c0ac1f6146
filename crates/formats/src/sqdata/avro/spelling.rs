//! Spells a decoded image as the flat JSON object that every reader's tables take.

use std::io::Write;

use afterimage_model::{Column, Digits, Result, Type};
use apache_avro::types::Value;
use jiff::SignedDuration;
use jiff::civil::DateTime;
use num_bigint::BigInt;

use super::datum::EPOCH;
use crate::sqdata::json::push_string;
use crate::sqdata::reader::malformed;

const MICROSECONDS_IN_A_DAY: i64 = 86_400_000_000;

pub fn without_union(value: &Value) -> &Value {
    match value {
        Value::Union(_, inner) => inner,
        other => other,
    }
}

/// `None` for a null image.
pub fn image(value: &Value, columns: &[Column]) -> Result<Option<String>> {
    let fields = match without_union(value) {
        Value::Null => return Ok(None),
        Value::Record(fields) if fields.len() == columns.len() => fields,
        _ => return Err(malformed("an image is not a record of the table's columns")),
    };
    let mut out = vec![b'{'];
    for ((_, value), column) in fields.iter().zip(columns) {
        push_string(&mut out, &column.name);
        out.push(b':');
        push_value(&mut out, without_union(value), column.ty).ok_or_else(|| {
            malformed(format!("column {} is out of range for {}", column.name, column.ty))
        })?;
        out.push(b',');
    }
    out.pop_if(|last| *last == b',');
    out.push(b'}');
    String::from_utf8(out).map(Some).map_err(malformed)
}

fn push_value(out: &mut Vec<u8>, value: &Value, ty: Type) -> Option<()> {
    let from_millis = |millis: i64| moment(millis.checked_mul(1000)?);
    let clock = |micros| {
        moment(micros).filter(|_| (0..MICROSECONDS_IN_A_DAY).contains(&micros)).map(|it| it.time())
    };
    let written = match value {
        Value::String(text) | Value::Enum(_, text) => {
            push_string(out, text);
            Ok(())
        }
        Value::Null => write!(out, "null"),
        Value::Boolean(truth) => write!(out, "{truth}"),
        Value::Int(number) => write!(out, "{number}"),
        Value::Long(number)
        | Value::TimestampNanos(number)
        | Value::LocalTimestampNanos(number) => {
            write!(out, "{number}")
        }
        Value::Float(number) => write!(out, "\"{number:?}\""),
        Value::Double(number) => write!(out, "\"{number:?}\""),
        Value::Uuid(uuid) => write!(out, "\"{uuid}\""),
        Value::Bytes(bytes) | Value::Fixed(_, bytes) => {
            out.push(b'"');
            bytes.iter().try_for_each(|byte| write!(out, "{byte:02X}")).ok()?;
            write!(out, "\"")
        }
        Value::Decimal(decimal) => {
            let Type::Decimal(Some(Digits { scale, .. })) = ty else { return None };
            write!(out, "\"{}\"", scaled(&decimal.clone().into(), scale.into()))
        }
        Value::Date(days) => {
            write!(
                out,
                "\"{}\"",
                moment(i64::from(*days).checked_mul(MICROSECONDS_IN_A_DAY)?)?.date()
            )
        }
        Value::TimeMillis(millis) => write!(out, "\"{}\"", clock(i64::from(*millis) * 1000)?),
        Value::TimeMicros(micros) => write!(out, "\"{}\"", clock(*micros)?),
        Value::TimestampMillis(millis) | Value::LocalTimestampMillis(millis) => {
            write!(out, "\"{}\"", from_millis(*millis)?)
        }
        Value::TimestampMicros(micros) | Value::LocalTimestampMicros(micros) => {
            write!(out, "\"{}\"", moment(*micros)?)
        }
        _ => return None,
    };
    written.ok()
}

fn moment(microseconds: i64) -> Option<DateTime> {
    EPOCH.checked_add(SignedDuration::from_micros(microseconds)).ok()
}

fn scaled(unscaled: &BigInt, scale: usize) -> String {
    let sign = if *unscaled < BigInt::ZERO { "-" } else { "" };
    let digits = unscaled.magnitude().to_string();
    let digits = "0".repeat((scale + 1).saturating_sub(digits.len())) + &digits;
    let (whole, fraction) = digits.split_at(digits.len() - scale);
    [sign, whole, if scale > 0 { "." } else { "" }, fraction].concat()
}
