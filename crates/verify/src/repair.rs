//! Mends the rows that differ, while the pipeline may be writing too.
//!
//! The changes are applied, which locks their rows, and the source is read once more before they
//! are committed. If it still has what we wrote, any later change is applied after ours. If not,
//! ours might undo one of the pipeline's, so all is rolled back and tried without that row.

use std::collections::HashSet;
use std::iter::repeat_n;
use std::sync::Arc;

use afterimage_model::{Change, Operation, Result, Row, Table};

use crate::pairing::Pairing;
use crate::sides::Side;
use crate::suspects::Suspect;
use crate::{Comparison, trial};

const CHANGES_AT_A_TIME: usize = 1000;

/// The pipeline does not see a row that we have inserted until we commit, so one of its changes may
/// pass the row by. Each mended row is therefore tried again, and mended once more if need be.
pub(crate) fn run(
    comparison: &mut Comparison,
    pairing: &Pairing,
    suspects: &mut [Suspect],
    unsettled: &mut u64,
) -> Result<()> {
    repair_rows(comparison, pairing, suspects)?;
    let mut spoilt = retry(comparison, pairing, suspects, unsettled)?;
    repair_rows(comparison, pairing, &mut spoilt)?;
    let spoilt_again = retry(comparison, pairing, &spoilt, unsettled)?;
    let left = spoilt.iter().filter(|it| !it.is_repaired).chain(&spoilt_again);
    let left: HashSet<_> = left.map(|it| &it.identity).collect();
    suspects.iter_mut().for_each(|it| it.is_repaired &= !left.contains(&it.identity));
    Ok(())
}

fn repair_rows(
    comparison: &mut Comparison,
    pairing: &Pairing,
    suspects: &mut [Suspect],
) -> Result<()> {
    if suspects.is_empty() {
        return Ok(());
    }
    // Which of several rows with one key is meant, nobody can say.
    let is_clear = |it: &&mut Suspect| {
        pairing.table.key.is_empty() || it.source.count.max(it.target.count) == 1
    };
    let mut chosen: Vec<_> = suspects.iter_mut().filter(is_clear).collect();
    comparison.flight.allow_repair(&mut *comparison.target)?;
    while !chosen.is_empty() {
        let suspects: Vec<&Suspect> = chosen.iter().map(|it| &**it).collect();
        match apply(comparison, pairing, &suspects) {
            Err(error) if error.is_fatal() => {
                tracing::warn!("{} rows are not repaired: {}", chosen.len(), error.message());
                return comparison.repairer()?.finish_repair(false);
            }
            applied => applied?,
        }
        let mut now = trial::read_again(comparison, pairing, Side::Source, &suspects)?.into_iter();
        let tried = chosen.len();
        chosen.retain(|suspect| now.next().as_ref() == Some(&suspect.source));
        comparison.repairer()?.finish_repair(chosen.len() == tried)?;
        if chosen.len() == tried {
            chosen.drain(..).for_each(|suspect| suspect.is_repaired = true);
        }
    }
    Ok(())
}

fn apply(comparison: &mut Comparison, pairing: &Pairing, suspects: &[&Suspect]) -> Result<()> {
    let stored = Arc::new(as_stored(pairing));
    let mut changes = suspects.iter().flat_map(|it| changes(pairing, &stored, it)).peekable();
    while changes.peek().is_some() {
        comparison.repairer()?.repair(&Vec::from_iter(changes.by_ref().take(CHANGES_AT_A_TIME)))?;
    }
    Ok(())
}

/// Those of the mended rows that differ still, or again.
fn retry(
    comparison: &mut Comparison,
    pairing: &Pairing,
    suspects: &[Suspect],
    unsettled: &mut u64,
) -> Result<Vec<Suspect>> {
    let mended = Vec::from_iter(suspects.iter().filter(|it| it.is_repaired));
    if mended.is_empty() || comparison.flight.is_still() {
        return Ok(Vec::new());
    }
    comparison.flight.wait(&mut *comparison.source, &mut *comparison.target)?;
    let at_target = trial::read_again(comparison, pairing, Side::Target, &mended)?;
    let at_source = trial::read_again(comparison, pairing, Side::Source, &mended)?;
    let readings = mended.iter().zip(at_source.into_iter().zip(at_target));
    let suspects = readings.map(|(it, (source, target))| Suspect {
        identity: it.identity.clone(),
        source,
        target,
        is_repaired: false,
    });
    let suspects = suspects.filter(|it| it.source != it.target).collect();
    trial::hold(comparison, pairing, suspects, unsettled)
}

/// The table in the target's own types, which an extra row is sure to fit.
fn as_stored(Pairing { table, stored, columns, .. }: &Pairing) -> Table {
    Table {
        columns: columns.iter().map(|column| stored.columns[column.stored].clone()).collect(),
        key: (0..table.key.len()).collect(),
        ..Table::clone(table)
    }
}

fn changes(
    pairing: &Pairing,
    stored: &Arc<Table>,
    Suspect { source, target, .. }: &Suspect,
) -> impl Iterator<Item = Change> + use<> {
    let change = if source.count < target.count {
        Change {
            envelope: Default::default(),
            table: stored.clone(),
            operation: Operation::Delete,
            before: pairing.columns.iter().map(|column| target.row.get(column.stored)).collect(),
            after: Row::default(),
            whole_row: false,
        }
    } else {
        let is_missing = source.count > target.count;
        let operation = if is_missing { Operation::Insert } else { Operation::Update };
        Change { operation, ..Change::insert(pairing.table.clone(), source.row.clone()) }
    };
    repeat_n(change, source.count.abs_diff(target.count).max(1) as usize)
}
