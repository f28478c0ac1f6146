//! Statements, and the values that are bound to them.

use std::borrow::Cow;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::StoredColumn;

pub struct Statement {
    /// It is unique in the process, so a connection can cache the prepared statement by it.
    pub id: u64,
    pub sql: String,
    /// The column that each parameter is for, for errors.
    pub columns: Vec<StoredColumn>,
    pub bulk_form: Option<BulkForm>,
}

/// SQL that does the work of a statement for many sets of parameters at once.
pub enum BulkForm {
    /// It is followed by the rows, and inserts them in order.
    Copy(String),
    /// Each parameter is an array. It works in no order, so no row may be named twice.
    Arrays(String),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Parameter<'a> {
    Null,
    Integer(i64),
    Real(f64),
    Text(Cow<'a, str>),
    /// Bytes, as bare hex.
    Hex(Cow<'a, str>),
}

impl Statement {
    pub fn new(sql: String) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        Self { id, sql, columns: Vec::new(), bulk_form: None }
    }
}

impl Parameter<'_> {
    pub(crate) fn into_owned(self) -> Parameter<'static> {
        match self {
            Self::Null => Parameter::Null,
            Self::Integer(number) => Parameter::Integer(number),
            Self::Real(number) => Parameter::Real(number),
            Self::Text(text) => Parameter::Text(Cow::Owned(text.into_owned())),
            Self::Hex(hex) => Parameter::Hex(Cow::Owned(hex.into_owned())),
        }
    }
}

impl<'a> From<&'a str> for Parameter<'a> {
    fn from(text: &'a str) -> Self {
        Parameter::Text(text.into())
    }
}
