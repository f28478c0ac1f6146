//! A database as the engine's target.

use std::collections::BTreeMap;
use std::mem::take;
use std::sync::Arc;

use afterimage_engine::parking::{ParkingLot, PieceKey, Visitor};
use afterimage_engine::{
    Checkpoint, Lease, Mismatch, MismatchKind, Partitions, Repairer, ShareClaim, SharedTarget,
    Target, TargetInfo, Updates,
};
use afterimage_model::{Change, Error, Event, Occupancy, Operation, Result, Table, TableName};
use afterimage_settings::Settings;

use crate::checkpoint::CheckpointTable;
use crate::drops::Drops;
use crate::owners::Owners;
use crate::parked::ParkedTable;
use crate::rules::Rules;
use crate::runner::Runner;
use crate::settings::Policy;
use crate::tables::Tables;
use crate::{Batch, Database, Statement};

const CHANGES_IN_A_BATCH: usize = 1000;

pub struct SqlTarget<D> {
    pub(crate) database: D,
    pipeline: String,
    pub(crate) policy: Policy,
    pub(crate) checkpoint: CheckpointTable,
    parked: ParkedTable,
    pub(crate) tables: Tables,
    has_lease: bool,
    pub(crate) in_transaction: bool,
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

    pub(crate) fn begin(&mut self) -> Result<()> {
        if !self.in_transaction {
            self.database.begin()?;
            self.in_transaction = true;
        }
        Ok(())
    }

    /// Changes are gathered until a table has to be made, altered or cleared. That stays outside
    /// any batch, so undoing a batch never undoes a definition that a plan rests on.
    pub(crate) fn apply_events(&mut self, events: &[Event]) -> Result<()> {
        let mut gathered: Vec<&Change> = Vec::with_capacity(events.len());
        for event in events {
            match event {
                Event::Begin(_) | Event::End => {}
                Event::Create(table, occupancy) => {
                    self.flush(&mut gathered)?;
                    self.create(table, *occupancy)?;
                }
                Event::Alter(alteration) => {
                    self.flush(&mut gathered)?;
                    self.tables.alter(&mut self.database, alteration, self.policy.nul)?;
                }
                Event::Drop(table) => {
                    self.flush(&mut gathered)?;
                    self.tables.drop_table(&mut self.database, table)?;
                }
                Event::Change(change) if change.operation == Operation::Clear => {
                    self.flush(&mut gathered)?;
                    self.tables.bind(&mut self.database, &change.table)?;
                    self.apply_carefully(change)?;
                }
                Event::Change(change) => {
                    let is_bound =
                        gathered.last().is_some_and(|c| Arc::ptr_eq(&c.table, &change.table))
                            || self.tables.current(&change.table).is_some();
                    if !is_bound {
                        self.flush(&mut gathered)?;
                        self.tables.bind_filled(&mut self.database, &change.table)?;
                    }
                    gathered.push(change);
                }
            }
        }
        self.flush(&mut gathered)
    }

    fn create(&mut self, table: &Arc<Table>, occupancy: Occupancy) -> Result<()> {
        self.tables.bind(&mut self.database, table)?;
        self.tables.warn_of_former_shape(table);
        let (Some(planner), Occupancy::MustBeEmpty) = (self.tables.current(table), occupancy)
        else {
            return Ok(());
        };
        let any_row = format!("SELECT 1 FROM {} LIMIT 1", planner.binding.stored.relation);
        let name = &table.name;
        match self.database.execute(&Statement::new(any_row), &[]).map_err(|e| e.at(name))? {
            0 => Ok(()),
            _ => Err(Error::new(format!(
                "{name} already has rows at the target, which this pipeline did not load"
            ))
            .fix(format!("--reload {name} replaces them, and --load skip keeps them"))),
        }
    }

    /// Hope applies all of its changes or none. What went wrong is for the careful path to say.
    fn flush(&mut self, gathered: &mut Vec<&Change>) -> Result<()> {
        let (changes, policy) = (take(gathered), self.policy);
        let parts = changes.chunks(CHANGES_IN_A_BATCH);
        let batches = parts.clone().map(|part| plan::<D>(&mut self.tables, policy, part));
        if parts.len() > 1 && self.database.attempt_all(batches)? {
            return Ok(());
        }
        for part in parts {
            let batch = D::BATCHES.then(|| plan::<D>(&mut self.tables, policy, part)).flatten();
            if !batch.map_or(Ok(false), |batch| self.database.attempt(&batch))? {
                part.iter().try_for_each(|change| self.apply_carefully(change))?;
            }
        }
        Ok(())
    }

