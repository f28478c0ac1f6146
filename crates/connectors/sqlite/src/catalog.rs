//! Reads the definitions of tables.

use std::collections::HashMap;

use afterimage_model::{Error, Result, TableName, Type};
use afterimage_sql::{Dialect, Effects, StoredColumn, StoredTable, UniqueIndex, Writable};
use rusqlite::{Connection, Row};

use crate::connection::explain;
use crate::dialect::Sqlite;
use crate::source::LOG_PREFIX;
use crate::values;

/// The names of the tables and views. SQLite has no index on them, so they are read once for each
/// version of the schema.
#[derive(Default)]
pub(crate) struct Names {
    version: Option<i64>,
    by_lower_case: HashMap<String, Vec<TableName>>,
    /// The logs of the pipelines that read this file, quoted.
    pub logs: Vec<String>,
}

impl Names {
    pub fn refresh(&mut self, connection: &Connection) -> rusqlite::Result<()> {
        let version = connection.query_row("PRAGMA schema_version", [], |row| row.get(0))?;
        if self.version != Some(version) {
            *self = Self::default();
            for name in list_tables(connection)? {
                if name.table.starts_with(LOG_PREFIX) {
                    self.logs.push(Sqlite::qualified(&name));
                }
                self.by_lower_case.entry(name.table.to_lowercase()).or_default().push(name);
            }
            self.version = Some(version);
        }
        Ok(())
    }

    pub fn like(&self, name: &str) -> Vec<TableName> {
        self.by_lower_case.get(&name.to_lowercase()).cloned().unwrap_or_default()
    }
}

pub(crate) fn list_tables(connection: &Connection) -> rusqlite::Result<Vec<TableName>> {
    let sql = "SELECT name FROM sqlite_schema WHERE type IN ('table', 'view')";
    let name = |row: &Row| Ok(TableName::new("", row.get::<_, String>(0)?));
    connection.prepare(sql)?.query_map([], name)?.collect()
}

pub(crate) fn describe(connection: &Connection, name: &TableName) -> Result<StoredTable> {
    let sql = "SELECT type, wr, strict, (SELECT upper(sql) FROM sqlite_schema WHERE name = ?1)
               FROM pragma_table_list(?1) WHERE schema = 'main'";
    let (kind, without_rowid, is_strict, definition): (String, bool, bool, Option<String>) =
        connection.query_row(sql, [&name.table], |row| row.try_into()).map_err(explain)?;
    if kind != "table" {
        return Err(Error::new(format!("{name} at the target is not an ordinary table ({kind})"))
            .fix("rename it, or leave the table out with --tables"));
    }
    let mut table = read(connection, name).map_err(explain)?;
    // It also overrides the clauses in the table's triggers, so it is not used without need.
    if definition.is_some_and(|sql| has_conflict_clause(&sql)) {
        table.conflict_clause = " OR ABORT";
    }
    for column in &mut table.columns {
        if is_strict && column.declared.eq_ignore_ascii_case("ANY") {
            column.ty = Type::Untyped;
        }
    }
    let is_free = |alias: &&str| !table.columns.iter().any(|c| Sqlite::same_name(&c.name, alias));
    table.row_id = match ["rowid", "_rowid_", "oid"].into_iter().find(is_free) {
        Some(alias) if !without_rowid => alias.to_owned(),
        _ if table.primary_key.is_empty() => {
            return Err(Error::new("its columns hide every name of the rowid, and it has no key")
                .fix("give the table a primary key"));
        }
        _ => {
            let key = table.primary_key.iter().map(|&at| Sqlite::quote(&table.columns[at].name));
            key.collect::<Vec<_>>().join(", ")
        }
    };
    Ok(table)
}

/// The catalog has only the text of `ON CONFLICT IGNORE` and `ON CONFLICT REPLACE`.
fn has_conflict_clause(definition: &str) -> bool {
    let words = || definition.split(|c: char| !c.is_alphanumeric() && c != '_');
    words().any(|word| word == "CONFLICT") && words().any(|it| matches!(it, "IGNORE" | "REPLACE"))
}

