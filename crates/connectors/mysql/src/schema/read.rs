//! Reads the tables from `SHOW CREATE TABLE`. MariaDB's `information_schema` hides constraints from an
//! account that may only select, and MySQL's has stale counters.

use std::collections::HashMap;

use afterimage_ddl::Cursor;
use afterimage_model::{Column, Result, TableName, TableSelection, Type};
use afterimage_schema::definition::{Grammar, read_table};
use afterimage_schema::{
    ColumnSchema, Function, IndexPurpose, Omission, Schema, Syntax, TableSchema, Term,
};
use afterimage_sql::is_own_table;

use crate::connection::Connection;
use crate::kind::Kind;
use crate::quote::{identifier, literal};
use crate::syntax::{kind_of, spellings, unquoted};

const TABLES_AT_A_TIME: usize = 100;

/// The tables are named as being in `database`.
pub(crate) fn read(
    sql: &mut Connection,
    database: &str,
    selection: &TableSelection,
) -> Result<Schema> {
    let (mut schema, mut names) = (Schema::new(Syntax::MySql), Vec::new());
    for row in sql.rows("SHOW FULL TABLES")? {
        let table =
            if sql.folds_names { row.text(0).to_lowercase() } else { row.text(0).to_owned() };
        let name = TableName::new(database, table);
        let omit = |what: &str| Omission::new(format!("the {what} {name}"), "");
        match row.text(1) {
            "BASE TABLE" | "SYSTEM VERSIONED"
                if is_own_table(&name.table) || !selection.includes(&name) => {}
            "BASE TABLE" => names.push(name),
            "SYSTEM VERSIONED" => {
                schema.omissions.push(omit("system versioning of"));
                names.push(name);
            }
            other => schema.omissions.push(omit(&other.to_lowercase())),
        }
    }
    for names in names.chunks(TABLES_AT_A_TIME) {
        let shows = Vec::from_iter(
            names.iter().map(|it| format!("SHOW CREATE TABLE {}", identifier(&it.table))),
        );
        let mut collations = HashMap::new();
        for row in sql.rows(&format!(
            "SELECT table_name, column_name, collation_name FROM information_schema.columns
             WHERE table_schema = DATABASE() AND collation_name IS NOT NULL AND table_name IN ({})",
            Vec::from_iter(names.iter().map(|it| literal(&it.table))).join(", ")
        ))? {
            collations.insert(
                (row.text(0).to_lowercase(), row.text(1).to_owned()),
                row.text(2).to_owned(),
            );
        }
        for (name, row) in names.iter().zip(sql.rows(&shows.join(";"))?) {
            let mut table = read_table::<MySqlGrammar>(name.clone(), row.text(1));
            for column in &mut table.columns {
                column.native_collation =
                    collations.remove(&(name.table.to_lowercase(), column.column.name.clone()));
                column.ignores_case = column.labels.is_empty()
                    && column.native_collation.as_ref().is_some_and(|it| it.ends_with("_ci"));
            }
            read_options(&mut table, row.text(1));
            complete(&mut table, sql.folds_names);
            schema.tables.push(table);
        }
    }
    Ok(schema)
}

struct MySqlGrammar;

impl Grammar for MySqlGrammar {
    const SYNTAX: Syntax = Syntax::MySql;

    fn tokens(sql: &str) -> Vec<&str> {
        spellings(sql)
    }

    fn unquoted(token: &str) -> String {
        unquoted(token)
    }

    fn column(name: String, declared_type: &str) -> ColumnSchema {
        // MariaDB puts `COMPRESSED` in a versioned comment.
        let declared = declared_type.rsplit_once(" /*M!").map_or(declared_type, |(ty, _)| ty);
        let kind = kind_of(declared);
        let mut column =
            ColumnSchema::new(Column::new(name, kind.as_ref().map_or(Type::Other, Kind::ty)));
        column.is_boolean = declared.starts_with("tinyint(1)") || declared == "bit(1)";
        column.is_json = kind == Some(Kind::Json);
        match kind {
            Some(Kind::Enum(labels)) => column.labels = labels,
            Some(Kind::Set(members)) => column.members = members,
            _ => {}
        }
        ColumnSchema { native_type: Some(declared.to_owned()), ..column }
    }
}

/// Takes what follows the columns. The rest, such as the engine, is the target's own affair.
fn read_options(table: &mut TableSchema, definition: &str) {
    let options = std::mem::take(&mut table.native_options);
    let tokens = spellings(&options);
    let value = |name| Some(unquoted(Cursor::new(&tokens).after(name)?.peek()?));
    let own = Cursor::new(&tokens)
        .after("partition by")
        .map_or(tokens.len(), |it| tokens.len() - it.rest().len());
    let comment = Cursor::new(&tokens[..own])
        .after("comment =")
        .and_then(|it| it.peek().map(|it| unquoted(it)));
    table.comment =
        comment.filter(|it| !it.is_empty() && !it.starts_with(crate::target::SIGNATURE));
    for identity in table.columns.iter_mut().filter_map(|it| it.identity.as_mut()) {
        identity.next = value("auto_increment =").map_or(Some(1), |it| it.parse().ok());
    }
    // It starts a line, and no text of the user's can.
    let start = ["\n PARTITION BY ", "\n/*!50100 PARTITION BY ", "\n/*!50500 PARTITION BY "];
    let clause = start.iter().find_map(|start| Some(definition.split_once(start)?.1));
    table.native_partitioning =
        clause.map(|it| format!("PARTITION BY {}", it.trim_end_matches(" */")));
}

fn complete(table: &mut TableSchema, folds_names: bool) {
    for check in &table.checks {
        if let Some(Term::Call(Function::IsJson, arguments)) = &check.expression.term {
            let checked =
                |it: &&mut ColumnSchema| arguments[..] == [Term::Column(it.column.name.clone())];
            table
                .columns
                .iter_mut()
                .filter(checked)
                .for_each(|it| (it.is_json, it.ignores_case) = (true, false));
        }
    }
    // It would go on using the source's sequence, if both are on one server.
    let defaults = table.columns.iter_mut().filter_map(|it| it.default.as_mut());
    defaults.for_each(|it| it.is_verbatim = !it.text.starts_with("nextval("));
    for index in &mut table.indexes {
        let kind = match index.purpose {
            IndexPurpose::Lookup => "",
            IndexPurpose::FullText => "FULLTEXT ",
            IndexPurpose::Spatial => "SPATIAL ",
            IndexPurpose::Special(_) => "VECTOR ",
        };
        index.native.iter_mut().for_each(|it| it.insert_str(0, kind));
    }
    for key in table.foreign_keys.iter_mut().filter(|_| folds_names) {
        key.parent.table = key.parent.table.to_lowercase();
    }
}
