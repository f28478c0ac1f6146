//! What `check` asks of a database target.

mod dry_run;
mod key_check;
mod table_check;

use afterimage_engine::inspection::{Finding, Findings};
use afterimage_model::{Remedy, Result, TableName};

pub use dry_run::dry_run;

use crate::{Database, Dialect, StoredColumn, StoredTable};

/// What a run would do to a table.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Need {
    /// Create it, and then write to it.
    Create,
    Write,
    AddColumns,
}

/// A column that refuses NULL.
pub struct RequiredColumn {
    pub name: String,
    /// Whether the database supplies a value when an insert leaves the column out.
    pub has_default: bool,
}

pub trait InspectableDatabase: Database {
    /// Returns a problem for each privilege that this session would need and lacks. Anything that
    /// would not stop a run goes to `warnings`.
    fn missing_privileges(
        &mut self,
        need: Need,
        table: &TableName,
        warnings: &mut Findings,
    ) -> Result<Vec<Finding>>;

    fn required_columns(&mut self, table: &TableName) -> Result<Vec<RequiredColumn>>;

    /// How a user can let a column hold NULL.
    fn allow_null_by_hand(table: &StoredTable, column: &StoredColumn) -> Remedy {
        Remedy::sql(Self::Dialect::allow_null(table, column) + ";")
    }

    /// A `CREATE TABLE` as a user should run it, where that helps with values that the usual
    /// types cannot hold.
    fn create_table_by_hand(&self, _sql: &str) -> Option<String> {
        None
    }
}
