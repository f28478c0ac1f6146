//! Joins the loads of the tables that feed one of the target's into one load of it.
//!
//! Rows do not say which table they were mapped from. So the target may delete the rows that it has
//! not noted only if every feeder is being read again from its start. Until that is so, it is told
//! to fill the table, which deletes nothing.

use std::collections::{BTreeMap, BTreeSet};

use afterimage_model::{LoadStage, TableName};
use serde::{Deserialize, Serialize};

/// By the name of the target's table.
pub(super) type SharedLoads = BTreeMap<String, SharedLoad>;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct SharedLoad {
    /// The feeders whose loads are open.
    open: BTreeSet<TableName>,
    is_reconciled: bool,
    /// The reloaded feeders whose stale rows will stay.
    unswept: BTreeSet<TableName>,
    /// The feeders whose reloads have begun, and have sent nothing since.
    #[serde(skip)]
    unstarted: BTreeSet<TableName>,
}

impl SharedLoad {
    pub fn fill(&mut self, source: &TableName) -> Option<LoadStage> {
        self.open.insert(source.clone());
        (!self.is_reconciled).then_some(LoadStage::Fill)
    }

    /// `feeders` are the tables whose rows the target's table holds.
    pub fn reconcile(
        &mut self,
        source: &TableName,
        feeders: &BTreeSet<TableName>,
    ) -> Option<LoadStage> {
        self.unstarted.insert(source.clone());
        if !feeders.is_subset(&self.unstarted) {
            self.unswept.extend(feeders.get(source).cloned());
            return self.fill(source);
        }
        self.open.insert(source.clone());
        self.unswept.clear();
        self.is_reconciled = true;
        Some(LoadStage::Reconcile)
    }

    pub fn record_feeding(&mut self, source: &TableName) {
        self.unstarted.remove(source);
    }

    /// Returns `Done` when the last load ends.
    pub fn finish(
        &mut self,
        table: &str,
        source: &TableName,
        feeders: &BTreeSet<TableName>,
    ) -> Option<LoadStage> {
        self.open.remove(source);
        if !self.open.is_empty() {
            return None;
        }
        let all = Vec::from_iter(feeders.iter().map(TableName::to_string)).join(",");
        for source in &self.unswept {
            tracing::warn!(
                "{table} may still hold rows that {source} has lost, as they cannot be told from \
                 those of other tables; --reload {all} deletes them"
            );
        }
        Some(LoadStage::Done)
    }

    /// The rest of this feeder's rows will never be noted, so there can be no sweep.
    pub fn abandon(&mut self, source: &TableName) -> &'static [LoadStage] {
        if !self.open.remove(source) {
            return &[];
        }
        if std::mem::take(&mut self.is_reconciled) {
            self.unswept.clone_from(&self.open);
        }
        if self.open.is_empty() { &[LoadStage::Fill, LoadStage::Done] } else { &[LoadStage::Fill] }
    }
}
