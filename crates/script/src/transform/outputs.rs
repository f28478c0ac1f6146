//! The tables that the target gets, and which of the source's feed each.
//!
//! Rows do not say which table they were mapped from. So a table that several feed can be cleared
//! only while it holds the rows of one, and we keep in the checkpoint whose rows it holds.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use afterimage_model::{Error, LoadStage, Result, Table, TableName, TableSelection};

use super::plan::OutputPath;
use super::shared_load::SharedLoads;
use crate::mapping::Verdict;

/// For each shared table, the source's tables whose rows it holds.
pub(super) type Feeders = BTreeMap<String, BTreeSet<TableName>>;

#[derive(Default)]
pub(crate) struct Outputs {
    /// The latest version of each, with the table that it was first made from.
    tables: HashMap<TableName, (Arc<Table>, TableName)>,
    pub(super) feeders: Feeders,
    /// Those of the feeders whose rows are a history, which no reload may delete.
    pub(super) histories: Feeders,
    pub(super) loads: SharedLoads,
    /// The shared tables that the open transaction has cleared, each with the feeder that it had.
    cleared: Vec<(String, TableName)>,
    pub(super) has_changed: bool,
}

impl Outputs {
    /// If all of a shared table's feeders are reloaded, they are forgotten, so that their
    /// reloads replace all its rows. Reloading only some of them is an error.
    pub(super) fn resume(
        mut feeders: Feeders,
        histories: Feeders,
        loads: SharedLoads,
        reload: Option<&TableSelection>,
    ) -> Result<Self> {
        for (table, sources) in feeders.iter_mut().filter(|(it, _)| !histories.contains_key(*it)) {
            let reloaded =
                sources.iter().filter(|it| reload.is_some_and(|reload| reload.includes(it)));
            match reloaded.count() {
                0 => {}
                count if count == sources.len() => sources.clear(),
                _ => return Err(inseparable(table, sources)),
            }
        }
        Ok(Self { feeders, histories, loads, has_changed: true, ..Self::default() })
    }

    pub(super) fn begin(&mut self) {
        self.cleared.clear();
    }

    /// The open transaction is not sent, so what it cleared is still there. A feeder that it added
    /// stays, since the transaction may be replayed.
    pub(super) fn roll_back(&mut self) {
        for (table, source) in self.cleared.drain(..) {
            self.feeders.entry(table).or_default().insert(source);
        }
    }

    /// Targets prepare once for each `Arc`, so equal definitions share one.
    pub(super) fn register(
        &mut self,
        new: &Arc<Table>,
        source: &TableName,
        is_shared: bool,
    ) -> Result<Arc<Table>> {
        let entry = self.tables.entry(new.name.clone());
        let (table, owner) = entry.or_insert_with(|| (new.clone(), source.clone()));
        if owner != source && !is_shared {
            return Err(Error::usage(format!(
                "both {owner} and {source} would be sent as {}",
                new.name
            ))
            .fix("give each a name of its own, or map them into one table with a script's APPLY"));
        }
        if !table.is_like(new) || table.storage != new.storage {
            *table = new.clone();
        }
        Ok(table.clone())
    }

    pub(super) fn release(&mut self, table: &TableName) {
        self.tables.remove(table);
    }

    pub(super) fn holds_rows(&self, table: &TableName) -> bool {
        self.feeders.get(&table.to_string()).is_some_and(|sources| !sources.is_empty())
    }

    pub(super) fn record_feeding(&mut self, path: &OutputPath, source: &TableName) {
        let table = &path.table.name;
        self.has_changed |=
            self.feeders.entry(table.to_string()).or_default().insert(source.clone());
        let histories = self.histories.entry(table.to_string()).or_default();
        self.has_changed |= match path.keeps_history {
            true => histories.insert(source.clone()),
            false => histories.remove(source),
        };
        if histories.is_empty() {
            self.histories.remove(&table.to_string());
        }
        if let Some(load) = self.loads.get_mut(&table.to_string()) {
            load.record_feeding(source);
        }
    }

    /// What the target is told of `table`, when the load of one of its feeders begins or ends.
    pub(super) fn load(
        &mut self,
        table: &Table,
        source: &TableName,
        stage: LoadStage,
    ) -> Result<Option<LoadStage>> {
        let name = table.name.to_string();
        if stage == LoadStage::Done && !self.loads.contains_key(&name) {
            return Ok(None);
        }
        self.has_changed = true;
        // With no key, to reconcile is to clear.
        let is_cleared = stage == LoadStage::Reconcile
            && table.key.is_empty()
            && self.clear(&table.name, source)? == Verdict::Keep;
        let feeders = self.feeders.get(&name).cloned().unwrap_or_default();
        let load = self.loads.entry(name.clone()).or_default();
        Ok(match stage {
            LoadStage::Reconcile if is_cleared || !table.key.is_empty() => {
                load.reconcile(source, &feeders)
            }
            LoadStage::Reconcile | LoadStage::ReconcileSlice(_) | LoadStage::Fill => {
                load.fill(source)
            }
            LoadStage::Done => {
                load.finish(&name, source, &feeders).inspect(|_| _ = self.loads.remove(&name))
            }
        })
    }

    pub(super) fn is_loading(&self, table: &TableName, source: &TableName) -> bool {
        self.loads.get(&table.to_string()).is_some_and(|load| load.is_open(source))
    }

    /// Decides whether a clear of `source` goes on to the shared `table`.
    pub(super) fn clear(&mut self, table: &TableName, source: &TableName) -> Result<Verdict> {
        let table = table.to_string();
        let Some(sources) = self.feeders.get_mut(&table) else { return Ok(Verdict::Keep) };
        if sources.iter().all(|feeder| feeder == source) {
            self.cleared.extend(sources.pop_first().map(|source| (table, source)));
            self.has_changed = true;
            Ok(Verdict::Keep)
        } else if sources.contains(source) {
            Err(inseparable(&table, sources)
                .at(format_args!("{source} is truncated or loaded again")))
        } else {
            Ok(Verdict::Discard)
        }
    }
}

fn inseparable(table: &str, sources: &BTreeSet<TableName>) -> Error {
    let sources: Vec<_> = sources.iter().map(TableName::to_string).collect();
    Error::new(format!(
        "{table} holds rows of {}, which cannot be told apart",
        sources.join(" and ")
    ))
    .fix(format!("load them all again with --reload {}", sources.join(",")))
}
