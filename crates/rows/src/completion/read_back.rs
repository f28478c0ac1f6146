//! Completes an update from a database target's own row.
//!
//! The database keeps the columns that an update leaves out, so only the rules need more. They get
//! it in the before image, and nothing that was read back is written again. This works for columns
//! that reach the target unchanged. A row that a filter has kept out cannot be read back at all.

use std::collections::HashSet;

use afterimage_engine::{Checkpoint, KeyFamily, Updates};
use afterimage_model::{Change, Lineage, Operation, Result, TableName};

use super::OWNER;
use super::definitions::id_of;
use crate::output::{Manner, Output};

/// The tables that the feed has loaded or cleared.
const LOADED: KeyFamily<TableName> = KeyFamily::new(OWNER, "loaded/");

/// Completion with no row store.
pub struct TargetRows {
    loaded: HashSet<TableName>,
    warned_of: HashSet<TableName>,
    pub unwritten: Updates,
}

impl TargetRows {
    pub fn resume(checkpoint: &Checkpoint) -> Result<Self> {
        let loaded = checkpoint.read_all(&LOADED)?.into_iter().map(|(_, name)| name).collect();
        Ok(Self { loaded, warned_of: HashSet::new(), unwritten: Updates::new() })
    }

    pub fn apply(&mut self, mut change: Change, output: &mut Output) -> Result<()> {
        let name = &change.table.clone().name;
        if (output.is_bulk() || change.operation == Operation::Clear) && !self.loaded.contains(name)
        {
            self.loaded.insert(name.clone());
            self.unwritten.extend([LOADED.set(&id_of(name), name)]);
        }
        if complete(&mut change, output)? != Outcome::StaysOut {
            return output.change(change, Manner::AsItCame);
        }
        if !self.loaded.contains(name) && self.warned_of.insert(name.clone()) {
            tracing::warn!(
                "{}: the target lacks this row, and it is taken to be outside the filter; the feed has \
                 had no load of {name}, so only rows.store could tell that from a missing row",
                change.describe()
            );
        }
        Ok(())
    }
}

#[derive(PartialEq)]
pub enum Outcome {
    /// The change has all that the target can give it.
    Ready,
    /// The target lacks the row, so the rules may fail for want of it.
    Missing,
    /// The same, where a filter may have kept the row out, and the update leaves that as it is.
    StaysOut,
}

pub fn complete(change: &mut Change, output: &mut Output) -> Result<Outcome> {
    let is_update = matches!(change.operation, Operation::Update | Operation::Merge);
    if !is_update || change.whole_row {
        return Ok(Outcome::Ready);
    }
    let inputs = output.rule_inputs(&change.table)?;
    let is_unsent =
        |at: &usize| change.before.get(*at).is_absent() && !change.table.key.contains(at);
    let unsent = Vec::from_iter(inputs.all.iter().copied().filter(is_unsent));
    if unsent.is_empty() && inputs.of_filters.is_empty() {
        return Ok(Outcome::Ready);
    }
    let [lineage] = &output.lineage(&change.table)?[..] else { return Ok(Outcome::Ready) };
    let Some(key) = key_at_target(change, lineage) else { return Ok(Outcome::Ready) };
    let (sources, wanted): (Vec<_>, Vec<_>) =
        unsent.iter().filter_map(|&at| Some((at, copy_of(lineage, at)?))).unzip();
    output.flush()?;
    let found = output.target.find_row(&lineage.table, &key, &wanted);
    let Some(row) = found.map_err(|error| error.at(change.describe()))? else {
        let stays_out = change.operation == Operation::Update
            && !inputs.of_filters.is_empty()
            && !inputs.of_filters.iter().any(|&at| sets(change, at));
        return Ok(if stays_out { Outcome::StaysOut } else { Outcome::Missing });
    };
    sources.into_iter().zip(wanted).for_each(|(at, copy)| change.before.set(at, row.get(copy)));
    Ok(Outcome::Ready)
}

fn copy_of(lineage: &Lineage, source: usize) -> Option<usize> {
    lineage.copies.iter().position(|copy| *copy == Some(source))
}

/// The old key's values, each with its column at the target.
fn key_at_target<'c>(change: &'c Change, lineage: &Lineage) -> Option<Vec<(usize, &'c str)>> {
    let part = |&at: &usize| Some((copy_of(lineage, at)?, change.old_cell(at).value()?));
    let key: Vec<_> = change.table.key.iter().map(part).collect::<Option<_>>()?;
    (!key.is_empty() && !lineage.is_historical).then_some(key)
}

/// Whether the update may give the column another value.
fn sets(change: &Change, column: usize) -> bool {
    let is_key = change.table.key.contains(&column);
    let old = if is_key { change.old_cell(column) } else { change.before.get(column) };
    !change.after.get(column).is_absent() && change.after.get(column) != old
}
