//! `--tables` on a feed.
//!
//! A feed's tables are known only as they appear. Those passed over are noted in the checkpoint,
//! because selecting one later would start it with a gap.

use std::collections::HashMap;

use afterimage_engine::{Start, Updates, to_json};
use afterimage_model::{Error, Result, TableName, TableSelection};

const PREFIX: &str = "passed_over/";

pub(crate) struct Selection {
    patterns: TableSelection,
    seen: HashMap<TableName, bool>,
    is_first_run: bool,
}

impl Selection {
    pub fn new(start: &Start, updates: &mut Updates) -> Result<Self> {
        let patterns = start.options.tables.clone();
        for (key, (schema, table)) in start.checkpoint.parse_all::<(String, String)>(PREFIX)? {
            let name = TableName { schema, table };
            if patterns.includes(&name) {
                if !start.options.accept_gap {
                    return Err(Error::new(format!("an earlier --tables passed over {name}"))
                        .fix("read it again under another --name, or go on with --accept-gap"));
                }
                updates.insert(key.to_owned(), None);
            }
        }
        Ok(Self { patterns, seen: HashMap::new(), is_first_run: start.is_new })
    }

    pub fn includes(&mut self, name: &TableName, updates: &mut Updates) -> bool {
        if self.patterns.is_everything() {
            return true;
        }
        if let Some(&included) = self.seen.get(name) {
            return included;
        }
        let included = self.patterns.includes(name);
        if !included {
            let entry = to_json(&(&name.schema, &name.table));
            updates.insert(format!("{PREFIX}{entry}"), Some(entry));
        }
        self.seen.insert(name.clone(), included);
        included
    }

    /// A live feed may yet bring the table, so there this is only a warning, given once.
    pub fn warn_of_unmatched(&mut self) {
        if let Err(error) = self.check_all_matched() {
            tracing::warn!("{error}");
            self.is_first_run = false;
        }
    }

    /// Called at the end of the input. A later run may well bring no change to some table.
    pub fn check_all_matched(&self) -> Result<()> {
        match self.patterns.unmatched(self.seen.keys()) {
            Some(pattern) if self.is_first_run && !self.seen.is_empty() => {
                let mut names: Vec<_> = self.seen.keys().map(TableName::to_string).collect();
                names.sort();
                Err(Error::new(format!("--tables {pattern} matched no table in the input"))
                    .fix(format!("choose from {}, under another --name", names.join(", "))))
            }
            _ => Ok(()),
        }
    }
}
