//! What `verify` asks of the two databases.

use std::ops::ControlFlow;
use std::sync::Arc;

use afterimage_model::{Change, Result, Row, Table, TableName, TableSelection};

use crate::Checkpoint;

/// Reads a database's rows, with the same values as a load would give, and changes none. It must
/// not be used again after an error, or after a scan that was ended early.
pub trait TableReader: Send {
    fn tables(&mut self, selection: &TableSelection) -> Result<Vec<Arc<Table>>>;

    fn table(&mut self, name: &TableName) -> Result<Arc<Table>>;

    /// Visits the rows of a table that this reader described, for as long as `visit` says to.
    /// The filter `among` is only a hint: rows that do not pass it may be visited too.
    fn scan(
        &mut self,
        table: &Table,
        among: Option<&ValueFilter>,
        visit: &mut RowVisitor,
    ) -> Result<()>;

    /// The tables of a pipeline that has this source, each with whether its load is done.
    fn replicated_tables(&self, checkpoint: &Checkpoint) -> Result<Vec<(TableName, bool)>>;

    /// Notes the present end of the log, and returns a test of whether a checkpoint has reached it.
    fn watermark(&mut self) -> Result<Watermark>;
}

pub type RowVisitor<'a> = dyn FnMut(Row) -> Result<ControlFlow<()>> + 'a;

pub type Watermark = Box<dyn Fn(&Checkpoint) -> Result<bool>>;

/// The rows that have one of these values in a column of integers or text.
pub struct ValueFilter<'a> {
    pub column: usize,
    pub values: &'a [&'a str],
}

/// Writes to a database target beside its pipeline, with no claim and no checkpoint.
pub trait Repairer {
    /// The names of the pipelines that have a checkpoint in this database.
    fn pipelines(&mut self) -> Result<Vec<String>>;

    /// The table that receives a source's table, if it exists. It creates nothing.
    fn target_table(&mut self, source: &Table) -> Result<Option<TargetTable>>;

    /// The definition of that table, for a source that has none of its own.
    fn existing_table(&mut self, source: &TableName) -> Result<Option<Table>>;

    /// Applies the changes in a transaction, and leaves that open with their rows locked.
    fn repair(&mut self, changes: &[Change]) -> Result<()>;

    fn commit_repair(&mut self) -> Result<()>;

    fn roll_back_repair(&mut self) -> Result<()>;
}

pub struct TargetTable {
    pub name: TableName,
    /// For each of the source's columns and then each stamp, the name of the target's column, if it has one.
    pub columns: Vec<Option<String>>,
    /// What the target gets in place of a NUL in text.
    pub nul: Option<&'static str>,
}
