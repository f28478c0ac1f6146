//! A database as the engine's target.

use std::iter::once;
use std::mem::take;
use std::sync::Arc;

use afterimage_engine::parking::{ParkingLot, PieceKey, Visitor};
use afterimage_engine::{
    Checkpoint, CommitPolicy, Lease, Mismatch, Partitions, Repairer, ShareClaim, SharedTarget,
    Target, TargetInfo, TargetTable, Updates,
};
use afterimage_model::{
    Change, Error, ErrorKind, Event, LoadStage, Occupancy, Operation, OutOfStep, Result, Row,
    Table, TableName,
};
use afterimage_settings::Settings;

use crate::applier::{Applier, Mismatches};
use crate::batch::Footprint;
use crate::checkpoint::CheckpointTable;
use crate::condition::Condition;
use crate::drops::PendingDrops;
use crate::loads::Loads;
use crate::marks::Marks;
use crate::owners::Owners;
use crate::parked::ParkedTable;
use crate::settings::Policy;
use crate::tables::Tables;
use crate::undo::UndoLog;
use crate::{
    Batch, BatchOutcome, Database, Dialect, Effects, Statement, alteration, cascade, deletion,
    key_clash, names, read_back, reload,
};

pub struct SqlTarget<D> {
    pub(crate) database: D,
    pipeline: String,
    pub(crate) policy: Policy,
    pub(crate) checkpoint: CheckpointTable,
    parked: ParkedTable,
    pub(crate) tables: Tables,
    has_lease: bool,
    in_transaction: bool,
    /// Whether the changes that are coming are the rows of a load.
    in_bulk: bool,
    enforces_foreign_keys: bool,
    mismatches: Mismatches,
}

impl<D: Database> SqlTarget<D> {
    pub fn new(database: D, pipeline: &str, settings: &Settings) -> Self {
        Self::with_policy(database, pipeline, Policy::new(settings))
    }

    fn with_policy(database: D, pipeline: &str, policy: Policy) -> Self {
        Self {
            checkpoint: CheckpointTable::new(&database, pipeline),
            parked: ParkedTable::new(&database, pipeline),
            database,
            pipeline: pipeline.to_owned(),
            policy,
            tables: Tables::default(),
            has_lease: false,
            in_transaction: false,
            in_bulk: false,
            enforces_foreign_keys: false,
            mismatches: Mismatches::new(),
        }
    }

    fn begin(&mut self) -> Result<()> {
        if !self.in_transaction {
            self.database.begin()?;
            self.in_transaction = true;
        }
        Ok(())
    }

    /// Gathers changes until a table has to be created, altered or cleared. That is done outside
    /// any batch, so rolling a batch back never undoes DDL that a cached plan depends on.
    fn apply_events(&mut self, events: &[Event]) -> Result<()> {
        let mut gathered: Vec<&Change> = Vec::with_capacity(events.len());
        let go_together = |a: &Event, b: &Event| match (a, b) {
            (Event::Create(..), Event::Create(..)) => true,
            (Event::Load(_, a), Event::Load(_, b)) => [a, b] == [&LoadStage::Done; 2],
            _ => false,
        };
        for run in events.chunk_by(go_together) {
            match &run[0] {
                Event::Begin(transaction) => {
                    if transaction.bulk != self.in_bulk && !self.tables.loads.is_empty() {
                        self.flush(&mut gathered)?;
                    }
                    self.in_bulk = transaction.bulk;
                }
                Event::End => {}
                Event::Load(table, stage) => {
                    self.flush(&mut gathered)?;
                    let Self { tables, database, pipeline, .. } = self;
                    match stage {
                        LoadStage::Fill => reload::fill(tables, database, &table.name)?,
                        LoadStage::Reconcile => {
                            reload::reconcile(tables, database, pipeline, table, None)?
                        }
                        LoadStage::ReconcileSlice(slice) => {
                            reload::reconcile(tables, database, pipeline, table, Some(slice))?
                        }
                        LoadStage::Done => {
                            let done = Vec::from_iter(run.iter().filter_map(Event::table));
                            reload::finish(tables, database, &done)?;
                        }
                    }
                }
                // A load repeats its table's definition, which need not end the batch.
                Event::Create(table, Occupancy::Any)
                    if run.len() == 1 && self.is_ready_for(table) => {}
                Event::Create(..) => {
                    self.flush(&mut gathered)?;
                    self.create(run)?;
                }
                Event::Alter(change) => {
                    self.flush(&mut gathered)?;
                    alteration::alter(
                        &mut self.tables,
                        &mut self.database,
                        change,
                        self.policy.nul,
                    )?;
                }
                Event::Cascade(changes) => {
                    self.flush(&mut gathered)?;
                    cascade::apply(&mut self.tables, &mut self.database, changes, self.policy.nul)?;
                }
                Event::Drop(table) => {
                    self.flush(&mut gathered)?;
                    alteration::drop_table(&mut self.tables, &mut self.database, table)?;
                }
                Event::Change(change) if change.operation == Operation::Clear => {
                    self.flush(&mut gathered)?;
                    self.clear(&change.table)?;
                }
                Event::Change(change) => {
                    let is_bound =
                        gathered.last().is_some_and(|c| Arc::ptr_eq(&c.table, &change.table))
                            || self.tables.current(&change.table).is_some();
                    if !is_bound {
                        self.flush(&mut gathered)?;
                        self.tables.bind_existing(&mut self.database, &change.table)?;
                    }
                    gathered.push(change);
                }
            }
        }
        self.flush(&mut gathered)
    }

