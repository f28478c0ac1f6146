//! The checkpoint, as rows that are committed with the data.
//!
//! One of a pipeline's rows is its epoch. A commit updates that row on condition that it still
//! holds the writer's own epoch, and so locks it until the commit is over. A claim updates the same
//! row before it reads the rest. So either the commit came first, and the claim waits for it and
//! reads its checkpoint, or the claim came first and the commit matches no row and is abandoned.
//!
//! A writer that has only some partitions has a row of its own, which lists them, in the epoch's place.
//! A claim deletes the rows of all whose partitions it takes, with the same effect.

use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use afterimage_engine::{Checkpoint, Partitions, Updates, to_json};
use afterimage_model::{Error, Result};

use crate::batch::Reach;
use crate::entries::EntryTable;
use crate::{Batch, Database, Dialect, Statement};

pub const CHECKPOINT_TABLE: &str = "afterimage_checkpoint";

/// The entries that are the target's own, and that the engine does not see.
const OWN: &str = "database.";
const EPOCH: &str = "database.epoch";
const SHARE: &str = "database.share ";

/// The entry and value that a writer's commits depend on.
type Guard = (String, String);

pub(crate) struct CheckpointTable {
    entries: EntryTable,
    guard: Option<Guard>,
    check_epoch: Arc<Statement>,
}

impl CheckpointTable {
    pub fn new<D: Database>(database: &D, pipeline: &str) -> Self {
        let entries = EntryTable::new(database, CHECKPOINT_TABLE, pipeline);
        let [pipeline_is, entry_is, value_is] = [1, 2, 3].map(D::Dialect::placeholder);
        let check_epoch = Arc::new(Statement::new(format!(
            "UPDATE {} SET value = value \
             WHERE pipeline = {pipeline_is} AND entry = {entry_is} AND value = {value_is}",
            entries.table
        )));
        Self { entries, guard: None, check_epoch }
    }

    pub fn peek(&self, database: &mut impl Database) -> Result<Checkpoint> {
        Ok(shown(&self.peek_all(database)?))
    }

    /// With the target's own entries.
    pub fn peek_all(&self, database: &mut impl Database) -> Result<Checkpoint> {
        if self.entries.exists(database)? { self.read(database) } else { Ok(Checkpoint::default()) }
    }

    pub fn pipelines<D: Database>(&self, database: &mut D) -> Result<Vec<String>> {
        if !self.entries.exists(database)? {
            return Ok(Vec::new());
        }
        let (table, entry_is) = (&self.entries.table, D::Dialect::placeholder(1));
        let sql = format!("SELECT pipeline, value FROM {table} WHERE entry = {entry_is}");
        Ok(database.pairs(&sql, EPOCH)?.into_iter().map(|(pipeline, _)| pipeline).collect())
    }

    /// Ends the sessions of those that a claim would fence. One that is paused keeps its locks.
    pub fn evict(
        &self,
        database: &mut impl Database,
        partitions: Option<&Partitions>,
    ) -> Result<()> {
        let rivals = rivals(&self.peek_all(database)?, partitions)?;
        rivals.iter().try_for_each(|guard| database.evict(&self.badge(guard)))
    }

    /// Claims these partitions, or all. Returns the engine's entries, and then all of them.
    pub fn claim(
        &mut self,
        database: &mut impl Database,
        partitions: Option<&Partitions>,
    ) -> Result<(Checkpoint, Checkpoint)> {
        database.begin_alone()?;
        self.entries.make_if_missing(database)?;
        let before = self.read(database)?;
        let epoch = next_epoch(before.parse(EPOCH)?).to_string();
        self.entries.put(database, EPOCH, Some(&epoch))?;
        for (entry, _) in rivals(&before, partitions)?.iter().filter(|(entry, _)| entry != EPOCH) {
            self.entries.put(database, entry, None)?;
        }
        let share = partitions.map(|partitions| (format!("{SHARE}{epoch}"), to_json(partitions)));
        if let Some((entry, value)) = &share {
            self.entries.put(database, entry, Some(value))?;
        }
        let entries = self.read(database)?;
        database.commit()?;
        let guard = share.unwrap_or((EPOCH.to_owned(), epoch));
        database.wear(&self.badge(&guard))?;
        self.guard = Some(guard);
        Ok((shown(&entries), entries))
    }

    fn badge(&self, (entry, value): &Guard) -> String {
        format!("{} {entry} {value}", self.entries.pipeline)
    }

    /// Adds the updates to the open transaction, unless another writer has claimed the pipeline.
    pub fn write(&self, database: &mut impl Database, updates: &Updates) -> Result<()> {
        let (entries, guard) = (&self.entries, self.guard.as_ref().ok_or_else(Error::fenced)?);
        let mut steps = vec![(&self.check_epoch, entries.row(&guard.0, &guard.1))];
        for (entry, value) in updates {
            steps.extend(value.iter().map(|value| (&entries.set, entries.row(entry, value))));
        }
        let mut batch = Batch::default();
        for (statement, row) in steps.clone() {
            batch.push(statement.clone(), row.map(Ok), 1, |_| Reach::Anything)?;
        }
        if !database.attempt(&batch)? {
            for (statement, row) in steps {
                if database.execute(statement, &row)? == 0 {
                    return Err(Error::fenced());
                }
            }
        }
        let mut deleted = updates.iter().filter(|(_, value)| value.is_none());
        deleted.try_for_each(|(entry, _)| entries.put(database, entry, None))
    }

    /// Whether another writer has claimed the pipeline, or removed it, since this one did.
    pub fn is_fenced(&self, database: &mut impl Database) -> Result<bool> {
        let entries = self.peek_all(database)?;
        Ok(self.guard.as_ref().is_none_or(|(entry, value)| entries.get(entry) != Some(value)))
    }

    /// Gives up the claim, so that nothing can be committed on top of a failed transaction.
    pub fn resign(&mut self) {
        self.guard = None;
    }

    pub fn forget<D: Database>(&self, database: &mut D) -> Result<()> {
        if !self.entries.exists(database)? {
            return Ok(());
        }
        database.begin_alone()?;
        // The epoch goes first, to wait out a commit whose new entries the delete would not see.
        self.entries.put(database, EPOCH, None)?;
        self.entries.clear(database)?;
        database.commit()
    }

    fn read(&self, database: &mut impl Database) -> Result<Checkpoint> {
        Ok(self.entries.read(database, "")?.into_iter().collect())
    }
}

/// The writers that have any of these partitions, or with `None` any lane.
fn rivals(entries: &Checkpoint, partitions: Option<&Partitions>) -> Result<Vec<Guard>> {
    let shares = entries.parse_all::<Partitions>(SHARE)?.into_iter();
    let overlapping =
        shares.filter(|(_, theirs)| partitions.is_none_or(|it| !it.is_disjoint(theirs)));
    let guard = |entry: &str| Some((entry.to_owned(), entries.get(entry)?.to_owned()));
    Ok(overlapping.map(|(entry, _)| entry).chain([EPOCH]).filter_map(guard).collect())
}

fn shown(entries: &Checkpoint) -> Checkpoint {
    let entries = entries.entries().filter(|(entry, _)| !entry.starts_with(OWN));
    entries.map(|(entry, value)| (entry.to_owned(), value.to_owned())).collect()
}

/// The clock keeps an epoch from coming round again after the pipeline is removed and made anew.
fn next_epoch(last: Option<u128>) -> u128 {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_micros();
    last.map_or(now, |last| now.max(last.saturating_add(1)))
}
