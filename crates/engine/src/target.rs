//! What the engine asks of a target.

use std::sync::Arc;
use std::time::Duration;

use afterimage_model::message::SourceDetail;
use afterimage_model::{Event, Result, Row, Table, TableName, TableSelection};

use crate::parking::ParkingLot;
use crate::schema::SchemaTarget;
use crate::{Checkpoint, Group, Lease, Repairer, SharedTarget, Updates};

/// A connection to a target. After any error it is dropped, which must abandon whatever was not
/// committed, and the engine connects again if the error is transient.
pub trait Target: Send {
    fn describe(&self) -> TargetInfo;

    /// As [`Source::fingerprint`](crate::Source::fingerprint) would give it.
    fn fingerprint(&mut self) -> Result<Option<String>> {
        Ok(None)
    }

    /// The checkpoint as it stands, or an empty one. It changes nothing and fences nobody.
    fn read_checkpoint(&mut self) -> Result<Checkpoint>;

    /// Tries, without waiting, for a lock on the pipeline's name that ends with this connection.
    fn lease(&mut self) -> Result<Lease>;

    fn as_shared(&mut self) -> Option<&mut dyn SharedTarget> {
        None
    }

    /// A consumer group with one partition, which elects the active process when neither endpoint
    /// can hold a lock.
    fn election_group(&mut self) -> Result<Option<Box<dyn Group>>> {
        Ok(None)
    }

    /// Raises the epoch, so that no earlier writer can commit again, then reads the checkpoint.
    fn claim(&mut self) -> Result<Checkpoint>;

    /// Called once after [`Target::claim`], with the checkpoint that the run starts from.
    fn resume(&mut self, _checkpoint: &Checkpoint) -> Result<()> {
        Ok(())
    }

    /// Offers the tables that the pipeline carries already, to a target that has no record of them.
    /// Called after [`Target::resume`], if the source is a database and no rule can rename a table.
    fn adopt_tables(&mut self, _carried: &dyn Fn() -> Result<Vec<TableName>>) -> Result<()> {
        Ok(())
    }

    /// Takes the place of an [`Event::Drop`] whose rows were deleted one by one instead.
    fn release_table(&mut self, _table: &TableName) {}

    /// Called after [`Target::resume`] if the run begins with a reload, by `--reload` or by request.
    fn expect_reload(&mut self) {}

    /// Adds events to the open target transaction, starting one if need be. They may stop in the
    /// middle of a source transaction.
    fn apply(&mut self, events: &[Event]) -> Result<()>;

    /// Whether to commit at the end of the source's transaction, before the [`CommitPolicy`] says to.
    fn is_commit_due(&self) -> bool {
        false
    }

    /// Commits what was applied together with `updates` to the checkpoint, durably, unless the
    /// epoch has moved on. Called only between source transactions, perhaps with nothing applied.
    fn commit(&mut self, updates: Updates) -> Result<Vec<Mismatch>>;

    /// As [`Target::commit`], but it may leave the waiting to a job, which runs while the next
    /// events are applied. No other commit begins until the job has succeeded.
    fn begin_commit(&mut self, updates: Updates) -> Result<Commit> {
        self.commit(updates).map(Commit::Done)
    }

    /// Shows what was applied to readers that do not wait for a commit. Called between
    /// transactions, while a job is running.
    fn flush(&mut self) -> Result<()> {
        Ok(())
    }

    /// Checks deferred constraints now, so that a violation is reported before the commit.
    fn check_deferred(&mut self) -> Result<()> {
        Ok(())
    }

    /// Whether it enforces foreign keys on a table that it has been told to create, so that a part
    /// of a load may not be fit to commit. It is asked after each commit.
    fn enforces_foreign_keys(&self) -> bool {
        false
    }

    /// Why a clear of this table would be refused, if it would: a clause such as "the topic
    /// orders is compacted". It is asked only after [`Target::claim`].
    fn obstacle_to_clearing(&mut self, _table: &TableName) -> Result<Option<String>> {
        Ok(None)
    }

    /// Another connection under the same claim, if the target can write a load's ranges on several
    /// at once. A lane gets only inserts into tables that exist, and must not wait long for a lock,
    /// which another lane may hold until this one has committed.
    fn open_lane(&mut self) -> Result<Option<Box<dyn Target>>> {
        Ok(None)
    }

