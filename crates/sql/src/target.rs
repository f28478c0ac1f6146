//! A database as the engine's target.

use std::mem::take;
use std::sync::Arc;

use afterimage_engine::echo::Sender;
use afterimage_engine::parking::{ParkingLot, PieceKey, Visitor};
use afterimage_engine::schema::{Readiness, SchemaTarget, SourceCatalog, Urgency};
use afterimage_engine::{
    Checkpoint, CommitPolicy, Lease, Mismatch, Partitions, Repairer, ShareClaim, SharedTarget,
    Target, TargetInfo, TargetTable, Updates,
};
use afterimage_model::{Change, Error, ErrorKind, Event, Mode, Result, Row, Table, TableName};
use afterimage_settings::Settings;

use crate::checkpoint::CheckpointTable;
use crate::dispatch::{Dispatcher, Progress};
use crate::drops::PendingDrops;
use crate::loads::Loads;
use crate::marks::Marks;
use crate::neighbours::Neighbours;
use crate::owners::Owners;
use crate::parked::ParkedTable;
use crate::provenance::Provenance;
use crate::settings::Policy;
use crate::tables::Tables;
use crate::undo::UndoLog;
use crate::{Database, Dialect, Effects, names, read_back};

pub struct SqlTarget<D> {
    pub(crate) database: D,
    pipeline: String,
    pub(crate) policy: Policy,
    settings: Settings,
    pub(crate) checkpoint: CheckpointTable,
    parked: ParkedTable,
    pub(crate) tables: Tables,
    has_lease: bool,
    in_transaction: bool,
    progress: Progress,
    provenance: Provenance,
}

impl<D: Database> SqlTarget<D> {
    pub fn new(database: D, pipeline: &str, settings: &Settings) -> Self {
        Self {
            checkpoint: CheckpointTable::new(&database, pipeline),
            parked: ParkedTable::new(&database, pipeline),
            database,
            pipeline: pipeline.to_owned(),
            policy: Policy::new(settings),
            settings: settings.clone(),
            tables: Tables::default(),
            has_lease: false,
            in_transaction: false,
            progress: Progress::default(),
            provenance: Provenance::default(),
        }
    }

    fn begin(&mut self) -> Result<()> {
        if !self.in_transaction {
            self.database.begin()?;
            self.in_transaction = true;
            self.provenance.begin_transaction();
        }
        Ok(())
    }

    fn dispatch(&mut self, events: &[Event]) -> Result<()> {
        self.tables.schema.begin_events();
        self.provenance.mark(&mut self.database, events)?;
        self.dispatcher().apply(events)
    }

