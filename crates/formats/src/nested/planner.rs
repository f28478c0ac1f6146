//! Makes the tables of each type of record.

use std::collections::HashMap;

use afterimage_model::{Column, Conditions, Error, Result, Table, TableName, Type};
use afterimage_settings::{KEY, Settings, UserKey, UserKeys};

use super::hierarchy::{Position, positions};
use super::keys::{KeyCandidates, user_key};
use super::layouts::{Layouts, RecordType};
use super::names::{candidates, disambiguate, fold, same_name};
use super::plan::{Array, Counter, Node, Notices, Plan, RecordPlan, TablePlan};
use super::settings::{NESTED, Nesting};
use super::slots::{Slot, SlotContent, slots};
use super::sources::Sources;

pub(crate) const RECORD_NUMBER: &str = "RECORD_NUMBER";

/// What becomes of a setting that names something which these copybooks lack.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Strangers {
    Refused,
    /// It may be meant for other copybooks.
    Ignored,
}

struct Planner<'a> {
    sources: &'a Sources,
    settings: &'a Settings,
    nesting: Nesting,
    user_keys: UserKeys,
    tables: Vec<TablePlan>,
    records: Vec<RecordPlan>,
    /// Where the item of each table is defined, by the table's folded name.
    places: HashMap<String, String>,
}

/// A table whose columns have no positions yet.
struct Outline {
    name: String,
    parent: Option<usize>,
    counter: Option<(Counter, String)>,
    slots: Vec<Slot>,
    /// The slots that end its key.
    key: Vec<usize>,
}

pub fn make_plan(
    sources: &Sources,
    settings: &Settings,
    conditions: Option<&dyn Conditions>,
    strangers: Strangers,
) -> Result<Plan> {
    let layouts = Layouts::new(sources, settings, conditions, strangers)?;
    let (types, notice) = layouts.record_types()?;
    let positions = positions(sources, &types, settings, strangers)?;
    let mut types = Vec::from_iter(types.into_iter().zip(positions).enumerate());
    types.sort_by_key(|(_, (_, position))| position.depth);
    let (nesting, user_keys) = (settings.choice(&NESTED), UserKeys::new(settings)?);
    let (tables, records, places) = Default::default();
    let mut planner = Planner { sources, settings, nesting, user_keys, tables, records, places };
    let mut records = vec![0; types.len()];
    for (unsorted, (record_type, position)) in types {
        records[unsorted] = planner.records.len();
        let parent = position.parent.map(|parent| records[parent]);
        planner.add_record(record_type, Position { parent, ..position })?;
    }
    let Planner { tables, records, .. } = planner;
    Ok(Plan { tables, records, skip: layouts.skip, notice: Notices::new(notice) })
}

