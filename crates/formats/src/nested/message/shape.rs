//! The tables that a feed's records have shown, where no copybook describes them.
//!
//! A member gets its column's name when it is first seen. What is ambiguous depends on what has been
//! seen by then, so the checkpoint keeps the shape, and no restart gives that name to another member.

use std::collections::{BTreeMap, HashSet};

use afterimage_model::{Result, Type};
use serde::{Deserialize, Serialize};

use super::datum::{Datum, comes_twice};
use crate::input::limits::{check_arrays, check_columns};
use crate::nested::names::{candidates, column_name, disambiguate, fold};
use crate::nested::settings::Nesting;

/// Ends each step of a path. A step is a member's folded name, or an occurrence's number.
pub const STEP_END: char = '\u{1f}';

#[derive(Default, Serialize, Deserialize)]
pub struct Shape {
    /// The record's own table, then those of its arrays, each after the one that it lies in.
    pub tables: Vec<TableShape>,
    /// The names of the record's key columns, of which `inherited` are its ancestors'.
    pub key: Vec<String>,
    pub inherited: usize,
}

#[derive(Default, Serialize, Deserialize)]
pub struct TableShape {
    pub name: String,
    pub parent: Option<usize>,
    /// Of an array: its name, and that of its index column.
    pub array: String,
    pub index: String,
    pub columns: Vec<ColumnShape>,
    /// By their paths from the record or the occurrence.
    pub places: BTreeMap<String, Place>,
}

#[derive(Serialize, Deserialize)]
pub struct ColumnShape {
    pub name: String,
    pub is_json: bool,
}

/// Where a member's value goes. One that was first seen as null may have both.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Place {
    pub column: Option<usize>,
    pub table: Option<usize>,
}

/// What one table finds in some of its records or occurrences.
pub struct Survey<'a> {
    nesting: Nesting,
    /// The names of the table's columns that `--schema` declares, and whether each holds JSON.
    declared: &'a [(String, bool)],
    path: String,
    groups: Vec<String>,
    suffix: String,
    new: Vec<Novelty>,
    /// The position in `new` of each path, apart for those that get a table.
    new_paths: BTreeMap<(String, bool), usize>,
    /// The occurrences of each array, by its path.
    pub arrays: BTreeMap<String, Vec<&'a Datum<'a>>>,
    /// What a schema's specimen says of each column, by its path.
    pub types: BTreeMap<String, Type>,
}

struct Novelty {
    path: String,
    names: Vec<String>,
    kind: Kind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    /// It has only been null, which a group or an array may be too.
    Null,
    Value,
    Json,
    Table,
}

impl TableShape {
    /// The places at `path` and within it.
    pub fn within<'s>(&'s self, path: &'s str) -> impl Iterator<Item = (&'s String, &'s Place)> {
        let from = (std::ops::Bound::Included(path), std::ops::Bound::Unbounded);
        self.places.range::<str, _>(from).take_while(move |(inner, _)| inner.starts_with(path))
    }

    pub fn column_at(&self, path: &str) -> Option<usize> {
        self.places.get(path)?.column
    }
}

impl<'a> Survey<'a> {
    pub fn new(nesting: Nesting, declared: &'a [(String, bool)]) -> Self {
        let (path, groups, suffix, new, new_paths, arrays, types) = Default::default();
        Self { nesting, declared, path, groups, suffix, new, new_paths, arrays, types }
    }

    pub fn visit(&mut self, table: &TableShape, name: &str, datum: &'a Datum<'a>) -> Result<()> {
        let is_json = || match table.column_at(&self.path) {
            Some(column) => table.columns[column].is_json,
            None => !name.is_empty() && self.declared_name(name).is_some_and(|it| it.1),
        };
        match (datum, self.nesting) {
            _ if is_json() => self.note(table, name, Kind::Json)?,
            (Datum::Object(members), _) => {
                let (outer, mut seen) = ((self.path.len(), self.groups.len()), HashSet::new());
                self.groups.extend((!name.is_empty()).then(|| column_name(name)));
                for (name, value) in members {
                    self.path.extend([fold(name), STEP_END.into()]);
                    if !seen.insert(fold(name)) {
                        return Err(comes_twice(name));
                    }
                    self.visit(table, name, value)?;
                    self.path.truncate(outer.0);
                }
                self.groups.truncate(outer.1);
            }
            (Datum::Array(items), Nesting::Tables) => {
                self.note(table, name, Kind::Table)?;
                self.arrays.entry(self.path.clone()).or_default().extend(items);
            }
            (Datum::Array(items), Nesting::Columns) => {
                let outer = (self.path.len(), self.suffix.len());
                for (number, item) in (1..).zip(items) {
                    self.path += &format!("{number}{STEP_END}");
                    self.suffix += &format!("_{number}");
                    self.visit(table, name, item)?;
                    self.path.truncate(outer.0);
                    self.suffix.truncate(outer.1);
                }
            }
            (Datum::Array(_), Nesting::Json) => self.note(table, name, Kind::Json)?,
            (Datum::Null, _) if table.within(&self.path).next().is_some() => {}
            (Datum::Null, _) => self.note_value(table, name, Kind::Null)?,
            (Datum::Typed(ty), _) => {
                self.note(table, name, Kind::Value)?;
                self.types.insert(self.path.clone(), *ty);
            }
            _ => self.note_value(table, name, Kind::Value)?,
        }
        Ok(())
    }

