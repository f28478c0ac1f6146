//! Compares a table's keys in SQL, in the order of its primary key.

use afterimage_capture::RowKey;
use afterimage_model::{Result, Type};

use super::catalog::explain_read;
use super::state::{MysqlColumn, MysqlTable};
use crate::connection::{Connection, Flavor};
use crate::kind::Kind;
use crate::quote::{identifier, literal};

/// Whether a cell of this kind can be written as a literal that sorts as the column does.
pub(super) fn is_ordered(kind: &Kind) -> bool {
    match kind {
        Kind::Float(_) | Kind::Double(_) | Kind::Opaque | Kind::Set(_) | Kind::Json => false,
        // The catalog shows a character that it cannot hold as a question mark.
        Kind::Enum(labels) => !labels.iter().any(|label| label.contains('?')),
        _ => true,
    }
}

/// The same, for a column with this collation, or none.
pub(super) fn is_text_ordered(data_type: &str, collation: &str, flavor: Flavor) -> bool {
    // In others, two characters may come back from Unicode as one.
    let character_sets = ["utf", "ucs2", "ascii", "latin1"];
    let round_trips =
        collation.is_empty() || character_sets.iter().any(|it| collation.starts_with(it));
    // MariaDB pads these in an index but not in a comparison, so a row can fall between two ranges.
    let is_unpadded = collation.contains("nopad") || collation.contains("_0900_");
    round_trips && !(flavor == Flavor::MariaDb && data_type == "char" && is_unpadded)
}

/// SQL for a value of the column.
pub(super) fn value(column: &MysqlColumn, cell: &str) -> String {
    let cast = |ty| format!("CAST({} AS {ty})", literal(cell));
    match &column.kind {
        // It sorts by its labels' numbers, and compares by them with a number.
        Kind::Enum(labels) => {
            labels.iter().position(|it| it == cell).map_or(0, |at| at + 1).to_string()
        }
        Kind::Time(_) => cast("TIME(6)"),
        Kind::Uuid => cast("UUID"),
        Kind::Inet4 => cast("INET4"),
        Kind::Inet6 => cast("INET6"),
        Kind::Timestamp(_) => literal(cell.trim_end_matches("+00")),
        kind if kind.ty() == Type::Binary => format!("X{}", literal(cell)),
        kind if kind.ty().is_number() && kind.ty().canonical(cell).is_ok() => cell.to_owned(),
        _ => literal(cell),
    }
}

/// SQL that tests a row's key against `key`, with `>`, `<=` or `=`. It is written out column by
/// column, because a comparison of rows would not use the index.
pub(super) fn test(table: &MysqlTable, operator: &str, key: &RowKey) -> String {
    let terms = table.key_columns().zip(key).map(|(column, cell)| {
        move |operator: &str| {
            format!("{} {operator} {}", identifier(&column.name), value(column, cell))
        }
    });
    let mut terms = Vec::from_iter(terms).into_iter().rev();
    let last = terms.next().map(|term| term(operator)).unwrap_or_default();
    terms.fold(last, |rest, term| match operator {
        "=" => format!("({} AND {rest})", term("=")),
        ">" => format!("({} OR ({} AND {rest}))", term(">"), term("=")),
        _ => format!("({} OR ({} AND {rest}))", term("<"), term("=")),
    })
}

/// The union gives `key` the collations of the table's columns. The test is not in a `WHERE`, which
/// the server would push down into the union, and apply to the bare literals.
pub(super) fn is_at_most(
    sql: &mut Connection,
    table: &MysqlTable,
    [key, bound]: [&RowKey; 2],
) -> Result<bool> {
    let column = |column: &MysqlColumn| match (identifier(&column.name), &column.kind) {
        (name, Kind::Enum(_) | Kind::Bit(_) | Kind::Year) => format!("{name} + 0 AS {name}"),
        (name, _) => name,
    };
    let values = table.key_columns().zip(key).map(|(column, cell)| value(column, cell));
    let found = sql.row(&format!(
        "SELECT {} FROM (SELECT {} FROM {} WHERE FALSE UNION ALL SELECT {}) AS given",
        test(table, "<=", bound),
        Vec::from_iter(table.key_columns().map(column)).join(", "),
        identifier(&table.name.table),
        Vec::from_iter(values).join(", "),
    ));
    Ok(found.map_err(|error| explain_read(error, &table.name))?.get::<u8>(0)? == 1)
}
