//! What the rules ask of a connection.

use afterimage_engine::Lease;
use afterimage_model::{Result, TableName};

use crate::{Batch, Dialect, Parameter, Statement, StoredTable};

/// A connection. Dropping it abandons its open transaction.
pub trait Database: Send {
    type Dialect: Dialect;

    /// Whether [`Database::attempt`] is worth a try.
    const BATCHES: bool = false;

    /// Whether a definition commits by itself. Tables and columns are then dropped only after the
    /// commit that leaves them out, since a drop could not be undone.
    const DEFINITIONS_COMMIT: bool = false;

    /// Whether several processes can write at once.
    const IS_SHAREABLE: bool = false;

    /// Where the data goes, with no password.
    fn address(&self) -> String;

    /// Tries for a lock on the pipeline's name that ends with this connection. Several may hold
    /// it if each says that it `is_shared`.
    fn lease(&mut self, pipeline: &str, is_shared: bool) -> Result<Lease>;

    /// Marks this session, for [`Database::evict`].
    fn wear(&mut self, _badge: &str) -> Result<()> {
        Ok(())
    }

    /// Ends the session that has this mark, if there is one and we may.
    fn evict(&mut self, _badge: &str) -> Result<()> {
        Ok(())
    }

    /// The name that a source's table is given here.
    fn place(&self, source: &TableName) -> TableName;

    /// The tables that have this name, letter case aside. It creates nothing, not even a file.
    fn tables_like(&mut self, name: &TableName) -> Result<Vec<TableName>>;

    fn describe(&mut self, name: &TableName) -> Result<StoredTable>;

    /// Makes whatever must be there before a table of this name can be created.
    fn make_room(&mut self, _name: &TableName) -> Result<()> {
        Ok(())
    }

    /// Changes a table's definition. The open transaction stays open, and none of it is committed.
    fn define(&mut self, sql: &str) -> Result<()>;

    /// As [`Database::define`], for a `CREATE TABLE`.
    fn create(&mut self, sql: &str) -> Result<()> {
        self.define(sql)
    }

    /// Whether this pipeline created the table, in a transaction that never committed.
    fn has_created(&mut self, _name: &TableName) -> Result<bool> {
        Ok(false)
    }

    /// Drops a table or a column. With [`Database::DEFINITIONS_COMMIT`], it commits first.
    fn discard(&mut self, sql: &str) -> Result<()> {
        self.define(sql)
    }

    /// Starts a transaction in which each statement sees all that was committed before it.
    fn begin(&mut self) -> Result<()>;

    /// As [`Database::begin`], and waits until no other transaction begun this way is open.
    fn begin_alone(&mut self) -> Result<()>;

    /// Checks now the constraints that would wait for the commit.
    fn check_deferred(&mut self) -> Result<()> {
        Ok(())
    }

    /// Returns once the transaction is durable.
    fn commit(&mut self) -> Result<()>;

    fn rollback(&mut self) -> Result<()>;

    /// Returns the number of rows that the statement matched.
    fn execute(&mut self, statement: &Statement, parameters: &[Parameter]) -> Result<u64>;

    /// The rows of a query for two columns of text.
    fn pairs(&mut self, sql: &str, parameter: &str) -> Result<Vec<(String, String)>>;

    /// Runs the whole batch and returns true, if every run in it matches the rows that it expects
    /// to. Otherwise it leaves the transaction as it was. Only a passing error is an error.
    fn attempt(&mut self, _batch: &Batch) -> Result<bool> {
        Ok(false)
    }

    /// As [`Database::attempt`], for several batches as one. The server works on each while the
    /// next is planned. `None` is a batch that could not be planned, and fails them all.
    fn attempt_all<'a>(&mut self, _: impl Iterator<Item = Option<Batch<'a>>>) -> Result<bool> {
        Ok(false)
    }
}
