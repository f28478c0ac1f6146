//! A checksum of a table, kept up to date from its changes.
//!
//! Some migrations leave no trace in the catalog: a column is dropped and added again, or a
//! table is rebuilt and its triggers are put back. So after a migration each table is added up and
//! compared with what was delivered.

use afterimage_model::Result;
use rusqlite::Connection;
use rusqlite::types::ValueRef;
use serde::{Deserialize, Serialize};

use super::cells::as_stored;
use super::shape::Shape;
use crate::connection::explain;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Checksums {
    pub rows: i64,
    /// For each column, the wrapping sum of its values' [`checksum`]s.
    pub sums: Vec<i64>,
}

fn checksum(value: ValueRef) -> i64 {
    let crc = |class, bytes: &[u8]| {
        let mut hasher = crc32fast::Hasher::new_with_initial(class);
        hasher.update(bytes);
        hasher.finalize().into()
    };
    match value {
        ValueRef::Null => 0,
        ValueRef::Integer(whole) => crc(1, &whole.to_le_bytes()),
        // Some versions of SQLite store -0.0 as 0.0.
        ValueRef::Real(real) => crc(2, &(real + 0.0).to_le_bytes()),
        ValueRef::Text(bytes) => crc(3, bytes),
        ValueRef::Blob(bytes) => crc(4, bytes),
    }
}

impl Checksums {
    pub fn empty(columns: usize) -> Self {
        Self { rows: 0, sums: vec![0; columns] }
    }

    /// Counts a value `times` more times, or fewer.
    pub fn add(&mut self, column: usize, value: ValueRef, times: i64) {
        self.sums[column] = self.sums[column].wrapping_add(checksum(value).wrapping_mul(times));
    }

    pub fn of_table(connection: &Connection, shape: &Shape) -> Result<Self> {
        let columns = &shape.layout.columns;
        let sql = format!("SELECT {} FROM {}", shape.column_list(), shape.relation());
        let mut checksums = Self::empty(columns.len());
        let scan = connection.prepare(&sql).and_then(|mut query| {
            let mut rows = query.raw_query();
            while let Some(row) = rows.next()? {
                checksums.rows += 1;
                for (at, column) in columns.iter().enumerate() {
                    checksums.add(at, as_stored(column.affinity(), row.get_ref(at)?), 1);
                }
            }
            Ok(())
        });
        scan.map(|()| checksums).map_err(|error| explain(error).at(&shape.name))
    }
}
