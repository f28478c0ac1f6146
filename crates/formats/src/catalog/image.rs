//! A row as a message gave it, and its conversion to the table's types.

use std::borrow::Cow;

use afterimage_model::{Cell, Error, ErrorKind, Result, Row, Type};

use super::columns::Columns;
use super::feed_column::FeedColumn;
use super::fraction;
use crate::json;
use crate::names::excerpt;

/// A column's name, with its value unless that is NULL.
pub type NamedValue<'a> = (Cow<'a, str>, Option<Cow<'a, str>>);

/// Values in the order of the table's columns, whatever order they came in.
#[derive(Default)]
pub struct Image<'a> {
    values: Vec<Value<'a>>,
    text_bytes: usize,
}

#[derive(Clone)]
enum Value<'a> {
    Absent,
    Null,
    Text(Cow<'a, str>),
    /// A MySQL `TIME` that is negative or longer than a day, and so is no time of day.
    Duration(Cow<'a, str>),
}

impl<'a> Image<'a> {
    /// Adds to `columns` those that it lacks.
    pub(super) fn from_json(json: &'a str, columns: &mut Columns) -> serde_json::Result<Self> {
        let mut image = Self { values: Vec::with_capacity(columns.list().len()), text_bytes: 0 };
        let mut previous = None;
        json::for_each_member(json, |name, value| {
            let position = columns.member(name, previous).map_err(|it| it.on_one_line())?;
            previous = Some(position);
            if image.has(position) {
                return Err(format!("member {} comes twice", excerpt(name)));
            }
            image.put(position, value);
            Ok(())
        })?;
        Ok(image)
    }

    /// Adds to `columns` those that it lacks.
    pub(super) fn from_fields(
        fields: impl IntoIterator<Item = NamedValue<'a>>,
        columns: &mut Columns,
    ) -> Result<Self> {
        let mut image = Self { values: Vec::with_capacity(columns.list().len()), text_bytes: 0 };
        let mut previous = None;
        for (name, value) in fields {
            let position = columns.member(&name, previous)?;
            previous = Some(position);
            if image.has(position) {
                let message = format!("{}: column {} comes twice", columns.table, excerpt(&name));
                return Err(Error::new(message).fix("have the producer name each column once"));
            }
            image.put(position, value);
        }
        Ok(image)
    }

    #[inline]
    pub fn has(&self, position: usize) -> bool {
        !matches!(self.values.get(position), None | Some(Value::Absent))
    }

    /// Gives a column its value, which is `None` for null.
    #[inline]
    pub fn put(&mut self, position: usize, value: Option<Cow<'a, str>>) {
        self.text_bytes += value.as_deref().map_or(0, str::len);
        self.set(position, value.map_or(Value::Null, Value::Text));
    }

    /// Gives a time column a value that is no time of day, and so is not checked as one.
    pub fn put_duration(&mut self, position: usize, value: Cow<'a, str>) {
        self.set(position, Value::Duration(value));
    }

    #[inline]
    fn set(&mut self, position: usize, value: Value<'a>) {
        match self.values.get_mut(position) {
            Some(slot) => *slot = value,
            None => {
                self.values.resize(position, Value::Absent);
                self.values.push(value);
            }
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    /// With `is_optional`, a value outside the key that cannot be cleaned is left out.
    pub(super) fn typed_row(
        &self,
        columns: &[FeedColumn],
        key: &[usize],
        fraction_digits: Option<usize>,
        is_optional: bool,
    ) -> Result<Row> {
        let mut row = Row::with_capacity(self.values.len(), self.text_bytes);
        for (position, (value, column)) in self.values.iter().zip(columns).enumerate() {
            let Cell::Value(text) = value.cell() else {
                row.push(value.cell());
                continue;
            };
            let text = match (fraction_digits, column.stated().ty) {
                (Some(digits), Type::Time(_) | Type::Timestamp(_) | Type::TimestampTz(_)) => {
                    fraction::cut(text, digits)
                }
                _ => text.into(),
            };
            if let Value::Duration(_) = value {
                row.push(Cell::Value(&text));
                continue;
            }
            let name = &column.definition().name;
            let is_key = key.contains(&position);
            match column.cell_in(&text, is_key) {
                Ok(cell) => row.push(cell.as_deref().map_or(Cell::Null, Cell::Value)),
                Err(_) if is_optional && !is_key && column.is_cleaned() => row.push(Cell::Absent),
                Err(error) => {
                    return Err(error
                        .with_kind(ErrorKind::Rejected)
                        .at(format_args!("column {name}")));
                }
            }
        }
        Ok(row)
    }

    /// The row as it came, to name it in an error.
    pub(super) fn raw_row(&self) -> Row {
        self.values.iter().map(Value::cell).collect()
    }
}

impl Value<'_> {
    fn cell(&self) -> Cell<'_> {
        match self {
            Value::Absent => Cell::Absent,
            Value::Null => Cell::Null,
            Value::Text(text) | Value::Duration(text) => Cell::Value(text),
        }
    }
}
