//! Prints actions, for `show` and `history`.

use afterimage_model::{Cell, Change, Event, Operation, Result, Row, Table};
use afterimage_sqlite::{RowSink, Value};
use afterimage_trail::Recorded;
use serde_json::json;

use crate::console::rows::TextTable;
use crate::console::{self, columns};

pub struct Actions {
    json: bool,
    is_history: bool,
    table: TextTable,
    has_heading: bool,
}

impl Actions {
    pub fn of_transaction(json: bool) -> Self {
        Self { json, is_history: false, table: TextTable::default(), has_heading: false }
    }

    pub fn of_row(json: bool) -> Self {
        Self { is_history: true, ..Self::of_transaction(json) }
    }

    pub fn print(&mut self, it: &Recorded) -> Result<()> {
        let event = &it.action.event;
        let Some(table) = event.table() else { return Ok(()) };
        if self.json {
            return console::print(&as_json(it, table));
        }
        if !std::mem::replace(&mut self.has_heading, true) {
            self.print_heading(it)?;
        }
        let (number, name) = (it.action.number.to_string(), table.name.to_string());
        let (operation, details) = (operation(it), details(event));
        let cells: &[&str] = if self.is_history {
            &[&it.commit_time, it.transaction_id, it.user, it.session, operation, &details]
        } else {
            &[&number, &name, operation, &details]
        };
        self.table.row(&cells.iter().map(|&cell| Value::Text(cell.into())).collect::<Vec<_>>())
    }

    fn print_heading(&mut self, it: &Recorded) -> Result<()> {
        if self.is_history {
            let names = ["commit_time", "transaction_id", "user", "session", "operation", "values"];
            return self.table.columns(&names);
        }
        let (id, status, time) = (it.transaction_id, it.status.name(), &it.commit_time);
        let mut heading = format!("transaction {id}: {status} at {time}");
        for (what, name) in [("user", it.user), ("session", it.session)] {
            if !name.is_empty() {
                heading += &format!(", {what} {name}");
            }
        }
        console::print(&columns::printable(&heading))?;
        self.table.columns(&["action", "table", "operation", "values"])
    }

    pub fn finish(mut self) -> Result<()> {
        if self.is_history && !self.has_heading && !self.json {
            tracing::info!("the trail shows no change to such a row");
        }
        self.table.flush()
    }
}

fn operation(it: &Recorded) -> &'static str {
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

fn details(event: &Event) -> String {
    let parts: Vec<_> = match event {
        Event::Change(change) => {
            (0..change.table.columns.len()).filter_map(|at| field(change, at)).collect()
        }
        Event::Create(table, _) => {
            table.columns.iter().map(|it| format!("{} {}", it.name, it.ty)).collect()
        }
        Event::Alter(alteration) => {
            let added =
                alteration.added().map(|(at, it)| match shown(alteration.filling.get(at)) {
                    Some(filling) => format!("add {} {} = {filling}", it.name, it.ty),
                    None => format!("add {} {}", it.name, it.ty),
                });
            let dropped = alteration.dropped().map(|it| format!("drop {}", it.name));
            let changed = alteration.kept().filter(|(was, is)| was != is);
            let changed = changed.map(|(was, is)| format!("{}: {} -> {}", is.name, was.ty, is.ty));
            added.chain(dropped).chain(changed).collect()
        }
        _ => Vec::new(),
    };
    parts.join(", ")
}

/// An update shows its key, and what it changed.
fn field(change: &Change, at: usize) -> Option<String> {
    let Table { columns, key, .. } = &*change.table;
    let name = &columns[at].name;
    match (shown(change.before.get(at)), shown(change.after.get(at))) {
        (Some(old), Some(new)) if old != new => Some(format!("{name}: {old} -> {new}")),
        (Some(_), Some(_)) if !key.is_empty() && !key.contains(&at) => None,
        (old, new) => new.or(old).map(|value| format!("{name}={value}")),
    }
}

fn shown(cell: Cell) -> Option<String> {
    let is_plain = |c: char| c.is_alphanumeric() || "+-._:/@'".contains(c);
    match cell {
        Cell::Absent => None,
        Cell::Null => Some("NULL".to_owned()),
        Cell::Value(text) if !matches!(text, "" | "NULL") && text.chars().all(is_plain) => {
            Some(text.to_owned())
        }
        Cell::Value(text) => Some(format!("{text:?}")),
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

/// With its members in the order given.
fn object<'a>(members: impl IntoIterator<Item = (&'a str, String)>) -> String {
    let members = members.into_iter().map(|(name, value)| format!("{}:{value}", json!(name)));
    format!("{{{}}}", members.collect::<Vec<_>>().join(","))
}