fn read(connection: &Connection, name: &TableName) -> rusqlite::Result<StoredTable> {
    let sql = r#"SELECT name, type, "notnull", dflt_value, hidden FROM pragma_table_xinfo(?1)"#;
    let mut columns = rows(connection, sql, &name.table, column)?;
    let sql = "SELECT cid FROM pragma_table_xinfo(?1) WHERE pk > 0 ORDER BY pk";
    let primary_key = rows(connection, sql, &name.table, |row| Ok(row.get::<_, u16>(0)?.into()))?;

    let (mut unique_keys, mut indexed, mut key_has_index) = (Vec::new(), Vec::new(), false);
    let sql =
        r#"SELECT name, "unique", origin = 'pk' FROM pragma_index_list(?1) WHERE NOT partial"#;
    let indexes: Vec<(String, bool, bool)> = rows(connection, sql, &name.table, |r| r.try_into())?;
    for (index, unique, is_primary) in indexes {
        // An expression has a negative position.
        let position = |row: &Row| Ok(usize::try_from(row.get::<_, i64>(0)?).ok());
        let parts = rows(connection, "SELECT cid FROM pragma_index_info(?1)", &index, position)?;
        indexed.extend(parts.first().copied().flatten());
        unique_keys.extend(parts.into_iter().collect::<Option<Vec<_>>>().filter(|_| unique));
        key_has_index |= is_primary;
    }
    // A primary key with no index of its own is the rowid.
    if let (&[rowid], false) = (primary_key.as_slice(), key_has_index) {
        indexed.push(rowid);
        unique_keys.push(vec![rowid]);
        columns[rowid].replaces_null = true;
    }
    Ok(StoredTable {
        name: name.clone(),
        columns,
        primary_key,
        unique_keys,
        indexed,
        relation: Sqlite::qualified(name),
        conflict_clause: "",
        row_id: String::new(),
        effects: Effects::Unknown,
        has_foreign_keys: false,
    })
}

/// The catalog does not give an index's expressions or its `WHERE`, so those are left out.
pub(crate) fn unique_indexes(
    connection: &Connection,
    table: &StoredTable,
) -> rusqlite::Result<Vec<UniqueIndex>> {
    let sql = r#"SELECT name FROM pragma_table_info(?1) WHERE NOT "notnull""#;
    let nullable = rows(connection, sql, &table.name.table, |row| row.get::<_, String>(0))?;
    let index = |name, parts: Vec<(usize, String)>| {
        let tests = parts.iter().zip(1..).map(|((position, collation), number)| {
            let column = Sqlite::quote(&table.columns[*position].name);
            format!("{column} = ?{number} COLLATE {}", Sqlite::quote(collation))
        });
        let test = Vec::from_iter(tests).join(" AND ");
        let columns = Vec::from_iter(parts.into_iter().map(|(position, _)| position));
        let may_be_null = |&at: &usize| {
            nullable.contains(&table.columns[at].name) && !table.columns[at].replaces_null
        };
        let clearable = columns.iter().copied().filter(may_be_null).collect();
        UniqueIndex { name, columns, test, clearable, is_deferred: false }
    };
    let rowid = table.columns.iter().position(|column| column.replaces_null);
    let rowid = rowid.map(|position| index("rowid".to_owned(), vec![(position, "BINARY".into())]));
    let mut indexes = Vec::from_iter(rowid);
    let sql = r#"SELECT name FROM pragma_index_list(?1) WHERE "unique" AND NOT partial"#;
    for name in rows(connection, sql, &table.name.table, |row| row.get::<_, String>(0))? {
        let sql = "SELECT cid, coll FROM pragma_index_xinfo(?1) WHERE key";
        let part = |row: &Row| Ok(usize::try_from(row.get::<_, i64>(0)?).ok().zip(row.get(1)?));
        let parts: Option<_> = rows(connection, sql, &name, part)?.into_iter().collect();
        indexes.extend(parts.map(|parts| index(name, parts)));
    }
    Ok(indexes)
}

fn column(row: &Row) -> rusqlite::Result<StoredColumn> {
    let (name, declared, required, default, generated): (_, String, bool, Option<String>, bool) =
        row.try_into()?;
    let default = default.map(expression).or((!required).then(|| "NULL".to_owned()));
    Ok(StoredColumn {
        name,
        ty: values::declared_type(&declared),
        unbounded: declared.clone(),
        declared,
        attributes: String::new(),
        may_round: false,
        writable: if generated { Writable::Never } else { Writable::Always },
        default: default.filter(|_| !generated),
        replaces_null: false,
    })
}

/// `DEFAULT open` and `DEFAULT "open"` mean text, but in an update they would name a column.
pub(crate) fn expression(default: String) -> String {
    const KEYWORDS: [&str; 6] =
        ["NULL", "TRUE", "FALSE", "CURRENT_DATE", "CURRENT_TIME", "CURRENT_TIMESTAMP"];
    let is_word = default.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && default.chars().all(|c| c.is_alphanumeric() || c == '_')
        && !KEYWORDS.iter().any(|keyword| keyword.eq_ignore_ascii_case(&default));
    let text = match default.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(quoted) => quoted.replace("\"\"", "\""),
        None if is_word => default,
        None => return format!("({default})"),
    };
    format!("'{}'", text.replace('\'', "''"))
}

pub(crate) fn rows<T>(
    connection: &Connection,
    sql: &str,
    parameter: &str,
    read: impl FnMut(&Row) -> rusqlite::Result<T>,
) -> rusqlite::Result<Vec<T>> {
    connection.prepare(sql)?.query_map([parameter], read)?.collect()
}
