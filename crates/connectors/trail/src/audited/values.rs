//! SQLite's values, on their way through the log into cells.
//!
//! A column has the type that it declares until a value of another kind is met. From then on it is
//! mixed, so the application is refused nothing and no value is changed.

use std::fmt::Write;

use afterimage_model::{Affinity, Cell, Row, Table, Type, push_hex};
use afterimage_sqlite::mixed::{write_real, write_text};
use rusqlite::functions::Context;
use rusqlite::types::ValueRef;

use crate::format::put_cell;

/// By SQLite's rules for affinity.
pub(super) fn declared_type(declared: &str, is_strict: bool) -> Type {
    match afterimage_sqlite::declared_type(declared) {
        ty @ (Type::BigInt | Type::Text(_) | Type::Binary | Type::Double) => ty,
        ty if ty == Type::Untyped || is_strict => Type::Mixed(Affinity::Blob),
        _ => Type::Mixed(Affinity::Numeric),
    }
}

pub(super) fn mixed(ty: Type) -> Type {
    Type::Mixed(match ty {
        Type::BigInt => Affinity::Integer,
        Type::Double => Affinity::Real,
        Type::Text(_) => Affinity::Text,
        Type::Mixed(affinity) => affinity,
        _ => Affinity::Blob,
    })
}

/// Keeps mixed the columns that were so in an earlier definition.
pub(super) fn inherit(table: &mut Table, earlier: &Table) {
    for column in &mut table.columns {
        if earlier.column(&column.name).is_some_and(|was| was.ty == mixed(column.ty)) {
            column.ty = mixed(column.ty);
        }
    }
}

/// The SQL function that appends values to a logged row, each after a letter for its kind.
pub(super) fn log_row(context: &Context) -> rusqlite::Result<Vec<u8>> {
    let mut values = (0..context.len()).map(|at| context.get_raw(at));
    let mut row = values.next().and_then(|start| start.as_blob().ok()).unwrap_or_default().to_vec();
    let mut cell = String::new();
    for value in values {
        cell.clear();
        match value {
            ValueRef::Null => {}
            ValueRef::Integer(whole) => _ = write!(cell, "i{whole}"),
            ValueRef::Real(real) => {
                cell.push('r');
                write_real(real, &mut cell);
            }
            ValueRef::Text(bytes) => {
                let refusal = "an audited field cannot hold text that is not UTF-8; store a blob";
                let refuse = |_| rusqlite::Error::UserFunctionError(refusal.into());
                cell.extend(["t", str::from_utf8(bytes).map_err(refuse)?]);
            }
            ValueRef::Blob(bytes) => {
                cell.push('b');
                push_hex(&mut cell, bytes);
            }
        }
        put_cell(&mut row, if cell.is_empty() { Cell::Null } else { Cell::Value(&cell) });
    }
    Ok(row)
}

/// Fails with the first column that must become mixed.
pub(super) fn typed_row(logged: &Row, table: &Table) -> Result<Row, usize> {
    let mut row = Row::with_capacity(table.columns.len(), logged.text().len());
    for (at, (cell, column)) in logged.cells().zip(&table.columns).enumerate() {
        let Some((kind, text)) = cell.value().and_then(|cell| cell.split_at_checked(1)) else {
            row.push(cell);
            continue;
        };
        match (column.ty, kind) {
            // A trigger may see a whole REAL before it is stored as one.
            (Type::Double | Type::Mixed(Affinity::Real), "i" | "r") => {
                row.push_with(|out| write_real(text.parse().unwrap_or(f64::NAN) + 0.0, out));
            }
            (Type::Mixed(_), "b") => row.push_with(|out| out.extend(["X'", text, "'"])),
            (Type::Mixed(affinity), "t") => row.push_with(|out| write_text(affinity, text, out)),
            (Type::Mixed(_), _)
            | (Type::BigInt, "i")
            | (Type::Text(_), "t")
            | (Type::Binary, "b") => {
                row.push(Cell::Value(text));
            }
            _ => return Err(at),
        }
    }
    Ok(row)
}
