//! Keeps the temporary triggers, and the trail's record of each table, true to the schema.
//!
//! Both are changed inside the transaction that changed the schema, so a rollback undoes all three.

use std::cell::RefCell;
use std::sync::Arc;

use afterimage_model::{Alteration, Column, Error, Result, Row, Table};
use rusqlite::functions::FunctionFlags;

use super::definitions::{Selection, table_names};
use super::replacing::Replacers;
use super::values;
use crate::error::sql_error;
use crate::index::{Index, TableEntry};

const TEMPORARY_TABLES: &str = "
    CREATE TEMP TABLE afterimage_trail_log (definition, kind, before, after);
    CREATE TEMP TABLE afterimage_trail_installed (state);
    CREATE TEMP TABLE afterimage_trail_echo (unused)";
const LOG: &str = "INSERT INTO afterimage_trail_log";
const STATE: &str =
    "(SELECT schema_version || selection FROM pragma_schema_version, afterimage_trail)";
const TRIGGERS: &str =
    "FROM temp.sqlite_master WHERE type = 'trigger' AND name GLOB 'afterimage_trail_*'";
/// Well below SQLite's limit for a function.
const MOST_ARGUMENTS: usize = 100;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum ChangedBy {
    OwnStatement,
    Others,
}

pub(super) struct Triggers {
    /// The log names a definition by its place here.
    definitions: RefCell<Vec<Arc<Table>>>,
    pub replacers: RefCell<Replacers>,
}

impl Triggers {
    pub fn new(index: &Index) -> Result<Self> {
        let flags = FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_INNOCUOUS;
        index
            .connection
            .create_scalar_function("afterimage_row", -1, flags, |it| values::log_row(it))
            .map_err(sql_error)?;
        index.script(TEMPORARY_TABLES)?;
        Ok(Self { definitions: RefCell::default(), replacers: RefCell::default() })
    }

    pub fn definition(&self, id: usize) -> Result<Arc<Table>> {
        let found = self.definitions.borrow().get(id).cloned();
        found.ok_or_else(|| Error::new("the log of the transaction is damaged"))
    }

    fn id_of(&self, table: &Arc<Table>) -> usize {
        let mut definitions = self.definitions.borrow_mut();
        definitions.iter().rposition(|known| known == table).unwrap_or_else(|| {
            definitions.push(table.clone());
            definitions.len() - 1
        })
    }

    pub fn is_stale(&self, index: &Index) -> Result<bool> {
        let sql = format!("SELECT 1 FROM afterimage_trail_installed WHERE state = {STATE}");
        Ok(index.value::<u8>(&sql, [])?.is_none())
    }

    pub fn remove_triggers(&self, index: &Index) -> Result<()> {
        let list = || index.rows::<String>(&format!("SELECT name {TRIGGERS}"), [], |it| it.get(0));
        for name in list()? {
            index.script(&format!("DROP TRIGGER IF EXISTS temp.{name}"))?;
        }
        if list()?.is_empty() {
            return Ok(());
        }
        // DROP cannot see a trigger whose table another program dropped, and that trigger would fire
        // again on a new table of the same name.
        index.script("PRAGMA writable_schema = ON")?;
        index
            .script(&format!("DELETE {TRIGGERS}"))
            .and(index.script("PRAGMA writable_schema = OFF"))
    }

    pub fn install(&self, index: &Index, cause: ChangedBy) -> Result<()> {
        self.remove_triggers(index)?;
        let (selection, names) = (Selection::load(index)?, table_names(index)?);
        let mut may_be_renamed = false;
        for entry in index.tables()? {
            let exists = names.contains(&entry.name);
            if let Some(table) = &entry.definition
                && !(exists && selection.includes(&entry.name))
            {
                if !exists {
                    self.log(index, table, "drop")?;
                    may_be_renamed = true;
                }
                index.save_table(&TableEntry { definition: None, ..entry })?;
            }
        }
        for name in names.iter().filter(|name| selection.includes(name)) {
            let loads = cause == ChangedBy::OwnStatement || may_be_renamed;
            let table = self.follow(index, selection.define(index, name)?, loads)?;
            self.add_triggers(index, &table, selection.fields_of(name).is_some())?;
        }
        self.replacers.borrow_mut().learn(index)?;
        index.script(&format!(
            "REPLACE INTO afterimage_trail_installed (rowid, state) VALUES (1, {STATE})"
        ))
    }

