//! Where the rules' expression language meets a decoder, which chooses a record's layout with it.

use std::fmt::Debug;
use std::sync::Arc;

use crate::{Result, Row, Table};

/// Compiles conditions.
pub trait Conditions: Debug + Send + Sync {
    /// `text` may read the columns of `table`. `place` says where it was written, for errors.
    fn compile(&self, text: &str, place: &str, table: &Arc<Table>) -> Result<Arc<dyn Condition>>;
}

pub trait Condition: Send + Sync {
    /// The positions of the columns that it reads. Any other may be absent from a row.
    fn inputs(&self) -> &[usize];

    /// As in a `WHERE`, null does not hold.
    fn holds(&self, row: &Row) -> Result<bool>;
}
