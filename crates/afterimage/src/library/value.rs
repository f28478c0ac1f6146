use afterimage_model::{Error, Result};
use rusqlite::types::ValueRef;

/// A parameter or a result, in one of SQLite's storage classes.
#[derive(Clone, Debug, PartialEq)]
#[expect(missing_docs, reason = "the names are SQLite's")]
pub enum Value {
    Null,
    Integer(i64),
    Real(f64),
    Text(String),
    Blob(Vec<u8>),
}

impl Value {
    pub(super) fn read(stored: ValueRef) -> Result<Self> {
        Ok(match stored {
            ValueRef::Null => Value::Null,
            ValueRef::Integer(whole) => Value::Integer(whole),
            ValueRef::Real(real) => Value::Real(real),
            ValueRef::Text(bytes) => {
                Value::Text(String::from_utf8(bytes.into()).map_err(|error| {
                    Error::new("a result has text that is not UTF-8")
                        .with_cause(error)
                        .fix("CAST it AS BLOB")
                })?)
            }
            ValueRef::Blob(bytes) => Value::Blob(bytes.into()),
        })
    }

    pub(super) fn parameter(&self) -> ValueRef<'_> {
        match self {
            Value::Null => ValueRef::Null,
            Value::Integer(whole) => ValueRef::Integer(*whole),
            Value::Real(real) => ValueRef::Real(*real),
            Value::Text(text) => ValueRef::Text(text.as_bytes()),
            Value::Blob(bytes) => ValueRef::Blob(bytes),
        }
    }
}

macro_rules! convert {
    ($($from:ty => $class:ident),*) => {$(
        impl From<$from> for Value {
            fn from(value: $from) -> Self {
                Value::$class(value.into())
            }
        }
    )*};
}

convert!(i64 => Integer, f64 => Real, &str => Text, String => Text, &[u8] => Blob, Vec<u8> => Blob);

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Value::Null, Into::into)
    }
}
