//! One column of a row group: its Parquet type, and the values that have come so far.

use std::mem::take;

use afterimage_model::{Cell, Column, Digits, Error, Result, Type, push_from_hex};
use bytes::Bytes;
use parquet::basic::{LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::column::writer::ColumnWriter;
use parquet::data_type::ByteArray;
use parquet::errors::ParquetError;
use parquet::schema::types::Type as Field;
use serde_json::json;

use super::value;
use crate::debezium::calendar::Unit;
use crate::names::excerpt;

/// Readers turn a wider decimal into a float, or refuse it.
const MOST_DIGITS: u16 = 38;
const FIXED_BYTES: usize = 16;

pub struct ColumnBuffer {
    name: String,
    /// With no more digits than readers keep, and [`Type::Text`] for whatever is written as text.
    ty: Type,
    values: Values,
    /// For each row, 1 if it has a value and 0 for NULL.
    levels: Vec<i16>,
}

enum Values {
    Boolean(Vec<bool>),
    Int32(Vec<i32>),
    Int64(Vec<i64>),
    Float(Vec<f32>),
    Double(Vec<f64>),
    /// Each has [`FIXED_BYTES`].
    Fixed(Vec<u8>),
    /// All run together, and where each ends.
    Bytes(Vec<u8>, Vec<usize>),
}

fn unit_of(digits: u8) -> (Unit, TimeUnit) {
    if digits <= 6 { (Unit::Micro, TimeUnit::MICROS) } else { (Unit::Nano, TimeUnit::NANOS) }
}

impl ColumnBuffer {
    pub fn new(column: &Column) -> Self {
        let ty = match column.ty {
            Type::Decimal(Some(Digits { precision, scale }))
                if precision.max(scale) <= MOST_DIGITS =>
            {
                Type::Decimal(Some(Digits { precision: precision.max(scale).max(1), scale }))
            }
            Type::Decimal(_) | Type::Untyped | Type::Char(_) | Type::Other | Type::Mixed(_) => {
                Type::Text(None)
            }
            ty => ty,
        };
        let values = match ty {
            Type::Boolean => Values::Boolean(Vec::new()),
            Type::SmallInt | Type::Integer | Type::Date => Values::Int32(Vec::new()),
            Type::Decimal(Some(Digits { precision: ..=9, .. })) => Values::Int32(Vec::new()),
            Type::Decimal(Some(Digits { precision: ..=18, .. })) => Values::Int64(Vec::new()),
            Type::BigInt | Type::Time(_) | Type::Timestamp(_) | Type::TimestampTz(_) => {
                Values::Int64(Vec::new())
            }
            Type::Real => Values::Float(Vec::new()),
            Type::Double => Values::Double(Vec::new()),
            Type::Decimal(_) | Type::Uuid => Values::Fixed(Vec::new()),
            _ => Values::Bytes(Vec::new(), Vec::new()),
        };
        Self { name: column.name.clone(), ty, values, levels: Vec::new() }
    }

    /// Every column is optional, since a delete or a truncate has only some.
    pub fn field(&self) -> Result<Field, ParquetError> {
        let physical = match self.values {
            Values::Boolean(_) => Physical::BOOLEAN,
            Values::Int32(_) => Physical::INT32,
            Values::Int64(_) => Physical::INT64,
            Values::Float(_) => Physical::FLOAT,
            Values::Double(_) => Physical::DOUBLE,
            Values::Fixed(_) => Physical::FIXED_LEN_BYTE_ARRAY,
            Values::Bytes(..) => Physical::BYTE_ARRAY,
        };
        let mut field = Field::primitive_type_builder(&self.name, physical);
        if physical == Physical::FIXED_LEN_BYTE_ARRAY {
            field = field.with_length(FIXED_BYTES as i32);
        }
        let logical = match self.ty {
            Type::SmallInt => Some(LogicalType::integer(16, true)),
            Type::Decimal(Some(Digits { precision, scale })) => {
                field = field.with_precision(precision.into()).with_scale(scale.into());
                Some(LogicalType::decimal(scale.into(), precision.into()))
            }
            Type::Date => Some(LogicalType::Date),
            Type::Time(digits) => Some(LogicalType::time(false, unit_of(digits).1)),
            Type::Timestamp(digits) => Some(LogicalType::timestamp(false, unit_of(digits).1)),
            Type::TimestampTz(digits) => Some(LogicalType::timestamp(true, unit_of(digits).1)),
            Type::Uuid => Some(LogicalType::Uuid),
            Type::Json => Some(LogicalType::Json),
            Type::Text(_) => Some(LogicalType::String),
            _ => None,
        };
        field.with_logical_type(logical).with_repetition(Repetition::OPTIONAL).build()
    }

    #[inline]
    pub fn push(&mut self, cell: Cell) -> Result<()> {
        self.levels.push(cell.value().is_some().into());
        let Some(text) = cell.value() else { return Ok(()) };
        self.push_value(text).ok_or_else(|| self.refuse(text))
    }

    #[inline]
    fn push_value(&mut self, text: &str) -> Option<()> {
        match (&mut self.values, self.ty) {
            (Values::Bytes(bytes, ends), ty) => {
                match ty {
                    Type::Binary => push_from_hex(bytes, text)?,
                    _ => bytes.extend_from_slice(text.as_bytes()),
                }
                ends.push(bytes.len());
            }
            (Values::Boolean(values), _) => values.push(text.parse().ok()?),
            (Values::Float(values), _) => values.push(text.parse().ok()?),
            (Values::Double(values), _) => values.push(text.parse().ok()?),
            (Values::Int32(values), ty) => values.push(number(ty, text)?.try_into().ok()?),
            (Values::Int64(values), ty) => values.push(number(ty, text)?.try_into().ok()?),
            (Values::Fixed(bytes), Type::Uuid) => {
                bytes.extend(uuid::Uuid::try_parse(text).ok()?.as_bytes())
            }
            (Values::Fixed(bytes), ty) => bytes.extend(number(ty, text)?.to_be_bytes()),
        }
        Some(())
    }

    #[cold]
    fn refuse(&self, text: &str) -> Error {
        let Self { name, ty, .. } = self;
        let is_plain = name.starts_with(char::is_alphabetic)
            && name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_');
        let (key, column) = match is_plain {
            true => (name.clone(), name.clone()),
            false => (json!(name).to_string(), format!("\"{}\"", name.replace('"', "\"\""))),
        };
        let cast = json!(format!("CAST({column} AS text)"));
        Error::rejected(format!("column {name}: Parquet's {ty} cannot hold {}", excerpt(text))).fix(
            format!("send the column as text, with a rule that has mask = {{ {key} = {cast} }}"),
        )
    }

    pub fn is_empty(&self) -> bool {
        self.levels.is_empty()
    }

    #[inline]
    pub fn heap_bytes(&self) -> usize {
        fn of<T>(values: &Vec<T>) -> usize {
            values.capacity() * size_of::<T>()
        }
        of(&self.levels)
            + match &self.values {
                Values::Boolean(values) => of(values),
                Values::Int32(values) => of(values),
                Values::Int64(values) => of(values),
                Values::Float(values) => of(values),
                Values::Double(values) => of(values),
                Values::Fixed(bytes) => of(bytes),
                Values::Bytes(bytes, ends) => of(bytes) + of(ends),
            }
    }

    /// Leaves it empty. `writer` is for its own [field](ColumnBuffer::field).
    pub fn write_to(&mut self, writer: &mut ColumnWriter) -> Result<(), ParquetError> {
        let levels = take(&mut self.levels);
        let levels = Some(&levels[..]);
        let written = match (&mut self.values, writer) {
            (Values::Boolean(it), ColumnWriter::BoolColumnWriter(to)) => {
                to.write_batch(&take(it), levels, None)
            }
            (Values::Int32(it), ColumnWriter::Int32ColumnWriter(to)) => {
                to.write_batch(&take(it), levels, None)
            }
            (Values::Int64(it), ColumnWriter::Int64ColumnWriter(to)) => {
                to.write_batch(&take(it), levels, None)
            }
            (Values::Float(it), ColumnWriter::FloatColumnWriter(to)) => {
                to.write_batch(&take(it), levels, None)
            }
            (Values::Double(it), ColumnWriter::DoubleColumnWriter(to)) => {
                to.write_batch(&take(it), levels, None)
            }
            (Values::Fixed(bytes), ColumnWriter::FixedLenByteArrayColumnWriter(to)) => {
                let ends = (FIXED_BYTES..=bytes.len()).step_by(FIXED_BYTES);
                to.write_batch(
                    &Vec::from_iter(split(take(bytes), ends).map(Into::into)),
                    levels,
                    None,
                )
            }
            (Values::Bytes(bytes, ends), ColumnWriter::ByteArrayColumnWriter(to)) => {
                to.write_batch(&Vec::from_iter(split(take(bytes), take(ends))), levels, None)
            }
            _ => {
                Err(ParquetError::General(format!("{} has the writer of another type", self.name)))
            }
        };
        written.map(drop)
    }
}

fn split(bytes: Vec<u8>, ends: impl IntoIterator<Item = usize>) -> impl Iterator<Item = ByteArray> {
    let (bytes, mut start) = (Bytes::from(bytes), 0);
    ends.into_iter().map(move |end| bytes.slice(std::mem::replace(&mut start, end)..end).into())
}

/// The integer that stands for a value of this type.
#[inline]
fn number(ty: Type, text: &str) -> Option<i128> {
    match ty {
        Type::Decimal(Some(digits)) => value::unscaled(text, digits),
        Type::Date => value::date(text),
        Type::Time(digits) => value::time(text, unit_of(digits).0),
        Type::Timestamp(digits) | Type::TimestampTz(digits) => {
            value::timestamp(text, unit_of(digits).0)
        }
        Type::SmallInt => text.parse::<i16>().ok().map(Into::into),
        _ => text.parse::<i64>().ok().map(Into::into),
    }
}
