//! Applies a source's events in their order: changes in batches, and all else between those.

use std::borrow::Cow;
use std::iter::once;
use std::mem::take;
use std::sync::Arc;

use afterimage_model::{
    Alteration, Change, Error, Event, LoadStage, Mode, Occupancy, Operation, OutOfStep, Result,
    Table, TableName,
};

use crate::applier::{Applier, Mismatches};
use crate::batch::Footprint;
use crate::condition::Condition;
use crate::plan::Planner;
use crate::settings::Policy;
use crate::tables::Tables;
use crate::{
    Batch, BatchOutcome, Database, Parameter, Statement, alteration, cascade, deletion, key_clash,
    redefinition, reload, tenants,
};

/// What outlasts one run of events.
#[derive(Default)]
pub(crate) struct Progress {
    /// Whether the changes that are coming are the rows of a load.
    in_bulk: bool,
    pub enforces_foreign_keys: bool,
    pub mismatches: Mismatches,
}

pub(crate) struct Dispatcher<'a, 'e, D> {
    pub database: &'a mut D,
    pub tables: &'a mut Tables,
    pub progress: &'a mut Progress,
    pub pipeline: &'a str,
    pub policy: Policy,
    pub gathered: Vec<Cow<'e, Change>>,
}

impl<'e, D: Database> Dispatcher<'_, 'e, D> {
    /// Gathers changes until a table has to be created, altered or cleared. That is done outside
    /// any batch, so rolling a batch back never undoes DDL that a cached plan depends on.
    pub fn apply(mut self, events: &'e [Event]) -> Result<()> {
        self.gathered.reserve(events.len());
        let go_together = |a: &Event, b: &Event| match (a, b) {
            (Event::Create(..), Event::Create(..)) => true,
            (Event::Load(_, a), Event::Load(_, b)) => [a, b] == [&LoadStage::Done; 2],
            _ => false,
        };
        for run in events.chunk_by(go_together) {
            match &run[0] {
                Event::Begin(transaction) => {
                    if transaction.bulk != self.progress.in_bulk && !self.tables.loads.is_empty() {
                        self.flush()?;
                    }
                    self.progress.in_bulk = transaction.bulk;
                    self.tables.stamper.begin(transaction);
                }
                Event::End => {}
                Event::Load(table, stage) => self.load(table, stage, run)?,
                // A load repeats its table's definition, which need not end the batch.
                Event::Create(table, Occupancy::Any)
                    if run.len() == 1 && self.is_ready_for(table) => {}
                Event::Create(..) => self.create(run)?,
                Event::Alter(change) => self.alter(change)?,
                Event::Cascade(changes) => {
                    self.flush()?;
                    cascade::apply(self.tables, self.database, changes, self.policy.nul)?;
                }
                Event::Drop(table) => self.drop_table(table)?,
                Event::Change(change) if change.operation == Operation::Clear => {
                    self.clear(change)?
                }
                Event::Change(change) => self.gather(change)?,
            }
        }
        self.flush()
    }

    #[inline]
    fn gather(&mut self, change: &'e Change) -> Result<()> {
        if change.table.storage.mode == Mode::Mirror {
            self.bind_for_changes(&change.table)?;
            self.gathered.push(Cow::Borrowed(change));
        } else {
            let table = self.tables.stamper.table(&change.table);
            self.bind_for_changes(&table)?;
            self.tables.stamper.stamp(change, &table, &mut |it| self.gathered.push(Cow::Owned(it)));
        }
        Ok(())
    }

    #[inline]
    fn bind_for_changes(&mut self, table: &Arc<Table>) -> Result<()> {
        let is_bound = self.gathered.last().is_some_and(|it| Arc::ptr_eq(&it.table, table))
            || self.tables.current(table).is_some();
        if is_bound {
            return Ok(());
        }
        self.flush()?;
        self.tables.bind_existing(self.database, table)
    }

    /// `run` has the ends of all the loads that are done together.
    fn load(&mut self, plain: &Arc<Table>, stage: &LoadStage, run: &[Event]) -> Result<()> {
        self.flush()?;
        let Self { tables, database, pipeline, .. } = self;
        let (table, database) = (&tables.stamper.table(plain), &mut **database);
        match stage {
            LoadStage::Fill => reload::fill(tables, database, table),
            LoadStage::Reconcile => {
                reload::reconcile(tables, database, pipeline, table, None)?;
                self.append_clear(plain, true)
            }
            LoadStage::ReconcileSlice(slice) => {
                reload::reconcile(tables, database, pipeline, table, Some(slice))
            }
            LoadStage::Done => {
                let done = run.iter().filter_map(Event::table).map(|it| tables.stamper.table(it));
                let done = Vec::from_iter(done);
                reload::finish(tables, database, &Vec::from_iter(&done))
            }
        }
    }

    fn alter(&mut self, plain: &Alteration) -> Result<()> {
        self.flush()?;
        let mut change = self.tables.stamper.alteration(plain);
        let Alteration { old, new, .. } = plain;
        if old.name != new.name
            && new.storage.is_shared()
            && tenants::copy_rows(self.tables, self.database, &change)
                .map_err(|it| it.at(&old.name))?
        {
            self.drop_table(old)?;
            change.old = Table { name: new.name.clone(), ..Table::clone(&change.old) }.into();
        }
        alteration::alter(self.tables, self.database, &change, self.policy.nul)
    }

    fn drop_table(&mut self, plain: &Arc<Table>) -> Result<()> {
        self.flush()?;
        let table = self.tables.stamper.table(plain);
        let name = self.tables.owners.table_of(&table.name).cloned();
        if let Some(name) = name.filter(|_| table.storage.mode == Mode::Log)
            && self.database.has_table(&name)?
        {
            self.tables.bind(self.database, &table)?;
            self.append_clear(plain, false)?;
        }
        alteration::drop_table(self.tables, self.database, &table)
    }

    /// If the table is a log, says there that its rows are gone, or are about to come again.
    fn append_clear(&mut self, plain: &Arc<Table>, is_reload: bool) -> Result<()> {
        let table = self.tables.stamper.table(plain);
        if table.storage.mode == Mode::Log && self.tables.current(&table).is_some() {
            let rows = self.tables.stamper.stamp_clear(plain, &table, is_reload);
            self.gathered.extend(rows.into_iter().map(Cow::Owned));
        }
        self.flush()
    }

    fn is_ready_for(&mut self, table: &Arc<Table>) -> bool {
        let table = self.tables.stamper.table(table);
        self.tables.current(&table).is_some_and(|planner| !planner.binding.stored.has_foreign_keys)
    }

    /// Takes a run of [`Event::Create`]s.
    fn create(&mut self, events: &[Event]) -> Result<()> {
        self.flush()?;
        let sources = Vec::from_iter(events.iter().filter_map(Event::table));
        let names = Vec::from_iter(sources.iter().map(|it| &it.name));
        self.tables.schema.drop_detached(self.database, &names)?;
        if events.len() > 1 {
            self.tables.bind_ahead(self.database, &sources)?;
        }
        let mut must_be_empty = Vec::new();
        for event in events {
            let Event::Create(plain, occupancy) = event else { continue };
            let (table, mode) = (&self.tables.stamper.table(plain), plain.storage.mode);
            // The past of a table that was dropped goes on in one that takes its name.
            let has_past = mode != Mode::Mirror && self.tables.owners.is_kept(&table.name);
            if has_past {
                redefinition::bring_up_to_date(self.tables, self.database, table)?;
                self.tables.owners.forget_kept(&table.name);
            }
            self.tables.bind(self.database, table)?;
            let Some(Planner { binding, .. }) = self.tables.current(table) else { continue };
            self.progress.enforces_foreign_keys |= binding.stored.has_foreign_keys;
            if *occupancy == Occupancy::MustBeEmpty && !has_past {
                key_clash::warn_of_borrowed_key(binding);
                let rows = Condition::of_live_rows::<D::Dialect>(binding)?;
                let query = Arc::new(rows.any_row::<D::Dialect>(&binding.stored));
                must_be_empty.push((&plain.name, query, rows.parameters));
            }
        }
        self.check_empty(&must_be_empty)
    }

    /// Each source table comes with a query for any of its rows here.
    fn check_empty(
        &mut self,
        tables: &[(&TableName, Arc<Statement>, Vec<Parameter>)],
    ) -> Result<()> {
        let mut batch = Batch::default();
        for (_, query, parameters) in tables {
            batch.push(query.clone(), parameters.iter().cloned().map(Ok), 0, |_| {
                Footprint::Anything
            })?;
        }
        if tables.len() > 1 && self.database.attempt(once(Some(batch)))? == BatchOutcome::Applied {
            return Ok(());
        }
        for (name, query, parameters) in tables {
            if self.database.execute(query, parameters).map_err(|error| error.at(name))? > 0 {
                let error = match self.tables.owners.is_kept(name) {
                    true => Error::new(format!("the target has the rows of an earlier {name}"))
                        .with_cause(OutOfStep::Certain((*name).clone())),
                    false => Error::new(format!(
                        "{name} already has rows at the target, which this pipeline did not load"
                    )),
                };
                return Err(error.fix(format!(
                    "--reload {name} replaces them, and a new pipeline with --load skip keeps them, \
                     as --extract merge does for an extract"
                )));
            }
        }
        Ok(())
    }

    fn clear(&mut self, change: &'e Change) -> Result<()> {
        self.flush()?;
        let (table, in_bulk) = (&self.tables.stamper.table(&change.table), self.progress.in_bulk);
        self.tables.bind(self.database, table)?;
        if self.tables.current(table).is_none() {
            return Ok(());
        } else if table.storage.mode == Mode::Log {
            return self.gather(change);
        } else if in_bulk {
            self.tables.warn_if_definition_differs(table);
        }
        let Tables { planners, stamper, neighbours, .. } = &mut *self.tables;
        let Some(Planner { binding, .. }) = planners.get(&table.name) else { return Ok(()) };
        neighbours.warn_of_others(self.database, binding)?;
        let rows = Condition::of_live_rows::<D::Dialect>(binding)?;
        let remove = if in_bulk { deletion::clear_for_reload } else { deletion::remove };
        remove(self.database, binding, &rows, stamper.time_of(change))
            .map_err(|it| it.at(&table.name))
    }

    fn flush(&mut self) -> Result<()> {
        if self.gathered.is_empty() {
            return Ok(());
        }
        self.tables.warn_of_keys::<D::Dialect>();
        let gathered = take(&mut self.gathered);
        let changes = Vec::from_iter(gathered.iter().map(Cow::as_ref));
        Applier { is_bulk: self.progress.in_bulk, ..self.applier(Vec::new()) }.apply(&changes)
    }

    /// Notes a change's row for the reload that is open, without applying the change.
    pub fn note(mut self, change: &'e Change) -> Result<()> {
        let table = self.tables.stamper.table(&change.table);
        self.tables.bind_existing(self.database, &table)?;
        self.applier(vec![&Change { table, ..change.clone() }]).note()
    }

    fn applier<'c>(&mut self, unnoted: Vec<&'c Change>) -> Applier<'_, 'c, D> {
        let Self { database, tables, policy, progress, .. } = self;
        let (policy, mismatches) = (*policy, &mut progress.mismatches);
        Applier { database: &mut **database, tables, policy, mismatches, unnoted, is_bulk: false }
    }
}
