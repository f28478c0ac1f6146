//! Tells a real difference from a change that is on its way.
//!
//! Each round waits until the pipeline has delivered all that the source had committed, reads the
//! suspects at the target, and then at the source. A target that has what the source had before
//! or after is cleared. If the source had the same both times, the target should have had it too,
//! unless the row changed and changed back. So a verdict takes several such rounds in a row.

use std::collections::{BTreeSet, HashMap};

use afterimage_model::Result;

use crate::Comparison;
use crate::pairing::Pairing;
use crate::sides::{Side, Sighting};
use crate::suspects::{Holding, Suspect};

const QUIET_ROUNDS: u32 = 8;
/// Where each round takes a whole table's reading, or a fixed wait.
const SLOW_QUIET_ROUNDS: u32 = 4;
/// A row that changes in more rounds than this is given up on.
const MOST_CHANGES: u32 = 5;

struct Case {
    suspect: Suspect,
    quiet_rounds: u32,
    changes: u32,
}

/// Returns the suspects that do differ, and adds to `unsettled` those that never stood still.
pub(crate) fn hold(
    comparison: &mut Comparison,
    pairing: &Pairing,
    suspects: Vec<Suspect>,
    unsettled: &mut u64,
) -> Result<Vec<Suspect>> {
    if comparison.flight.is_still() {
        return Ok(suspects);
    }
    let is_quick = pairing.landmark().is_some() && comparison.flight.is_followed();
    let needed = if is_quick { QUIET_ROUNDS } else { SLOW_QUIET_ROUNDS };
    let open = |suspect| Case { suspect, quiet_rounds: 0, changes: 0 };
    let (mut cases, mut guilty) = (Vec::from_iter(suspects.into_iter().map(open)), Vec::new());
    while !cases.is_empty() {
        comparison.flight.wait(&mut *comparison.source, &mut *comparison.target)?;
        let suspects: Vec<_> = cases.iter().map(|case| &case.suspect).collect();
        let at_target = read_again(comparison, pairing, Side::Target, &suspects)?;
        let at_source = read_again(comparison, pairing, Side::Source, &suspects)?;
        let readings = at_source.into_iter().zip(at_target);
        for (mut case, (source, target)) in std::mem::take(&mut cases).into_iter().zip(readings) {
            let suspect = &mut case.suspect;
            if target == suspect.source || target == source {
                continue;
            } else if source == suspect.source && target == suspect.target {
                case.quiet_rounds += 1;
            } else {
                (suspect.source, suspect.target) = (source, target);
                (case.quiet_rounds, case.changes) = (0, case.changes + 1);
            }
            match case {
                _ if case.quiet_rounds == needed => guilty.push(case.suspect),
                _ if case.changes > MOST_CHANGES => *unsettled += 1,
                _ => cases.push(case),
            }
        }
    }
    Ok(guilty)
}

/// What one side has now for each suspect.
pub(crate) fn read_again(
    comparison: &mut Comparison,
    pairing: &Pairing,
    side: Side,
    suspects: &[&Suspect],
) -> Result<Vec<Holding>> {
    let landmarks = landmarks(pairing, suspects);
    let places: HashMap<_, _> = suspects.iter().map(|it| &it.identity[..]).zip(0..).collect();
    let mut holdings = vec![Holding::default(); suspects.len()];
    let visit = &mut |Sighting { identity, hash, row }: Sighting| {
        if let Some(&place) = places.get(identity) {
            Holding::add(&mut holdings[place], hash, row);
        }
        Ok(())
    };
    let mut sides = comparison.sides(pairing);
    match side {
        Side::Source => sides.source.scan(landmarks.as_deref(), visit)?,
        Side::Target => sides.target.scan(landmarks.as_deref(), visit)?,
    }
    Ok(holdings)
}

fn landmarks<'s>(pairing: &Pairing, suspects: &[&'s Suspect]) -> Option<Vec<&'s str>> {
    let column = pairing.landmark().filter(|_| pairing.nul.is_none())?;
    let value = |suspect: &&'s Suspect| {
        let (side, row) = suspect.sample();
        column.value(side, row)
    };
    Some(Vec::from_iter(suspects.iter().map(value).collect::<Option<BTreeSet<_>>>()?))
}
