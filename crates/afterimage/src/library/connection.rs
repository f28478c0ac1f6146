use std::fmt;
use std::path::Path;

use afterimage_trail::{Outcome, sql_error};
use rusqlite::{Statement, params_from_iter};

use super::error::Error;
use crate::{Audit, Value};

/// A connection to a SQLite database whose changes are recorded in an audit trail.
///
/// It takes any SQL, `BEGIN` and savepoints included, and several processes may each have one.
/// It differs from a plain connection in these ways:
///
/// - Every transaction takes the write lock when it begins, and waits ten seconds for it.
/// - A commit that fails, as on a full disk, rolls the transaction back.
/// - A statement that can `REPLACE` runs with `recursive_triggers` on.
/// - It refuses to change the trail's own tables, or to lower `synchronous`.
///
/// Dropping it rolls back an open transaction, which the trail keeps as Aborted.
pub struct AuditedConnection {
    inner: afterimage_trail::AuditedConnection,
    last_transaction_id: Option<String>,
}

impl AuditedConnection {
    /// Opens `database` with its trail in the folder `trail`, and makes either if need be.
    pub fn open(
        database: impl AsRef<Path>,
        trail: impl AsRef<Path>,
        audit: Audit,
    ) -> Result<Self, Error> {
        let inner =
            afterimage_trail::AuditedConnection::open(database.as_ref(), trail.as_ref(), audit.0);
        Ok(Self { inner: inner.map_err(Error)?, last_transaction_id: None })
    }

    /// Runs each statement in `sql` with `parameters`, and stops at the first that fails. Returns
    /// how many rows the latest `INSERT`, `UPDATE` or `DELETE` changed.
    pub fn execute(&mut self, sql: &str, parameters: &[Value]) -> Result<u64, Error> {
        self.query(sql, parameters, |_| {})?;
        Ok(self.inner.changes())
    }

    /// As [`execute`](Self::execute), and gives `visit` each row of the results.
    pub fn query(
        &mut self,
        sql: &str,
        parameters: &[Value],
        mut visit: impl FnMut(&[Value]),
    ) -> Result<(), Error> {
        let execute = &mut |statement: &mut Statement| {
            let parameters = params_from_iter(parameters.iter().map(Value::parameter));
            let mut rows = statement.query(parameters).map_err(sql_error)?;
            while let Some(row) = rows.next().map_err(sql_error)? {
                let columns = 0..row.as_ref().column_count();
                let values = columns.map(|at| Value::read(row.get_ref(at).map_err(sql_error)?));
                visit(&values.collect::<Result<Vec<_>, _>>()?);
            }
            Ok(())
        };
        let ended = &mut |it: Outcome| self.last_transaction_id = Some(it.transaction_id);
        self.inner.run(sql, execute, ended).map_err(Error)
    }

    /// Runs `work` in one transaction: committed if it succeeds, and otherwise rolled back.
    pub fn transaction<T, E: From<Error>>(
        &mut self,
        work: impl FnOnce(&mut Self) -> Result<T, E>,
    ) -> Result<T, E> {
        self.execute("BEGIN", &[])?;
        let outcome = work(self);
        match outcome {
            Ok(_) => _ = self.execute("COMMIT", &[])?,
            // A failed `ROLLBACK` ends the transaction too, and `work`'s error is the useful one.
            Err(_) => _ = self.execute("ROLLBACK", &[]),
        }
        outcome
    }

    /// The id of the latest transaction that this connection recorded, committed or aborted.
    pub fn last_transaction_id(&self) -> Option<&str> {
        self.last_transaction_id.as_deref()
    }
}

impl fmt::Debug for AuditedConnection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AuditedConnection").finish_non_exhaustive()
    }
}
