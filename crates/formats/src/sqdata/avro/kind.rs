//! The Avro type that holds each of our types, and the reverse.

use afterimage_model::{Digits, Type};
use serde_json::{Value, json};

const MICROSECOND_DIGITS: u8 = 6;

/// The type in whose Avro form values of `ty` are written. It is text if no Avro type is exact.
pub fn carrier(ty: Type) -> Type {
    match ty {
        Type::SmallInt => Type::Integer,
        Type::Decimal(Some(Digits { precision, scale })) if precision >= scale.max(1) => ty,
        Type::Time(..=MICROSECOND_DIGITS) => Type::Time(MICROSECOND_DIGITS),
        Type::Timestamp(..=MICROSECOND_DIGITS) => Type::Timestamp(MICROSECOND_DIGITS),
        Type::TimestampTz(..=MICROSECOND_DIGITS) => Type::TimestampTz(MICROSECOND_DIGITS),
        Type::Boolean | Type::Integer | Type::BigInt | Type::Real | Type::Double => ty,
        Type::Binary | Type::Date | Type::Uuid => ty,
        _ => Type::Text(None),
    }
}

pub fn to_avro(carrier: Type) -> Value {
    let logical = |base: &str, name: &str| json!({"type": base, "logicalType": name});
    match carrier {
        Type::Boolean => json!("boolean"),
        Type::Integer => json!("int"),
        Type::BigInt => json!("long"),
        Type::Real => json!("float"),
        Type::Double => json!("double"),
        Type::Binary => json!("bytes"),
        Type::Decimal(Some(Digits { precision, scale })) => {
            json!({"type": "bytes", "logicalType": "decimal", "precision": precision, "scale": scale})
        }
        Type::Date => logical("int", "date"),
        Type::Time(_) => logical("long", "time-micros"),
        Type::Timestamp(_) => logical("long", "local-timestamp-micros"),
        Type::TimestampTz(_) => logical("long", "timestamp-micros"),
        Type::Uuid => logical("string", "uuid"),
        _ => json!("string"),
    }
}

/// `None` for a type that no column can hold, such as an array.
pub fn from_avro(avro: &Value) -> Option<Type> {
    let avro = without_null(avro)?;
    let base = avro.as_str().or(avro["type"].as_str())?;
    Some(match (avro["logicalType"].as_str().unwrap_or_default(), base) {
        ("decimal", _) => Type::Decimal(Some(Digits {
            precision: avro["precision"].as_u64()?.try_into().ok()?,
            scale: avro["scale"].as_u64().unwrap_or(0).try_into().ok()?,
        })),
        ("uuid", _) => Type::Uuid,
        ("date", "int") => Type::Date,
        ("time-millis", "int") => Type::Time(3),
        ("time-micros", "long") => Type::Time(6),
        ("timestamp-millis", "long") => Type::TimestampTz(3),
        ("timestamp-micros", "long") => Type::TimestampTz(6),
        ("local-timestamp-millis", "long") => Type::Timestamp(3),
        ("local-timestamp-micros", "long") => Type::Timestamp(6),
        (_, "boolean") => Type::Boolean,
        (_, "int") => Type::Integer,
        (_, "long") => Type::BigInt,
        (_, "float") => Type::Real,
        (_, "double") => Type::Double,
        (_, "bytes" | "fixed") => Type::Binary,
        (_, "string" | "enum") => Type::Text(None),
        _ => return None,
    })
}

/// The one type that a union has besides null, or the type itself if it is not a union.
pub fn without_null(avro: &Value) -> Option<&Value> {
    match avro {
        Value::Array(branches) => crate::names::only(branches.iter().filter(|it| *it != "null")),
        other => Some(other),
    }
}
