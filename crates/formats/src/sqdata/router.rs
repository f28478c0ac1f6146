//! Decides which tables an incoming record belongs to.
//!
//! A record whose alias, segment or object is in a copybook goes to that copybook's tables. Any other
//! has the table of its `object_name`, or of its segment, with further tables for any arrays.

use std::collections::HashMap;

use afterimage_model::{Error, Event, Result, TableName};
use afterimage_settings::Settings;

use super::incoming::{Incoming, RawImage};
use super::letters::Letters;
use super::settings::{REPLACE_ARRAYS, TABLE, TableNaming};
use crate::Schemas;
use crate::catalog::Catalog;
use crate::input::limits::check_tables;
use crate::nested::message::{DescribedRecords, InferredRecords, Statement};
use crate::nested::{Counter, Plan, column_name, same_name};

pub struct Router {
    pub letters: Letters,
    pub inferred: InferredRecords,
    described: Option<DescribedRecords>,
    schemas: Schemas,
    naming: TableNaming,
    replaces_arrays: bool,
    /// The types of record that each set of names has been found to allow.
    candidates: HashMap<Names, Vec<usize>>,
}

pub enum Route {
    Described(Vec<usize>),
    Inferred(TableName),
}

/// What a record's header calls it. A name that it lacks is empty.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Names {
    object: TableName,
    alias: String,
    database: String,
    segment: String,
}

impl Router {
    pub fn new(settings: &Settings, schemas: &Schemas) -> Result<Self> {
        Ok(Self {
            letters: Letters::new(settings)?,
            inferred: InferredRecords::new(settings, schemas)?,
            described: schemas.plan().cloned().map(DescribedRecords::new),
            schemas: schemas.clone(),
            naming: settings.choice(&TABLE),
            replaces_arrays: settings.switch(&REPLACE_ARRAYS),
            candidates: HashMap::new(),
        })
    }

    /// `None` for a flat record of the table that it names. `stated` is the table of its Avro schema.
    pub fn route(
        &mut self,
        record: &Incoming,
        stated: Option<&TableName>,
    ) -> Result<Option<Route>> {
        let is_nested = record.parent_keys.is_some()
            || [&record.after, &record.before].into_iter().flatten().any(RawImage::is_nested);
        let is_segment = record.segment.is_some() && (record.database.is_some() || is_nested);
        let is_by_alias = self.naming == TableNaming::Alias && record.alias.is_some();
        if !(is_nested || is_segment || is_by_alias)
            && self.described.is_none()
            && self.inferred.is_empty()
        {
            return Ok(None);
        }
        let names = Names::new(record, stated)?;
        let candidates = self.candidates(&names)?;
        if !candidates.is_empty() {
            return Ok(Some(Route::Described(candidates)));
        }
        let Names { object, alias, segment, .. } = names;
        let other = match record.parent_keys {
            _ if is_by_alias => alias,
            _ if is_segment => segment,
            Some(_) => alias,
            None => String::new(),
        };
        if other.is_empty() || same_name(&other, &object.table) {
            let is_inferred = is_nested || is_segment || self.inferred.knows(&object);
            return Ok(is_inferred.then_some(Route::Inferred(object)));
        }
        Ok(Some(Route::Inferred(TableName { table: column_name(&other), ..object })))
    }

    pub fn append(
        &mut self,
        mut record: Incoming,
        route: Route,
        statement: Statement,
        catalog: &mut Catalog,
        events: &mut Vec<Event>,
    ) -> Result<()> {
        if let Route::Described(_) = route {
            record.parent_keys = record.parent_keys.or(record.keys.take());
        }
        record.append_rows(events, &self.letters, self.replaces_arrays, |message| {
            match (route, &mut self.described) {
                (Route::Inferred(name), _) => {
                    self.inferred.changes(&name, message, statement, catalog)
                }
                (Route::Described(types), Some(described)) => {
                    described.changes(&types, &message, catalog)
                }
                (Route::Described(_), None) => Ok(Vec::new()),
            }
        })
    }

    fn candidates(&mut self, names: &Names) -> Result<Vec<usize>> {
        let Some(plan) = self.schemas.plan() else { return Ok(Vec::new()) };
        if let Some(known) = self.candidates.get(names) {
            return Ok(known.clone());
        }
        check_tables(self.candidates.len() + 1)?;
        let is_declared = self.schemas.find(&names.object)?.is_some_and(|table| !table.is_planned);
        let found = if is_declared { Vec::new() } else { names.records_in(plan)? };
        Ok(self.candidates.entry(names.clone()).or_insert(found).clone())
    }
}

impl Names {
    fn new(record: &Incoming, stated: Option<&TableName>) -> Result<Self> {
        let [alias, database, segment] = [&record.alias, &record.database, &record.segment]
            .map(|name| name.as_deref().unwrap_or_default().trim().to_owned());
        let object = match (stated, record.table()) {
            (Some(name), _) => name.clone(),
            (None, Err(_)) if !segment.is_empty() => TableName::new("", &segment),
            (None, name) => name.map(|(schema, table)| TableName::new(schema, table))?,
        };
        Ok(Self { object, alias, database, segment })
    }

    fn records_in(&self, plan: &Plan) -> Result<Vec<usize>> {
        let object = self.object.table.trim();
        let mut arrays = plan.tables.iter().filter(|it| it.counter == Some(Counter::Occurrence));
        // An occurrence that was written as a flat record still has its record's alias.
        if arrays.any(|it| same_name(&it.table.name.table, object)) {
            return Ok(Vec::new());
        }
        let segments = plan.records.iter().filter_map(|it| it.segment.as_ref());
        let names_database = segments.into_iter().any(|it| same_name(&it.database, object));
        // A database may have its root's name, and a segment that no copybook describes is not the root.
        let is_other_segment =
            !self.segment.is_empty() || (names_database && !self.alias.is_empty());
        let last_part = object.rsplit('.').next().filter(|_| !is_other_segment);
        let named = [&*self.alias, &self.segment].into_iter().chain(last_part);
        let mut found = named.filter(|it| !it.is_empty()).map(|name| plan.records_named(name));
        let mut records = found.find(|records| !records.is_empty()).unwrap_or_default();

        let is_in_database = |&record: &usize| {
            let database = plan.records[record].segment.as_ref().map_or("", |it| &it.database);
            [&*self.database, &self.object.schema, object]
                .iter()
                .any(|it| !it.is_empty() && same_name(it, database))
        };
        if records.iter().any(is_in_database) {
            records.retain(is_in_database);
        }
        let has_table = |&record: &usize| same_name(&plan.table_of(record).name.table, object);
        if records.iter().any(has_table) && !names_database {
            records.retain(has_table);
        }
        let origin =
            |record: usize| (&plan.records[record].root.item.place, &plan.records[record].alias);
        let is_unconditional =
            |&record: &usize| plan.records[record].root.guard.inputs().is_empty();
        match records.iter().find(|&&it| origin(it) != origin(records[0])) {
            Some(&other) if records.iter().any(is_unconditional) => {
                let [first, second] = [records[0], other].map(|it| &plan.table_of(it).name);
                Err(Error::new(format!("the record could be a {first} or a {second}"))
                    .fix("have the producer send its description's alias, or its DBD's name"))
            }
            _ => Ok(records),
        }
    }
}
