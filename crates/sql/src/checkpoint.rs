//! The checkpoint, as rows that are committed with the data.
//!
//! One of a pipeline's rows is its epoch. A commit updates that row on condition that it still
//! holds the writer's own epoch, and so locks it until the commit is over. A claim updates the same
//! row before it reads the rest. So either the commit came first, and the claim waits for it and
//! reads its checkpoint, or the claim came first and the commit matches no row and is abandoned.
//!
//! A writer that shares the pipeline, and has only some of the source's partitions, depends in the
//! same way on a row of its own, which lists them. A claim deletes the row of each writer whose
//! partitions it takes.

use std::iter::once;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use afterimage_engine::{
    Checkpoint, Key, KeyFamily, KeyOwner, Partitions, Update, Updates, to_json,
};
use afterimage_model::{Error, Result, TableName};

use crate::batch::Footprint;
use crate::entries::EntryTable;
use crate::{Batch, BatchOutcome, Database, Dialect, Statement};

pub const CHECKPOINT_TABLE: &str = "afterimage_checkpoint";

pub(crate) const TARGET: KeyOwner = KeyOwner { name: "the database target", version: 1 };
/// All of the target's own keys start with this. The engine does not see their entries.
const TARGET_PREFIX: &str = "database.";
const EPOCH: Key<u128> = Key::new(TARGET, "database.epoch");
/// The partitions of each writer that shares the pipeline, by the epoch of its claim.
const SHARES: KeyFamily<Partitions> = KeyFamily::new(TARGET, "database.share ");

/// The entry that must be unchanged for a writer to commit.
#[derive(Clone)]
struct Guard {
    key: String,
    value: String,
}

impl From<Update> for Guard {
    fn from((key, value): Update) -> Self {
        Self { key, value: value.unwrap_or_default() }
    }
}

#[derive(Clone)]
pub(crate) struct CheckpointTable {
    pub entries: EntryTable,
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

    /// Reads the engine's entries without claiming the pipeline.
    pub fn peek(&self, database: &mut impl Database) -> Result<Checkpoint> {
        Ok(engine_entries(&self.peek_all(database)?))
    }

    /// As [`CheckpointTable::peek`], with the target's own entries too.
    pub fn peek_all(&self, database: &mut impl Database) -> Result<Checkpoint> {
        if self.entries.exists(database)? { self.read(database) } else { Ok(Checkpoint::default()) }
    }

    pub fn pipelines<D: Database>(&self, database: &mut D) -> Result<Vec<String>> {
        if !self.entries.exists(database)? {
            return Ok(Vec::new());
        }
        let (table, entry_is) = (&self.entries.table, D::Dialect::placeholder(1));
        let sql = format!("SELECT pipeline, value FROM {table} WHERE entry = {entry_is}");
        Ok(database
            .query_pairs(&sql, &EPOCH.stored())?
            .into_iter()
            .map(|(pipeline, _)| pipeline)
            .collect())
    }

    /// Each other pipeline's name, with the entries that say what it reads and which tables it writes.
    pub fn of_others<D: Database>(&self, database: &mut D) -> Result<Vec<(String, Checkpoint)>> {
        let select = format!(
            "{} AND (entry = 'pipeline' OR entry LIKE 'database.table %' OR entry LIKE 'database.storage %')",
            self.entries.select::<D::Dialect>()
        );
        let others =
            self.pipelines(database)?.into_iter().filter(|name| *name != self.entries.pipeline);
        others
            .map(|name| {
                Ok((name.clone(), database.query_pairs(&select, &name)?.into_iter().collect()))
            })
            .collect()
    }

    /// Ends the sessions of the writers that a claim would fence, since one that is paused would
    /// otherwise keep its row locks.
    pub fn terminate_writers(
        &self,
        database: &mut impl Database,
        partitions: Option<&Partitions>,
    ) -> Result<()> {
        let conflicting_writers = conflicting_writers(&self.peek_all(database)?, partitions)?;
        conflicting_writers
            .iter()
            .try_for_each(|guard| database.terminate_session(&self.session_tag(guard)))
    }

    /// Claims these partitions, or with `None` the whole pipeline. Returns the engine's entries,
    /// and then all of the entries.
    pub fn claim(
        &mut self,
        database: &mut impl Database,
        partitions: Option<&Partitions>,
    ) -> Result<(Checkpoint, Checkpoint)> {
        database.begin_exclusive()?;
        self.entries.create_if_missing(database)?;
        let before = self.read(database)?;
        let epoch = next_epoch(before.read(&EPOCH)?);
        let mut guard = Guard::from(EPOCH.set(&epoch));
        self.entries.put(database, &guard.key, Some(&guard.value))?;
        for writer in conflicting_writers(&before, partitions)? {
            if writer.key != guard.key {
                self.entries.put(database, &writer.key, None)?;
            }
        }
        if let Some(partitions) = partitions {
            guard = SHARES.set(&epoch.to_string(), partitions).into();
            self.entries.put(database, &guard.key, Some(&guard.value))?;
        }
        let entries = self.read(database)?;
        database.commit()?;
        database.tag_session(&self.session_tag(&guard))?;
        self.guard = Some(guard);
        Ok((engine_entries(&entries), entries))
    }

