//! `--from` for a pipeline that has a checkpoint, which says where to resume.
//!
//! A `--from` that the pipeline has obeyed may stay on its command line. Any other is a request that
//! would go unmet, so it is refused.

use afterimage_model::{Error, Result};

use crate::{Bound, Key, KeyOwner, Start, Updates};

const OWNER: KeyOwner = KeyOwner { name: "the starting point", version: 1 };
/// The first run's `--from`, and then those of the latest reloads.
const OBEYED: Key<Vec<String>> = Key::new(OWNER, "from");
const MOST_REMEMBERED: usize = 16;

/// Returns the place that a reload is to read from, if that is not where the pipeline began.
pub fn check_from<'a>(start: &'a Start, updates: &mut Updates) -> Result<Option<&'a Bound>> {
    let (options, from) = (&start.options, start.options.from.to_string());
    if start.is_new {
        updates.extend([OBEYED.set(&vec![from])]);
        return Ok(None);
    }
    if !options.is_from_given {
        return Ok(None);
    }
    let reloads = options.reload.is_some();
    let Some(mut obeyed) = start.checkpoint.read(&OBEYED)?.filter(|it| !it.is_empty()) else {
        // The checkpoint is from a version that did not record it.
        if !reloads && !start.is_reconnection && options.from != Bound::Earliest {
            tracing::warn!(
                "--from is taken to be the first run's: the pipeline resumes from its checkpoint"
            );
        }
        return Ok(reloads.then_some(&options.from));
    };
    if !obeyed.contains(&from) {
        if !reloads {
            return Err(Error::usage(format!(
                "--from {from} cannot move the pipeline {}, which began at {} and has a checkpoint",
                options.name, obeyed[0]
            ))
            .fix("leave out --from to resume; to read from there, add --reload or use another --name"));
        }
        if obeyed.len() == MOST_REMEMBERED {
            obeyed.remove(1);
        }
        obeyed.push(from.clone());
        updates.extend([OBEYED.set(&obeyed)]);
    }
    Ok((reloads && obeyed[0] != from).then_some(&options.from))
}

/// Whether the pipeline is known to have begun with the first message that its source had.
pub fn began_at_head(start: &Start) -> Result<bool> {
    let first = start.checkpoint.read(&OBEYED)?.and_then(|obeyed| obeyed.into_iter().next());
    let first = first.or_else(|| start.is_new.then(|| start.options.from.to_string()));
    Ok(first == Some(Bound::Earliest.to_string()))
}
