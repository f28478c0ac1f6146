//! Dumps a database as SQL that makes it again, with the product's own tables and triggers.

use std::fmt::Write;
use std::path::Path;

use anyhow::{Context, Result};
use rusqlite::Connection;
use rusqlite::types::ValueRef;

use crate::host::{command, env_file, output_of};
use crate::{Database, MysqlDatabase};

/// The output of `pg_dump`, which includes any publication. Its comments, `psql` commands and
/// session settings are left out, since they differ between versions.
pub fn postgres(database: &Database) -> Result<String> {
    let mut pg_dump = command(Path::new(&env_file::get("POSTGRES_BIN")?).join("pg_dump"));
    pg_dump.args(["--inserts", "--no-owner", "--no-privileges", &database.url()]);
    let dump = output_of(&mut pg_dump)?;
    let noise = ["--", "\\", "SET ", "SELECT pg_catalog.set_config"];
    let is_kept = |line: &&str| !line.is_empty() && !noise.iter().any(|it| line.starts_with(it));
    Ok(dump.lines().filter(is_kept).map(|line| format!("{line}\n")).collect())
}

pub fn mysql(database: &MysqlDatabase) -> Result<String> {
    let (mut session, mut dump) = (database.connect()?, String::new());
    let mut column = |sql: String, at: usize| -> Result<Vec<String>> {
        let rows = session.try_rows(&sql)?.into_iter();
        rows.map(|mut row| row.swap_remove(at).context("a NULL")).collect()
    };
    for table in column("SHOW TABLES".to_owned(), 0)? {
        writeln!(dump, "{};", column(format!("SHOW CREATE TABLE {table}"), 1)?.concat())?;
        let names = column(format!("SHOW COLUMNS FROM {table}"), 0)?;
        let literals: Vec<_> = names.iter().map(|name| format!("QUOTE(`{name}`)")).collect();
        let rows = format!("SELECT CONCAT_WS(', ', {}) FROM {table}", literals.join(", "));
        for row in column(rows, 0)? {
            writeln!(dump, "INSERT INTO {table} VALUES ({row});")?;
        }
    }
    Ok(dump)
}

/// The triggers come after the rows, so that restoring the rows does not fire them.
pub fn sqlite(path: &Path) -> Result<String> {
    let connection = Connection::open(path)?;
    let journal_mode: String = connection.query_row("PRAGMA journal_mode", [], |row| row.get(0))?;
    let mut dump = format!("PRAGMA journal_mode = {journal_mode};\nBEGIN;\n");
    let mut objects = connection.prepare(
        "SELECT type, name, sql FROM sqlite_schema WHERE sql IS NOT NULL
         ORDER BY type <> 'table', name = 'sqlite_sequence', rowid",
    )?;
    for object in objects.query_map([], |row| <(String, String, String)>::try_from(row))? {
        let (kind, name, definition) = object?;
        match name.as_str() {
            // SQLite has made this table itself, and filled it from the rows before.
            "sqlite_sequence" => writeln!(dump, "DELETE FROM sqlite_sequence;")?,
            _ => writeln!(dump, "{definition};")?,
        }
        if kind == "table" {
            let mut select = connection.prepare(&format!("SELECT * FROM \"{name}\""))?;
            let (width, mut rows) = (select.column_count(), select.raw_query());
            while let Some(row) = rows.next()? {
                let values: Vec<_> = (0..width).map(|at| literal(row.get_ref_unwrap(at))).collect();
                writeln!(dump, "INSERT INTO \"{name}\" VALUES ({});", values.join(", "))?;
            }
        }
    }
    dump += "COMMIT;\n";
    for pragma in ["application_id", "user_version", "schema_version"] {
        let value: i64 = connection.pragma_query_value(None, pragma, |row| row.get(0))?;
        writeln!(dump, "PRAGMA {pragma} = {value};")?;
    }
    Ok(dump)
}

fn literal(value: ValueRef) -> String {
    let hex = |bytes: &[u8]| bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>();
    match value {
        ValueRef::Null => "NULL".to_owned(),
        ValueRef::Integer(integer) => integer.to_string(),
        ValueRef::Real(real) => format!("{real:?}"),
        ValueRef::Text(bytes) => match str::from_utf8(bytes) {
            Ok(text) => format!("'{}'", text.replace('\'', "''")),
            Err(_) => format!("CAST(x'{}' AS text)", hex(bytes)),
        },
        ValueRef::Blob(bytes) => format!("x'{}'", hex(bytes)),
    }
}