    /// Has this connection commit under `other`'s claim, and returns all of the entries.
    pub fn share_claim(
        &mut self,
        database: &mut impl Database,
        other: &Self,
    ) -> Result<Checkpoint> {
        let guard = other.guard.clone().ok_or_else(Error::fenced)?;
        database.tag_session(&self.session_tag(&guard))?;
        self.guard = Some(guard);
        self.read(database)
    }

    fn session_tag(&self, Guard { key, value }: &Guard) -> String {
        format!("{} {key} {value}", self.entries.pipeline)
    }

    /// Adds the updates to the open transaction, unless another writer has claimed the pipeline.
    pub fn write(&self, database: &mut impl Database, updates: &Updates) -> Result<()> {
        let (entries, guard) = (&self.entries, self.guard.as_ref().ok_or_else(Error::fenced)?);
        let mut steps = vec![(&self.check_epoch, entries.row(&guard.key, &guard.value))];
        for (entry, value) in updates {
            steps.extend(value.iter().map(|value| (&entries.set, entries.row(entry, value))));
        }
        let mut batch = Batch::default();
        for (statement, row) in steps.clone() {
            batch.push(statement.clone(), row.map(Ok), 1, |_| Footprint::Anything)?;
        }
        if database.attempt(once(Some(batch)))? == BatchOutcome::NotApplied {
            for (statement, row) in steps {
                if database.execute(statement, &row)? == 0 {
                    return Err(Error::fenced());
                }
            }
        }
        let deleted = updates.iter().filter(|(_, value)| value.is_none());
        entries.delete_all(database, &Vec::from_iter(deleted.map(|(entry, _)| entry.as_str())))
    }

    /// Adds an entry whatever becomes of the open transaction, unless another writer has claimed
    /// the pipeline.
    pub fn write_at_once<D: Database>(&self, database: &mut D, (key, value): Update) -> Result<()> {
        let (table, guard) = (&self.entries.table, self.guard.as_ref().ok_or_else(Error::fenced)?);
        let [entry, text, pipeline_is, entry_is, value_is] =
            [1, 2, 3, 4, 5].map(D::Dialect::placeholder);
        let insert = Statement::new(format!(
            "INSERT INTO {table} (pipeline, entry, value) SELECT pipeline, {entry}, {text} \
             FROM {table} WHERE pipeline = {pipeline_is} AND entry = {entry_is} AND value = {value_is}"
        ));
        let value = value.unwrap_or_default();
        let parameters = [&key, &value, &self.entries.pipeline, &guard.key, &guard.value];
        match database.execute_apart(&insert, &parameters.map(|it| it.as_str().into()))? {
            0 => Err(Error::fenced()),
            _ => Ok(()),
        }
    }

    /// Whether another writer has claimed the pipeline, or removed it, since this one did.
    pub fn is_fenced(&self, database: &mut impl Database) -> Result<bool> {
        let entries = self.peek_all(database)?;
        let is_stored = |it: &Guard| entries.entries().any(|entry| entry == (&it.key, &it.value));
        Ok(!self.guard.as_ref().is_some_and(is_stored))
    }

    /// Gives up the claim, so that nothing can be committed on top of a failed transaction.
    pub fn release_claim(&mut self) {
        self.guard = None;
    }

    pub fn delete<D: Database>(&self, database: &mut D) -> Result<()> {
        if !self.entries.exists(database)? {
            return Ok(());
        }
        database.begin_exclusive()?;
        // The epoch goes first, to wait out a commit whose new entries the delete would not see.
        self.entries.put(database, &EPOCH.stored(), None)?;
        self.entries.clear(database)?;
        database.commit()
    }

    fn read<D: Database>(&self, database: &mut D) -> Result<Checkpoint> {
        let select = self.entries.select::<D::Dialect>();
        Ok(database.query_pairs(&select, &self.entries.pipeline)?.into_iter().collect())
    }
}

/// The guards of the writers that have any of these partitions, or with `None` of all writers. A
/// writer of the whole pipeline conflicts with every claim.
fn conflicting_writers(entries: &Checkpoint, wanted: Option<&Partitions>) -> Result<Vec<Guard>> {
    let shares = entries.read_all(&SHARES)?.into_iter();
    let overlapping = shares.filter(|(_, theirs)| wanted.is_none_or(|it| !it.is_disjoint(theirs)));
    let shares = overlapping.map(|(epoch, theirs)| SHARES.set(epoch, &theirs));
    let whole = entries.read(&EPOCH)?.map(|epoch| EPOCH.set(&epoch));
    Ok(shares.chain(whole).map(Guard::from).collect())
}

/// A table's id in a [`KeyFamily`].
pub(crate) fn table_id(table: &TableName) -> String {
    to_json(&[&table.schema, &table.table])
}

fn engine_entries(entries: &Checkpoint) -> Checkpoint {
    let entries = entries.entries().filter(|(entry, _)| !entry.starts_with(TARGET_PREFIX));
    entries.map(|(entry, value)| (entry.to_owned(), value.to_owned())).collect()
}

/// The clock keeps an epoch from coming round again after the pipeline is removed and made anew.
fn next_epoch(last: Option<u128>) -> u128 {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_micros();
    last.map_or(now, |last| now.max(last.saturating_add(1)))
}
