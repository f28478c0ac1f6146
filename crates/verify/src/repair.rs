//! Mends the rows that differ, while the pipeline may be writing too.
//!
//! The changes are applied, which locks their rows, and the source is read once more before they
//! are committed. If it still has what we wrote, any later change is applied after ours. If not,
//! ours might undo one of the pipeline's, so all is rolled back and tried without that row.

use std::collections::HashSet;
use std::iter::repeat_n;
use std::sync::Arc;

use afterimage_model::{Change, ErrorKind, Operation, Result, Row, Table};

use crate::pairing::Pairing;
use crate::sides::Side;
use crate::suspects::Suspect;
use crate::{Comparison, trial};

const CHANGES_AT_A_TIME: usize = 1000;

pub(crate) fn run(
    comparison: &mut Comparison,
    pairing: &Pairing,
    suspects: &mut [Suspect],
) -> Result<()> {
    // Which of several rows with one key is meant, nobody can say.
    let is_clear = |it: &&mut Suspect| {
        pairing.table.key.is_empty() || it.source.count.max(it.target.count) == 1
    };
    let mut chosen: Vec<_> = suspects.iter_mut().filter(is_clear).collect();
    comparison.flight.allow_repair(&mut *comparison.target)?;
    while !chosen.is_empty() {
        let suspects: Vec<&Suspect> = chosen.iter().map(|it| &**it).collect();
        match apply(comparison, pairing, &suspects) {
            Err(error) if error.kind() == ErrorKind::Final => {
                tracing::warn!("{} rows are not repaired: {}", chosen.len(), error.message());
                return comparison.mender()?.finish_mending(false);
            }
            applied => applied?,
        }
        let mut now = trial::read_again(comparison, pairing, Side::Source, &suspects)?.into_iter();
        let tried = chosen.len();
        chosen.retain(|suspect| now.next().as_ref() == Some(&suspect.source));
        comparison.mender()?.finish_mending(chosen.len() == tried)?;
        if chosen.len() == tried {
            let spoilt = follow_up(comparison, pairing, &chosen)?;
            chosen.drain(..).for_each(|it| it.is_repaired = !spoilt.contains(&it.identity));
        }
    }
    Ok(())
}

fn apply(comparison: &mut Comparison, pairing: &Pairing, suspects: &[&Suspect]) -> Result<()> {
    let stored = Arc::new(as_stored(pairing));
    let mut changes = suspects.iter().flat_map(|it| changes(pairing, &stored, it)).peekable();
    while changes.peek().is_some() {
        comparison.mender()?.mend(&Vec::from_iter(changes.by_ref().take(CHANGES_AT_A_TIME)))?;
    }
    Ok(())
}

/// The pipeline does not see a row that we have inserted until we commit, so its change may have
/// passed the row by. Mends those again, and returns the identities of any that still differ.
fn follow_up(
    comparison: &mut Comparison,
    pairing: &Pairing,
    mended: &[&mut Suspect],
) -> Result<HashSet<Vec<u8>>> {
    if comparison.flight.is_still() {
        return Ok(HashSet::new());
    }
    let mended: Vec<&Suspect> = mended.iter().map(|it| &**it).collect();
    let at_source = trial::read_again(comparison, pairing, Side::Source, &mended)?;
    let changed = mended.iter().zip(at_source).filter(|(it, source)| it.source != *source);
    let (changed, at_source): (Vec<&Suspect>, Vec<_>) = changed.map(|(it, now)| (*it, now)).unzip();
    if changed.is_empty() {
        return Ok(HashSet::new());
    }
    let at_target = trial::read_again(comparison, pairing, Side::Target, &changed)?;
    let readings = changed.iter().zip(at_source.into_iter().zip(at_target));
    let suspects =
        readings.filter(|(_, (source, target))| source != target).map(|(it, (source, target))| {
            Suspect { identity: it.identity.clone(), source, target, is_repaired: false }
        });
    let mut guilty = trial::hold(comparison, pairing, suspects.collect(), &mut 0)?;
    run(comparison, pairing, &mut guilty)?;
    Ok(guilty.into_iter().filter(|it| !it.is_repaired).map(|it| it.identity).collect())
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
