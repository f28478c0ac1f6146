//! Every committed change to one row.

use std::collections::HashMap;

use afterimage_engine::Bound;
use afterimage_model::{Cell, Change, Error, Event, Operation, Result, Table, TableSelection};

use super::{Recorded, Visitor};
use crate::index::TableEntry;
use crate::read::{Actions, OpenFiles};
use crate::{Status, Trail};

impl Trail {
    /// `wanted` holds columns and their values, which a change must have before or after it. The changes
    /// before `from` are read too, since they tell the old values of the first ones that are visited.
    pub fn history(
        &self,
        table: &str,
        wanted: &[(&str, &str)],
        [from, until]: [&Bound; 2],
        visit: &mut Visitor,
    ) -> Result<()> {
        let (from, until) = (self.index.position_from(from)?, self.index.position_until(until)?);
        let table = self.one_table(table)?;
        if table.purged_number > 0 {
            tracing::warn!("the earliest changes to {} were purged", table.name);
        }
        if let Some(definition) = &table.definition
            && let Some((name, _)) = wanted.iter().find(|it| position(definition, it.0).is_none())
        {
            let names: Vec<_> = definition.columns.iter().map(|it| it.name.as_str()).collect();
            return Err(Error::new(format!("{} has no column {name}", table.name))
                .fix(format!("choose from {}", names.join(", "))));
        }
        let (mut files, mut row) = (OpenFiles::new(self), TrackedRow { wanted, known: None });
        self.each_page(0, until, |page| {
            files.refresh();
            for notification in page.iter().filter(|it| it.table == table.name) {
                let actions = Actions::new(&mut files, [notification], Status::Committed)?;
                let Some(mut actions) = actions else { continue };
                while let Some(mut action) = actions.next()? {
                    if row.is_touched_by(&mut action.event) && notification.start() >= from {
                        visit(Recorded::new(&actions.stamp, Status::Committed, action))?;
                    }
                }
            }
            Ok(())
        })
    }

    fn one_table(&self, name: &str) -> Result<TableEntry> {
        let mut tables = self.select(&TableSelection::new([name]))?;
        if let Some(exact) = tables.iter().position(|table| table.name.to_string() == name) {
            return Ok(tables.swap_remove(exact));
        }
        let names: Vec<_> = tables.iter().map(|table| table.name.to_string()).collect();
        tables.pop().filter(|_| names.len() == 1).ok_or_else(|| match names.len() {
            0 => Error::new("the trail has no tables yet").fix("write to it first"),
            _ => Error::new(format!("{name} matches several tables"))
                .fix(format!("choose from {}", names.join(", "))),
        })
    }
}

struct TrackedRow<'a> {
    wanted: &'a [(&'a str, &'a str)],
    /// The row's values by column, while it exists. A log often omits an update's old values.
    known: Option<HashMap<String, Option<String>>>,
}

impl TrackedRow<'_> {
    /// Also completes the change's before image from the row's earlier changes.
    fn is_touched_by(&mut self, event: &mut Event) -> bool {
        match event {
            Event::Change(change) if change.operation != Operation::Clear => self.follow(change),
            Event::Change(_) | Event::Drop(_) => self.known.take().is_some(),
            Event::Alter(alteration) => {
                if let Some(known) = &mut self.known {
                    for (was, is) in alteration.renamed() {
                        let value = known.remove(&was.name);
                        known.extend(value.map(|value| (is.name.clone(), value)));
                    }
                    known.retain(|name, _| alteration.new.column(name).is_some());
                    remember(known, &alteration.new, |at| alteration.filling.get(at));
                }
                false
            }
            _ => false,
        }
    }

    fn follow(&mut self, change: &mut Change) -> bool {
        let (table, operation) = (change.table.clone(), change.operation);
        let was = operation != Operation::Insert && self.matches(&table, |at| change.old_cell(at));
        let is = operation != Operation::Delete && self.matches(&table, |at| change.new_cell(at));
        if !was && !is {
            return false;
        }
        // Other columns than the key may match several rows, whose values must not be mixed.
        let is_wanted = |at| self.wanted.iter().any(|it| position(&table, it.0) == Some(at));
        let is_one_row = !table.key.is_empty() && table.key.iter().copied().all(is_wanted);
        let mut known = self.known.take().filter(|_| was && is_one_row).unwrap_or_default();
        if !known.is_empty() {
            let recall = |name| match known.get(name) {
                Some(value) => value.as_deref().map_or(Cell::Null, Cell::Value),
                None => Cell::Absent,
            };
            let columns = table.columns.iter().enumerate();
            change.before = columns
                .map(|(at, column)| change.before.get(at).or(recall(&column.name)))
                .collect();
        }
        remember(&mut known, &table, |at| change.new_cell(at));
        self.known = is.then_some(known);
        true
    }

    fn matches<'c>(&self, table: &Table, cell: impl Fn(usize) -> Cell<'c>) -> bool {
        self.wanted.iter().all(|&(name, text)| {
            position(table, name).is_some_and(|at| {
                let canonical = table.columns[at].ty.canonical(text);
                cell(at).value().is_some_and(|it| it == text || canonical.is_ok_and(|c| c == it))
            })
        })
    }
}

fn remember<'c>(
    known: &mut HashMap<String, Option<String>>,
    table: &Table,
    cell: impl Fn(usize) -> Cell<'c>,
) {
    for (at, column) in table.columns.iter().enumerate().filter(|(at, _)| !cell(*at).is_absent()) {
        known.insert(column.name.clone(), cell(at).value().map(str::to_owned));
    }
}

fn position(table: &Table, name: &str) -> Option<usize> {
    let alike = || table.columns.iter().position(|it| it.name.eq_ignore_ascii_case(name));
    table.position_of(name).or_else(alike)
}
