//! Finds where a variable or field is kept.

use std::ops::Range;

use afterimage_model::Type;

use super::scope::Names;
use super::{Script, Subject};
use crate::fault::{Checked, Fault};
use crate::names::{Name, columns, position};
use crate::syntax::tree::Field;

pub(super) enum Place {
    Variable(usize),
    Column(usize, Type),
    /// A column of another description than the record's.
    Described(usize, usize),
    /// A column that is not known yet.
    Unseen,
    Unavailable(Fault),
}

impl Script {
    /// Where a description's fields are kept while they are mapped.
    pub(super) fn slots(&self, description: usize) -> Range<usize> {
        let widths = self.descriptions.iter().map(|it| it.table.columns.len());
        let start = widths.take(description).sum();
        start..start + self.descriptions[description].table.columns.len()
    }

    pub(super) fn description_named(&self, name: &Name) -> Checked<usize> {
        let aliases = self.descriptions.iter().map(|it| it.alias.text.as_str());
        name.among(aliases, "there is no DESCRIPTION named")
    }

    pub(super) fn check_datastore(&self, name: &Name) -> Checked<()> {
        let names = self.source.iter().chain(self.destinations.iter().map(|it| &it.name));
        name.among(names.map(|it| it.text.as_str()), "there is no DATASTORE named").map(drop)
    }
}

impl Names<'_> {
    pub fn own_description(&self) -> Option<usize> {
        self.subject?.description
    }

    pub fn place(&mut self, field: &Field) -> Checked<Place> {
        let (script, name) = (self.script, &field.name);
        field.datastore.iter().try_for_each(|store| script.check_datastore(store))?;
        let Some(owner) = &field.owner else { return self.unqualified(name) };
        match (script.description_named(owner), self.subject) {
            (Ok(description), _) => {
                let names = columns(&script.descriptions[description].table);
                let column = name.among(names, &format!("{} has no field", owner.text))?;
                Ok(self.described(description, column))
            }
            (Err(fault), _) if script.selects_tables() => Err(fault),
            (_, Some(Subject { table, .. })) if !owner.is(&table.name.table) => {
                Ok(Place::Unavailable(self.foreign(field)))
            }
            _ => Ok(self.undescribed(name)),
        }
    }

    fn unqualified(&mut self, name: &Name) -> Checked<Place> {
        let script = self.script;
        let variables = script.variables.iter().map(|it| it.name.text.as_str());
        if let Some(variable) = position(&name.text, variables.clone()) {
            return Ok(Place::Variable(variable));
        } else if !script.selects_tables() {
            return Ok(self.undescribed(name));
        }
        let owners = script.descriptions.iter().enumerate();
        let owners =
            owners.filter_map(|(at, it)| Some((at, position(&name.text, columns(&it.table))?)));
        let owners: Vec<_> = owners.collect();
        let own = owners.iter().find(|(at, _)| Some(*at) == self.own_description());
        let is_in_target = owners.iter().any(|&(at, _)| !script.descriptions[at].is_source);
        match (own, &owners[..]) {
            (_, []) => {
                let fields = script.descriptions.iter().flat_map(|it| columns(&it.table));
                Err(name.unknown(variables.chain(fields), "there is no variable or field named"))
            }
            (_, [(first, _), _, ..]) if is_in_target => {
                let fix = format!("write {}.{}", script.descriptions[*first].alias.text, name.text);
                Err(name.span.fault("several descriptions have a field of this name", fix))
            }
            (Some(&(description, column)), _) | (None, &[(description, column), ..]) => {
                Ok(self.described(description, column))
            }
        }
    }

    fn described(&self, description: usize, column: usize) -> Place {
        match self.subject.filter(|it| it.description == Some(description)) {
            Some(subject) => Place::Column(column, subject.table.columns[column].ty),
            None => Place::Described(description, column),
        }
    }

    fn undescribed(&mut self, name: &Name) -> Place {
        let Some(Subject { table, .. }) = self.subject else { return Place::Unseen };
        let found = self.missing.column(name, table);
        found.map_or(Place::Unseen, |column| Place::Column(column, table.columns[column].ty))
    }

    pub fn foreign(&self, field: &Field) -> Fault {
        let table = self.subject.map(|it| it.table.name.to_string()).unwrap_or_default();
        field.span.fault(
            format!("a record of {table} has no such field, and nothing has assigned to it"),
            "assign to it first, or test which table it is with RECNAME or DB2TBLNAME",
        )
    }
}
