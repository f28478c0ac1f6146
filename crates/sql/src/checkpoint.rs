//! The checkpoint, as rows that are committed with the data.
//!
//! One of a pipeline's rows is its epoch. A commit updates that row on condition that it still
//! holds the writer's own epoch, and so locks it until the commit is over. A claim updates the same
//! row before it reads the rest. So either the commit came first, and the claim waits for it and
//! reads its checkpoint, or the claim came first and the commit matches no row and is abandoned.

use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use afterimage_engine::{Checkpoint, Updates};
use afterimage_model::{Error, Result, TableName};

use crate::batch::Reach;
use crate::owners::Owners;
use crate::{Batch, Database, Dialect, Parameter, Statement};

pub const CHECKPOINT_TABLE: &str = "afterimage_checkpoint";

/// The entries that are the target's own, and that the engine does not see.
const OWN: &str = "database.";
const EPOCH: &str = "database.epoch";

pub(crate) struct CheckpointTable {
    pipeline: String,
    name: TableName,
    /// `name`, for SQL.
    table: String,
    epoch: Option<String>,
    check_epoch: Arc<Statement>,
    set_entry: Arc<Statement>,
    delete_entry: Statement,
}

impl CheckpointTable {
    pub fn new<D: Database>(database: &D, pipeline: &str) -> Self {
        let name = database.place(&TableName::new("", CHECKPOINT_TABLE));
        let table = D::Dialect::qualified(&name);
        let [pipeline_is, entry_is, value_is] = [1, 2, 3].map(D::Dialect::placeholder);
        let row = format!("pipeline = {pipeline_is} AND entry = {entry_is}");
        Self {
            check_epoch: Arc::new(Statement::new(format!(
                "UPDATE {table} SET value = value WHERE {row} AND value = {value_is}"
            ))),
            set_entry: Arc::new(Statement::new(format!(
                "INSERT INTO {table} (pipeline, entry, value) \
                 VALUES ({pipeline_is}, {entry_is}, {value_is}) \
                 ON CONFLICT (pipeline, entry) DO UPDATE SET value = excluded.value"
            ))),
            delete_entry: Statement::new(format!("DELETE FROM {table} WHERE {row}")),
            pipeline: pipeline.to_owned(),
            name,
            table,
            epoch: None,
        }
    }

    pub fn peek(&self, database: &mut impl Database) -> Result<Checkpoint> {
        Ok(if self.exists(database)? {
            shown(&self.read(database)?)
        } else {
            Checkpoint::default()
        })
    }

    pub fn claim(&mut self, database: &mut impl Database) -> Result<(Checkpoint, Owners)> {
        database.begin_alone()?;
        if !self.exists(database)? {
            database.make_room(&self.name)?;
            database.define(&format!(
                "CREATE TABLE {} (pipeline text NOT NULL, entry text NOT NULL, \
                 value text NOT NULL, PRIMARY KEY (pipeline, entry))",
                self.table
            ))?;
        }
        let epoch = next_epoch(self.read(database)?.parse(EPOCH)?).to_string();
        database.execute(&self.set_entry, &self.row(EPOCH, &epoch))?;
        let entries = self.read(database)?;
        database.commit()?;
        self.epoch = Some(epoch);
        Ok((shown(&entries), Owners::read(&entries)?))
    }

    /// Adds the updates to the open transaction, unless another writer has claimed the pipeline.
    pub fn write(&self, database: &mut impl Database, updates: &Updates) -> Result<()> {
        let epoch = self.epoch.as_deref().ok_or_else(Error::fenced)?;
        let mut steps = vec![(&self.check_epoch, self.row(EPOCH, epoch))];
        for (entry, value) in updates {
            steps.extend(value.iter().map(|value| (&self.set_entry, self.row(entry, value))));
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
        for (entry, _) in updates.iter().filter(|(_, value)| value.is_none()) {
            database.execute(&self.delete_entry, &self.row(entry, "")[..2])?;
        }
        Ok(())
    }

    /// Whether another writer has claimed the pipeline, or removed it, since this one did.
    pub fn is_fenced(&self, database: &mut impl Database) -> Result<bool> {
        Ok(!self.exists(database)? || self.read(database)?.get(EPOCH) != self.epoch.as_deref())
    }

    /// Gives up the claim, so that nothing can be committed on top of a failed transaction.
    pub fn resign(&mut self) {
        self.epoch = None;
    }

    pub fn forget<D: Database>(&self, database: &mut D) -> Result<()> {
        if !self.exists(database)? {
            return Ok(());
        }
        let (table, pipeline_is) = (&self.table, D::Dialect::placeholder(1));
        let pipeline = self.pipeline.as_str();
        database.begin_alone()?;
        // The epoch goes first, to wait out a commit whose new entries the delete would not see.
        database.execute(&self.delete_entry, &self.row(EPOCH, "")[..2])?;
        let delete = Statement::new(format!("DELETE FROM {table} WHERE pipeline = {pipeline_is}"));
        database.execute(&delete, &[pipeline.into()])?;
        if database.execute(&Statement::new(format!("SELECT 1 FROM {table} LIMIT 1")), &[])? == 0 {
            database.define(&format!("DROP TABLE {table}"))?;
        }
        database.commit()
    }

    fn exists(&self, database: &mut impl Database) -> Result<bool> {
        Ok(database.tables_like(&self.name)?.contains(&self.name))
    }

    fn read<D: Database>(&self, database: &mut D) -> Result<Checkpoint> {
        let (table, pipeline_is) = (&self.table, D::Dialect::placeholder(1));
        let sql = format!("SELECT entry, value FROM {table} WHERE pipeline = {pipeline_is}");
        Ok(database.pairs(&sql, &self.pipeline)?.into_iter().collect())
    }

    fn row<'a>(&'a self, entry: &'a str, value: &'a str) -> [Parameter<'a>; 3] {
        [self.pipeline.as_str().into(), entry.into(), value.into()]
    }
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
