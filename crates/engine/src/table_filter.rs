//! `--tables` for a source that cannot load a table: a feed or a trail.
//!
//! The checkpoint lists each table whose changes were passed over, because selecting that table in
//! a later run would start it with a gap.

use std::collections::HashMap;

use afterimage_model::{Error, Result, TableName, TableSelection};

use crate::{KeyFamily, KeyOwner, Start, Updates, to_json};

const OWNER: KeyOwner = KeyOwner { name: "the table filter", version: 1 };
/// The value is the schema and the table, and its JSON is the id too.
const PASSED_OVER: KeyFamily<(String, String)> = KeyFamily::new(OWNER, "passed_over/");

pub struct TableFilter {
    patterns: TableSelection,
    is_selected: HashMap<TableName, bool>,
}

impl TableFilter {
    /// Fails if a selected table was passed over before. With `--accept-gap`, or a `--reload` of
    /// the table, it forgets that.
    pub fn new(start: &Start, updates: &mut Updates) -> Result<Self> {
        let patterns = start.options.tables.clone();
        for (id, (schema, table)) in start.checkpoint.read_all(&PASSED_OVER)? {
            let name = TableName { schema, table };
            if patterns.includes(&name) {
                let is_reloaded =
                    start.options.reload.as_ref().is_some_and(|it| it.includes(&name));
                if !start.options.accept_gap && !is_reloaded {
                    return Err(Error::gap(format!("an earlier --tables passed over {name}"))
                        .fix("read it again, with --reload (for a feed or an extract) or another --name; or go on with --accept-gap"));
                }
                updates.extend([PASSED_OVER.delete(id)]);
            }
        }
        Ok(Self { patterns, is_selected: HashMap::new() })
    }

    /// The first time that it passes over a table, it records that in `updates`.
    pub fn includes(&mut self, name: &TableName, updates: &mut Updates) -> bool {
        if self.patterns.is_everything() {
            return true;
        }
        if let Some(&is_selected) = self.is_selected.get(name) {
            return is_selected;
        }
        let is_selected = self.patterns.includes(name);
        if !is_selected {
            let entry = (name.schema.clone(), name.table.clone());
            updates.extend([PASSED_OVER.set(&to_json(&entry), &entry)]);
        }
        self.is_selected.insert(name.clone(), is_selected);
        is_selected
    }

    /// Fails if tables have come, and a pattern matches none of them.
    pub fn check_all_matched(&self) -> Result<()> {
        let unmatched = self.patterns.unmatched(self.is_selected.keys());
        let Some(pattern) = unmatched.filter(|_| !self.is_selected.is_empty()) else {
            return Ok(());
        };
        let mut names: Vec<_> = self.is_selected.keys().map(TableName::to_string).collect();
        names.sort();
        Err(Error::new(format!("--tables {pattern} matched no table in the input"))
            .fix(format!("choose from {}, under another --name", names.join(", "))))
    }
}
