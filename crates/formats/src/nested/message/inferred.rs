//! Reads nested records that no copybook describes.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use afterimage_model::message::DecoderState;
use afterimage_model::{Change, Error, Result, Table, TableName, Type};
use afterimage_settings::Settings;
use tracing::warn;

use super::datum::Datum;
use super::learner::{Learner, give_type};
use super::rows::{RecordTables, typed_changes};
use super::shape::{Shape, TableShape};
use super::shaped_rows::{Positions, flatten};
use super::{PARENT_KEYS, RecordChange, Side, is_parent_keys};
use crate::Schemas;
use crate::catalog::Catalog;
use crate::nested::hierarchy::{MAX_LEVELS, pairs};
use crate::nested::names::{fold, same_name};
use crate::nested::settings::{NESTED, Nesting, PARENT};

/// In the decoder's state, before a table's schema and name as a JSON array.
const ENTRY_PREFIX: &str = "shape/";

pub struct InferredRecords {
    nesting: Nesting,
    /// The tables of `--schema`.
    declared: Vec<Table>,
    /// Each child that `cobol.parent` names, with its parent.
    parents: Vec<(String, String)>,
    /// The folded names of the tables that others belong to, whether or not a message has shown that.
    owners: HashSet<String>,
    shapes: BTreeMap<TableName, Shape>,
    unsaved: BTreeSet<TableName>,
    orphans: HashSet<TableName>,
}

/// What a message's own schema says of its record.
#[derive(Clone, Copy, Default)]
pub struct Statement<'a> {
    /// An image with every member, and one occurrence in each array.
    pub specimen: Option<&'a Datum<'a>>,
    pub parent_keys: Option<&'a Datum<'a>>,
    pub key: &'a [String],
}

impl InferredRecords {
    pub fn new(settings: &Settings, schemas: &Schemas) -> Result<Self> {
        let (parents, declared) = (pairs(settings, &PARENT)?, Vec::from_iter(schemas.tables()));
        let mut owners: HashSet<_> = parents.iter().map(|(_, parent)| fold(parent)).collect();
        // Unasked, the tables of a flat feed stay apart however they are named.
        if settings.is_given(&NESTED) {
            let has_arrays = |record: &&Table| declared.iter().any(|it| is_array_of(it, record));
            owners.extend(declared.iter().filter(has_arrays).map(|it| fold(&it.name.table)));
        }
        let parents = parents.into_iter();
        Ok(Self {
            nesting: settings.choice(&NESTED),
            declared,
            owners,
            parents: parents.map(|(child, parent)| (child.to_owned(), parent.to_owned())).collect(),
            shapes: BTreeMap::new(),
            unsaved: BTreeSet::new(),
            orphans: HashSet::new(),
        })
    }

    pub fn is_empty(&self) -> bool {
        self.shapes.is_empty() && self.owners.is_empty()
    }

    /// Whether even a flat record of the table must be read here, for the rows that may belong to it.
    pub fn knows(&self, name: &TableName) -> bool {
        self.shapes.contains_key(name) || self.owners.contains(&fold(&name.table))
    }

    pub fn resume(&mut self, state: &DecoderState) -> Result<()> {
        for (entry, shape) in state {
            let Some(name) = entry.strip_prefix(ENTRY_PREFIX) else { continue };
            let damaged = |error| {
                Error::new(format!("the checkpoint's entry {entry} is damaged: {error}"))
                    .fix("start again under another --name")
            };
            let (schema, table): (String, String) = serde_json::from_str(name).map_err(damaged)?;
            self.shapes
                .insert(TableName { schema, table }, serde_json::from_str(shape).map_err(damaged)?);
        }
        Ok(())
    }

    pub fn take_state_changes(&mut self) -> Vec<(String, Option<String>)> {
        let entry = |name: TableName| {
            let id = serde_json::json!([name.schema, name.table]);
            (format!("{ENTRY_PREFIX}{id}"), serde_json::to_string(&self.shapes[&name]).ok())
        };
        std::mem::take(&mut self.unsaved).into_iter().map(entry).collect()
    }

