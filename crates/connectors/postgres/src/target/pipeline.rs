//! Sends many statements in one round trip, and checks how many rows each matched.
//!
//! Everything goes by the extended protocol, `COPY` too, so after an error the server passes over
//! the rest of the round trip. Statements such as `BEGIN` wait in the queue for the next one.

use std::collections::HashMap;

use afterimage_model::{Error, Result};
use afterimage_sql::{
    Batch, BatchOutcome, BulkForm, Parameter, Statement, StatementRun, counts_are_as_expected,
};

use super::encode;
use crate::wire::{Connection, TextRow};

/// Their replies fit in the socket's buffers, so the server never waits for us to read.
const MOST_IN_FLIGHT: usize = 1000;
const MOST_PREPARED: usize = 512;
/// Below this, setting up a `COPY` or planning a join costs more than it saves.
const FEWEST_FOR_BULK: usize = 16;
/// Sending this much at a time lets the server work while we encode.
const COPY_CHUNK_BYTES: usize = 32 * 1024;

pub(super) struct Pipeline {
    connection: Connection,
    /// For each queued statement, the rows that it must match, if that matters.
    expected: Vec<Option<u64>>,
    /// The server's name for each statement that it has prepared.
    prepared: HashMap<u64, String>,
    /// The statement whose `COPY` was queued last. The next batch may add rows to it.
    open_copy: Option<u64>,
}

/// Why batches were not applied.
enum BatchError {
    /// A batch could not be planned, or a statement matched an unexpected number of rows.
    Unexpected,
    Failed(Error),
}

impl From<Error> for BatchError {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl Pipeline {
    pub fn new(connection: Connection) -> Self {
        Self { connection, expected: Vec::new(), prepared: HashMap::new(), open_copy: None }
    }

    /// The connection, once all that was queued has run.
    pub fn idle(&mut self) -> Result<&mut Connection> {
        self.round_trip()?;
        Ok(&mut self.connection)
    }

    /// Queues a statement whose count is of no interest.
    pub fn queue(&mut self, sql: &str) -> Result<()> {
        self.queue_once(sql, [], None)
    }

    /// Runs one statement, and returns the rows that it matched.
    pub fn execute(&mut self, statement: &Statement, row: &[Parameter]) -> Result<u64> {
        self.queue_prepared(statement, row, None)?;
        Ok(self.round_trip()?.last().copied().unwrap_or_default())
    }

    /// Runs one statement, and returns its rows. If the server refuses it, the transaction goes on.
    pub fn try_query(&mut self, sql: &str, parameters: Vec<String>) -> Result<Vec<TextRow>> {
        self.queue("SAVEPOINT query")?;
        self.queue_once(sql, parameters, None)?;
        self.expected.clear();
        self.connection.queue_sync();
        let reply = self.connection.finish();
        if reply.is_err() {
            self.queue("ROLLBACK TO query")?;
        }
        self.queue("RELEASE query")?;
        // The statements that were queued before it may have returned rows too.
        let mut reply = reply?;
        let own = reply.counts.last().map_or(0, |&count| count as usize).min(reply.rows.len());
        Ok(reply.rows.split_off(reply.rows.len() - own))
    }

    /// Runs all of the batches, or none if the server objects or a count is unexpected.
    pub fn attempt<'a>(
        &mut self,
        batches: impl Iterator<Item = Option<Batch<'a>>>,
    ) -> Result<BatchOutcome> {
        self.queue("SAVEPOINT batch")?;
        let outcome = match self.run_batches(batches) {
            Ok(()) => BatchOutcome::Applied,
            Err(BatchError::Unexpected) => {
                self.queue("ROLLBACK TO batch")?;
                BatchOutcome::NotApplied
            }
            Err(BatchError::Failed(error)) if error.code().is_some() && !error.is_transient() => {
                self.queue("ROLLBACK TO batch")?;
                // There is no telling which statements were prepared before the error.
                self.forget_prepared()?;
                BatchOutcome::NotApplied
            }
            Err(BatchError::Failed(error)) => return Err(error),
        };
        self.queue("RELEASE batch")?;
        Ok(outcome)
    }