    /// Logs what takes a reader from the recorded definition to this one. `loads` says whether a
    /// table that is new to the trail brings its rows.
    fn follow(&self, index: &Index, mut table: Table, loads: bool) -> Result<Arc<Table>> {
        let entry = index.table(&table.name)?;
        if let Some(old) = &entry.definition {
            values::inherit(&mut table, old);
            if (&old.columns, &old.key) == (&table.columns, &table.key) {
                return Ok(old.clone());
            }
        }
        let new = Arc::new(table);
        match &entry.definition {
            // Readers hold its rows from an earlier audit, and have missed what came since.
            None if entry.has_rows => self.log_contents(index, &new, true)?,
            None if loads => self.log_contents(index, &new, false)?,
            None => {
                if index
                    .value::<u8>(&format!("SELECT 1 FROM {} LIMIT 1", relation(&new)), [])?
                    .is_some()
                {
                    tracing::info!(
                        "the rows already in {} are recorded only as they change",
                        new.name
                    );
                }
            }
            Some(old) => self.log_redefinition(index, old, &new)?,
        }
        index.save_table(&TableEntry { definition: Some(new.clone()), ..entry })?;
        Ok(new)
    }

    /// Logs an alteration if readers can follow one, which needs every row to hold the same values in
    /// the new columns. Otherwise it logs a drop, and all the rows again.
    fn log_redefinition(&self, index: &Index, old: &Arc<Table>, new: &Arc<Table>) -> Result<()> {
        let reload =
            || self.log(index, old, "drop").and_then(|()| self.log_contents(index, new, true));
        let alteration = Alteration { old: old.clone(), new: new.clone(), filling: Row::default() };
        if alteration.obstacle().is_some() {
            return reload();
        }
        let is_added = |column: &Column| old.column(&column.name).is_none();
        let cells =
            new.columns.iter().map(|it| if is_added(it) { quote(&it.name) } else { "NULL".into() });
        let sql = format!("SELECT DISTINCT {} FROM {} LIMIT 2", row(cells), relation(new));
        let mut fillings: Vec<Vec<u8>> = index.rows(&sql, [], |row| row.get(0))?;
        if fillings.len() > 1 {
            return reload();
        }
        let entry = (self.id_of(new), self.id_of(old), fillings.pop());
        index.run(&format!("{LOG} VALUES (?1, 'alter', ?2, ?3)"), entry).map(drop)
    }

    fn log_contents(&self, index: &Index, table: &Arc<Table>, must_clear: bool) -> Result<()> {
        self.log(index, table, "create")?;
        if must_clear {
            // A target does not drop a table that its pipeline did not make.
            self.log(index, table, "clear")?;
        }
        let (id, row, table) = (self.id_of(table), image(table, "it"), relation(table));
        index.script(&format!("{LOG} SELECT {id}, 'insert', NULL, {row} FROM {table} AS it"))
    }

    fn log(&self, index: &Index, table: &Arc<Table>, kind: &str) -> Result<()> {
        index
            .run(&format!("{LOG} VALUES (?1, ?2, NULL, NULL)"), (self.id_of(table), kind))
            .map(drop)
    }

    fn add_triggers(&self, index: &Index, table: &Arc<Table>, omits_fields: bool) -> Result<()> {
        let (id, relation) = (self.id_of(table), relation(table));
        let (old, new) = (&*image(table, "OLD"), &*image(table, "NEW"));
        for (kind, before, after) in
            [("insert", "NULL", new), ("update", old, new), ("delete", old, "NULL")]
        {
            let when = match omits_fields && kind == "update" {
                true => format!("WHEN {old} != {new}"),
                false => String::new(),
            };
            index.script(&format!(
                "CREATE TEMP TRIGGER afterimage_trail_{kind}_{id} AFTER {kind} ON {relation} {when}
                 BEGIN {LOG} VALUES ({id}, '{kind}', {before}, {after}); END"
            ))?;
        }
        Ok(())
    }
}

/// Sets `last_insert_rowid()` and `changes()`. Only a statement can, so this writes to a dummy table.
pub(super) fn restore_counts(index: &Index, rowid: i64, changes: u64) -> Result<()> {
    let sql =
        "WITH RECURSIVE times (n) AS (VALUES (1) UNION ALL SELECT n + 1 FROM times WHERE n < ?2)
               REPLACE INTO afterimage_trail_echo (rowid) SELECT ?1 FROM times WHERE ?2 > 0";
    index.run("DELETE FROM afterimage_trail_echo", [])?;
    index.run(sql, (rowid, changes.max(1)))?;
    if changes == 0 { index.run(sql, (rowid, 0)).map(drop) } else { Ok(()) }
}

fn image(table: &Table, alias: &str) -> String {
    row(table.columns.iter().map(|column| format!("{alias}.{}", quote(&column.name))))
}

fn row(cells: impl Iterator<Item = String>) -> String {
    let cells: Vec<_> = cells.collect();
    let append = |start, more: &[String]| format!("afterimage_row({start}, {})", more.join(", "));
    cells.chunks(MOST_ARGUMENTS).fold("NULL".to_owned(), append)
}

fn relation(table: &Table) -> String {
    format!("main.{}", quote(&table.name.table))
}

fn quote(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}