    fn apply_carefully(&mut self, change: &Change) -> Result<()> {
        let name = &change.table.name;
        let Some(planner) = self.tables.current(&change.table) else {
            return match change.operation {
                Operation::Clear => Ok(()),
                _ => Err(Error::new(format!("{name}: a table cannot be made with no columns"))
                    .fix("create it at the target, or leave it out with --tables")),
            };
        };
        let runner = Runner::Careful(&mut self.database);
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

    fn claim_lanes(&mut self, partitions: Option<&Partitions>) -> Result<Checkpoint> {
        if self.has_lease {
            self.checkpoint.evict(&mut self.database, partitions)?;
        }
        let (checkpoint, entries) = self.checkpoint.claim(&mut self.database, partitions)?;
        (self.tables.owners, self.tables.drops) = (Owners::read(&entries)?, Drops::read(&entries)?);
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

    /// A writer that has been replaced meets the rows of its successor. That is no fault in the
    /// data, and must not be reported as one.
    fn unless_fenced(&mut self, error: Error) -> Error {
        let rolled_back = !error.is_transient() && self.database.rollback().is_ok();
        let fenced = rolled_back && self.checkpoint.is_fenced(&mut self.database) == Ok(true);
        self.in_transaction = !rolled_back;
        self.checkpoint.resign();
        if fenced { Error::fenced() } else { error }
    }
}

/// Supposes that the target is as the source was.
fn plan<'c, D: Database>(
    tables: &mut Tables,
    policy: Policy,
    changes: &[&'c Change],
) -> Option<Batch<'c>> {
    let mut batch = Batch::default();
    for same_table in changes.chunk_by(|a, b| Arc::ptr_eq(&a.table, &b.table)) {
        let planner = tables.current(&same_table[0].table)?;
        for change in same_table {
            let runner = Runner::<D>::Hopeful(&mut batch);
            Rules { runner, planner, policy, change }.apply().ok()?;
        }
    }
    batch.regroup();
    Some(batch)
}

impl<D: Database> Target for SqlTarget<D> {
    fn describe(&self) -> TargetInfo {
        TargetInfo {
            address: self.database.address(),
            commit_policy: match D::BATCHES {
                // Each chunk ends with a wait for the server, so fewer and larger ones are faster.
                true => afterimage_engine::CommitPolicy {
                    chunk_bytes: 1024 * 1024,
                    ..Default::default()
                },
                false => Default::default(),
            },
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
        self.claim_lanes(None)
    }

    fn apply(&mut self, events: &[Event]) -> Result<()> {
        self.begin()?;
        self.apply_events(events).map_err(|error| self.unless_fenced(error))
    }

    fn commit(&mut self, mut updates: Updates) -> Result<Vec<Mismatch>> {
        self.begin()?;
        updates.append(&mut self.tables.owners.unsaved);
        updates.extend(self.tables.drops.entry());
        let written = self.checkpoint.write(&mut self.database, &updates);
        written.map_err(|error| self.unless_fenced(error))?;
        self.database.commit()?;
        self.in_transaction = false;
        self.finish_drops()?;
        let counts = take(&mut self.mismatches).into_iter();
        Ok(counts.map(|((table, kind), count)| Mismatch { table, kind, count }).collect())
    }

    fn check_deferred(&mut self) -> Result<()> {
        self.begin()?;
        self.database.check_deferred().map_err(|error| self.unless_fenced(error))
    }

    fn parking_lot(&mut self) -> Option<&mut dyn ParkingLot> {
        Some(self)
    }

    fn repairer(&mut self) -> Option<&mut dyn Repairer> {
        Some(self)
    }

    fn delete_checkpoint(&mut self) -> Result<()> {
        self.parked.forget(&mut self.database)?;
        self.checkpoint.forget(&mut self.database)
    }
}

impl<D: Database> SharedTarget for SqlTarget<D> {
    fn lease_share(&mut self) -> Result<Lease> {
        self.lease_as(true)
    }

    fn claim_share(&mut self, partitions: &Partitions) -> Result<ShareClaim> {
        self.claim_lanes(Some(partitions)).map(ShareClaim::Granted)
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
