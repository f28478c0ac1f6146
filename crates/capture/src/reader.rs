//! How a load reads a table: by ranges of its key, in the source's own order.

use std::ops::ControlFlow;

use afterimage_engine::RowVisitor;
use afterimage_model::{Result, Table};

use crate::RowKey;

/// A connection that reads tables as they are in one snapshot.
pub trait RangeReader<T> {
    /// The key of the row that is `rows` after `after`, or after the table's start, if there are
    /// so many. It is asked only of a table that [has an ordered key].
    ///
    /// [has an ordered key]: crate::SourceTable::has_ordered_key
    fn nth_key(
        &mut self,
        table: &T,
        definition: &Table,
        after: Option<&RowKey>,
        rows: u64,
    ) -> Result<Option<RowKey>>;

    /// Visits the rows that have these keys, in any order. It breaks off when `visit` does, and
    /// after that or an error the reader is dropped unused.
    fn read(
        &mut self,
        table: &T,
        definition: &Table,
        keys: KeySet,
        visit: &mut RowVisitor,
    ) -> Result<ControlFlow<()>>;

    /// The places among `tables` of those with fewer than `rows` rows. It may leave out any.
    fn find_small(&mut self, _tables: &[&T], _rows: u64) -> Result<Vec<usize>> {
        Ok(Vec::new())
    }

    fn has_rows(&mut self, table: &T) -> Result<bool> {
        Ok(self.find_small(&[table], 1)?.is_empty())
    }

    /// The next reads will be of these tables, whole and in this order, so it may ask for them
    /// all at once.
    fn expect_reads(&mut self, _tables: &[(&T, &Table)]) -> Result<()> {
        Ok(())
    }
}

/// A reader on a thread of its own.
pub type Worker<T> = Box<dyn RangeReader<T> + Send>;

/// What a load must know of a table in a snapshot.
pub struct Survey {
    /// The source's estimate, if it has one.
    pub rows_expected: Option<u64>,
    /// Whatever decides how its keys sort, such as their collations. If this changes, an unfinished
    /// load starts again.
    pub order: String,
}

#[derive(Clone, Copy)]
pub enum KeySet<'a> {
    /// With neither bound it is the whole table, which then needs no key.
    Range { after: Option<&'a RowKey>, through: Option<&'a RowKey> },
    /// At least one.
    Keys(&'a [RowKey]),
}

impl KeySet<'_> {
    /// ` WHERE …`, or nothing. `compare` writes the test of a row's key against the one given, with
    /// the operator `>`, `<=` or `=`.
    pub fn where_clause(self, mut compare: impl FnMut(&str, &RowKey) -> String) -> String {
        let (tests, operator): (Vec<_>, _) = match self {
            Self::Range { after, through } => {
                let after = after.map(|key| compare(">", key));
                (after.into_iter().chain(through.map(|key| compare("<=", key))).collect(), " AND ")
            }
            Self::Keys(keys) => (keys.iter().map(|key| compare("=", key)).collect(), " OR "),
        };
        if tests.is_empty() { String::new() } else { format!(" WHERE {}", tests.join(operator)) }
    }
}
