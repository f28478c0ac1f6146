//! Prints actions, for `show` and `history`.

use afterimage_model::{Cell, Change, Event, Result, Table};
use afterimage_sqlite::{RowSink, Value};
use afterimage_trail::Recorded;

use crate::console::rows::TextTable;
use crate::console::trail_action::{as_json, operation};
use crate::console::{self, columns};

pub struct ActionPrinter {
    json: bool,
    is_history: bool,
    table: TextTable,
    has_heading: bool,
}

impl ActionPrinter {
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

    pub fn is_empty(&self) -> bool {
        !self.has_heading
    }

    pub fn finish(mut self) -> Result<()> {
        self.table.flush()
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
