//! Whether a table's triggers are as they were made, and still fire first.

use afterimage_model::Result;
use rusqlite::Connection;

use super::objects::CapturedTable;
use super::tokens;
use crate::catalog::rows;
use crate::connection::explain;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum TriggerHealth {
    Sound,
    /// The table was dropped or replaced, or someone dropped a trigger.
    Missing,
    /// A trigger's statement has changed, other than by a rename.
    Rewritten,
    /// SQLite fires the newest trigger first. If one of the application's changes the row again
    /// before ours has logged it, the two changes are logged in the wrong order.
    Overtaken {
        by_a_writer: Option<String>,
    },
}

/// Every trigger of the database, oldest first: its name, its table and its statement.
#[derive(Default)]
pub(super) struct Triggers(Vec<(String, String, String)>);

impl Triggers {
    pub fn read(connection: &Connection) -> Result<Self> {
        let sql = "SELECT name, tbl_name, sql FROM sqlite_schema WHERE type = ?1 ORDER BY rowid";
        rows(connection, sql, "trigger", |row| row.try_into()).map(Self).map_err(explain)
    }

    /// The table that a trigger is on, and its statement.
    pub fn named(&self, name: &str) -> Option<(&str, &str)> {
        self.0.iter().find(|(found, ..)| found == name).map(|(_, on, sql)| (&**on, &**sql))
    }

    pub fn health(&self, captured: &CapturedTable) -> TriggerHealth {
        let on_table =
            || self.0.iter().filter(|(_, on, _)| on.eq_ignore_ascii_case(&captured.name));
        for (name, made) in &captured.triggers {
            match on_table().find(|(found, ..)| found == name) {
                None => return TriggerHealth::Missing,
                Some((.., sql)) if sql != made => return TriggerHealth::Rewritten,
                Some(_) => {}
            }
        }
        let is_ours = |name: &String| captured.triggers.iter().any(|(ours, _)| ours == name);
        let newer = on_table().skip_while(|(name, ..)| !is_ours(name));
        let mut newer = newer.filter(|(name, ..)| !name.starts_with("afterimage_")).peekable();
        if newer.peek().is_none() {
            return TriggerHealth::Sound;
        }
        let writer = newer.find(|(.., sql)| body_names(sql, &captured.name));
        TriggerHealth::Overtaken { by_a_writer: writer.map(|(name, ..)| name.clone()) }
    }
}

fn body_names(trigger: &str, table: &str) -> bool {
    let words = tokens::split(trigger).into_iter();
    words
        .skip_while(|word| !word.eq_ignore_ascii_case("BEGIN"))
        .any(|it| tokens::is_name(it, table))
}
