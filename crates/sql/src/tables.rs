//! Finds or makes the target's table for each version of a source's table.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use afterimage_engine::inspection::Finding;
use afterimage_model::{Error, Result, Table, TableName};

use crate::binding::Binding;
use crate::draft::join;
use crate::drops::PendingDrops;
use crate::loads::Loads;
use crate::owners::Owners;
use crate::plan::Planner;
use crate::{Database, Dialect, definition, names};

#[derive(Default)]
pub(crate) struct Tables {
    pub owners: Owners,
    pub drops: PendingDrops,
    pub loads: Loads,
    pub planners: HashMap<TableName, Planner>,
    warnings: HashSet<String>,
}

impl Tables {
    /// The planner for this very version of the table, if [`Tables::bind`] last saw that one.
    pub fn current(&mut self, source: &Arc<Table>) -> Option<&mut Planner> {
        let planner = self.planners.get_mut(&source.name)?;
        Arc::ptr_eq(&planner.binding.source, source).then_some(planner)
    }

    /// As [`Tables::bind`], for a change that depends on the rows delivered so far. If someone
    /// has dropped their table, creating it again would hide the loss.
    pub fn bind_existing<D: Database>(
        &mut self,
        database: &mut D,
        source: &Arc<Table>,
    ) -> Result<()> {
        let name = &source.name;
        if let Some(table) = self.owners.table_of(name)
            && !database.has_table(table)?
        {
            return Err(Error::gap(format!("there is a gap: {name} is gone from the target")).fix(format!(
                "load it again with --reload {name}; from a feed, read it all again under another --name"
            )));
        }
        self.bind(database, source)
    }

    /// Creates the table or adds columns as need be. A table that is absent and has no known
    /// columns stays absent.
    pub fn bind<D: Database>(&mut self, database: &mut D, source: &Arc<Table>) -> Result<()> {
        if self.current(source).is_some() {
            return Ok(());
        }
        let at_table = |error: Error| error.at(&source.name);
        let Some(name) = self.find_or_create(database, source).map_err(at_table)? else {
            return Ok(());
        };
        let binding = add_missing_columns(database, source, &name).map_err(at_table)?;
        self.drops.reuse_columns::<D::Dialect>(&binding).map_err(at_table)?;
        self.owners.record(name, &source.name);
        if let Some(Finding { message, sql, .. }) = key_warning::<D::Dialect>(&binding) {
            self.warn_once(sql.iter().fold(message, |text, sql| text + "; add one with: " + sql));
        }
        self.planners.insert(source.name.clone(), Planner::new(binding));
        Ok(())
    }

    /// A load keeps the table that it finds, which may have been made for an earlier definition.
    pub fn warn_if_definition_differs(&mut self, source: &Table) {
        let Some(Planner { binding, .. }) = self.planners.get(&source.name) else { return };
        let Binding { stored, .. } = binding;
        let key = stored.primary_key.iter().map(|&at| &stored.columns[at].name);
        let is_alike = stored.columns.len() == source.columns.len()
            && key.eq(source.key.iter().map(|&field| &binding.column(field).name));
        if !is_alike && self.owners.is_created_by_pipeline(&stored.name) {
            self.warn_once(format!(
                "{0} has other columns or another key at the target; to have it made anew, drop it \
                 there and use --reload {0}",
                source.name
            ));
        }
    }

    fn warn_once(&mut self, warning: String) {
        if self.warnings.insert(warning.clone()) {
            tracing::warn!("{warning}");
        }
    }

    /// Forgets what was prepared for a table whose definition at the target has changed.
    pub fn unbind(&mut self, source: &TableName) {
        self.planners.remove(source);
    }

    pub fn unbind_all(&mut self) {
        self.planners.clear();
    }

    pub fn find<D: Database>(&self, database: &mut D, source: &Table) -> Result<Option<TableName>> {
        let wanted = database.target_name(&source.name);
        names::check_table::<D::Dialect>(&wanted)?;
        names::check_columns::<D::Dialect>(source)?;
        let rival = |name: &TableName| self.owners.of(name).filter(|&owner| *owner != source.name);
        names::match_table::<D::Dialect>(&wanted, database.tables_like(&wanted)?, rival)
    }

    fn find_or_create<D: Database>(
        &mut self,
        database: &mut D,
        source: &Table,
    ) -> Result<Option<TableName>> {
        let (wanted, found) = (database.target_name(&source.name), self.find(database, source)?);
        if let Some(name) = found.as_ref().filter(|it| !self.owners.is_created_by_pipeline(it)) {
            if self.drops.has_table(name) {
                self.drops.reuse_table(database, name)?;
                self.owners.record_creation(name);
            } else if database.was_created_by_pipeline(name)? {
                self.owners.record_creation(name);
            }
        }
        if found.is_some() || source.columns.is_empty() {
            return Ok(found);
        }
        let create = definition::create_table::<D::Dialect>(&wanted, source)?;
        database.ensure_schema(&wanted)?;
        database.create_table(&create)?;
        self.owners.record_creation(&wanted);
        Ok(Some(wanted))
    }
}

/// Adds the columns that the table lacks, and pairs it with the source's.
fn add_missing_columns<D: Database>(
    database: &mut D,
    source: &Arc<Table>,
    name: &TableName,
) -> Result<Binding> {
    let mut stored = database.describe(name)?;
    let mut positions = names::match_columns(source, &stored)?;
    if positions.contains(&None) {
        for (column, _) in source.columns.iter().zip(positions).filter(|(_, at)| at.is_none()) {
            database.run_ddl(&definition::add_column::<D::Dialect>(name, column)?)?;
        }
        stored = database.describe(name)?;
        positions = names::match_columns(source, &stored)?;
    }
    let positions = positions.into_iter().collect::<Option<_>>();
    let positions =
        positions.ok_or_else(|| Error::transient("a column went away as it was added"))?;
    Ok(Binding::new(source.clone(), stored, positions))
}

/// Warns of a table whose rows cannot be found through an index.
pub(crate) fn key_warning<D: Dialect>(binding: &Binding) -> Option<Finding> {
    let Binding { source, stored, key, .. } = binding;
    let name = &source.name;
    if source.columns.is_empty() || binding.key_is_indexed() {
        None
    } else if key.is_empty() {
        Some(Finding::new(format!(
            "{name} has no key, so a repeated message will duplicate rows, and an update or \
             delete must search for its row; --key {name}=COLUMN names one"
        )))
    } else {
        let columns = join(key.iter().map(|&field| D::quote(&binding.column(field).name)), ", ");
        let (index, table) = (format!("{}_key", stored.name.table), D::qualified(&stored.name));
        let finding = Finding::new(format!(
            "{name} has no index on its key at the target, so every change reads the whole table"
        ));
        let index = D::quote(&index);
        Some(finding.sql(format!("CREATE UNIQUE INDEX {index} ON {table} ({columns});")))
    }
}
