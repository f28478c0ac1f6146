//! Changes a table's key or its columns' types, which SQLite can do only by making it again.

use afterimage_model::{Error, Result};
use afterimage_sql::{Dialect, Redefinition, Writable};
use rusqlite::Connection;

use crate::catalog::rows;
use crate::connection::explain;
use crate::dialect::Sqlite;

const COPY: &str = "afterimage_rebuilt";

/// Indexes and triggers are made again last, so that no trigger fires.
pub(crate) fn statements(connection: &Connection, change: &Redefinition) -> Result<Vec<String>> {
    let (table, relation) = (change.table, &change.table.relation);
    if let Some(column) = table.columns.iter().find(|it| it.writable == Writable::Never) {
        return Err(Error::new(format!(
            "its generated column {} cannot be made again",
            column.name
        )));
    }
    let sql = r#"SELECT iif("notnull", ' NOT NULL', '') || coalesce(' DEFAULT ' || dflt_value, '')
                 FROM pragma_table_xinfo(?1)"#;
    let texts = |sql| rows(connection, sql, &table.name.table, |row| row.get::<_, String>(0));
    let attributes = texts(sql).map_err(explain)?;
    let columns =
        table.columns.iter().zip(attributes).enumerate().map(|(at, (column, attributes))| {
            let new = change.types.iter().find(|it| it.position == at);
            let ty = new.map_or(&column.declared, |it| &it.declared);
            format!("{} {ty}{attributes}", Sqlite::quote(&column.name))
        });
    let parts = Vec::from_iter(columns.chain(change.key_definition::<Sqlite>())).join(", ");
    let sql = "SELECT sql FROM sqlite_schema
               WHERE type IN ('index', 'trigger') AND tbl_name = ?1 COLLATE NOCASE AND sql NOTNULL";
    let create = format!("CREATE TABLE {relation} ({parts})");
    let columns = Vec::from_iter(table.columns.iter().map(|it| it.name.as_str()));
    Ok([remaking(relation, create, &columns), texts(sql).map_err(explain)?].concat())
}

/// Replaces a table by the one that `create` makes, with the values of these columns. Its indexes and
/// triggers are lost. The rows go out to a copy and back, since renaming a table would rewrite the
/// views on it.
pub(crate) fn remaking(relation: &str, create: String, columns: &[&str]) -> Vec<String> {
    let columns = Vec::from_iter(columns.iter().map(|name| Sqlite::quote(name))).join(", ");
    vec![
        format!("CREATE TABLE {COPY} AS SELECT {columns} FROM {relation}"),
        format!("DROP TABLE {relation}"),
        create,
        format!("INSERT INTO {relation} ({columns}) SELECT * FROM {COPY}"),
        format!("DROP TABLE {COPY}"),
    ]
}