    fn run_batches<'a>(
        &mut self,
        batches: impl Iterator<Item = Option<Batch<'a>>>,
    ) -> Result<(), BatchError> {
        for batch in batches {
            // What is under way may fail, and the server would then pass over our rollback.
            let Some(batch) = batch else { return self.confirm().and(Err(BatchError::Unexpected)) };
            self.send_batch(&batch)?;
        }
        self.confirm()
    }

    fn send_batch(&mut self, batch: &Batch) -> Result<(), BatchError> {
        for run in batch.runs() {
            if let Some(form) = &run.statement.bulk_form
                && run.steps().len() >= FEWEST_FOR_BULK
            {
                self.queue_bulk(form, &run)?;
                self.confirm_if_full()?;
                continue;
            }
            for (row, expected) in run.steps() {
                self.queue_prepared(run.statement, row, expected)?;
                self.confirm_if_full()?;
            }
        }
        Ok(self.connection.send()?)
    }

    /// These are planned afresh each time, since the best join depends on the table's size.
    fn queue_bulk(&mut self, form: &BulkForm, run: &StatementRun) -> Result<()> {
        let rows = run.steps().map(|(row, _)| row);
        let expected: Option<u64> = run.steps().map(|(_, expected)| expected).sum();
        match form {
            BulkForm::Copy(sql) => {
                match self.expected.last_mut() {
                    Some(sum) if self.open_copy == Some(run.statement.id) => {
                        *sum = [*sum, expected].into_iter().sum()
                    }
                    _ => self.queue_once(sql, [], expected)?,
                }
                self.open_copy = Some(run.statement.id);
                self.queue_copy_rows(rows)?;
            }
            BulkForm::Arrays(sql) => {
                let columns = 0..run.statement.columns.len();
                let arrays = columns.map(|at| encode::array(rows.clone().map(|row| &row[at])));
                self.queue_once(sql, arrays, expected)?;
            }
        }
        self.connection.send()
    }

    fn queue_copy_rows<'a>(
        &mut self,
        rows: impl Iterator<Item = &'a [Parameter<'a>]>,
    ) -> Result<()> {
        let mut chunk = String::with_capacity(2 * COPY_CHUNK_BYTES);
        for row in rows {
            encode::copy_row(row, &mut chunk);
            if chunk.len() >= COPY_CHUNK_BYTES {
                self.connection.queue_copy_data(chunk.as_bytes())?;
                self.connection.send()?;
                chunk.clear();
            }
        }
        self.connection.queue_copy_data(chunk.as_bytes())
    }

    fn end_copy(&mut self) {
        if self.open_copy.take().is_some() {
            self.connection.queue_copy_done();
        }
    }

    fn queue_once(
        &mut self,
        sql: &str,
        parameters: impl IntoIterator<Item = String>,
        expected: Option<u64>,
    ) -> Result<()> {
        self.end_copy();
        self.expected.push(expected);
        self.connection.queue_prepare("", sql)?;
        self.connection.queue_execute("", parameters.into_iter().map(Some))
    }

    fn queue_prepared(
        &mut self,
        statement: &Statement,
        row: &[Parameter],
        expected: Option<u64>,
    ) -> Result<()> {
        self.end_copy();
        if !self.prepared.contains_key(&statement.id) {
            if self.prepared.len() >= MOST_PREPARED {
                self.forget_prepared()?;
            }
            let name = format!("s{}", statement.id);
            self.connection.queue_prepare(&name, &statement.sql)?;
            self.prepared.insert(statement.id, name);
        }
        self.expected.push(expected);
        self.connection.queue_execute(&self.prepared[&statement.id], row.iter().map(encode::text))
    }

    fn forget_prepared(&mut self) -> Result<()> {
        self.prepared.clear();
        self.queue("DEALLOCATE ALL")
    }

    fn confirm_if_full(&mut self) -> Result<(), BatchError> {
        if self.expected.len() < MOST_IN_FLIGHT { Ok(()) } else { self.confirm() }
    }

    /// Runs what is queued, and checks that each statement matched the rows that it expected to.
    fn confirm(&mut self) -> Result<(), BatchError> {
        let expected = self.expected.clone();
        let counts = self.round_trip()?;
        if counts_are_as_expected(&expected, &counts) {
            Ok(())
        } else {
            Err(BatchError::Unexpected)
        }
    }

    fn round_trip(&mut self) -> Result<Vec<u64>> {
        if self.expected.is_empty() {
            return Ok(Vec::new());
        }
        self.end_copy();
        self.expected.clear();
        self.connection.queue_sync();
        Ok(self.connection.finish()?.counts)
    }
}
