//! What `check` and `status` ask of a SQLite target.

use std::path::Path;

use afterimage_engine::inspection::{Finding, Findings, is_locked};
use afterimage_model::{Remedy, Result, TableName};
use afterimage_sql::inspection::{InspectableDatabase, Need, RequiredColumn};
use afterimage_sql::{Database, StoredColumn, StoredTable};

use crate::connection::resolve;
use crate::database::SqliteFile;
use crate::lease::lock_path;

pub fn is_leased(database: &Path, pipeline_name: &str) -> Option<bool> {
    is_locked(&lock_path(&resolve(database).ok()?, pipeline_name))
}

impl InspectableDatabase for SqliteFile {
    /// Whoever can write the file can do anything.
    fn missing_privileges(
        &mut self,
        _: Need,
        _: &TableName,
        _: &mut Findings,
    ) -> Result<Vec<Finding>> {
        Ok(Vec::new())
    }

    /// Our own SQLite can drop a `NOT NULL`, but the user's shell may be too old to.
    fn allow_null_by_hand(_: &StoredTable, _: &StoredColumn) -> Remedy {
        "make the table again at the target, without NOT NULL".into()
    }

    fn required_columns(&mut self, table: &TableName) -> Result<Vec<RequiredColumn>> {
        let sql = r#"
            SELECT name, iif(dflt_value IS NOT NULL OR hidden OR (pk AND upper(type) = 'INTEGER'), 'y', '')
            FROM pragma_table_xinfo(?1) WHERE "notnull""#;
        let columns = self.query_pairs(sql, &table.table)?.into_iter();
        Ok(columns.map(|(name, flag)| RequiredColumn { name, has_default: flag == "y" }).collect())
    }
}
