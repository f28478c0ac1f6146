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
    /// Those of them that are reloads.
    reloading: BTreeSet<TableName>,
    is_reconciled: bool,
    /// The reloaded feeders whose stale rows will stay.
    unswept: BTreeSet<TableName>,
    /// The feeders whose reloads have begun, and have sent nothing since.
    #[serde(skip)]
    unstarted: BTreeSet<TableName>,
}

impl SharedLoad {
    /// If this gives up a reload, the rest of its rows will never be noted, so there can be no sweep.
    pub fn fill(&mut self, source: &TableName) -> Option<LoadStage> {
        self.unstarted.remove(source);
        if self.reloading.remove(source) && std::mem::take(&mut self.is_reconciled) {
            self.unswept.clone_from(&self.reloading);
        }
        self.join(source)
    }

    fn join(&mut self, source: &TableName) -> Option<LoadStage> {
        self.open.insert(source.clone());
        (!self.is_reconciled).then_some(LoadStage::Fill)
    }

    pub fn is_open(&self, source: &TableName) -> bool {
        self.open.contains(source)
    }

    /// `feeders` are the tables whose rows the target's table holds.
    pub fn reconcile(
        &mut self,
        source: &TableName,
        feeders: &BTreeSet<TableName>,
    ) -> Option<LoadStage> {
        self.reloading.insert(source.clone());
        self.unstarted.insert(source.clone());
        if !feeders.is_subset(&self.unstarted) {
            self.unswept.extend(feeders.get(source).cloned());
            return self.join(source);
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
        self.reloading.remove(source);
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
}