    pub fn changes(
        &mut self,
        name: &TableName,
        mut message: RecordChange,
        statement: Statement,
        catalog: &mut Catalog,
    ) -> Result<Vec<Change>> {
        for image in [&mut message.before, &mut message.after].into_iter().flatten() {
            put_parent_keys(image, message.parent_keys.as_ref());
        }
        let mut specimen = statement.specimen.cloned();
        specimen.iter_mut().for_each(|it| put_parent_keys(it, statement.parent_keys));
        let images =
            Vec::from_iter([&specimen, &message.after, &message.before].into_iter().flatten());
        self.learn(name, &images, statement.key, catalog).map_err(|error| error.at(name))?;

        let shape = &self.shapes[name];
        let positions = positions(shape, &name.schema, catalog)?;
        let flatten = |image: &Option<Datum>, side| {
            let rows =
                image.as_ref().map(|it| flatten(shape, &positions, self.nesting, (it, side)));
            rows.transpose().map_err(|error| error.at(name))
        };
        let rows = [flatten(&message.before, Side::Before)?, flatten(&message.after, Side::After)?];
        let mut own = current_tables(shape, &positions, name, &message, catalog)?.into_iter();
        let record = own.next().expect("a shape has its record's table");
        let outer =
            shape.tables.iter().skip(1).map(|it| it.parent.and_then(|it| it.checked_sub(1)));
        let mut arrays = Vec::from_iter(own.zip(outer));
        self.add_unseen_arrays(&record, &mut arrays, &message, catalog)?;
        let descendants = self.descendants(name, &message, catalog)?;
        typed_changes(
            &message,
            message.operation,
            &RecordTables { record, arrays, descendants },
            rows,
            catalog,
        )
    }

    fn learn(
        &mut self,
        name: &TableName,
        images: &[&Datum],
        stated_key: &[String],
        catalog: &mut Catalog,
    ) -> Result<()> {
        let shape = self.shapes.entry(name.clone()).or_default();
        if shape.tables.is_empty() {
            shape.tables.push(TableShape { name: name.table.clone(), ..TableShape::default() });
        }
        let (schema, nesting) = (&name.schema, self.nesting);
        let mut learner =
            Learner { shape, schema, nesting, stated_key, catalog, has_learned: false };
        learner.learn(0, images)?;
        if learner.has_learned {
            self.unsaved.insert(name.clone());
        }
        let is_orphan =
            shape.inherited > 0 && self.parents.iter().all(|it| !same_name(&it.0, &name.table));
        if is_orphan && self.orphans.insert(name.clone()) {
            warn!(
                "{name} is a child segment, and the delete of an ancestor will not delete its rows unless \
                 {}={}=PARENT names its parent",
                PARENT.key, name.table
            );
        }
        Ok(())
    }

    /// Adds the tables that `--schema` declares for arrays which no message has shown yet. An extract
    /// may have filled them.
    fn add_unseen_arrays(
        &self,
        record: &Table,
        arrays: &mut Vec<(Arc<Table>, Option<usize>)>,
        message: &RecordChange,
        catalog: &mut Catalog,
    ) -> Result<()> {
        let mut declared =
            Vec::from_iter(self.declared.iter().filter(|it| is_array_of(it, record)));
        declared.sort_by_key(|table| table.key.len());
        for table in declared {
            if arrays.iter().all(|(known, _)| !same_name(&known.name.table, &table.name.table)) {
                let outer = arrays.iter().rposition(|(outer, _)| is_array_of(table, outer));
                let known = catalog.table(&record.name.schema, &table.name.table)?;
                arrays.push((known.keyed(&table.key, message.time), outer));
            }
        }
        Ok(())
    }

    fn descendants(
        &self,
        name: &TableName,
        message: &RecordChange,
        catalog: &mut Catalog,
    ) -> Result<Vec<Arc<Table>>> {
        let parent =
            |child: &&str| self.parents.iter().find(|it| same_name(&it.0, child)).map(|it| &*it.1);
        let mut found = Vec::new();
        for (other, shape) in self.shapes.iter().filter(|_| !self.parents.is_empty()) {
            let ancestors = std::iter::successors(parent(&&*other.table), parent);
            let depth = ancestors.take(MAX_LEVELS).position(|it| same_name(it, &name.table));
            if let Some(depth) = depth.filter(|_| other.schema == name.schema && other != name) {
                check_descent(name, &self.shapes[name], other, shape)?;
                found.push((depth, other, shape));
            }
        }
        found.sort_by_key(|(depth, ..)| *depth);
        let mut tables = Vec::new();
        for (_, name, shape) in found {
            let positions = positions(shape, &name.schema, catalog)?;
            tables.extend(current_tables(shape, &positions, name, message, catalog)?);
        }
        Ok(tables)
    }
}

