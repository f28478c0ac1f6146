//! The trail's counters, tables and files.

use std::sync::Arc;

use afterimage_engine::to_json;
use afterimage_model::{Error, Result, Table, TableName};
use rusqlite::types::Type;
use rusqlite::{Params, Row};

use super::Index;
use crate::error::RESTORE;

#[derive(Clone, Copy)]
pub(crate) struct Counters {
    pub last_serial: u64,
    pub last_number: u64,
    pub last_file: u64,
    pub latest_time: i64,
}

pub(crate) struct TableEntry {
    pub name: TableName,
    /// `None` once it is dropped, or no longer audited.
    pub definition: Option<Arc<Table>>,
    pub has_rows: bool,
    pub active_file: Option<u64>,
    pub purged_number: u64,
    pub purged_time: Option<i64>,
}

#[derive(Clone)]
pub(crate) struct FileEntry {
    pub number: u64,
    pub table: TableName,
    /// The length up to which every run is known to be committed or aborted.
    pub length: u64,
    /// The first and last notification with actions here.
    pub first_number: Option<u64>,
    pub last_number: Option<u64>,
    pub latest_time: Option<i64>,
    pub unmarked_run: Option<u64>,
}

impl FileEntry {
    pub fn new(number: u64, table: TableName, length: u64) -> Self {
        let (first_number, last_number, latest_time, unmarked_run) = Default::default();
        Self { number, table, length, first_number, last_number, latest_time, unmarked_run }
    }
}

impl Index {
    pub fn counters(&self) -> Result<Counters> {
        let sql = "SELECT last_serial, last_number, last_file, latest_time FROM afterimage_trail";
        let rows = self.rows(sql, [], |row| {
            let (last_serial, last_number, last_file, latest_time) = row.try_into()?;
            Ok(Counters { last_serial, last_number, last_file, latest_time })
        })?;
        rows.first().copied().ok_or_else(|| Error::new("afterimage_trail is empty").fix(RESTORE))
    }

    pub fn save_counters(&self, counters: Counters) -> Result<()> {
        let Counters { last_serial, last_number, last_file, latest_time } = counters;
        let sql = "UPDATE afterimage_trail
                   SET last_serial = ?1, last_number = ?2, last_file = ?3, latest_time = ?4";
        self.run(sql, (last_serial, last_number, last_file, latest_time)).map(drop)
    }

    pub fn tables(&self) -> Result<Vec<TableEntry>> {
        self.rows("SELECT * FROM afterimage_trail_tables", [], table_entry)
    }

    pub fn table(&self, name: &TableName) -> Result<TableEntry> {
        let sql = r#"SELECT * FROM afterimage_trail_tables WHERE schema = ?1 AND "table" = ?2"#;
        let found = self.rows(sql, (&name.schema, &name.table), table_entry)?.pop();
        Ok(found.unwrap_or_else(|| TableEntry {
            name: name.clone(),
            definition: None,
            has_rows: false,
            active_file: None,
            purged_number: 0,
            purged_time: None,
        }))
    }

    pub fn save_table(&self, entry: &TableEntry) -> Result<()> {
        let sql = "REPLACE INTO afterimage_trail_tables VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)";
        let TableEntry { name, has_rows, active_file, purged_number, purged_time, .. } = entry;
        let (schema, table) = (&name.schema, &name.table);
        let definition = entry.definition.as_ref().map(to_json);
        let row = (schema, table, definition, has_rows, active_file, purged_number, purged_time);
        self.run(sql, row).map(drop)
    }

    /// The last notification that was purged, of any table.
    pub fn purged_number(&self) -> Result<u64> {
        Ok(self.value("SELECT max(purged_number) FROM afterimage_trail_tables", [])?.unwrap_or(0))
    }

    /// The files that meet an SQL condition, in order.
    pub fn files(&self, condition: &str, parameters: impl Params) -> Result<Vec<FileEntry>> {
        let sql = format!("SELECT * FROM afterimage_trail_files WHERE {condition} ORDER BY file");
        self.rows(&sql, parameters, |row| {
            let (number, schema, table, length, first_number, last_number, latest_time, run) =
                row.try_into()?;
            let entry = FileEntry::new(number, TableName { schema, table }, length);
            Ok(FileEntry { first_number, last_number, latest_time, unmarked_run: run, ..entry })
        })
    }

    pub fn active_files(&self) -> Result<Vec<FileEntry>> {
        self.files("file IN (SELECT active_file FROM afterimage_trail_tables)", [])
    }

    pub fn save_file(&self, entry: &FileEntry) -> Result<()> {
        let sql = "REPLACE INTO afterimage_trail_files VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)";
        let FileEntry { number, length, first_number, last_number, latest_time, .. } = entry;
        let (TableName { schema, table }, run) = (&entry.table, entry.unmarked_run);
        let row = (number, schema, table, length, first_number, last_number, latest_time, run);
        self.run(sql, row).map(drop)
    }
}

fn table_entry(row: &Row) -> rusqlite::Result<TableEntry> {
    let (schema, table, definition, has_rows, active_file, purged_number, purged_time) =
        row.try_into()?;
    let parse = |text: String| serde_json::from_str(&text);
    let definition = Option::map(definition, parse)
        .transpose()
        .map_err(|error| rusqlite::Error::FromSqlConversionFailure(2, Type::Text, error.into()))?;
    let name = TableName { schema, table };
    Ok(TableEntry { name, definition, has_rows, active_file, purged_number, purged_time })
}
