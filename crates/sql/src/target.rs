//! A database as the engine's target.

use std::collections::BTreeMap;
use std::iter::once;
use std::mem::take;
use std::sync::Arc;

use afterimage_engine::parking::{ParkingLot, PieceKey, Visitor};
use afterimage_engine::{
    Checkpoint, CommitPolicy, Lease, Mismatch, MismatchKind, Partitions, Repairer, ShareClaim,
    SharedTarget, Target, TargetInfo, TargetTable, Updates,
};
use afterimage_model::{Change, Error, Event, Occupancy, Operation, Result, Table, TableName};
use afterimage_settings::Settings;

use crate::checkpoint::CheckpointTable;
use crate::drops::PendingDrops;
use crate::owners::Owners;
use crate::parked::ParkedTable;
use crate::rules::Rules;
use crate::runner::Runner;
use crate::settings::Policy;
use crate::tables::Tables;
use crate::{Batch, BatchOutcome, Database, Dialect, alteration, names};

const CHANGES_IN_A_BATCH: usize = 1000;

pub struct SqlTarget<D> {
    pub(crate) database: D,
    pipeline: String,
    pub(crate) policy: Policy,
    pub(crate) checkpoint: CheckpointTable,
    parked: ParkedTable,
    pub(crate) tables: Tables,
    has_lease: bool,
    in_transaction: bool,
    mismatches: BTreeMap<(TableName, MismatchKind), u64>,
}

impl<D: Database> SqlTarget<D> {
    pub fn new(database: D, pipeline: &str, settings: &Settings) -> Self {
        Self {
            checkpoint: CheckpointTable::new(&database, pipeline),
            parked: ParkedTable::new(&database, pipeline),
            database,
            pipeline: pipeline.to_owned(),
            policy: Policy::new(settings),
            tables: Tables::default(),
            has_lease: false,
            in_transaction: false,
            mismatches: BTreeMap::new(),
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
        for event in events {
            match event {
                Event::Begin(_) | Event::End | Event::Load(..) => {}
                Event::Create(table, occupancy) => {
                    self.flush(&mut gathered)?;
                    self.create(table, *occupancy)?;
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
                Event::Drop(table) => {
                    self.flush(&mut gathered)?;
                    alteration::drop_table(&mut self.tables, &mut self.database, table)?;
                }
                Event::Change(change) if change.operation == Operation::Clear => {
                    self.flush(&mut gathered)?;
                    self.tables.bind(&mut self.database, &change.table)?;
                    self.apply_row(change)?;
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

    fn create(&mut self, table: &Arc<Table>, occupancy: Occupancy) -> Result<()> {
        self.tables.bind(&mut self.database, table)?;
        self.tables.warn_if_definition_differs(table);
        let (Some(planner), Occupancy::MustBeEmpty) = (self.tables.current(table), occupancy)
        else {
            return Ok(());
        };
        let (name, relation) = (&table.name, &planner.binding.stored.relation);
        if !self.database.has_rows(relation).map_err(|error| error.at(name))? {
            return Ok(());
        }
        Err(Error::new(format!(
            "{name} already has rows at the target, which this pipeline did not load"
        ))
        .fix(format!(
            "--reload {name} replaces them, and a new pipeline with --load skip keeps them"
        )))
    }

    /// Tries the changes in batches. A batch that fails is rolled back and applied row by row,
    /// which finds the row at fault or counts the mismatch.
    fn flush(&mut self, gathered: &mut Vec<&Change>) -> Result<()> {
        let (changes, policy) = (take(gathered), self.policy);
        let parts = changes.chunks(CHANGES_IN_A_BATCH);
        if D::PIPELINES_BATCHES && parts.len() > 1 {
            let batches = parts.clone().map(|part| plan::<D>(&mut self.tables, policy, part));
            if self.database.attempt(batches)? == BatchOutcome::Applied {
                return Ok(());
            }
        }
        for part in parts {
            let batch = D::BATCHES.then(|| plan::<D>(&mut self.tables, policy, part)).flatten();
            if batch.is_none() || self.database.attempt(once(batch))? == BatchOutcome::NotApplied {
                part.iter().try_for_each(|change| self.apply_row(change))?;
            }
        }
        Ok(())
    }

    fn apply_row(&mut self, change: &Change) -> Result<()> {
        let name = &change.table.name;
        let Some(planner) = self.tables.current(&change.table) else {
            return match change.operation {
                Operation::Clear => Ok(()),
                _ => Err(Error::new(format!("{name}: a table cannot be made with no columns"))
                    .fix("create it at the target, or leave it out with --tables")),
            };
        };
        let runner = Runner::RowByRow(&mut self.database);
        if let Some(kind) = (Rules { runner, planner, policy: self.policy, change }).apply()? {
            *self.mismatches.entry((name.clone(), kind)).or_default() += 1;
        }
        Ok(())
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
        (self.tables.owners, self.tables.drops) =
            (Owners::read(&entries)?, PendingDrops::read(&entries)?);
        self.finish_drops()?;
        Ok(checkpoint)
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
        self.in_transaction = !rolled_back;
        self.checkpoint.release_claim();
        if fenced { Error::fenced() } else { error }
    }
}

/// Plans a batch on the assumption that the target is in step with the source. It returns `None`
/// if a change is refused, and applying row by row then reports why.
fn plan<'c, D: Database>(
    tables: &mut Tables,
    policy: Policy,
    changes: &[&'c Change],
) -> Option<Batch<'c>> {
    let mut batch = Batch::default();
    for same_table in changes.chunk_by(|a, b| Arc::ptr_eq(&a.table, &b.table)) {
        let planner = tables.current(&same_table[0].table)?;
        for change in same_table {
            let runner = Runner::<D>::Batched(&mut batch);
            Rules { runner, planner, policy, change }.apply().ok()?;
        }
    }
    batch.regroup();
    Some(batch)
}

impl<D: Database> Target for SqlTarget<D> {
    fn describe(&self) -> TargetInfo {
        let mut commit_policy = CommitPolicy::default();
        if D::BATCHES {
            // Each chunk ends with a wait for the server, so fewer and larger ones are faster.
            commit_policy.chunk_bytes = 1024 * 1024;
        }
        TargetInfo { address: self.database.address(), commit_policy, ..TargetInfo::default() }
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

    fn parking_lot(&mut self) -> Option<&mut dyn ParkingLot> {
        Some(self)
    }

    fn repairer(&mut self) -> Option<&mut dyn Repairer> {
        Some(self)
    }

    fn delete_checkpoint(&mut self) -> Result<()> {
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

    fn read(&mut self, visit: &mut Visitor) -> Result<()> {
        self.parked.read(&mut self.database, visit)
    }
}

impl<D: Database> Repairer for SqlTarget<D> {
    fn pipelines(&mut self) -> Result<Vec<String>> {
        self.checkpoint.pipelines(&mut self.database)
    }

    fn target_table(&mut self, source: &Table) -> Result<Option<TargetTable>> {
        self.tables.owners = Owners::read(&self.checkpoint.peek_all(&mut self.database)?)?;
        let Some(name) = self.tables.find(&mut self.database, source)? else { return Ok(None) };
        let stored = self.database.describe(&name)?;
        let positions = names::match_columns(source, &stored)?.into_iter();
        let columns = positions.map(|at| Some(stored.columns[at?].name.clone())).collect();
        let nul = self.policy.nul.replacement().filter(|_| !D::Dialect::HOLDS_NUL);
        Ok(Some(TargetTable { name, columns, nul }))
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
