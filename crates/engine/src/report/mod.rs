//! What a run has delivered so far.

mod backlog;
mod batch_counts;
mod loads;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use afterimage_model::{Error, TableName};
use jiff::Timestamp;

use crate::checkpoint::LOAD_TOTALS;
use crate::inspection::TableStatus;
use crate::{Mismatch, MismatchKind, Update};
use backlog::Backlog;
pub(crate) use batch_counts::BatchCounts;
use loads::Loads;
pub use loads::{LoadProgress, LoadTotals};

/// Shared between the pipeline and whoever shows its progress. Only commits count, but for the
/// progress of a load.
#[derive(Clone, Debug, Default)]
pub struct Report(Arc<Mutex<Figures>>);

#[derive(Debug, Default)]
struct Figures {
    commits: u64,
    deliveries: u64,
    transactions: u64,
    retries: u64,
    parked: u64,
    repeats: u64,
    backlog: Backlog,
    tables: BTreeMap<TableName, Counts>,
    mismatches: BTreeMap<(TableName, MismatchKind), u64>,
    healing_reloads: BTreeMap<TableName, u64>,
    loads: Loads,
    /// Whether the checkpoint has an entry for the load.
    has_stored_totals: bool,
    phase: Phase,
    last_error: Option<Error>,
    last_failure_time: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Phase {
    #[default]
    Starting,
    /// Another copy has the lease, or all of the partitions.
    Standby,
    Running,
    /// A transient error ended the last attempt.
    Retrying,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub loaded: u64,
    pub inserted: u64,
    /// Updates and merges.
    pub updated: u64,
    pub deleted: u64,
    pub cleared: u64,
}

impl Report {
    fn figures(&self) -> MutexGuard<'_, Figures> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn tables(&self) -> BTreeMap<TableName, Counts> {
        self.figures().tables.clone()
    }

    pub fn mismatches(&self) -> Vec<Mismatch> {
        let mismatches = self.figures().mismatches.clone().into_iter();
        mismatches.map(|((table, kind), count)| Mismatch { table, kind, count }).collect()
    }

    /// How many transactions and messages this run has parked.
    pub fn parked(&self) -> u64 {
        self.figures().parked
    }

    pub(crate) fn record_parking(&self, count: u64) {
        self.figures().parked += count;
    }

    /// How many of a feed's messages or changes this run has dropped as their producer's repeats.
    pub fn repeats(&self) -> u64 {
        self.figures().repeats
    }

    pub fn record_repeats(&self, count: u64) {
        self.figures().repeats += count;
    }

    /// How often each table has been reloaded, wholly or in part, without being asked for.
    pub fn healing_reloads(&self) -> BTreeMap<TableName, u64> {
        self.figures().healing_reloads.clone()
    }

    pub fn record_healing_reload(&self, table: &TableName) {
        *self.figures().healing_reloads.entry(table.clone()).or_default() += 1;
    }

    /// The tables that are being read now, in the order of their names.
    pub fn loads(&self) -> Vec<LoadProgress> {
        self.figures().loads.reading().collect()
    }

    /// `None` unless a load is unfinished.
    pub fn load_totals(&self) -> Option<LoadTotals> {
        self.figures().loads.totals(Instant::now())
    }

    /// Every table of the unfinished load, in the order of their names.
    pub fn load_tables(&self) -> Vec<TableStatus> {
        let mut tables = self.figures().loads.tables();
        tables.sort_by(|a, b| a.name.cmp(&b.name));
        tables
    }

    /// Records how far one table's load has come. A source reports each table that it plans to
    /// load, then each stretch of its rows, and last the phase in which the load leaves it.
    pub fn record_load(&self, table: TableStatus) {
        self.figures().loads.record(table, Instant::now());
    }

    pub(crate) fn begin_loads(&self, has_stored_totals: bool) {
        self.figures().has_stored_totals = has_stored_totals;
    }

