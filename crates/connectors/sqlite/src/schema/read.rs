//! Reads the tables from the statements that made them.

use std::collections::HashMap;
use std::path::Path;

use afterimage_engine::schema::SchemaReader;
use afterimage_model::{Column, Result, TableName, TableSelection, Type};
use afterimage_schema::definition::{Grammar, read_index, read_table};
use afterimage_schema::{
    ColumnSchema, Expression, ForeignKey, Identity, Omission, Schema, Syntax, TableSchema,
};
use rusqlite::Connection;

use super::dialect::AUTOINCREMENT;
use crate::catalog::{self, rows};
use crate::connection::explain;
use crate::source::{self, DeclaredTable, tokens};

struct CatalogReader {
    connection: Connection,
    keeps_classes: bool,
}

/// With `keeps_classes` the columns are as a SQLite target gets them.
pub(crate) fn reader(path: &Path, keeps_classes: bool) -> Result<Box<dyn SchemaReader>> {
    Ok(Box::new(CatalogReader { connection: source::open(path)?.2, keeps_classes }))
}

impl SchemaReader for CatalogReader {
    fn read(&mut self, selection: &TableSelection) -> Result<Schema> {
        let _snapshot = self.connection.unchecked_transaction().map_err(explain)?;
        read(&self.connection, selection, self.keeps_classes)
    }
}

/// The kind, name and statement of a table, index, trigger or view.
type Entry = (String, String, String);

pub(crate) fn read(
    connection: &Connection,
    selection: &TableSelection,
    keeps_classes: bool,
) -> Result<Schema> {
    let (mut schema, mut by_table) = (Schema::new(Syntax::Sqlite), HashMap::<_, Vec<Entry>>::new());
    let sql = "SELECT type, name, sql, tbl_name FROM sqlite_schema WHERE sql <> ?1";
    let entries: Vec<(String, String, String, String)> =
        rows(connection, sql, "", |row| row.try_into()).map_err(explain)?;
    for (kind, name, sql, table) in entries {
        if kind == "view" || sql.starts_with("CREATE VIRTUAL TABLE") {
            let kind = if kind == "view" { "view" } else { "virtual table" };
            schema.omissions.push(Omission::new(format!("the {kind} {name}"), ""));
        }
        by_table.entry(table.to_ascii_lowercase()).or_default().push((kind, name, sql));
    }
    let has_counters = by_table.contains_key("sqlite_sequence");
    for declared in source::declared_tables(connection, selection, keeps_classes)? {
        let entries = by_table.remove(&declared.name.to_ascii_lowercase()).unwrap_or_default();
        let mut table = table(declared, entries, &mut schema);
        for key in &mut table.foreign_keys {
            resolve_parent(connection, key).map_err(explain)?;
        }
        let counted = table.columns.iter_mut().filter_map(|it| it.identity.as_mut());
        for identity in
            counted.filter(|it| has_counters && it.native.as_deref() == Some(AUTOINCREMENT))
        {
            let sql = "SELECT seq FROM sqlite_sequence WHERE name = ?1";
            let last = rows(connection, sql, &table.name.table, |row| row.get::<_, i64>(0))
                .map_err(explain)?;
            identity.next = Some(last.first().map_or(1, |&it| i128::from(it) + 1));
        }
        schema.tables.push(table);
    }
    Ok(schema)
}

fn table(declared: DeclaredTable, entries: Vec<Entry>, schema: &mut Schema) -> TableSchema {
    let (definitions, attachments): (Vec<_>, Vec<_>) =
        entries.into_iter().partition(|(kind, ..)| kind == "table");
    let definition = definitions.first().map_or("", |(.., sql)| sql);
    let mut table = read_table::<SqliteGrammar>(TableName::new("", &declared.name), definition);
    let has_word = |word: &str| {
        SqliteGrammar::tokens(definition).iter().any(|it| it.eq_ignore_ascii_case(word))
    };
    if has_word("CONFLICT") {
        schema
            .omissions
            .push(Omission::new(format!("the ON CONFLICT clauses of {}", table.name), ""));
    }
    let names = Vec::from_iter(table.columns.iter().map(|it| it.column.name.clone()));
    for column in &mut table.columns {
        let carried = declared.columns.iter().find(|it| it.name == column.column.name);
        carried.into_iter().for_each(|it| column.column.clone_from(it));
        column.ignores_case =
            column.native_collation.as_ref().is_some_and(|it| it.eq_ignore_ascii_case("nocase"));
        column.default = column.default.take().map(|it| match it.text.starts_with('(') {
            true => it,
            // A bare or quoted name is text here.
            false => Expression {
                text: it.text.clone(),
                ..Expression::read(&catalog::expression(it.text), Syntax::Sqlite, &names)
            },
        });
        column.identity = (declared.rowid.as_ref() == Some(&column.column.name)).then(|| {
            let clause = if has_word(AUTOINCREMENT) { AUTOINCREMENT } else { "" };
            Identity { native: Some(clause.to_owned()), ..Identity::default() }
        });
    }
    for (kind, name, sql) in attachments {
        match &*kind {
            _ if name.starts_with("afterimage_") => {}
            "index" => table.indexes.push(read_index::<SqliteGrammar>(&name, &sql, &table)),
            _ => {
                schema
                    .omissions
                    .push(Omission::new(format!("the {kind} {name} of {}", table.name), ""));
                schema.triggers_on_replicas.push(name.clone());
            }
        }
        table.attachments.push((name, sql));
    }
    table
}

/// A foreign key may spell its parent's names in another letter case, and leave out those of a primary key.
fn resolve_parent(connection: &Connection, key: &mut ForeignKey) -> rusqlite::Result<()> {
    let names = |sql| rows(connection, sql, &key.parent.table, |row| row.get::<_, String>(0));
    let columns = match key.parent_columns.is_empty() {
        true => names("SELECT name FROM pragma_table_info(?1) WHERE pk > 0 ORDER BY pk")?,
        false => {
            let all = names("SELECT name FROM pragma_table_xinfo(?1)")?;
            let exact = |name| {
                all.iter().find(|it| it.eq_ignore_ascii_case(name)).map_or(name, String::as_str)
            };
            Vec::from_iter(key.parent_columns.iter().map(|name| exact(name).to_owned()))
        }
    };
    let table = names("SELECT name FROM pragma_table_list(?1)")?.pop();
    key.parent_columns = columns;
    table.into_iter().for_each(|name| key.parent.table = name);
    Ok(())
}

struct SqliteGrammar;

impl Grammar for SqliteGrammar {
    const SYNTAX: Syntax = Syntax::Sqlite;

    fn tokens(sql: &str) -> Vec<&str> {
        Vec::from_iter(tokens::split(sql).into_iter().filter(|it| *it != " "))
    }

    fn unquoted(token: &str) -> String {
        tokens::unquoted(token)
    }

    fn column(name: String, declared_type: &str) -> ColumnSchema {
        let native_type = Some(declared_type.to_owned());
        ColumnSchema { native_type, ..ColumnSchema::new(Column::new(name, Type::Untyped)) }
    }
}
