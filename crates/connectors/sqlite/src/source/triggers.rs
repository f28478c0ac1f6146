//! Writes the triggers that copy a table's changes into the log.
//!
//! **They let a column be dropped.** SQLite refuses `DROP COLUMN` if a trigger would then name an
//! unknown column. So each column is read as `(SELECT new.c)`, inside a query that has a stand-in
//! table of its own named `new`. The row's column is nearer, and wins while it exists. After that
//! the stand-in yields [`GONE`], which tells the reader where in the log the column went.
//!
//! **They see what `REPLACE` deletes.** It fires no delete trigger unless the writer has set
//! `recursive_triggers`. So the rows in a write's way are noted before it, and those that have
//! gone afterwards are logged as deletes. A delete trigger that does fire takes its row's note.
//! A write that is ignored leaves its notes, so each write first clears those of its kind.
//!
//! No statement here can break a constraint, as the writer's `OR …` would govern it.

use afterimage_sql::Dialect;

use super::log::{ENTRY_COLUMNS, EntryKind, GONE, slots};
use super::objects::CaptureObjects;
use super::shape::{Declared, Shape};
use super::unique::{Part, Term, UniqueIndex};
use super::{join, tokens};
use crate::dialect::Sqlite;
use crate::mixed;

/// The table's names inside its triggers. Its own might be `new`.
const ROW: &str = "afterimage_row";
const PROBE: &str = "afterimage_probe";

/// Each trigger's name and statement.
pub(super) fn write(objects: &CaptureObjects, shape: &Shape, number: i64) -> Vec<(String, String)> {
    let sql = TriggerWriter { objects, shape, number };
    let (inserter, updater) = ("''", &sql.identity("old"));
    let is_other = format!(" AND NOT ({})", sql.is(ROW, |column| format!("old.{column}")));
    let bodies = [
        ("BEFORE INSERT", vec![sql.note_conflicts(inserter, "")]),
        ("BEFORE UPDATE", vec![sql.note_conflicts(updater, &is_other)]),
        ("AFTER INSERT", vec![sql.log_replaced(inserter), sql.log(EntryKind::Insert, "new")]),
        (
            "AFTER UPDATE",
            vec![
                sql.log_replaced(updater),
                sql.log(EntryKind::Old, "old"),
                sql.log(EntryKind::New, "new"),
            ],
        ),
        ("AFTER DELETE", vec![sql.forget("victim", updater), sql.log(EntryKind::Delete, "old")]),
    ];
    let trigger = |(moment, body): (&str, Vec<String>)| {
        let name = objects.trigger(number, &moment.to_lowercase().replace(' ', "_"));
        let (quoted, table) = (Sqlite::quote(&name), Sqlite::quote(&shape.name));
        (name, format!("CREATE TRIGGER {quoted} {moment} ON {table} BEGIN\n{}END", body.concat()))
    };
    bodies.into_iter().map(trigger).collect()
}

struct TriggerWriter<'a> {
    objects: &'a CaptureObjects,
    shape: &'a Shape,
    number: i64,
}

