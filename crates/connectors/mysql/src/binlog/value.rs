//! One value of a row, as the log stores it.

use std::borrow::Cow;

use afterimage_model::{Digits, Result};

use super::bytes::Bytes;
use super::compression::inflate;
use super::temporal::Moment;
use super::{json, numbers, temporal};

/// A number is the width of the value, or of its length, or else its digits of fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    Integer(u8),
    Float,
    Double,
    Decimal(Digits),
    Bit(u8),
    Year,
    Date,
    Time(u8),
    Datetime(u8),
    Timestamp(u8),
    Enum(u8),
    Set(u8),
    Bytes(u8),
    Compressed(u8),
    Geometry(u8),
    Json(u8),
}

pub enum Value<'a> {
    /// The log's word on the sign varies with the server, so both readings are given.
    Integer {
        signed: i64,
        unsigned: u64,
    },
    Float(f32),
    Double(f64),
    /// A decimal, a time or JSON, in its canonical spelling.
    Spelled(String),
    Moment(Moment),
    /// From 1. 0 is the empty text that stands for an invalid label.
    Enum(usize),
    /// A bit for each label.
    Set(u64),
    Bytes(Cow<'a, [u8]>),
}

impl Storage {
    pub(super) fn read<'a>(self, row: &mut Bytes<'a>) -> Result<Value<'a>> {
        let natural = |unsigned: u64| Value::Integer { signed: unsigned as i64, unsigned };
        Ok(match self {
            Storage::Integer(width) => {
                let (unsigned, spare) = (row.little(width.into())?, 64 - 8 * width);
                Value::Integer { signed: ((unsigned << spare) as i64) >> spare, unsigned }
            }
            Storage::Float => Value::Float(f32::from_bits(row.little(4)? as u32)),
            Storage::Double => Value::Double(f64::from_bits(row.little(8)?)),
            Storage::Decimal(digits) => Value::Spelled(numbers::decimal(row, digits)?),
            Storage::Bit(width) => natural(row.big(width.into())?),
            Storage::Year => {
                natural(row.little(1).map(|year| if year == 0 { 0 } else { 1900 + year })?)
            }
            Storage::Date => Value::Moment(temporal::date(row)?),
            Storage::Time(digits) => Value::Spelled(temporal::time(row, digits)?),
            Storage::Datetime(digits) => Value::Moment(temporal::datetime(row, digits)?),
            Storage::Timestamp(digits) => Value::Moment(temporal::timestamp(row, digits)?),
            Storage::Enum(width) => Value::Enum(row.little(width.into())? as usize),
            Storage::Set(width) => Value::Set(row.little(width.into())?),
            Storage::Bytes(width) | Storage::Geometry(width) => {
                Value::Bytes(row.counted(width.into())?.into())
            }
            Storage::Compressed(width) => Value::Bytes(match row.counted(width.into())? {
                [0, plain @ ..] | plain @ [] => plain.into(),
                packed => inflate(packed)?.into(),
            }),
            Storage::Json(width) => Value::Spelled(json::text(row.counted(width.into())?)?),
        })
    }
}