/// Whether `table` is named and keyed as the table of an array in `record` would be.
fn is_array_of(table: &Table, record: &Table) -> bool {
    let mut key = table.key_names();
    !record.key.is_empty()
        && table.key.len() > record.key.len()
        && fold(&table.name.table).starts_with(&format!("{}_", fold(&record.name.table)))
        && record.key_names().all(|name| key.next().is_some_and(|it| same_name(it, name)))
        && key.all(|name| fold(name).ends_with("_INDEX"))
}

/// A descendant's rows are found by the start of their key, so that must be the ancestor's key.
fn check_descent(
    name: &TableName,
    shape: &Shape,
    other: &TableName,
    descendant: &Shape,
) -> Result<()> {
    let is_copy = |(own, copy): (&String, &String)| {
        let (own, copy) = (fold(own), fold(copy));
        own.ends_with(&copy) || copy.ends_with(&own)
    };
    if descendant.inherited >= shape.key.len() && shape.key.iter().zip(&descendant.key).all(is_copy)
    {
        return Ok(());
    }
    Err(Error::usage(format!(
        "the key of {other} does not start with {}, the key of its ancestor {name}",
        shape.key.join(", ")
    ))
    .fix(format!(
        "correct --key or {}, or give the DBD and the copybooks with --schema",
        PARENT.key
    )))
}

/// Makes the ancestors' keys the image's first member, under our own name.
fn put_parent_keys<'a>(image: &mut Datum<'a>, keys: Option<&Datum<'a>>) {
    let Datum::Object(members) = image else { return };
    let within =
        members.iter().position(|(name, value)| is_parent_keys(name) && value.is_container());
    let keys = within.map(|position| members.remove(position).1).or_else(|| keys.cloned());
    let keys = keys.map(|keys| match keys {
        Datum::Array(items) => {
            Datum::Object(items.iter().flat_map(Datum::members).cloned().collect())
        }
        keys => keys,
    });
    members.splice(..0, keys.map(|keys| (PARENT_KEYS.into(), keys)));
}

fn positions(shape: &Shape, schema: &str, catalog: &mut Catalog) -> Result<Vec<Positions>> {
    let of_table = |(position, own): (usize, &TableShape)| {
        let table = catalog.table(schema, &own.name)?;
        let key = shape.key_of(position);
        if position > 0 {
            key.iter().try_for_each(|name| table.member(name, None).map(drop))?;
        }
        let columns: Vec<_> =
            own.columns.iter().map(|it| table.member(&it.name, None)).collect::<Result<_>>()?;
        let key: Vec<_> = key.iter().map(|name| table.member(name, None)).collect::<Result<_>>()?;
        if let Some(&column) = key.iter().find(|it| position > 0 && columns.contains(it)) {
            let column = &table.stated(column).name;
            return Err(Error::usage(format!(
                "{} has a column {column} already, apart from the key",
                own.name
            ))
            .fix("go back to the earlier --key, or start again under another --name"));
        }
        for (&column, _) in columns.iter().zip(&own.columns).filter(|(_, it)| it.is_json) {
            give_type(table, column, Type::Json)?;
        }
        Ok(Positions { columns, key })
    };
    let positions: Vec<_> = shape.tables.iter().enumerate().map(of_table).collect::<Result<_>>()?;
    type_keys(shape, &positions, schema, catalog)?;
    Ok(positions)
}

/// An array's key has the types of its parent's, and then a whole number.
fn type_keys(
    shape: &Shape,
    positions: &[Positions],
    schema: &str,
    catalog: &mut Catalog,
) -> Result<()> {
    for (own, Positions { key, .. }) in shape.tables.iter().zip(positions) {
        let Some(parent) = own.parent else { continue };
        let table = catalog.table(schema, &shape.tables[parent].name)?;
        let types = Vec::from_iter(positions[parent].key.iter().map(|&it| table.stated(it).ty));
        let table = catalog.table(schema, &own.name)?;
        for (&column, ty) in key.iter().zip(types.into_iter().chain([Type::Integer])) {
            give_type(table, column, ty)?;
        }
    }
    Ok(())
}

fn current_tables(
    shape: &Shape,
    positions: &[Positions],
    name: &TableName,
    message: &RecordChange,
    catalog: &mut Catalog,
) -> Result<Vec<Arc<Table>>> {
    let current = |(own, positions): (&TableShape, &Positions)| {
        Ok(catalog.table(&name.schema, &own.name)?.keyed(&positions.key, message.time))
    };
    shape.tables.iter().zip(positions).map(current).collect()
}