impl TriggerWriter<'_> {
    fn columns(&self) -> impl Iterator<Item = String> {
        self.shape.layout.columns.iter().map(|column| Sqlite::quote(&column.name))
    }

    fn all_columns(&self) -> impl Iterator<Item = &Declared> {
        self.shape.layout.columns.iter().chain(&self.shape.omitted)
    }

    fn stand_in(&self, side: &str) -> String {
        let mut gone = String::new();
        mixed::write_blob(GONE, &mut gone);
        let column = |column: &Declared| format!("{gone} AS {}", Sqlite::quote(&column.name));
        format!("(SELECT {}) AS {side}", join(self.all_columns().map(column), ", "))
    }

    fn log_select(&self, kind: EntryKind, values: impl Iterator<Item = String>) -> String {
        let (log, slots) = (self.objects.log(), slots(self.shape.layout.columns.len()));
        let (heading, values) = (kind.heading(self.number), join(values, ", "));
        format!("INSERT INTO {log} ({ENTRY_COLUMNS}, {slots}) SELECT {heading}, {values}")
    }

    fn log(&self, kind: EntryKind, side: &str) -> String {
        let values = self.columns().map(|column| format!("(SELECT {side}.{column})"));
        format!("{} FROM {};\n", self.log_select(kind, values), self.stand_in(side))
    }

    /// The columns that tell one row from another, quoted, each with its collation.
    fn locator(&self) -> Vec<(String, String)> {
        if let Some(rowid) = self.shape.rowid {
            return vec![(rowid.to_owned(), String::new())];
        }
        let primary = self.shape.unique.iter().filter(|index| index.is_primary);
        let column = |part: &Part| match &part.term {
            Term::Column(name) => Some((Sqlite::quote(name), collate(part))),
            Term::Expression(_) => None,
        };
        primary.flat_map(|index| &index.parts).filter_map(column).collect()
    }

    /// One value that stands for a row. `quote` alone stops at a NUL, and `hex` alone rounds.
    fn identity(&self, side: &str) -> String {
        let part = |(column, _): (String, _)| match self.shape.rowid {
            Some(_) => format!("{side}.{column}"),
            None => format!("quote({side}.{column}) || hex({side}.{column})"),
        };
        join(self.locator().into_iter().map(part), " || ',' || ")
    }

    /// Whether `alias` is the row whose locating columns have these values.
    fn is(&self, alias: &str, value: impl Fn(&str) -> String) -> String {
        let test = |(column, collate): (String, _)| {
            format!("{alias}.{column} = {}{collate}", value(&column))
        };
        join(self.locator().into_iter().map(test), " AND ")
    }

    fn forget(&self, role: &str, identity: &str) -> String {
        let (notes, number) = (self.objects.notes(), self.number);
        format!("DELETE FROM {notes} WHERE source = {number} AND {role} = {identity};\n")
    }

    /// Columns are read in subqueries, where the table is nearer than its stand-in.
    fn note_conflicts(&self, writer: &str, also: &str) -> String {
        let table = Sqlite::quote(&self.shape.name);
        let look_up = |column: &str, test: &str| {
            format!("(SELECT {column} FROM {table} AS {PROBE} WHERE {test})")
        };
        let same_rowid = self.shape.rowid.map(|_| self.is(ROW, |it| format!("(SELECT new.{it})")));
        let same_keys = self.shape.unique.iter().map(|index| {
            self.is(ROW, |column| look_up(&format!("{PROBE}.{column}"), &self.conflicts_in(index)))
        });
        let mut searches: Vec<_> = same_rowid.into_iter().chain(same_keys).collect();
        // One statement is quicker to prepare, but only for rowids is an OR sure to use the index.
        if self.shape.rowid.is_some() {
            searches = vec![join(searches.into_iter(), " OR ")];
        }
        let (notes, number, victim) = (self.objects.notes(), self.number, self.identity(ROW));
        let slots = slots(self.shape.layout.columns.len());
        let is_found = self.is(PROBE, |column| format!("{ROW}.{column}"));
        let values = join(self.columns().map(|column| look_up(&column, &is_found)), ", ");
        let note = |search| {
            format!(
                "INSERT INTO {notes} (source, writer, victim, {slots}) \
                 SELECT {number}, {writer}, {victim}, {values} \
                 FROM {table} AS {ROW} CROSS JOIN {} WHERE ({search}){also} \
                 AND NOT EXISTS (SELECT 1 FROM {notes} WHERE source = {number} \
                 AND writer = {writer} AND victim = {victim});\n",
                self.stand_in("new"),
            )
        };
        self.forget("writer", writer) + &join(searches.into_iter().map(note), "")
    }

    fn conflicts_in(&self, index: &UniqueIndex) -> String {
        let test = |part: &Part| {
            let stored = match &part.term {
                Term::Column(name) => Sqlite::quote(name),
                Term::Expression(sql) => sql.clone(),
            };
            let words = tokens::split(&stored);
            let is_read = |it: &&Declared| words.iter().any(|word| tokens::is_name(word, &it.name));
            let named =
                |it: &Declared| format!(", {} AS {}", incoming(it), Sqlite::quote(&it.name));
            let row: String = self.all_columns().filter(is_read).map(named).collect();
            format!("({stored}) = (SELECT {stored} FROM (SELECT 0{row})){}", collate(part))
        };
        let filter = index.filter.iter().map(|sql| format!("({sql})"));
        join(index.parts.iter().map(test).chain(filter), " AND ")
    }

    fn log_replaced(&self, writer: &str) -> String {
        let values = self.columns().zip(1..).map(|(_, slot)| format!("note.v{slot}"));
        let noted = |column: &str| match self.columns().position(|name| name == column) {
            Some(position) => format!("note.v{}", position + 1),
            None => "note.victim".to_owned(),
        };
        format!(
            "{} FROM {} AS note WHERE note.source = {} AND note.writer = {writer} \
             AND NOT EXISTS (SELECT 1 FROM {} AS {ROW} WHERE {} AND NOT ({}));\n{}",
            self.log_select(EntryKind::Delete, values),
            self.objects.notes(),
            self.number,
            Sqlite::quote(&self.shape.name),
            self.is(ROW, noted),
            self.is(ROW, |column| format!("new.{column}")),
            self.forget("writer", writer),
        )
    }
}

/// The value about to be written. `REPLACE` puts the default in place of a forbidden NULL.
fn incoming(column: &Declared) -> String {
    let value = format!("new.{}", Sqlite::quote(&column.name));
    match &column.default {
        Some(default) if column.is_required => format!("coalesce({value}, {default})"),
        _ => value,
    }
}

fn collate(part: &Part) -> String {
    format!(" COLLATE {}", Sqlite::quote(&part.collation))
}
