//! Compares a table's keys in SQL, in the order of its key's index.

use afterimage_capture::{RowKey, SourceTable};
use afterimage_model::{Result, Table, Type};

use super::scan;
use super::state::PostgresTable;
use crate::wire::{Connection, identifier, literal};

const BUILT_IN: &str = "pg_catalog";

/// The key's columns, for a select list or an `ORDER BY`.
pub(super) fn columns(table: &PostgresTable) -> String {
    Vec::from_iter(table.key.iter().map(|name| identifier(name))).join(", ")
}

fn literals(definition: &Table, key: &RowKey) -> Vec<String> {
    let spell = |(&column, value): (&usize, &String)| match definition.columns[column].ty {
        Type::Binary => literal(&format!("\\x{value}")),
        _ => literal(value),
    };
    definition.key.iter().zip(key).map(spell).collect()
}

/// SQL that tests a row's key against `key`, with `>`, `<=` or `=`.
pub(super) fn test(
    table: &PostgresTable,
    definition: &Table,
    operator: &str,
    key: &RowKey,
) -> String {
    let values = literals(definition, key);
    let schemas = table.key_operators.as_deref().unwrap_or_default();
    if schemas.iter().all(|schema| schema == BUILT_IN) {
        return format!("({}) {operator} ({})", columns(table), values.join(", "));
    }
    // An extension's operators are off our search path, and a row comparison can name only one.
    let mut terms =
        table.key.iter().zip(schemas).zip(&values).rev().map(|((name, schema), value)| {
            let (name, schema) = (identifier(name), identifier(schema));
            move |operator: &str| format!("{name} OPERATOR({schema}.{operator}) {value}")
        });
    let last = terms.next().map(|term| term(operator)).unwrap_or_default();
    terms.fold(last, |rest, term| match operator {
        "=" => format!("({} AND {rest})", term("=")),
        ">" => format!("({} AND ({} OR {rest}))", term(">="), term(">")),
        _ => format!("({} AND ({} OR {rest}))", term("<="), term("<")),
    })
}

/// A key of integers and UUIDs sorts as these do, which saves asking the server.
fn as_numbers(definition: &Table, key: &RowKey) -> Option<Vec<(i64, u128)>> {
    let number = |(&column, value): (&usize, &String)| match definition.columns[column].ty {
        Type::Uuid => Some((0, value.parse::<uuid::Uuid>().ok()?.as_u128())),
        ty => Some((value.parse().ok().filter(|_| ty.is_integer())?, 0)),
    };
    definition.key.iter().zip(key).map(number).collect()
}

/// The union gives `key` the types and collations of the table's columns.
pub(super) fn is_at_most(
    sql: &mut Connection,
    table: &PostgresTable,
    definition: &Table,
    [key, bound]: [&RowKey; 2],
) -> Result<bool> {
    if let Some((key, bound)) = as_numbers(definition, key).zip(as_numbers(definition, bound)) {
        return Ok(key <= bound);
    }
    let found = sql.execute(&format!(
        "SELECT FROM (SELECT {} FROM {} WHERE false UNION ALL SELECT {}) AS given WHERE {}",
        columns(table),
        table.relation(),
        literals(definition, key).join(", "),
        test(table, definition, "<=", bound),
    ));
    Ok(!found.map_err(|error| scan::explain(error).at(table.name()))?.is_empty())
}
