//! A table of text entries, which the pipelines of one database share.

use std::iter::once;
use std::sync::Arc;

use afterimage_engine::Checkpoint;
use afterimage_model::{Result, TableName};

use crate::draft::join;
use crate::{Database, Dialect, Parameter, Statement};

const ENTRIES_IN_A_DELETE: usize = 500;

#[derive(Clone)]
pub(crate) struct EntryTable {
    pub pipeline: String,
    name: TableName,
    /// `name`, for SQL.
    pub table: String,
    pub set: Arc<Statement>,
    delete: Arc<Statement>,
}

impl EntryTable {
    pub fn new<D: Database>(database: &D, name: &str, pipeline: &str) -> Self {
        let name = database.target_name(&TableName::new("", name));
        let table = D::Dialect::qualified(&name);
        let [pipeline_is, entry_is, value_is] = [1, 2, 3].map(D::Dialect::placeholder);
        Self {
            set: Arc::new(Statement::new(format!(
                "INSERT INTO {table} (pipeline, entry, value) \
                 VALUES ({pipeline_is}, {entry_is}, {value_is}) {}",
                D::Dialect::REPLACE_ENTRY
            ))),
            delete: Arc::new(Statement::new(format!(
                "DELETE FROM {table} WHERE pipeline = {pipeline_is} AND entry = {entry_is}"
            ))),
            pipeline: pipeline.to_owned(),
            name,
            table,
        }
    }

    pub fn exists(&self, database: &mut impl Database) -> Result<bool> {
        database.has_table(&self.name)
    }

    /// Call it after [`Database::begin_exclusive`].
    pub fn create_if_missing<D: Database>(&self, database: &mut D) -> Result<()> {
        if self.exists(database)? {
            return Ok(());
        }
        database.ensure_schema(&self.name)?;
        let [pipeline, entry, value] = D::Dialect::ENTRY_TYPES;
        database.create_table(&format!(
            "CREATE TABLE {} (pipeline {pipeline} NOT NULL, entry {entry} NOT NULL, \
             value {value} NOT NULL, PRIMARY KEY (pipeline, entry))",
            self.table
        ))
    }

    pub fn put(
        &self,
        database: &mut impl Database,
        entry: &str,
        value: Option<&str>,
    ) -> Result<()> {
        let changed = match value {
            Some(value) => database.execute(&self.set, &self.row(entry, value)),
            None => database.execute(&self.delete, &self.row(entry, "")[..2]),
        };
        changed.map(drop)
    }

    pub fn delete_all<D: Database>(&self, database: &mut D, entries: &[&str]) -> Result<()> {
        if let [entry] = entries {
            return self.put(database, entry, None);
        }
        for part in entries.chunks(ENTRIES_IN_A_DELETE) {
            let (table, pipeline_is) = (&self.table, D::Dialect::placeholder(1));
            let list = join((2..part.len() + 2).map(D::Dialect::placeholder), ", ");
            let sql =
                format!("DELETE FROM {table} WHERE pipeline = {pipeline_is} AND entry IN ({list})");
            let parameters = once(self.pipeline.as_str()).chain(part.iter().copied());
            database
                .execute(&Statement::new(sql), &Vec::from_iter(parameters.map(Parameter::from)))?;
        }
        Ok(())
    }

    /// The query for the pipeline's entries. Its one parameter is the pipeline's name.
    pub fn select<D: Dialect>(&self) -> String {
        format!("SELECT entry, value FROM {} WHERE pipeline = {}", self.table, D::placeholder(1))
    }

    /// The pipeline's entries whose keys match a pattern of `LIKE`, which needs no quoting.
    pub fn read_like<D: Database>(&self, database: &mut D, pattern: &str) -> Result<Checkpoint> {
        let select = format!("{} AND entry LIKE '{pattern}'", self.select::<D::Dialect>());
        Ok(database.query_pairs(&select, &self.pipeline)?.into_iter().collect())
    }

    /// Deletes the pipeline's entries, and drops the table if that leaves it empty.
    pub fn clear<D: Database>(&self, database: &mut D) -> Result<()> {
        let (table, pipeline_is) = (&self.table, D::Dialect::placeholder(1));
        let delete = Statement::new(format!("DELETE FROM {table} WHERE pipeline = {pipeline_is}"));
        database.execute(&delete, &[self.pipeline.as_str().into()])?;
        if !database.has_rows(table)? {
            database.run_drop(&format!("DROP TABLE {table}"))?;
        }
        Ok(())
    }

    pub fn row<'a>(&'a self, entry: &'a str, value: &'a str) -> [Parameter<'a>; 3] {
        [self.pipeline.as_str().into(), entry.into(), value.into()]
    }
}
