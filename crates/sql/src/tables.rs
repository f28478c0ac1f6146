//! Finds or makes the target's table for each version of a source's table.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use afterimage_engine::inspection::Finding;
use afterimage_model::{Change, Error, Mode, Result, Stamp, Storage, Table, TableName};

use crate::binding::Binding;
use crate::definition::SentDefinition;
use crate::draft::join;
use crate::drops::PendingDrops;
use crate::loads::Loads;
use crate::modes::{Stamper, switch};
use crate::neighbours::Neighbours;
use crate::owners::Owners;
use crate::plan::Planner;
use crate::schema::Keeper;
use crate::tenants;
use crate::undo::{Ddl, UndoLog};
use crate::{Database, Dialect, StoredTable, definition, names};

#[derive(Default)]
pub(crate) struct Tables {
    pub owners: Owners,
    pub drops: PendingDrops,
    pub loads: Loads,
    pub undo: UndoLog,
    pub stamper: Stamper,
    pub neighbours: Neighbours,
    pub schema: Keeper,
    /// The change that the target has refused.
    pub refused: Option<Change>,
    pub planners: HashMap<TableName, Planner>,
    unindexed: Vec<TableName>,
    warnings: HashSet<String>,
}

impl Tables {
    /// For another connection, which is not to repeat this one's warnings.
    pub fn for_lane(&self, owners: Owners) -> Self {
        Self { owners, warnings: self.warnings.clone(), ..Self::default() }
    }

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
            return Err(Error::gap(format!("there is a gap: {name} is gone from the target"))
                .fix(format!("load it again with --reload {name}")));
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
        if source.storage.is_shared() {
            database.expect_ddl_races();
        }
        let Some(name) = self.find_or_create(database, source).map_err(at_table)? else {
            return Ok(());
        };
        let stored = database.describe(&name).map_err(at_table)?;
        self.bind_to(database, source, stored).map_err(at_table)
    }

    /// Binds many tables in a few round trips. It leaves out any that [`Tables::bind`] would refuse
    /// or needs to think about, so call that for each afterwards.
    pub fn bind_ahead<D: Database>(
        &mut self,
        database: &mut D,
        sources: &[&Arc<Table>],
    ) -> Result<()> {
        let fold = |name: &TableName| (name.schema.to_lowercase(), name.table.to_lowercase());
        let (mut alike, mut taken) = (HashMap::<_, Vec<_>>::new(), HashSet::new());
        for name in database.list_tables()? {
            alike.entry(fold(&name)).or_default().push(name);
        }
        let (mut bound, mut absent, mut creations) = (Vec::new(), Vec::new(), Vec::new());
        for &source in sources.iter().filter(|source| source.storage.is_plain()) {
            let wanted = database.target_name(&source.name);
            if !taken.insert(fold(&wanted)) || self.current(source).is_some() {
                continue;
            }
            let like = alike.remove(&fold(&wanted)).unwrap_or_default();
            match self.choose::<D::Dialect>(source, &wanted, like) {
                Ok(Some(name)) => {
                    self.adopt(database, &name).map_err(|error| error.at(&source.name))?;
                    bound.push((source, name));
                }
                Ok(None) if !source.columns.is_empty() && !self.schema.is_active() => {
                    if let Ok(sql) = definition::create_table::<D::Dialect>(&wanted, source) {
                        creations.push(sql);
                        absent.push((source, wanted));
                    }
                }
                Ok(None) | Err(_) => {}
            }
        }
        let mut schemas = HashSet::new();
        for (source, name) in absent.iter().filter(|(_, name)| schemas.insert(name.schema.clone()))
        {
            database.ensure_schema(name).map_err(|error| error.at(&source.name))?;
        }
        if let Some((source, _)) = absent.first() {
            let names = absent.iter().map(|(_, name)| name.clone()).collect();
            self.undo.record(database, source, Ddl::CreateTables(names))?;
        }
        match database.create_tables(&creations) {
            Ok(()) => {
                absent.iter().for_each(|(_, name)| self.owners.record_creation(name));
                bound.append(&mut absent);
            }
            Err(error) if error.is_transient() => return Err(error),
            Err(_) => {}
        }
        let described =
            database.describe_each(&Vec::from_iter(bound.iter().map(|(_, name)| name)))?;
        for ((source, _), stored) in bound.into_iter().zip(described) {
            let bound = stored.and_then(|stored| self.bind_to(database, source, stored));
            bound.map_err(|error| error.at(&source.name))?;
        }
        Ok(())
    }

    fn bind_to<D: Database>(
        &mut self,
        database: &mut D,
        source: &Arc<Table>,
        stored: StoredTable,
    ) -> Result<()> {
        self.admit(database, source, &stored)?;
        let earlier = self.owners.storage(&stored.name);
        earlier.iter().for_each(|earlier| tenants::warn_of_other_constants(earlier, source));
        let is_first_use = earlier != Some(&source.storage);
        self.owners.record_storage(&stored.name, &source.storage);
        if self.owners.is_created_by_pipeline(&stored.name)
            && names::match_columns(source, &stored)?.contains(&None)
        {
            D::Dialect::make_room(&stored, source)
                .iter()
                .try_for_each(|it| database.run_ddl(it))?;
        }
        let binding = add_missing_columns(database, self, source, stored)?;
        if is_first_use && binding.mode().keeps_every_change() {
            self.stamper.continue_after(database, &binding)?;
        }
        let name = &binding.stored.name;
        self.drops.reuse_columns::<D::Dialect>(&binding)?;
        self.owners.record(name.clone(), &source.name);
        let mut sent = SentDefinition::adding::<D::Dialect>(self.owners.sent(name), &binding);
        if self.owners.sent(name).is_none() && !self.owners.is_created_by_pipeline(name) {
            sent.key = SentDefinition::key_of(&binding);
        }
        self.owners.record_sent(name, sent);
        self.unindexed.extend(key_warning::<D::Dialect>(&binding).map(|_| source.name.clone()));
        self.planners.insert(source.name.clone(), Planner::new(binding));
        Ok(())
    }

    /// Refuses a table that another pipeline writes to, or that was made for another mode.
    pub fn admit<D: Database>(
        &mut self,
        database: &mut D,
        source: &Table,
        stored: &StoredTable,
    ) -> Result<()> {
        let (name, earlier) = (&stored.name, self.owners.storage(&stored.name));
        let is_as_before = self.owners.of(name).is_some()
            && earlier.map_or(source.storage.is_plain(), |it| *it == source.storage);
        if !is_as_before && !self.owners.is_created_by_pipeline(name) {
            self.neighbours.admit(
                database,
                source,
                stored,
                earlier.is_some_and(Storage::is_shared),
            )?;
        }
        if self.owners.of(name).is_none() && self.owners.checks_sharing {
            switch::check_for_other_past(database, source, stored)?;
        }
        switch::check(database, source, stored, earlier)
    }

    /// Warns of the tables bound since the last call whose keys have no index. It is not done as
    /// they are bound, since the start of a reload may yet give them one.
    pub fn warn_of_keys<D: Dialect>(&mut self) {
        for name in std::mem::take(&mut self.unindexed) {
            let finding = self.planners.get(&name).and_then(|it| key_warning::<D>(&it.binding));
            if let Some(Finding { message, sql, .. }) = finding {
                self.warn_once(
                    sql.iter().fold(message, |text, sql| text + "; add one with: " + sql),
                );
            }
        }
    }

    /// A load that starts with a clear keeps the table that it finds, which may have been made for
    /// an earlier definition.
    pub fn warn_if_definition_differs(&mut self, source: &Table) {
        let Some(Planner { binding, .. }) = self.planners.get(&source.name) else { return };
        let Binding { stored, .. } = binding;
        let key = stored.primary_key.iter().map(|&at| &stored.columns[at].name);
        let is_alike = stored.columns.len() == source.columns.len()
            && key.eq(source.key.iter().map(|&field| &binding.column(field).name));
        if !is_alike
            && source.storage.is_plain()
            && self.owners.is_created_by_pipeline(&stored.name)
        {
            self.warn_once(format!(
                "{0} has other columns or another key at the target; to have it made anew, drop it \
                 there and use --reload {0}",
                source.name
            ));
        }
    }

    pub fn warn_once(&mut self, warning: String) {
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
        // The database may not even take the name as a parameter.
        names::check_table::<D::Dialect>(&wanted)?;
        self.choose::<D::Dialect>(source, &wanted, database.tables_like(&wanted)?)
    }

    /// Which of the tables named `like` the wanted one is the source's, if any.
    fn choose<D: Dialect>(
        &self,
        source: &Table,
        wanted: &TableName,
        like: Vec<TableName>,
    ) -> Result<Option<TableName>> {
        names::check_table::<D>(wanted)?;
        names::check_columns::<D>(source)?;
        let rival = |name: &TableName| self.owners.of(name).filter(|&owner| *owner != source.name);
        names::match_table::<D>(wanted, like, rival)
    }

    /// Recognises a table that the pipeline made, and has no committed record of.
    fn adopt<D: Database>(&mut self, database: &mut D, name: &TableName) -> Result<()> {
        if self.owners.is_created_by_pipeline(name) {
            return Ok(());
        }
        if self.drops.has_table(name) {
            self.drops.reuse_table(database, name)?;
            self.owners.record_creation(name);
        } else if database.was_created_by_pipeline(name)? {
            self.owners.record_creation(name);
        }
        Ok(())
    }

    fn find_or_create<D: Database>(
        &mut self,
        database: &mut D,
        source: &Table,
    ) -> Result<Option<TableName>> {
        let (wanted, found) = (database.target_name(&source.name), self.find(database, source)?);
        found.iter().try_for_each(|name| self.adopt(database, name))?;
        if found.is_some() || source.is_undefined() {
            return Ok(found);
        }
        let create = definition::create_table::<D::Dialect>(&wanted, source)?;
        database.ensure_schema(&wanted)?;
        self.undo.record(database, source, Ddl::CreateTables(vec![wanted.clone()]))?;
        if !self.schema.create_table(database, &self.owners, source)? {
            database.create_table(&create)?;
        }
        self.owners.record_creation(&wanted);
        Ok(Some(wanted))
    }
}

/// Adds the columns that the table lacks, and pairs it with the source's.
fn add_missing_columns<D: Database>(
    database: &mut D,
    Tables { undo, schema, owners, .. }: &mut Tables,
    source: &Arc<Table>,
    mut stored: StoredTable,
) -> Result<Binding> {
    let name = &stored.name.clone();
    let mut positions = names::match_columns(source, &stored)?;
    if positions.contains(&None) {
        for field in (0..positions.len()).filter(|&field| positions[field].is_none()) {
            let column = source.columns[field].name.clone();
            let ddl = Ddl::AddColumn { table: name.clone(), column };
            undo.record(database, source, ddl)?;
            if !schema.add_column(database, owners, source, field)? {
                database.run_ddl(&definition::add_column::<D::Dialect>(name, source, field)?)?;
            }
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
    if source.is_undefined() || binding.mode() == Mode::Log || binding.key_is_indexed() {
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
        let start = source.storage.name_of(Stamp::ValidFrom).map(D::quote);
        let columns = join([columns].into_iter().chain(start), ", ");
        Some(finding.sql(format!("CREATE UNIQUE INDEX {index} ON {table} ({columns});")))
    }
}