    pub(crate) fn interrupt_loads(&self) {
        self.figures().loads.end_attempt();
    }

    /// What the next commit adds to the checkpoint, so that `status` sees the load from anywhere.
    pub(crate) fn load_update(&self) -> Option<Update> {
        let (totals, mut figures) = (self.load_totals(), self.figures());
        let was_stored = std::mem::replace(&mut figures.has_stored_totals, totals.is_some());
        totals.map(|it| LOAD_TOTALS.set(&it)).or_else(|| was_stored.then(|| LOAD_TOTALS.delete()))
    }

    pub fn phase(&self) -> Phase {
        self.figures().phase
    }

    pub(crate) fn set_phase(&self, phase: Phase) {
        let mut figures = self.figures();
        figures.phase = phase;
        if phase == Phase::Running {
            figures.backlog.begin_attempt();
        }
    }

    pub fn last_error(&self) -> Option<Error> {
        self.figures().last_error.clone()
    }

    pub(crate) fn record_failure(&self, error: &Error) {
        let mut figures = self.figures();
        (figures.phase, figures.last_error) = (Phase::Retrying, Some(error.clone()));
        figures.last_failure_time = Some(Timestamp::now());
        figures.retries += 1;
        figures.backlog.fail();
    }

    pub fn last_failure_time(&self) -> Option<Timestamp> {
        self.figures().last_failure_time
    }

    pub fn retries(&self) -> u64 {
        self.figures().retries
    }

    /// The age of the oldest transaction that has been read and not committed. While retrying it
    /// is at least the length of the outage, since the source may have committed at any time.
    pub fn lag_seconds(&self) -> Option<f64> {
        let figures = self.figures();
        match figures.phase {
            Phase::Starting | Phase::Standby => None,
            Phase::Running => figures.backlog.seconds_while_running(),
            Phase::Retrying => figures.backlog.seconds_while_retrying(),
        }
    }

    pub(crate) fn record_arrival(&self, committed_at: Option<Timestamp>) {
        self.figures().backlog.arrive(committed_at);
    }

    /// The commits that held more than a checkpoint.
    pub(crate) fn deliveries(&self) -> u64 {
        self.figures().deliveries
    }

    /// The source's, not counting loads.
    pub fn transactions(&self) -> u64 {
        self.figures().transactions
    }

    pub fn commits(&self) -> u64 {
        self.figures().commits
    }

    pub(crate) fn record_commit(&self, counts: BatchCounts, mismatches: Vec<Mismatch>) {
        let mut first_seen = Vec::new();
        let mut figures = self.figures();
        figures.commits += 1;
        figures.deliveries += u64::from(counts.has_begun());
        figures.transactions += counts.transactions;
        figures.backlog.commit(counts.has_begun(), counts.newest);
        for (table, added) in counts.tables.into_values() {
            figures.tables.entry(table.name.clone()).or_default().add(added);
        }
        for Mismatch { table, kind, count } in mismatches {
            *figures.mismatches.entry((table.clone(), kind)).or_insert_with(|| {
                first_seen.push((table, kind));
                0
            }) += count;
        }
        drop(figures);
        for (table, kind) in first_seen {
            tracing::warn!("{table} has {}; the closing summary counts them", kind.plural());
        }
    }
}

impl MismatchKind {
    pub fn plural(self) -> &'static str {
        match self {
            MismatchKind::DeleteOfMissingRow => "deletes of rows that the target lacks",
            MismatchKind::UpdateSkipped => "skipped updates of rows that the target lacks",
            MismatchKind::PartialRowInserted => "rows inserted with only some of their columns",
            MismatchKind::DeletedByCriteria => "rows removed by deletes that matched more than one",
        }
    }
}

impl Counts {
    fn add(&mut self, other: Counts) {
        self.loaded += other.loaded;
        self.inserted += other.inserted;
        self.updated += other.updated;
        self.deleted += other.deleted;
        self.cleared += other.cleared;
    }
}
