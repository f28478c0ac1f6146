//! Values as the plain text of Kafka Connect's `StringConverter` and of its headers.

use num_bigint::BigInt;

use super::json::{self, java_float};
use crate::debezium::DECIMAL;
use crate::debezium::compatible::connect::{Datum, Schema};

/// As `StringConverter` writes it: `7`, or `Struct{hall=2,num=7}`.
pub fn push_plain(out: &mut String, schema: &Schema, datum: &Datum) {
    match datum {
        Datum::Struct(members) => {
            out.push_str("Struct");
            let members = schema.fields().iter().zip(members);
            let present = members.filter(|(_, it)| !matches!(it, Datum::Null));
            json::push_list(out, ['{', '}'], present, |out, ((name, schema), it)| {
                out.extend([name, "="]);
                push_plain(out, schema, it);
            });
        }
        Datum::Text(text) => out.push_str(text),
        Datum::Float(it) => out.push_str(&java_float(*it)),
        Datum::Double(it) => out.push_str(&java_float(*it)),
        _ => {
            let start = out.len();
            json::push_nested(out, schema, datum, &push_decimal);
            if out[start..].starts_with('"') {
                out.remove(start);
                out.pop();
            }
        }
    }
}

/// As `SimpleHeaderConverter` writes it: a struct is JSON, and anything else is plain.
pub fn header(schema: &Schema, datum: &Datum) -> Vec<u8> {
    let mut out = String::new();
    match datum {
        Datum::Null => {}
        Datum::Struct(_) => json::push_nested(&mut out, schema, datum, &push_decimal),
        _ => push_plain(&mut out, schema, datum),
    }
    out.into_bytes()
}

/// Appends the number that a `Decimal` stands for, and says whether it was one.
fn push_decimal(out: &mut String, schema: &Schema, datum: &Datum) -> bool {
    let (Datum::Bytes(bytes), Some(DECIMAL)) = (datum, schema.name.as_deref()) else {
        return false;
    };
    let scale = schema.parameter("scale").and_then(|it| it.parse().ok()).unwrap_or(0);
    let number = crate::decimal::from_unscaled(&BigInt::from_signed_bytes_be(bytes), scale);
    number.map(|number| out.push_str(&number)).is_some()
}