    fn dispatcher<'e>(&mut self) -> Dispatcher<'_, 'e, D> {
        let Self { database, tables, progress, pipeline, policy, .. } = self;
        Dispatcher { database, tables, progress, pipeline, policy: *policy, gathered: Vec::new() }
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
        self.tables.neighbours =
            Neighbours::new(&self.checkpoint, self.tables.owners.checks_sharing);
        self.tables.stamper.resume(&entries)?;
        self.tables.schema.resume(&self.settings, &entries)?;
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
        match self.tables.refused.take() {
            _ if fenced => Error::fenced(),
            Some(change) if rolled_back && self.tables.schema.is_active() => {
                match self.read_owners() {
                    Ok(()) => self.tables.schema.explain(
                        &mut self.database,
                        &self.tables.owners,
                        &change,
                        error,
                    ),
                    Err(_) => error,
                }
            }
            _ => error,
        }
    }

    /// Takes what is committed, for work that has no claim.
    fn read_owners(&mut self) -> Result<()> {
        let entries = self.checkpoint.peek_all(&mut self.database)?;
        self.tables.owners = Owners::read(&entries)?;
        self.tables.schema.resume(&self.settings, &entries)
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

    fn fingerprint(&mut self) -> Result<Option<String>> {
        self.database.fingerprint().map(Some)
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

    fn resume(&mut self, checkpoint: &Checkpoint) -> Result<()> {
        self.tables.neighbours.source = checkpoint.source_identity()?;
        self.provenance = Provenance::new(Sender::of(checkpoint)?);
        Ok(())
    }

    fn apply(&mut self, events: &[Event]) -> Result<()> {
        self.begin()?;
        self.dispatch(events).map_err(|error| self.roll_back_after(error))
    }

    fn commit(&mut self, mut updates: Updates) -> Result<Vec<Mismatch>> {
        self.begin()?;
        updates.append(&mut self.tables.owners.unsaved);
        updates.append(&mut self.tables.loads.unsaved);
        updates.append(&mut self.tables.undo.deletions());
        updates.extend(self.tables.drops.entry());
        updates.extend(self.tables.stamper.unsaved());
        updates.extend(self.provenance.note_write());
        self.tables.neighbours.forget();
        let written = self.checkpoint.write(&mut self.database, &updates);
        let written = written.and_then(|()| self.tables.schema.store_policy(&mut self.database));
        written.map_err(|error| self.roll_back_after(error))?;
        self.database.commit()?;
        self.in_transaction = false;
        self.finish_drops()?;
        let counts = take(&mut self.progress.mismatches).into_iter();
        Ok(counts.map(|((table, kind), count)| Mismatch { table, kind, count }).collect())
    }

    fn check_deferred(&mut self) -> Result<()> {
        self.begin()?;
        self.database.check_deferred().map_err(|error| self.roll_back_after(error))
    }

    fn enforces_foreign_keys(&self) -> bool {
        self.progress.enforces_foreign_keys
    }

    fn open_lane(&mut self) -> Result<Option<Box<dyn Target>>> {
        // A trigger may lock one row for all of them, and a lane would hold that until its turn.
        if self.tables.planners.values().any(|it| it.binding.stored.effects != Effects::None) {
            return Ok(None);
        }
        let Some(database) = self.database.open_lane(&self.pipeline)? else { return Ok(None) };
        let mut lane = Self::new(database, &self.pipeline, &self.settings);
        let entries = lane.checkpoint.share_claim(&mut lane.database, &self.checkpoint)?;
        lane.tables = self.tables.for_lane(Owners::read(&entries)?);
        lane.provenance = Provenance::new(self.provenance.sender.clone());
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
        let table = &tables.stamper.table(table);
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

    fn schema_target(&mut self) -> Option<&mut dyn SchemaTarget> {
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

impl<D: Database> SchemaTarget for SqlTarget<D> {
    fn attach(&mut self, source: Box<dyn SourceCatalog>) {
        self.tables.schema.attach(source, self.checkpoint.clone());
    }

    fn follow(&mut self, urgency: Urgency) -> Result<()> {
        let Tables { schema, owners, .. } = &mut self.tables;
        if !self.in_transaction && schema.follow(&mut self.database, owners, urgency)? {
            self.tables.unbind_all();
        }
        Ok(())
    }

    fn script(&mut self) -> Result<String> {
        self.read_owners()?;
        self.tables.schema.script(&mut self.database, &self.tables.owners)
    }

    fn record_way_back(&mut self) -> Result<()> {
        self.tables.schema.record_way_back(&mut self.database)
    }

    fn prepare_takeover(&mut self) -> Result<Readiness> {
        self.read_owners()?;
        self.tables.schema.prepare_takeover(&mut self.database, &self.tables.owners)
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
        match self.dispatcher().note(change) {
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
        self.provenance.sender = Sender::of(&entries)?;
        // With no pipeline of this name, the user has said that no other writes these rows.
        let is_tenant_or_pipeline = source.storage.is_shared() || entries.pipeline_id()?.is_some();
        let refuses = is_tenant_or_pipeline && self.tables.owners.checks_sharing;
        self.tables.neighbours = Neighbours::new(&self.checkpoint, refuses);
        let Some(name) = self.tables.find(&mut self.database, source)? else { return Ok(None) };
        let stored = self.database.describe(&name)?;
        let positions = names::match_columns(&source.with_stamps(), &stored)?.into_iter();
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
        if changes.iter().any(|change| change.table.storage.mode == Mode::History) {
            self.tables.stamper.begin_repair(&self.checkpoint.peek_all(&mut self.database)?)?;
        }
        self.dispatch(&Vec::from_iter(changes.iter().cloned().map(Event::Change)))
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
