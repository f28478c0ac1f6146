//! What `check` asks of a database target.

mod fitting;
mod rehearsal;

use afterimage_engine::inspection::Findings;
use afterimage_model::{Result, TableName};

pub use rehearsal::dry_run;

use crate::Database;

/// What a run would do to a table.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Need {
    /// And then write to it.
    Create,
    Write,
    AddColumns,
}

pub trait Inspected: Database {
    /// Says whether this session may do that.
    fn check_rights(
        &mut self,
        need: Need,
        table: &TableName,
        findings: &mut Findings,
    ) -> Result<bool>;

    /// The columns that refuse NULL, each with whether an insert may leave it out.
    fn required_columns(&mut self, table: &TableName) -> Result<Vec<(String, bool)>>;

    /// A `CREATE TABLE` as a user should run it, where that helps with values that the usual
    /// types cannot hold.
    fn creation_by_hand(&self, _sql: &str) -> Option<String> {
        None
    }
}