impl Planner<'_> {
    fn add_record(&mut self, record_type: RecordType, position: Position) -> Result<()> {
        let RecordType { source, table: name, mut root, mut notices, .. } = record_type;
        let source = &self.sources.records[source];
        let parent = position.parent.map(|parent| self.records[parent].table);
        let mut slots = slots(&mut root, self.nesting)?;
        let names = disambiguate(&Vec::from_iter(slots.iter().map(|slot| slot.names.clone())));
        let inherited = &self.key_columns(parent);
        let fields = KeyCandidates {
            table: &name,
            record: &root.item,
            slots: &slots,
            names: &names,
            inherited,
        };
        let (key, is_unique) = match (user_key(&self.user_keys, &name), &position.sequence_field) {
            (UserKey::Columns(names), _) => (fields.named(&names, "--key")?, true),
            _ if !source.key.is_empty() => (fields.named(&source.key, "KEY IS")?, true),
            (_, Some(field)) if field.is_unique || parent.is_some() => {
                (fields.at_offset(field)?, field.is_unique)
            }
            (UserKey::ForOthers, _) => {
                notices.push(format!("{name}: it has no key, and no --key matches its name"));
                (Vec::new(), false)
            }
            _ => (Vec::new(), false),
        };
        let is_parent =
            position.has_children || slots.iter().any(|it| it.content == SlotContent::Table);
        let counter = match parent {
            _ if is_unique => None,
            Some(_) => Some((Counter::Twin, format!("{name}_INDEX"))),
            None => is_parent.then(|| (Counter::RecordNumber, RECORD_NUMBER.to_owned())),
        };
        // A segment's fields keep their names, and it is the ancestors' keys that give way.
        slots.iter_mut().zip(names).for_each(|(slot, name)| slot.names = vec![name]);
        let table = self.tables.len();
        self.add_table(Outline { name, parent, counter, slots, key }, &mut root)?;
        self.records.push(RecordPlan {
            root,
            table,
            parent: position.parent,
            segment: position.segment,
            sequence_field: position.sequence_field.map(|field| field.name),
            alias: source.alias.clone(),
            file: source.file.clone(),
            notices: Notices::new(notices),
        });
        Ok(())
    }

    fn add_array(&mut self, array: &mut Node, name: &str, parent: usize) -> Result<()> {
        let parent_name = &self.tables[parent].table.name.table;
        let counter = Some((Counter::Occurrence, format!("{name}_INDEX")));
        let name = format!("{parent_name}_{name}");
        let is_keyed =
            |given: &&str| given.split_once('=').is_some_and(|it| same_name(it.0.trim(), &name));
        if self.settings.list(&KEY).iter().any(is_keyed) {
            return Err(Error::usage(format!(
                "--key names {name}, whose key is its parent's and its index"
            ))
            .fix(format!("give only the key of {parent_name}")));
        }
        array.array = Some(Array::Table(self.tables.len()));
        let slots = slots(array, self.nesting)?;
        self.add_table(
            Outline { name, parent: Some(parent), counter, slots, key: Vec::new() },
            array,
        )
    }

    /// Adds the table of `owner`, then those of its arrays, and tells each node where it goes.
    fn add_table(&mut self, outline: Outline, owner: &mut Node) -> Result<()> {
        self.claim(&outline.name, &owner.item.place)?;
        let mut columns = self.key_columns(outline.parent);
        let inherited = columns.len();
        if let Some((counter, name)) = &outline.counter {
            let ty = if *counter == Counter::RecordNumber { Type::BigInt } else { Type::Integer };
            columns.push(Column::new(name, ty));
        }
        let mut names = self.names(&outline, &columns).into_iter();
        columns.iter_mut().zip(&mut names).for_each(|(column, name)| column.name = name);
        let mut key = Vec::from_iter(0..columns.len());
        let (mut arrays, mut slot_columns) = (Vec::new(), Vec::new());
        for (slot, name) in outline.slots.iter().zip(names) {
            let (node, column) = (node_at(owner, &slot.path), columns.len());
            slot_columns.push(column);
            match slot.content {
                SlotContent::Table => arrays.push((&slot.path, name)),
                SlotContent::Json => {
                    node.array = Some(Array::Json { column });
                    columns.push(Column::new(name, Type::Json));
                }
                SlotContent::Field(ty) | SlotContent::Occurrence(ty) => {
                    node.column.get_or_insert(column);
                    columns.push(Column::new(name, ty));
                }
            }
        }
        key.extend(outline.key.iter().map(|&slot| slot_columns[slot]));
        key.iter().for_each(|&column| columns[column].nullable = false);
        let name = TableName::new("", outline.name);
        let table = Table::new(name, columns, key, jiff::Timestamp::now()).into();
        let (own, counter) = (self.tables.len(), outline.counter.map(|it| it.0));
        let (parent, record) = (outline.parent, self.records.len());
        self.tables.push(TablePlan { table, parent, inherited, counter, record });
        arrays
            .into_iter()
            .try_for_each(|(path, name)| self.add_array(node_at(owner, path), &name, own))
    }

    /// The names of the `leading` columns, then those of the slots.
    fn names(&self, outline: &Outline, leading: &[Column]) -> Vec<String> {
        let is_array = matches!(outline.counter, Some((Counter::Occurrence, _)));
        let parent =
            outline.parent.filter(|_| !is_array).map(|it| &self.tables[it].table.name.table);
        let prefix = Vec::from_iter(parent.cloned());
        let leading = leading.iter().map(|column| candidates(&prefix, &column.name));
        disambiguate(&Vec::from_iter(
            leading.chain(outline.slots.iter().map(|it| it.names.clone())),
        ))
    }

    fn key_columns(&self, table: Option<usize>) -> Vec<Column> {
        let Some(table) = table.map(|it| &self.tables[it].table) else { return Vec::new() };
        table.key.iter().map(|&column| table.columns[column].clone()).collect()
    }

    fn claim(&mut self, table: &str, place: &str) -> Result<()> {
        let Some(other) = self.places.insert(fold(table), place.to_owned()) else { return Ok(()) };
        let fix = if other == place {
            "give tables of their own to the layouts of one REDEFINES only, each with another name"
        } else {
            "rename one of the two items, or name its table with cobol.layout='ITEM AS TABLE'"
        };
        Err(Error::usage(format!("the item at {other} makes a table {table} too"))
            .at(place)
            .fix(fix))
    }
}

fn node_at<'a>(owner: &'a mut Node, path: &[usize]) -> &'a mut Node {
    path.iter().fold(owner, |group, &position| &mut group.members[position])
}