    /// Where `--on-error park` keeps things, if this target can.
    fn parking_lot(&mut self) -> Option<&mut dyn ParkingLot> {
        None
    }

    /// The `wanted` cells of a row that has these values, as the open transaction sees it. Only a
    /// database is asked. A cell that cannot be read back exactly is absent.
    fn find_row(
        &mut self,
        _table: &Arc<Table>,
        _values: &[(usize, &str)],
        _wanted: &[usize],
    ) -> Result<Option<Row>> {
        Ok(None)
    }

    /// What `verify --repair` writes with, if this is a database.
    fn repairer(&mut self) -> Option<&mut dyn Repairer> {
        None
    }

    /// What keeps the source's whole schema, if this is a database.
    fn schema_target(&mut self) -> Option<&mut dyn SchemaTarget> {
        None
    }

    /// Deletes the checkpoint and whatever is parked, and leaves the data.
    fn delete_checkpoint(&mut self) -> Result<()>;
}

pub enum Commit {
    Done(Vec<Mismatch>),
    Begun(CommitJob),
}

pub type CommitJob = Box<dyn FnOnce() -> Result<()> + Send>;

#[derive(Clone, Debug, Default)]
pub struct TargetInfo {
    /// Where the data goes, in full and with no password: a URL, or an absolute path.
    pub address: String,
    /// Names the destination, where the checkpoint's location does not: a broker keeps the
    /// checkpoints for all its topics in one place.
    pub identity: String,
    /// Standard output keeps no checkpoint, so a source must leave nothing behind for it.
    pub has_no_checkpoint: bool,
    /// The setting that makes the target need whole old and new rows, if one does.
    pub needs_whole_rows: Option<&'static str>,
    /// It knows the rows that it holds, and takes [`Event::Load`]: a reload then changes only the
    /// rows that differ. Any other target is sent a clear, and every row.
    pub reconciles: bool,
    /// It reconciles only by saying that all of a table's rows are about to come again, so it takes no
    /// slice of one.
    pub is_log: bool,
    /// It holds the rows in tables, which it can rename, and takes [`Event::Cascade`].
    pub is_database: bool,
    /// It is a record of every change, so a load may not stand in for those that are made while it
    /// goes on. Each table is then loaded whole, from one snapshot.
    pub keeps_history: bool,
    /// It runs the rules and the script itself, once it has completed each row, so it takes the
    /// source's events as they are.
    pub applies_rules: bool,
    pub source_detail: SourceDetail,
    /// The tables whose rows it sends as events, by their names at the target.
    pub outboxes: Option<TableSelection>,
    pub commit_policy: CommitPolicy,
}

impl TargetInfo {
    /// For a table that a feed drops. A database keeps one that the user made, and a trail records
    /// the end of its rows.
    pub fn needs_clear_before_drop(&self) -> bool {
        self.is_database || self.keeps_history
    }
}

/// When the writer commits. It never does so inside a source transaction, and does at once after
/// a schema change or when the source waits for it.
#[derive(Clone, Copy, Debug)]
pub struct CommitPolicy {
    /// A batch is committed when its events take this much memory, or when it is this old.
    pub max_bytes: usize,
    pub max_age: Duration,
    /// Whether to commit as soon as the source has nothing more, which keeps latency low.
    pub commits_when_idle: bool,
    /// How much to give [`Target::apply`] at a time.
    pub chunk_bytes: usize,
}

impl Default for CommitPolicy {
    fn default() -> Self {
        Self {
            max_bytes: 32 * 1024 * 1024,
            max_age: Duration::from_millis(500),
            commits_when_idle: true,
            chunk_bytes: 256 * 1024,
        }
    }
}

/// Counts the changes that found the target's row missing, and so were skipped or made inserts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mismatch {
    pub table: TableName,
    pub kind: MismatchKind,
    pub count: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum MismatchKind {
    /// A delete found no row.
    DeleteOfMissingRow,
    /// An update found no row, and `--on-missing-row skip` passed over it.
    UpdateSkipped,
    /// An update or merge found no row, and inserted one that lacks some columns.
    PartialRowInserted,
    /// A row was removed by a delete whose criteria matched several.
    DeletedByCriteria,
}
