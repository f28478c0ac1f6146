//! What `verify` asks of the two databases.

use std::ops::ControlFlow;
use std::sync::Arc;

use afterimage_model::{Change, Result, Row, Table, TableName, TableSelection};

use crate::Checkpoint;

/// Reads a database's rows as a load would spell them, and changes none. After an error, or a scan
/// that was ended early, it is dropped.
pub trait TableReader: Send {
    fn tables(&mut self, selection: &TableSelection) -> Result<Vec<Arc<Table>>>;

    fn table(&mut self, name: &TableName) -> Result<Arc<Table>>;

    /// Visits the rows of a table that this reader described, for as long as `visit` says to.
    /// It may visit more than those `among` the given ones.
    fn scan(
        &mut self,
        table: &Table,
        among: Option<&ValueFilter>,
        visit: &mut RowVisitor,
    ) -> Result<()>;

    /// The tables of a pipeline that has this source, each with whether its load is done.
    fn replicated_tables(&self, checkpoint: &Checkpoint) -> Result<Vec<(TableName, bool)>>;

    /// A place in the log after all that is committed now, as a test of whether a pipeline's
    /// checkpoint has come so far.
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
    /// The names of all that have written to this database.
    fn pipelines(&mut self) -> Result<Vec<String>>;

    /// Where a source's table lands, if it is there. It creates nothing.
    fn target_table(&mut self, source: &Table) -> Result<Option<TargetTable>>;

    /// Applies the changes in a transaction, and leaves that open with their rows locked.
    fn repair(&mut self, changes: &[Change]) -> Result<()>;

    fn finish_repair(&mut self, keep: bool) -> Result<()>;
}

pub struct TargetTable {
    pub name: TableName,
    /// For each of the source's columns, the target's.
    pub columns: Vec<Option<String>>,
    /// What the target gets in place of a NUL in text.
    pub nul: Option<&'static str>,
}
