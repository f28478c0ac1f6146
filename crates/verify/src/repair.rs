//! Repairs the rows that differ, while the pipeline may be writing too.
//!
//! The changes are applied, which locks their rows, and the source is read once more before they
//! are committed. If it still has what we wrote, any later change is applied after ours. If not,
//! ours might undo one of the pipeline's, so all are rolled back and tried again without that row.

use std::collections::HashSet;
use std::iter::repeat_n;
use std::sync::Arc;

use afterimage_model::{Change, Column, Operation, Result, Row, Table};

use crate::candidates::Candidate;
use crate::pairing::{PairedColumn, Pairing};
use crate::sides::Side;
use crate::{Comparison, recheck};

const CHANGES_AT_A_TIME: usize = 1000;

/// The pipeline does not see a row that we have inserted until we commit, so one of its changes may
/// miss the row. Each repaired row is therefore compared again, and repaired once more if need be.
pub(crate) fn run(
    comparison: &mut Comparison,
    pairing: &Pairing,
    candidates: &mut [Candidate],
    unsettled: &mut u64,
) -> Result<()> {
    repair_rows(comparison, pairing, candidates)?;
    let mut differing = compare_again(comparison, pairing, candidates, unsettled)?;
    repair_rows(comparison, pairing, &mut differing)?;
    let still_differing = compare_again(comparison, pairing, &differing, unsettled)?;
    let left = differing.iter().filter(|it| !it.is_repaired).chain(&still_differing);
    let left: HashSet<_> = left.map(|it| &it.identity).collect();
    candidates.iter_mut().for_each(|it| it.is_repaired &= !left.contains(&it.identity));
    Ok(())
}

fn repair_rows(
    comparison: &mut Comparison,
    pairing: &Pairing,
    candidates: &mut [Candidate],
) -> Result<()> {
    if candidates.is_empty() {
        return Ok(());
    }
    // Several rows under one key are left alone, since there is no telling which is right.
    let is_unambiguous = |it: &&mut Candidate| {
        pairing.table.key.is_empty() || it.source.count.max(it.target.count) == 1
    };
    let mut chosen: Vec<_> = candidates.iter_mut().filter(is_unambiguous).collect();
    comparison.pipeline.check_repair_is_safe(&mut *comparison.target)?;
    while !chosen.is_empty() {
        let candidates: Vec<&Candidate> = chosen.iter().map(|it| &**it).collect();
        match apply(comparison, pairing, &candidates) {
            Err(error) if error.is_fatal() => {
                tracing::warn!("{} rows are not repaired: {}", chosen.len(), error.message());
                return comparison.repairer()?.roll_back_repair();
            }
            applied => applied?,
        }
        let mut now =
            recheck::read_again(comparison, pairing, Side::Source, &candidates)?.into_iter();
        let tried = chosen.len();
        chosen.retain(|candidate| now.next().as_ref() == Some(&candidate.source));
        if chosen.len() == tried {
            comparison.repairer()?.commit_repair()?;
            chosen.drain(..).for_each(|candidate| candidate.is_repaired = true);
        } else {
            comparison.repairer()?.roll_back_repair()?;
        }
    }
    Ok(())
}

fn apply(comparison: &mut Comparison, pairing: &Pairing, candidates: &[&Candidate]) -> Result<()> {
    let stored = Arc::new(as_stored(pairing));
    let mut changes = candidates.iter().flat_map(|it| changes(pairing, &stored, it)).peekable();
    while changes.peek().is_some() {
        comparison.repairer()?.repair(&Vec::from_iter(changes.by_ref().take(CHANGES_AT_A_TIME)))?;
    }
    Ok(())
}

/// Those of the repaired rows that differ still, or again.
fn compare_again(
    comparison: &mut Comparison,
    pairing: &Pairing,
    candidates: &[Candidate],
    unsettled: &mut u64,
) -> Result<Vec<Candidate>> {
    let repaired = Vec::from_iter(candidates.iter().filter(|it| it.is_repaired));
    if repaired.is_empty() || comparison.pipeline.is_idle() {
        return Ok(Vec::new());
    }
    comparison.pipeline.wait(&mut *comparison.source, &mut *comparison.target)?;
    let at_target = recheck::read_again(comparison, pairing, Side::Target, &repaired)?;
    let at_source = recheck::read_again(comparison, pairing, Side::Source, &repaired)?;
    let readings = repaired.iter().zip(at_source.into_iter().zip(at_target));
    let candidates = readings.map(|(it, (source, target))| Candidate {
        identity: it.identity.clone(),
        source,
        target,
        is_repaired: false,
    });
    let candidates = candidates.filter(|it| it.source != it.target).collect();
    recheck::confirm(comparison, pairing, candidates, unsettled)
}

/// The table in the target's own types, which an extra row is sure to fit.
fn as_stored(Pairing { table, stored, columns, .. }: &Pairing) -> Table {
    let as_stored = |it: &PairedColumn| Column {
        name: table.columns[it.field].name.clone(),
        ..stored.columns[it.stored].clone()
    };
    Table {
        columns: columns.iter().map(as_stored).collect(),
        key: (0..table.key.len()).collect(),
        ..Table::clone(table)
    }
}

fn changes(
    pairing: &Pairing,
    stored: &Arc<Table>,
    Candidate { source, target, .. }: &Candidate,
) -> impl Iterator<Item = Change> + use<> {
    let change = if source.count < target.count {
        let before = pairing.columns.iter().map(|column| target.row.get(column.stored)).collect();
        Change::new(stored.clone(), Operation::Delete, before, Row::default(), false)
    } else {
        let is_missing = source.count > target.count;
        let operation = if is_missing { Operation::Insert } else { Operation::Update };
        Change { operation, ..Change::insert(pairing.table.clone(), source.row.clone()) }
    };
    repeat_n(change, source.count.abs_diff(target.count).max(1) as usize)
}
