//! The source's tables, as its catalog describes them.

use afterimage_capture::user_key;
use afterimage_model::{Affinity, Error, Result, TableName, TableSelection, Type};
use afterimage_settings::UserKeys;
use afterimage_sql::Dialect;
use rusqlite::Connection;
use serde::{Deserialize, Serialize};

use super::unique::{self, UniqueIndex};
use crate::catalog::{self, rows};
use crate::connection::explain;
use crate::dialect::Sqlite;
use crate::{mixed, values};

pub(super) struct Shape {
    pub name: String,
    pub layout: Layout,
    /// Virtual generated columns, which may call functions that only the application has.
    pub omitted: Vec<Declared>,
    /// A name for the rowid, if the table has one.
    pub rowid: Option<&'static str>,
    pub unique: Vec<UniqueIndex>,
}

/// What the log holds of a table's rows. It is stored at the source.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Layout {
    pub columns: Vec<Declared>,
    pub primary_key: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Declared {
    pub name: String,
    /// What the name of its type suggests, by [`values::declared_type`].
    pub suggests: Type,
    pub is_required: bool,
    pub is_rowid: bool,
    /// The default, as an SQL expression.
    pub default: Option<String>,
}

impl Declared {
    pub fn affinity(&self) -> Affinity {
        mixed::affinity_of(self.suggests)
    }
}

pub(super) fn table_name(name: &str) -> TableName {
    TableName::new("", name)
}

/// Django and Alembic rebuild a table by way of a copy, whose rows no rule would recognise. Such a
/// table is selected only by its own name.
fn is_selected(selection: &TableSelection, name: &str) -> bool {
    match name.starts_with("new__") || name.starts_with("_alembic_tmp_") {
        true => selection.names(&table_name(name)),
        false => selection.includes(&table_name(name)),
    }
}

/// The selected tables, and the names of the virtual ones, which take no triggers.
pub(super) fn select(
    connection: &Connection,
    selection: &TableSelection,
) -> Result<(Vec<Shape>, Vec<String>)> {
    let sql = r"
        SELECT name, type = 'virtual', wr, strict FROM pragma_table_list
        WHERE schema = ?1 AND type IN ('table', 'virtual')
          AND name NOT LIKE 'sqlite\_%' ESCAPE '\' AND name NOT LIKE 'afterimage\_%' ESCAPE '\'
        ORDER BY name";
    let listed: Vec<(String, bool, bool, bool)> =
        rows(connection, sql, "main", |row| row.try_into()).map_err(explain)?;
    let (mut shapes, mut virtual_tables) = (Vec::new(), Vec::new());
    for (name, is_virtual, without_rowid, is_strict) in listed {
        if !is_selected(selection, &name) {
            continue;
        } else if is_virtual {
            virtual_tables.push(name);
            continue;
        }
        let shape = read(connection, &name, without_rowid, is_strict);
        let shape = shape.map_err(|error| explain(error).at(&name))?;
        if !without_rowid && shape.rowid.is_none() {
            return Err(Error::new(format!("the columns of {name} hide every name of its rowid"))
                .fix("rename one of rowid, _rowid_ and oid, or leave it out with --tables"));
        }
        shapes.push(shape);
    }
    Ok((shapes, virtual_tables))
}

fn read(
    connection: &Connection,
    name: &str,
    without_rowid: bool,
    is_strict: bool,
) -> rusqlite::Result<Shape> {
    let sql = r#"SELECT name, type, "notnull", dflt_value, hidden = 2
                 FROM pragma_table_xinfo(?1, 'main')"#;
    let (mut columns, mut omitted) = (Vec::new(), Vec::new());
    rows(connection, sql, name, |row| {
        let (name, ty, is_required, default, is_virtual): (_, String, _, Option<String>, bool) =
            row.try_into()?;
        let is_any = is_strict && ty.eq_ignore_ascii_case("ANY");
        let suggests = if is_any { Type::Untyped } else { values::declared_type(&ty) };
        let default = default.map(catalog::expression);
        let column = Declared { name, suggests, is_required, is_rowid: false, default };
        if is_virtual { &mut omitted } else { &mut columns }.push(column);
        Ok(())
    })?;
    let sql = "SELECT name FROM pragma_table_xinfo(?1, 'main') WHERE pk > 0 ORDER BY pk";
    let primary_key: Vec<String> = rows(connection, sql, name, |row| row.get(0))?;

    let all = [columns.as_slice(), &omitted].concat();
    let unique = unique::indexes(connection, name, &all)?;
    // A primary key with no index of its own is the rowid.
    if !unique.iter().any(|index| index.is_primary) {
        columns.iter_mut().for_each(|column| column.is_rowid = primary_key.contains(&column.name));
    }
    let is_free = |alias: &&str| !all.iter().any(|column| Sqlite::same_name(&column.name, alias));
    let rowid = ["_rowid_", "rowid", "oid"].into_iter().find(is_free).filter(|_| !without_rowid);
    let layout = Layout { columns, primary_key };
    Ok(Shape { name: name.to_owned(), layout, omitted, rowid, unique })
}

impl Shape {
    /// The primary key, else what `--key` says.
    pub fn key(&self, keys: &UserKeys) -> Result<Vec<String>> {
        let Layout { columns, primary_key } = &self.layout;
        if !primary_key.is_empty() {
            return Ok(primary_key.clone());
        }
        let find = |name: &str| Some(columns.iter().find(|it| it.name == name)?.name.clone());
        user_key(keys, &table_name(&self.name), find)
    }

    pub fn relation(&self) -> String {
        format!("main.{}", Sqlite::quote(&self.name))
    }

    /// The carried columns, for a `SELECT`.
    pub fn column_list(&self) -> String {
        super::join(self.layout.columns.iter().map(|column| Sqlite::quote(&column.name)), ", ")
    }
}