    fn is_ready_for(&mut self, table: &Arc<Table>) -> bool {
        self.tables.current(table).is_some_and(|planner| !planner.binding.stored.has_foreign_keys)
    }

    /// Takes a run of [`Event::Create`]s.
    fn create(&mut self, events: &[Event]) -> Result<()> {
        if events.len() > 1 {
            let sources = Vec::from_iter(events.iter().filter_map(Event::table));
            self.tables.bind_ahead(&mut self.database, &sources)?;
        }
        let mut must_be_empty = Vec::new();
        for event in events {
            let Event::Create(table, occupancy) = event else { continue };
            self.tables.bind(&mut self.database, table)?;
            let Some(planner) = self.tables.current(table) else { continue };
            self.enforces_foreign_keys |= planner.binding.stored.has_foreign_keys;
            if *occupancy == Occupancy::MustBeEmpty {
                key_clash::warn_of_borrowed_key(&planner.binding);
                must_be_empty.push((&table.name, planner.binding.stored.relation.clone()));
            }
        }
        self.check_empty(&must_be_empty)
    }

    /// Each source table comes with the SQL for its table here.
    fn check_empty(&mut self, tables: &[(&TableName, String)]) -> Result<()> {
        let mut batch = Batch::default();
        for (_, relation) in tables {
            let any_row = D::Dialect::limit(&format!("SELECT 1 FROM {relation}"), 1);
            batch.push(Statement::new(any_row).into(), [], 0, |_| Footprint::Anything)?;
        }
        if tables.len() > 1 && self.database.attempt(once(Some(batch)))? == BatchOutcome::Applied {
            return Ok(());
        }
        for (name, relation) in tables {
            if self.database.has_rows(relation).map_err(|error| error.at(name))? {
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

    fn clear(&mut self, table: &Arc<Table>) -> Result<()> {
        self.tables.bind(&mut self.database, table)?;
        if self.in_bulk {
            self.tables.warn_if_definition_differs(table);
        }
        let Some(planner) = self.tables.current(table) else { return Ok(()) };
        let (stored, at_table) = (&planner.binding.stored, |error: Error| error.at(&table.name));
        if self.in_bulk {
            deletion::check_clear(&mut self.database, stored, &Condition::always())
                .map_err(at_table)?;
        }
        deletion::clear(&mut self.database, stored, &Condition::always()).map_err(at_table)
    }

    fn flush(&mut self, gathered: &mut Vec<&Change>) -> Result<()> {
        if gathered.is_empty() {
            return Ok(());
        }
        self.tables.warn_of_keys::<D::Dialect>();
        let in_bulk = self.in_bulk;
        Applier { is_bulk: in_bulk, ..self.applier(Vec::new()) }.apply(&take(gathered))
    }

    fn applier<'c>(&mut self, unnoted: Vec<&'c Change>) -> Applier<'_, 'c, D> {
        let Self { database, tables, policy, mismatches, .. } = self;
        Applier { database, tables, policy: *policy, mismatches, unnoted, is_bulk: false }
    }

    fn lease_as(&mut self, is_shared: bool) -> Result<Lease> {
        let lease = self.database.lease(&self.pipeline, is_shared)?;
        self.has_lease = lease == Lease::Held;
        Ok(lease)
    }

    fn claim_partitions(&mut self, partitions: Option<&Partitions>) -> Result<Checkpoint> {
        if self.has_lease {
            self.checkpoint.terminate_writers(&mut self.database, partitions)?;
        }
        let (checkpoint, entries) = self.checkpoint.claim(&mut self.database, partitions)?;
        (self.tables.drops, self.tables.loads) =
            (PendingDrops::read(&entries)?, Loads::read(&entries)?);
        match D::DDL_COMMITS && partitions.is_none() {
            true => self.undo_definitions(&entries)?,
            false => self.tables.owners = Owners::read(&entries)?,
        }
        self.finish_drops()?;
        Ok(checkpoint)
    }

    /// Takes the tables, and the record of their owners, back to the checkpoint.
    fn undo_definitions(&mut self, entries: &Checkpoint) -> Result<()> {
        self.tables.unbind_all();
        let Self { tables, database, checkpoint, .. } = self;
        tables.owners = Owners::read(entries)?;
        tables.undo = UndoLog::recover(database, checkpoint, entries, &mut tables.owners)?;
        Ok(())
    }

    fn finish_drops(&mut self) -> Result<()> {
        let Some(update) = self.tables.drops.finish(&mut self.database)? else { return Ok(()) };
        self.tables.unbind_all();
        self.database.begin()?;
        self.checkpoint.write(&mut self.database, &Updates::from([update]))?;
        self.database.commit()
    }

    /// Abandons the transaction and the claim, and returns the error to report. A writer that has
    /// been replaced may fail on its successor's rows. That is reported as being fenced, since
    /// nothing is wrong with the data.
    fn roll_back_after(&mut self, error: Error) -> Error {
        let rolled_back = !error.is_transient() && self.database.rollback().is_ok();
        let fenced = rolled_back && self.checkpoint.is_fenced(&mut self.database) == Ok(true);
        if rolled_back && !fenced && !self.tables.undo.is_empty() {
            // The user may now alter the target, and the next claim must not undo that. If this
            // fails, the records stay for that claim.
            let entries = self.checkpoint.peek_all(&mut self.database);
            let _ = entries.and_then(|entries| self.undo_definitions(&entries));
        }
        self.in_transaction = !rolled_back;
        self.checkpoint.release_claim();
        if fenced { Error::fenced() } else { error }
    }
}

impl<D: Database> Target for SqlTarget<D> {
    fn describe(&self) -> TargetInfo {
        let mut commit_policy = CommitPolicy::default();
        if D::BATCHES {
            // Each chunk ends with a wait for the server, so fewer and larger ones are faster.
            commit_policy.chunk_bytes = 1024 * 1024;
        }
        let address = self.database.address();
        TargetInfo {
            address,
            reconciles: true,
            is_database: true,
            commit_policy,
            ..TargetInfo::default()
        }
    }

    fn read_checkpoint(&mut self) -> Result<Checkpoint> {
        self.checkpoint.peek(&mut self.database)
    }

    fn lease(&mut self) -> Result<Lease> {
        self.lease_as(false)
    }

    fn as_shared(&mut self) -> Option<&mut dyn SharedTarget> {
        D::IS_SHAREABLE.then_some(self)
    }

    fn claim(&mut self) -> Result<Checkpoint> {
        self.claim_partitions(None)
    }

    fn apply(&mut self, events: &[Event]) -> Result<()> {
        self.begin()?;
        self.apply_events(events).map_err(|error| self.roll_back_after(error))
    }

    fn commit(&mut self, mut updates: Updates) -> Result<Vec<Mismatch>> {
        self.begin()?;
        updates.append(&mut self.tables.owners.unsaved);
        updates.append(&mut self.tables.loads.unsaved);
        updates.append(&mut self.tables.undo.deletions());
        updates.extend(self.tables.drops.entry());
        let written = self.checkpoint.write(&mut self.database, &updates);
        written.map_err(|error| self.roll_back_after(error))?;
        self.database.commit()?;
        self.in_transaction = false;
        self.finish_drops()?;
        let counts = take(&mut self.mismatches).into_iter();
        Ok(counts.map(|((table, kind), count)| Mismatch { table, kind, count }).collect())
    }

    fn check_deferred(&mut self) -> Result<()> {
        self.begin()?;
        self.database.check_deferred().map_err(|error| self.roll_back_after(error))
    }

    fn enforces_foreign_keys(&self) -> bool {
        self.enforces_foreign_keys
    }

    fn open_lane(&mut self) -> Result<Option<Box<dyn Target>>> {
        // A trigger may lock one row for all of them, and a lane would hold that until its turn.
        if self.tables.planners.values().any(|it| it.binding.stored.effects != Effects::None) {
            return Ok(None);
        }
        let Some(database) = self.database.open_lane(&self.pipeline)? else { return Ok(None) };
        let mut lane = Self::with_policy(database, &self.pipeline, self.policy);
        let entries = lane.checkpoint.share_claim(&mut lane.database, &self.checkpoint)?;
        lane.tables = self.tables.for_lane(Owners::read(&entries)?);
        Ok(Some(Box::new(lane)))
    }

    fn parking_lot(&mut self) -> Option<&mut dyn ParkingLot> {
        Some(self)
    }

    fn find_row(
        &mut self,
        table: &Arc<Table>,
        values: &[(usize, &str)],
        wanted: &[usize],
    ) -> Result<Option<Row>> {
        self.begin()?;
        let Self { tables, database, policy, .. } = self;
        let found =
            tables.bind_existing(database, table).and_then(|()| match tables.current(table) {
                Some(it) => read_back::find_row(database, &it.binding, values, wanted, policy.nul),
                None => Ok(None),
            });
        found.map_err(|error| self.roll_back_after(error))
    }

    fn repairer(&mut self) -> Option<&mut dyn Repairer> {
        Some(self)
    }

    fn delete_checkpoint(&mut self) -> Result<()> {
        let entries = self.checkpoint.peek_all(&mut self.database)?;
        // A damaged checkpoint can be deleted too.
        let (loads, owners) =
            (Loads::read(&entries).unwrap_or_default(), Owners::read(&entries).unwrap_or_default());
        // Where DDL commits implicitly, a crash may have left marks that no load lists.
        for source in loads.sources().chain(owners.sources().filter(|_| D::DDL_COMMITS)) {
            let marks = Marks::table_for(&self.database, &self.pipeline, source);
            if self.database.has_table(&marks)? {
                self.database.begin()?;
                self.database.run_drop(&format!("DROP TABLE {}", D::Dialect::qualified(&marks)))?;
                self.database.commit()?;
            }
        }
        self.parked.delete(&mut self.database)?;
        self.checkpoint.delete(&mut self.database)
    }
}

impl<D: Database> SharedTarget for SqlTarget<D> {
    fn lease_share(&mut self) -> Result<Lease> {
        self.lease_as(true)
    }

    fn claim_share(&mut self, partitions: &Partitions) -> Result<ShareClaim> {
        self.claim_partitions(Some(partitions)).map(ShareClaim::Granted)
    }
}

impl<D: Database> ParkingLot for SqlTarget<D> {
    fn prepare(&mut self) -> Result<()> {
        self.parked.prepare(&mut self.database)
    }

    fn put(&mut self, key: PieceKey, text: Option<&str>) -> Result<()> {
        self.begin()?;
        self.parked.put(&mut self.database, key, text)
    }

    fn spare_row(&mut self, change: &Change) -> Result<()> {
        if self.tables.loads.marks(&change.table.name).is_none() {
            return Ok(());
        }
        self.begin()?;
        self.tables.bind_existing(&mut self.database, &change.table)?;
        match self.applier(vec![change]).note() {
            // No row can have a key that the target refuses.
            Err(error) if error.kind() == ErrorKind::Rejected => Ok(()),
            outcome => outcome,
        }
    }

    fn read(&mut self, visit: &mut Visitor) -> Result<()> {
        self.parked.read(&mut self.database, visit)
    }
}

impl<D: Database> Repairer for SqlTarget<D> {
    fn pipelines(&mut self) -> Result<Vec<String>> {
        self.checkpoint.pipelines(&mut self.database)
    }

    fn target_table(&mut self, source: &Table) -> Result<Option<TargetTable>> {
        let entries = self.checkpoint.peek_all(&mut self.database)?;
        (self.tables.owners, self.tables.loads) = (Owners::read(&entries)?, Loads::read(&entries)?);
        let Some(name) = self.tables.find(&mut self.database, source)? else { return Ok(None) };
        let stored = self.database.describe(&name)?;
        let positions = names::match_columns(source, &stored)?.into_iter();
        let columns = positions.map(|at| Some(stored.columns[at?].name.clone())).collect();
        let nul = self.policy.nul.replacement().filter(|_| !D::Dialect::HOLDS_NUL);
        Ok(Some(TargetTable { name, columns, nul }))
    }

    fn existing_table(&mut self, source: &TableName) -> Result<Option<Table>> {
        let wanted = self.database.target_name(source);
        names::check_table::<D::Dialect>(&wanted)?;
        let like = self.database.tables_like(&wanted)?;
        let found = names::match_table::<D::Dialect>(&wanted, like, |_| None)?;
        found.map(|name| Ok(self.database.describe(&name)?.definition())).transpose()
    }

    fn repair(&mut self, changes: &[Change]) -> Result<()> {
        self.begin()?;
        self.apply_events(&Vec::from_iter(changes.iter().cloned().map(Event::Change)))
    }

    fn commit_repair(&mut self) -> Result<()> {
        self.in_transaction = false;
        self.database.commit()
    }

    fn roll_back_repair(&mut self) -> Result<()> {
        self.in_transaction = false;
        self.database.rollback()
    }
}