    /// A specimen has only an array's first occurrence, whose types serve for the columns of the others.
    fn note_value(&mut self, table: &TableShape, name: &str, kind: Kind) -> Result<()> {
        if !self.suffix.is_empty() && !self.types.is_empty() {
            let steps = self.path.split_terminator(STEP_END);
            let steps = steps.map(|step| if step.parse::<usize>().is_ok() { "1" } else { step });
            let first = String::from_iter(steps.flat_map(|step| step.chars().chain([STEP_END])));
            if let Some(&ty) = self.types.get(&first) {
                self.types.entry(self.path.clone()).or_insert(ty);
            }
        }
        self.note(table, name, kind)
    }

    fn names(&self, name: &str) -> Vec<String> {
        candidates(&self.groups, &format!("{}{}", column_name(name), self.suffix))
    }

    fn declared_name(&self, name: &str) -> Option<&'a (String, bool)> {
        if self.declared.is_empty() {
            return None;
        }
        let declared = |name: &String| self.declared.iter().find(|it| fold(&it.0) == fold(name));
        self.names(name).iter().rev().find_map(declared)
    }

    fn note(&mut self, table: &TableShape, name: &str, kind: Kind) -> Result<()> {
        let place = table.places.get(&self.path).copied().unwrap_or_default();
        let is_known = if kind == Kind::Table { place.table } else { place.column }.is_some();
        if is_known {
            return Ok(());
        }
        let id = (self.path.clone(), kind == Kind::Table);
        let position = *self.new_paths.entry(id).or_insert(self.new.len());
        if let Some(noted) = self.new.get_mut(position) {
            if noted.kind == Kind::Null {
                noted.kind = kind;
            }
            return Ok(());
        }
        let mut names = self.names(name);
        if let Some((declared, _)) = self.declared_name(name).filter(|_| kind != Kind::Table) {
            names.retain(|it| it.len() > declared.len());
            names.insert(0, declared.clone());
        }
        self.new.push(Novelty { path: self.path.clone(), names, kind });
        check_columns(table.places.len() + self.new.len())
    }
}

impl Shape {
    /// The names of a table's key columns.
    pub fn key_of(&self, table: usize) -> Vec<String> {
        let TableShape { parent, index, .. } = &self.tables[table];
        parent.map_or_else(
            || self.key.clone(),
            |parent| [self.key_of(parent), vec![index.clone()]].concat(),
        )
    }

    /// Names the new columns that a survey of the table found. Says whether there were any.
    pub fn add_columns(&mut self, table: usize, survey: &mut Survey) -> bool {
        if survey.new.is_empty() {
            return false;
        }
        let is_container = |path: &String| {
            let next = survey.new_paths.range((path.clone(), true)..).next();
            next.is_some_and(|((inner, _), _)| inner.starts_with(path))
        };
        survey.new.retain(|it| it.kind != Kind::Null || !is_container(&it.path));
        let mut taken = if table == 0 { Vec::new() } else { self.key_of(table) };
        taken.extend(self.tables[table].columns.iter().map(|column| column.name.clone()));
        let new = Vec::from_iter(survey.new.extract_if(.., |it| it.kind != Kind::Table));
        let own = &mut self.tables[table];
        for (name, Novelty { path, kind, .. }) in free_names(taken, &new).into_iter().zip(new) {
            own.places.entry(path).or_default().column = Some(own.columns.len());
            own.columns.push(ColumnShape { name, is_json: kind == Kind::Json });
        }
        true
    }

    /// Makes a table for each new array, once the columns and the key of `table` are known.
    pub fn add_arrays(&mut self, table: usize, survey: &mut Survey) -> Result<()> {
        if survey.new.is_empty() {
            return Ok(());
        }
        let siblings = self.tables.iter().filter(|it| it.parent == Some(table));
        let names = free_names(siblings.map(|it| it.array.clone()).collect(), &survey.new);
        for (array, Novelty { path, .. }) in names.into_iter().zip(survey.new.drain(..)) {
            check_arrays(self.tables.len())?;
            let is_lower_case =
                array.contains(char::is_lowercase) && !array.contains(char::is_uppercase);
            let index = format!("{array}_{}", if is_lower_case { "index" } else { "INDEX" });
            let index = free_name(self.key_of(table), index);
            let taken = self.tables.iter().map(|it| it.name.clone()).collect();
            let name =
                free_name(taken, format!("{}_{array}", column_name(&self.tables[table].name)));
            self.tables[table].places.entry(path).or_default().table = Some(self.tables.len());
            self.tables.push(TableShape {
                name,
                parent: Some(table),
                array,
                index,
                ..TableShape::default()
            });
        }
        Ok(())
    }
}

fn free_names(taken: Vec<String>, new: &[Novelty]) -> Vec<String> {
    let count = taken.len();
    let all = taken.into_iter().map(|name| vec![name]).chain(new.iter().map(|it| it.names.clone()));
    disambiguate(&Vec::from_iter(all)).split_off(count)
}

fn free_name(mut taken: Vec<String>, name: String) -> String {
    taken.push(name);
    disambiguate(&Vec::from_iter(taken.into_iter().map(|name| vec![name])))
        .pop()
        .unwrap_or_default()
}
