//! An action of an audit trail, as the `trail` commands and the status page show it.

use afterimage_model::{Event, Operation, Row, Table};
use afterimage_trail::Recorded;
use serde_json::json;

pub fn operation(it: &Recorded) -> &'static str {
    match &it.action.event {
        Event::Change(change) => match change.operation {
            Operation::Insert if it.bulk => "load",
            Operation::Insert => "insert",
            Operation::Update => "update",
            Operation::Merge => "merge",
            Operation::Delete => "delete",
            Operation::Clear => "clear",
        },
        Event::Create(..) => "create",
        Event::Alter(_) => "alter",
        _ => "drop",
    }
}

pub fn as_json(it: &Recorded, table: &Table) -> String {
    let none = &Row::default();
    let (before, after) = match &it.action.event {
        Event::Change(change) => (&change.before, &change.after),
        Event::Alter(alteration) => (none, &alteration.filling),
        _ => (none, none),
    };
    object([
        ("transaction_id", json!(it.transaction_id).to_string()),
        ("status", json!(it.status.name()).to_string()),
        ("commit_time", json!(it.commit_time).to_string()),
        ("user", json!(it.user).to_string()),
        ("session", json!(it.session).to_string()),
        ("action", it.action.number.to_string()),
        ("schema", json!(table.name.schema).to_string()),
        ("table", json!(table.name.table).to_string()),
        ("operation", json!(operation(it)).to_string()),
        ("before", image(table, before)),
        ("after", image(table, after)),
        ("file", it.action.file.to_string()),
        ("offset", it.action.offset.to_string()),
    ])
}

/// Values are text, so that no reader rounds them.
fn image(table: &Table, row: &Row) -> String {
    if row.is_empty() {
        return "null".to_owned();
    }
    let cells = table.columns.iter().zip(row.cells()).filter(|(_, cell)| !cell.is_absent());
    object(cells.map(|(column, cell)| (column.name.as_str(), json!(cell.value()).to_string())))
}

/// Writes a JSON object with its members in the order given, which `serde_json` would sort.
fn object<'a>(members: impl IntoIterator<Item = (&'a str, String)>) -> String {
    let members = members.into_iter().map(|(name, value)| format!("{}:{value}", json!(name)));
    format!("{{{}}}", members.collect::<Vec<_>>().join(","))
}
