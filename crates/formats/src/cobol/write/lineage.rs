//! Checks that each segment is written under its own parent, since a file says no more than that.

use std::collections::BTreeMap;

use afterimage_model::{Error, Result};

use crate::nested::{Family, Plan};

/// By table, the key of each segment whose children may come next.
#[derive(Default)]
pub struct Lineage(BTreeMap<String, Vec<Option<String>>>);

impl Lineage {
    pub fn from_state(state: &str) -> Result<Self> {
        let keys = state.strip_prefix("cobol ").and_then(|json| serde_json::from_str(json).ok());
        keys.map(Self).ok_or_else(|| {
            Error::new("the checkpoint was written for another format")
                .fix("go back to that --format, or use another --name")
        })
    }

    pub fn state(&self) -> String {
        format!("cobol {}", serde_json::json!(self.0))
    }

    pub fn follow(&mut self, plan: &Plan, family: &Family) -> Result<()> {
        let cell = |column| family.cell(column).value().map(String::from);
        let name = |record| &plan.table_of(record).name.table;
        let record = &plan.records[family.record];
        let table = &plan.tables[record.table];
        if let Some(parent) = record.parent.map(name) {
            let key = Vec::from_iter((0..table.inherited).map(cell));
            if key.contains(&None) || self.0.get(parent) != Some(&key) {
                return Err(Error::new(format!("it does not follow its own {parent}")).fix(
                    "segments must come in hierarchical order, with their ancestors' keys, as those \
                     of an extract do",
                ));
            }
        }
        let descendants = plan.descendants(family.record);
        if !descendants.is_empty() {
            descendants.iter().for_each(|&it| _ = self.0.remove(name(it)));
            let key = table.table.key.iter().copied().map(cell);
            self.0.insert(name(family.record).clone(), key.collect());
        }
        Ok(())
    }
}
