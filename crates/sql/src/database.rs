//! What [`SqlTarget`](crate::SqlTarget) needs from a connection.

use afterimage_engine::Lease;
use afterimage_model::{Error, Remedy, Result, TableName, TableSelection};
use afterimage_schema::Schema;

use crate::schema::SchemaDialect;
use crate::{
    Batch, Dialect, Lookup, Match, Parameter, Redefinition, Referrer, Statement, StoredTable,
    UniqueIndex,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BatchOutcome {
    /// Every statement matched the number of rows that it expected to.
    Applied,
    /// The transaction is as it was before the attempt.
    NotApplied,
}

/// A connection. Dropping it rolls back its open transaction.
pub trait Database: Send + Sized + 'static {
    type Dialect: Dialect;
    type SchemaDialect: SchemaDialect<Rows = Self::Dialect>;

    /// Whether the connection implements [`Database::attempt`].
    const BATCHES: bool = false;

    /// Whether the server works on one batch while the next is planned. Several batches are then
    /// attempted together, before each is attempted alone.
    const PIPELINES_BATCHES: bool = false;

    /// Whether DDL commits implicitly. Tables and columns are then dropped only after the
    /// commit that leaves them out, since a drop could not be undone.
    const DDL_COMMITS: bool = false;

    /// Whether several processes can write at once.
    const IS_SHAREABLE: bool = false;

    /// The address of the database, with no password.
    fn address(&self) -> String;

    /// As [`Target::fingerprint`](afterimage_engine::Target::fingerprint).
    fn fingerprint(&mut self) -> Result<String>;

    /// Puts [marks](afterimage_engine::echo) in the open transaction, where a pipeline that reads this
    /// database finds them no later than the changes that follow.
    fn mark_origin(&mut self, marks: &[String]) -> Result<()>;

    /// Tries to take a lock on the pipeline's name, which ends with this connection. Several
    /// processes may hold it at once if each passes `is_shared`.
    fn lease(&mut self, pipeline: &str, is_shared: bool) -> Result<Lease>;

    /// Says that another pipeline may be creating the same tables and columns. See [`lost_ddl_race`].
    fn expect_ddl_races(&mut self) {}

    /// Tags this session, so that another can find it with [`Database::terminate_session`].
    fn tag_session(&mut self, _tag: &str) -> Result<()> {
        Ok(())
    }

    /// Ends the session that has this tag, if there is one and we have the privilege.
    fn terminate_session(&mut self, _tag: &str) -> Result<()> {
        Ok(())
    }

    /// Another session for [a lane](afterimage_engine::Target::open_lane), if several can share a tag.
    fn open_lane(&self, _pipeline: &str) -> Result<Option<Self>> {
        Ok(None)
    }

    /// The name that a source's table is given here.
    fn target_name(&self, source: &TableName) -> TableName;

    /// The tables that have this name, ignoring letter case. If one has exactly this name, the
    /// others may be left out. It creates nothing, not even a file.
    fn tables_like(&mut self, name: &TableName) -> Result<Vec<TableName>>;

    /// All that [`Database::tables_like`] could find.
    fn list_tables(&mut self) -> Result<Vec<TableName>>;

    fn has_table(&mut self, name: &TableName) -> Result<bool> {
        Ok(self.tables_like(name)?.contains(name))
    }

    fn describe(&mut self, name: &TableName) -> Result<StoredTable>;

    /// As [`Database::describe`] for each, in fewer round trips.
    fn describe_each(&mut self, names: &[&TableName]) -> Result<Vec<Result<StoredTable>>> {
        Ok(names.iter().map(|name| self.describe(name)).collect())
    }

    /// All that the catalog says of these tables.
    fn read_schema(&mut self, selection: &TableSelection) -> Result<Schema>;

    fn schema_dialect(&mut self) -> Result<Self::SchemaDialect>;

    /// Whether its writes are exempt from foreign keys, and from the triggers that a pipeline makes.
    fn writes_as_replica(&self) -> bool {
        true
    }

    /// Tries for a lock that lasts until [`Database::unlock`], or until the connection ends.
    fn try_lock(&mut self, name: &str) -> Result<bool>;

    fn unlock(&mut self, name: &str) -> Result<()>;

    /// The unique indexes whose conflicts a query can find.
    fn unique_indexes(&mut self, table: &StoredTable) -> Result<Vec<UniqueIndex>>;

    /// The foreign keys that refer to the table, if this session is bound by them.
    fn referrers(&mut self, _name: &TableName) -> Result<Vec<Referrer>> {
        Ok(Vec::new())
    }

    /// If row security may hide some of the table's rows from a delete, what would end that.
    fn row_security(&mut self, _name: &TableName) -> Result<Option<Remedy>> {
        Ok(None)
    }

    /// Creates the schema for a table of this name, if it is missing.
    fn ensure_schema(&mut self, _name: &TableName) -> Result<()> {
        Ok(())
    }

    /// Changes a table's definition. The open transaction stays open, and none of it is committed.
    fn run_ddl(&mut self, sql: &str) -> Result<()>;

    /// As [`Database::run_ddl`], for a `CREATE TABLE`.
    fn create_table(&mut self, sql: &str) -> Result<()> {
        self.run_ddl(sql)
    }

    /// As [`Database::run_ddl`] for each. If the database refuses one, the transaction goes on
    /// without any of them.
    fn try_ddl(&mut self, statements: &[String]) -> Result<()>;

    /// As [`Database::try_ddl`], for `CREATE TABLE`s. With [`Database::DDL_COMMITS`], a failure may
    /// leave some of the tables.
    fn create_tables(&mut self, statements: &[String]) -> Result<()> {
        self.try_ddl(statements)
    }

    /// The statements that make the change, for [`Database::try_ddl`]. They convert the values.
    fn redefinition(&mut self, change: &Redefinition) -> Result<Vec<String>>;

    /// Whether this pipeline created the table, in a transaction that never committed.
    fn was_created_by_pipeline(&mut self, _name: &TableName) -> Result<bool> {
        Ok(false)
    }

    /// Drops the index that was made for a cascade on this column, if that would be in the way of
    /// dropping the column.
    fn drop_own_index(&mut self, _table: &TableName, _column: &str) -> Result<()> {
        Ok(())
    }

    /// With [`Database::DDL_COMMITS`], it commits this statement and nothing else.
    fn execute_apart(&mut self, statement: &Statement, parameters: &[Parameter]) -> Result<u64> {
        self.execute(statement, parameters)
    }

    /// Drops a table or a column. With [`Database::DDL_COMMITS`], it commits first.
    fn run_drop(&mut self, sql: &str) -> Result<()> {
        self.run_ddl(sql)
    }

    /// Starts a transaction in which each statement sees all that was committed before it.
    fn begin(&mut self) -> Result<()>;

    /// As [`Database::begin`], and waits until no other transaction begun this way is open.
    fn begin_exclusive(&mut self) -> Result<()>;

    /// Checks the deferred constraints, without waiting for the commit.
    fn check_deferred(&mut self) -> Result<()> {
        Ok(())
    }

    /// Returns once the transaction is durable.
    fn commit(&mut self) -> Result<()>;

    fn rollback(&mut self) -> Result<()>;

    /// Returns the number of rows that the statement matched.
    fn execute(&mut self, statement: &Statement, parameters: &[Parameter]) -> Result<u64>;

    /// As [`Database::execute`], for a statement that joins whole tables.
    fn execute_join(&mut self, statement: &Statement, parameters: &[Parameter]) -> Result<u64> {
        self.execute(statement, parameters)
    }

    /// Finds the table's rows for each of `rows`, which have different keys. An error that is not
    /// transient leaves the transaction as it was.
    fn compare(&mut self, lookup: &Lookup, rows: &[Vec<Parameter>]) -> Result<Vec<Match>>;

    /// Adds to `marks` the mark of each row that has one of these keys. An error that is not
    /// transient leaves the transaction usable.
    fn note(&mut self, lookup: &Lookup, marks: &TableName, keys: &[Vec<Parameter>]) -> Result<()>;

    /// `relation` is SQL for a table.
    fn has_rows(&mut self, relation: &str) -> Result<bool> {
        let any_row = Self::Dialect::limit(&format!("SELECT 1 FROM {relation}"), 1);
        Ok(self.execute(&Statement::new(any_row), &[])? > 0)
    }

    /// Whether any of the table's rows has a value in the column.
    fn has_values(&mut self, table: &StoredTable, column: &str) -> Result<bool> {
        let column = Self::Dialect::quote(column);
        self.has_rows(&format!("{} WHERE {column} IS NOT NULL", table.relation))
    }

    /// The first row that a query selects, as text, which is empty for a NULL. No parameter may be NULL.
    fn first_row(&mut self, query: &Statement, row: &[Parameter]) -> Result<Option<Vec<String>>>;

    /// Runs a query that takes one parameter and selects two columns of text.
    fn query_pairs(&mut self, sql: &str, parameter: &str) -> Result<Vec<(String, String)>>;

    /// Applies all of the batches or none. They fail if the server refuses a statement, if one
    /// matches an unexpected number of rows, or if a batch is `None` because it could not be
    /// planned. Only a transient error is returned: applying row by row finds any other again.
    fn attempt<'a>(&mut self, _: impl Iterator<Item = Option<Batch<'a>>>) -> Result<BatchOutcome> {
        Ok(BatchOutcome::NotApplied)
    }
}

/// For a server's error that a table or column exists, when several processes write to that table.
/// The next attempt finds what the other process has created.
pub fn lost_ddl_race(duplicate: Error) -> Error {
    let error = Error::transient("another process has just made that table or column");
    duplicate.code().into_iter().fold(error, Error::with_code).with_cause(duplicate)
}
