//! Gives each column a type, and spells its values.
//!
//! SQLite lets any column hold anything. A SQLite target does too, and is sent each value with its
//! storage class. Other targets get the type that the declaration suggests, where the rows bear
//! it out, and otherwise text in the same mixed spelling.

use std::fmt::Write;

use afterimage_model::{Affinity, Cell, Column, Result, Row, Type, push_hex};
use afterimage_sql::{Dialect, Parameter};
use rusqlite::Connection;
use rusqlite::types::{Value, ValueRef};
use serde::{Deserialize, Serialize};

use super::shape::{Declared, Shape};
use crate::connection::explain;
use crate::dialect::Sqlite;
use crate::{mixed, values};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct CarriedColumn {
    pub column: Column,
    pub affinity: Affinity,
    pub is_mixed: bool,
    /// Where the log has its values, from 0.
    pub slot: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Typing {
    ForSqlite,
    ForOthers,
}

impl Typing {
    /// `has_strays` is whether any row holds another type than the one declared.
    pub fn carried(self, declared: &Declared, slot: usize, has_strays: bool) -> CarriedColumn {
        let affinity = declared.affinity();
        let (ty, is_mixed) = match self {
            _ if declared.is_rowid => (Type::BigInt, false),
            Typing::ForSqlite => (Type::Mixed(affinity), true),
            _ if has_strays || stray_test(declared).is_none() => (Type::Text(None), true),
            _ => (declared.suggests, false),
        };
        let nullable = !declared.is_required && !declared.is_rowid;
        let column = Column { nullable, ..Column::new(&declared.name, ty) };
        CarriedColumn { column, affinity, is_mixed, slot }
    }

    /// Unless the target is SQLite, this reads the whole table to find values of other types.
    pub fn columns(self, connection: &Connection, shape: &Shape) -> Result<Vec<CarriedColumn>> {
        let columns = &shape.layout.columns;
        let mut strays = vec![false; columns.len()];
        if self == Typing::ForOthers {
            let any = |column| format!("max({}) IS 1", stray_test(column).unwrap_or("0".into()));
            let (tests, table) = (super::join(columns.iter().map(any), ", "), shape.relation());
            let read = |row: &rusqlite::Row| (0..columns.len()).map(|at| row.get(at)).collect();
            let found = connection.query_row(&format!("SELECT {tests} FROM {table}"), [], read);
            strays = found.map_err(|error| explain(error).at(&shape.name))?;
        }
        Ok(columns.iter().enumerate().map(|(at, it)| self.carried(it, at, strays[at])).collect())
    }
}

/// SQL that finds a value outside the suggested type. `None` if no type is suggested.
fn stray_test(declared: &Declared) -> Option<String> {
    let name = Sqlite::quote(&declared.name);
    let classes = match declared.suggests {
        Type::Boolean => return Some(format!("{name} NOT IN (0, 1)")),
        Type::BigInt => "'integer'",
        Type::Double => "'real'",
        Type::Decimal(_) => "'integer', 'real'",
        Type::Text(_) => "'text'",
        Type::Binary => "'blob'",
        _ => return None,
    };
    Some(format!("typeof({name}) NOT IN ('null', {classes})"))
}

/// The value as the table gives it back. A trigger may see it before it is stored, when a whole
/// REAL can still be an integer.
pub(super) fn as_stored(affinity: Affinity, value: ValueRef<'_>) -> ValueRef<'_> {
    match (affinity, value) {
        (Affinity::Real, ValueRef::Integer(whole)) => ValueRef::Real(whole as f64),
        _ => value,
    }
}

impl CarriedColumn {
    /// Its value among a row's, which are given by slot.
    pub fn value_in<'a>(&self, values: &[ValueRef<'a>]) -> ValueRef<'a> {
        as_stored(self.affinity, values.get(self.slot).copied().unwrap_or(ValueRef::Null))
    }

    pub fn push(&self, value: ValueRef, row: &mut Row) -> Result<(), Misfit> {
        if value == ValueRef::Null {
            row.push(Cell::Null);
            return Ok(());
        }
        row.push_with(|out| match self.is_mixed {
            true => write_mixed(self.affinity, value, out),
            false => write_typed(self.column.ty, value, out),
        })
    }
}

pub(super) fn write_mixed(
    affinity: Affinity,
    value: ValueRef,
    out: &mut String,
) -> Result<(), Misfit> {
    match value {
        ValueRef::Null => {}
        ValueRef::Integer(whole) => _ = write!(out, "{whole}"),
        ValueRef::Real(real) => mixed::write_real(real, out),
        ValueRef::Text(bytes) => mixed::write_text(affinity, text(bytes)?, out),
        ValueRef::Blob(bytes) => mixed::write_blob(bytes, out),
    }
    Ok(())
}

/// The value that [`write_mixed`] spells so.
pub(super) fn mixed_value(affinity: Affinity, spelled: &str) -> Value {
    match mixed::read(affinity, spelled) {
        Parameter::Null => Value::Null,
        Parameter::Integer(whole) => Value::Integer(whole),
        Parameter::Real(real) => Value::Real(real),
        Parameter::Text(text) => Value::Text(text.into_owned()),
        Parameter::Hex(hex) => Value::Blob(values::bytes(&hex)),
    }
}

fn write_typed(ty: Type, value: ValueRef, out: &mut String) -> Result<(), Misfit> {
    match (ty, value) {
        (Type::BigInt | Type::Decimal(_), ValueRef::Integer(whole)) => _ = write!(out, "{whole}"),
        (Type::Boolean, ValueRef::Integer(flag @ (0 | 1))) => _ = write!(out, "{}", flag == 1),
        (Type::Decimal(_), ValueRef::Real(real)) if real.is_finite() => _ = write!(out, "{real}"),
        (Type::Double | Type::Decimal(_), ValueRef::Real(real)) => mixed::write_real(real, out),
        (Type::Text(_), ValueRef::Text(bytes)) => out.push_str(text(bytes)?),
        (Type::Binary, ValueRef::Blob(bytes)) => push_hex(out, bytes),
        (_, ValueRef::Null | ValueRef::Integer(_)) => return Err(Misfit::Class("an integer")),
        (_, ValueRef::Real(_)) => return Err(Misfit::Class("a real")),
        (_, ValueRef::Text(_)) => return Err(Misfit::Class("text")),
        (_, ValueRef::Blob(_)) => return Err(Misfit::Class("a blob")),
    }
    Ok(())
}

/// Why a column cannot carry a value.
#[derive(Clone, Copy)]
pub(super) enum Misfit {
    /// It has this storage class, which the column's type does not allow.
    Class(&'static str),
    NotUtf8,
}

fn text(bytes: &[u8]) -> Result<&str, Misfit> {
    str::from_utf8(bytes).map_err(|_| Misfit::NotUtf8)
}
