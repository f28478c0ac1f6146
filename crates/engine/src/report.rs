//! What a run has delivered so far.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use afterimage_model::{Error, Event, Operation, Table, TableName};

use crate::{Mismatch, MismatchKind};

/// Shared between the pipeline and whoever shows its progress. Only commits count.
#[derive(Debug, Default)]
pub struct Report(Mutex<Figures>);

#[derive(Debug, Default)]
struct Figures {
    commits: u64,
    parked: u64,
    tables: BTreeMap<TableName, Counts>,
    mismatches: BTreeMap<(TableName, MismatchKind), u64>,
    load: Option<LoadProgress>,
    phase: Phase,
    last_error: Option<Error>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Phase {
    #[default]
    Starting,
    /// Another copy has the lease, or all of the partitions.
    Standby,
    Running,
    /// A passing error ended the last attempt.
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

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LoadProgress {
    pub table: TableName,
    pub rows_read: u64,
    /// The source's estimate, which may be wrong or zero.
    pub rows_expected: u64,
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

    /// The table that is being loaded now.
    pub fn load(&self) -> Option<LoadProgress> {
        self.figures().load.clone()
    }

    pub fn set_load(&self, progress: Option<LoadProgress>) {
        self.figures().load = progress;
    }

    pub fn phase(&self) -> Phase {
        self.figures().phase
    }

    pub(crate) fn set_phase(&self, phase: Phase) {
        self.figures().phase = phase;
    }

    pub fn last_error(&self) -> Option<Error> {
        self.figures().last_error.clone()
    }

    pub(crate) fn record_failure(&self, error: &Error) {
        let mut figures = self.figures();
        (figures.phase, figures.last_error) = (Phase::Retrying, Some(error.clone()));
    }

    pub(crate) fn commits(&self) -> u64 {
        self.figures().commits
    }

    pub(crate) fn record_commit(&self, tally: Tally, mismatches: Vec<Mismatch>) {
        let mut news = Vec::new();
        let mut figures = self.figures();
        figures.commits += 1;
        for (table, counts) in tally.tables.into_values() {
            figures.tables.entry(table.name.clone()).or_default().add(counts);
        }
        for Mismatch { table, kind, count } in mismatches {
            *figures.mismatches.entry((table.clone(), kind)).or_insert_with(|| {
                news.push((table, kind));
                0
            }) += count;
        }
        drop(figures);
        for (table, kind) in news {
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

/// The counts of one uncommitted batch.
#[derive(Default)]
pub(crate) struct Tally {
    /// By the definition's address, which is cheaper to hash than its name.
    tables: HashMap<usize, (Arc<Table>, Counts)>,
    in_bulk: bool,
}

impl Tally {
    pub fn count(&mut self, events: &[Event]) {
        for event in events {
            match event {
                Event::Create(table, _) => _ = self.counts(table),
                Event::Begin(transaction) => self.in_bulk = transaction.bulk,
                Event::Change(change) => {
                    let in_bulk = self.in_bulk;
                    let counts = self.counts(&change.table);
                    *match change.operation {
                        Operation::Insert if in_bulk => &mut counts.loaded,
                        Operation::Insert => &mut counts.inserted,
                        Operation::Update | Operation::Merge => &mut counts.updated,
                        Operation::Delete => &mut counts.deleted,
                        Operation::Clear => &mut counts.cleared,
                    } += 1;
                }
                Event::Alter(_) | Event::Drop(_) | Event::End => {}
            }
        }
    }

    fn counts(&mut self, table: &Arc<Table>) -> &mut Counts {
        let entry = self.tables.entry(Arc::as_ptr(table).addr());
        &mut entry.or_insert_with(|| (table.clone(), Counts::default())).1
    }
}
