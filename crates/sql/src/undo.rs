//! Takes back the definitions of a transaction that never committed, where DDL commits implicitly.
//!
//! After a crash, a database source does not repeat itself: it describes its tables as they are by
//! then. A table or column made for the lost transaction might never be mentioned again, and a
//! rename might be sent with another new name. So each is recorded beside the checkpoint before it
//! is made. The commit deletes the records, and a claim that finds any undoes them, last first.

use afterimage_engine::{Checkpoint, KeyFamily, Updates};
use afterimage_model::{Result, Table, TableName};
use serde::{Deserialize, Serialize};

use crate::checkpoint::{CheckpointTable, TARGET};
use crate::owners::Owners;
use crate::{Database, Dialect};

const RECORDS: KeyFamily<Ddl> = KeyFamily::new(TARGET, "database.undo ");

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Ddl {
    CreateTables(Vec<TableName>),
    AddColumn {
        table: TableName,
        column: String,
    },
    RenameTable {
        from: TableName,
        to: TableName,
    },
    RenameColumn {
        table: TableName,
        from: String,
        to: String,
    },
    /// New types or a new key. They are not undone, but forgotten, so that the next reload looks again.
    Redefine {
        table: TableName,
        columns: Vec<String>,
    },
}

/// The default records nothing, which suits a database that rolls DDL back.
#[derive(Default)]
pub(crate) struct UndoLog {
    checkpoint: Option<CheckpointTable>,
    length: usize,
}

impl UndoLog {
    /// Undoes what `entries` record, and returns an empty log for the writer that has the claim.
    pub fn recover<D: Database>(
        database: &mut D,
        checkpoint: &CheckpointTable,
        entries: &Checkpoint,
        owners: &mut Owners,
    ) -> Result<Self> {
        let mut records = Vec::from_iter(entries.read_all(&RECORDS)?);
        records.sort_by_key(|(id, _)| (id.len(), *id));
        for (id, ddl) in records.iter().rev() {
            // One at a time, since a swap of two names would be made again if all were repeated.
            ddl.undo(database, owners)?;
            let mut updates = std::mem::take(&mut owners.unsaved);
            updates.extend([RECORDS.delete(id)]);
            database.begin()?;
            checkpoint.write(database, &updates)?;
            database.commit()?;
        }
        Ok(Self { checkpoint: Some(checkpoint.clone()), length: 0 })
    }

    pub fn is_empty(&self) -> bool {
        self.length == 0
    }

    /// Call it before the statement. A feed's tables have no column ids, and need no record: the
    /// feed will bring the same messages again. What is made for a shared table is never undone, since
    /// another pipeline may be using it by then.
    pub fn record<D: Database>(
        &mut self,
        database: &mut D,
        source: &Table,
        ddl: Ddl,
    ) -> Result<()> {
        let is_undone = source.is_from_database() && !source.storage.is_shared();
        if let Some(checkpoint) = self.checkpoint.as_ref().filter(|_| is_undone) {
            checkpoint.write_at_once(database, RECORDS.set(&self.length.to_string(), &ddl))?;
            self.length += 1;
        }
        Ok(())
    }

    /// The updates that delete the records, for the commit.
    pub fn deletions(&mut self) -> Updates {
        (0..std::mem::take(&mut self.length)).map(|id| RECORDS.delete(&id.to_string())).collect()
    }
}

impl Ddl {
    /// The statement may never have run, or be undone already. Nothing that holds a value is dropped.
    fn undo<D: Database>(&self, database: &mut D, owners: &mut Owners) -> Result<()> {
        let mut statements = Vec::new();
        match self {
            Self::CreateTables(tables) => {
                for table in tables {
                    if database.has_table(table)? && database.was_created_by_pipeline(table)? {
                        statements.push(format!("DROP TABLE {}", D::Dialect::qualified(table)));
                    }
                }
            }
            Self::AddColumn { table, column } => {
                let (relation, name) = (D::Dialect::qualified(table), D::Dialect::quote(column));
                if columns_of(database, table)?.contains(column)
                    && !database.has_rows(&format!("{relation} WHERE {name} IS NOT NULL"))?
                {
                    statements.push(D::Dialect::drop_column(table, column));
                }
            }
            Self::Redefine { table, columns } => {
                if let Some(mut sent) = owners.sent(table).cloned() {
                    sent.forget(columns);
                    owners.record_sent(table, sent);
                }
            }
            Self::RenameTable { from, to } => {
                if database.has_table(to)? && !database.has_table(from)? {
                    statements = D::Dialect::rename_table(to, from);
                }
            }
            Self::RenameColumn { table, from, to } => {
                let columns = columns_of(database, table)?;
                if columns.contains(to) && !columns.contains(from) {
                    statements.push(D::Dialect::rename_column(table, to, from));
                }
            }
        }
        statements.iter().try_for_each(|sql| database.run_drop(sql))
    }
}

fn columns_of<D: Database>(database: &mut D, table: &TableName) -> Result<Vec<String>> {
    if !database.has_table(table)? {
        return Ok(Vec::new());
    }
    Ok(database.describe(table)?.columns.into_iter().map(|column| column.name).collect())
}
