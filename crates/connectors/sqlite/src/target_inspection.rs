//! What `check` and `status` ask of a SQLite target.

use std::path::Path;

use afterimage_engine::inspection::{DryRun, Findings, ProposedRun, is_locked};
use afterimage_model::{Result, TableName};
use afterimage_sql::Database;
use afterimage_sql::inspection::{self, Inspected, Need};

use crate::connection::resolve;
use crate::database::SqliteFile;
use crate::lease::as_file_name;

pub fn is_leased(database: &Path, pipeline_name: &str) -> Option<bool> {
    let mut path = resolve(database).ok()?.into_os_string();
    path.push(format!("-{}.lock", as_file_name(pipeline_name)));
    is_locked(path.as_ref())
}

pub fn dry_run(
    path: &Path,
    proposal: &ProposedRun,
    findings: &mut Findings,
) -> Result<Box<dyn DryRun>> {
    inspection::dry_run(SqliteFile::new(path)?, proposal, findings)
}

impl Inspected for SqliteFile {
    /// Whoever can write the file can do anything.
    fn check_rights(&mut self, _: Need, _: &TableName, _: &mut Findings) -> Result<bool> {
        Ok(true)
    }

    fn required_columns(&mut self, table: &TableName) -> Result<Vec<(String, bool)>> {
        let sql = r#"
            SELECT name, iif(dflt_value IS NOT NULL OR hidden OR (pk AND upper(type) = 'INTEGER'), 'y', '')
            FROM pragma_table_xinfo(?1) WHERE "notnull""#;
        let columns = self.pairs(sql, &table.table)?.into_iter();
        Ok(columns.map(|(name, may_be_omitted)| (name, may_be_omitted == "y")).collect())
    }
}
