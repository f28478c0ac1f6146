//! Completes an update from a database target's own row.
//!
//! The database keeps the columns that an update leaves out, so only the rules need more. They get
//! it in the before image, and nothing that was read back is written again. This works for columns
//! that reach the target unchanged. A row that a filter has kept out cannot be read back at all.

use afterimage_model::{Change, Lineage, Operation, Result};

use crate::output::{Manner, Output};

pub fn apply(mut change: Change, output: &mut Output) -> Result<()> {
    let is_update = matches!(change.operation, Operation::Update | Operation::Merge);
    let Some(rules) = output.rules.as_mut().filter(|_| is_update && !change.whole_row) else {
        return output.change(change, Manner::AsItCame);
    };
    let inputs = rules.inputs(&change.table)?;
    let is_unsent =
        |at: &usize| change.before.get(*at).is_absent() && !change.table.key.contains(at);
    let unsent = Vec::from_iter(inputs.all.iter().copied().filter(is_unsent));
    let lineages = output.lineage(&change.table)?;
    let ([lineage], false) = (&lineages[..], unsent.is_empty() && inputs.of_filters.is_empty())
    else {
        return output.change(change, Manner::AsItCame);
    };
    let Some(key) = key_at_target(&change, lineage) else {
        return output.change(change, Manner::AsItCame);
    };
    let (sources, wanted): (Vec<_>, Vec<_>) =
        unsent.iter().filter_map(|&at| Some((at, copy_of(lineage, at)?))).unzip();
    output.flush()?;
    let found = output.target.find_row(&lineage.table, &key, &wanted);
    match found.map_err(|error| error.at(change.describe()))? {
        Some(row) => sources
            .into_iter()
            .zip(wanted)
            .for_each(|(at, copy)| change.before.set(at, row.get(copy))),
        None if inputs.of_filters.is_empty() || change.operation == Operation::Merge => {}
        // If this brings the row into the filter, the rules ask for all of it, and fail.
        None if inputs.of_filters.iter().any(|&at| sets(&change, at)) => {}
        // Nothing that kept the row out has changed.
        None => return Ok(()),
    }
    output.change(change, Manner::AsItCame)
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
