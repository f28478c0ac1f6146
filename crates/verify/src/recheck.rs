//! Tells a real difference from a change that is still being replicated.
//!
//! Each round waits until the pipeline has delivered all that the source had committed, reads the
//! candidates at the target, and then reads them at the source. A candidate is dismissed if the
//! target has what the source had either before or after the wait. If the source had the same both
//! times, the target should have had it too, unless the row changed and changed back. So a
//! difference is confirmed only after several rounds in a row in which neither side changed.

use std::collections::{BTreeSet, HashMap};

use afterimage_model::Result;

use crate::Comparison;
use crate::candidates::{Candidate, RowGroup};
use crate::pairing::Pairing;
use crate::sides::{HashedRow, Side};

const QUIET_ROUNDS: u32 = 8;
/// Fewer rounds are asked for where each takes a scan of the whole table, or a fixed wait.
const SLOW_QUIET_ROUNDS: u32 = 4;
/// A row that changes in more rounds than this is given up on.
const MOST_CHANGES: u32 = 5;

struct Recheck {
    candidate: Candidate,
    quiet_rounds: u32,
    changes: u32,
}

/// Returns the candidates that do differ, and adds to `unsettled` those that kept changing.
pub(crate) fn confirm(
    comparison: &mut Comparison,
    pairing: &Pairing,
    candidates: Vec<Candidate>,
    unsettled: &mut u64,
) -> Result<Vec<Candidate>> {
    if candidates.is_empty() || comparison.pipeline.has_been_idle()? {
        return Ok(candidates);
    }
    let is_quick = pairing.lookup_column().is_some() && comparison.pipeline.is_running();
    let needed = if is_quick { QUIET_ROUNDS } else { SLOW_QUIET_ROUNDS };
    let open = |candidate| Recheck { candidate, quiet_rounds: 0, changes: 0 };
    let (mut rechecks, mut confirmed) =
        (Vec::from_iter(candidates.into_iter().map(open)), Vec::new());
    while !rechecks.is_empty() {
        comparison.pipeline.wait(&mut *comparison.source, &mut *comparison.target)?;
        let candidates: Vec<_> = rechecks.iter().map(|recheck| &recheck.candidate).collect();
        let at_target = read_again(comparison, pairing, Side::Target, &candidates)?;
        comparison.pipeline.refresh_source()?;
        let at_source = read_again(comparison, pairing, Side::Source, &candidates)?;
        let readings = at_source.into_iter().zip(at_target);
        for (mut recheck, (source, target)) in
            std::mem::take(&mut rechecks).into_iter().zip(readings)
        {
            let candidate = &mut recheck.candidate;
            if target == candidate.source || target == source {
                continue;
            } else if source == candidate.source && target == candidate.target {
                recheck.quiet_rounds += 1;
            } else {
                (candidate.source, candidate.target) = (source, target);
                (recheck.quiet_rounds, recheck.changes) = (0, recheck.changes + 1);
            }
            match recheck {
                _ if recheck.quiet_rounds == needed => confirmed.push(recheck.candidate),
                _ if recheck.changes > MOST_CHANGES => *unsettled += 1,
                _ => rechecks.push(recheck),
            }
        }
    }
    Ok(confirmed)
}

/// Reads what one side has for each candidate.
pub(crate) fn read_again(
    comparison: &mut Comparison,
    pairing: &Pairing,
    side: Side,
    candidates: &[&Candidate],
) -> Result<Vec<RowGroup>> {
    let lookup_values = lookup_values(pairing, candidates);
    let places: HashMap<_, _> = candidates.iter().map(|it| &it.identity[..]).zip(0..).collect();
    let mut groups = vec![RowGroup::default(); candidates.len()];
    let visit = &mut |HashedRow { identity, hash, row }: HashedRow| {
        if let Some(&place) = places.get(identity) {
            RowGroup::add(&mut groups[place], hash, row);
        }
        Ok(())
    };
    let mut sides = comparison.sides(pairing);
    match side {
        Side::Source => sides.source.scan(lookup_values.as_deref(), visit)?,
        Side::Target => sides.target.scan(lookup_values.as_deref(), visit)?,
    }
    Ok(groups)
}

fn lookup_values<'s>(pairing: &Pairing, candidates: &[&'s Candidate]) -> Option<Vec<&'s str>> {
    let column = pairing.lookup_column().filter(|_| pairing.nul.is_none())?;
    let value = |candidate: &&'s Candidate| {
        let (side, row) = candidate.sample();
        column.value(side, row)
    };
    Some(Vec::from_iter(candidates.iter().map(value).collect::<Option<BTreeSet<_>>>()?))
}
