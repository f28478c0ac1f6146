//! Weighs the changes to rows that the log is silent on: rewrites, and whole partitions.

use afterimage_model::Result;

use super::rows;
use super::sighting::{Attribute, Sighting, Xid};
use super::state::TableState;
use crate::wire::Connection;

pub(super) enum Finding {
    /// The target has what the source has.
    Harmless,
    /// The same rows are there, perhaps with other values.
    Rewritten,
    /// What the table did, such that only a new load can mend the target.
    Gap(&'static str),
}

/// What happened between `state.seen` and `now`, both of which the stream has reached. Every
/// transaction before `horizon` began while the table still had the files in `state.seen`.
pub(super) fn examine(
    sql: &mut Connection,
    state: &TableState,
    now: &Sighting,
    horizon: Option<Xid>,
) -> Result<Finding> {
    let seen = &state.seen;
    if state.filled.iter().any(|oid| !now.parts.contains_key(oid)) {
        return Ok(Finding::Gap("lost a partition that had rows"));
    }
    for (&oid, part) in &now.parts {
        match seen.parts.get(&oid) {
            Some(was) if was.attached_by != part.attached_by => {
                return Ok(Finding::Gap("had a partition detached for a time"));
            }
            None if rows::came_attached(sql, oid)? => {
                return Ok(Finding::Gap("gained a partition that had rows"));
            }
            _ => {}
        }
    }

    let is_touched = |attribute: &&Attribute| {
        seen.numbered(attribute.number).is_none_or(|was| was.changed_by != attribute.changed_by)
    };
    let touched: Vec<_> = now.attributes.iter().filter(is_touched).collect();
    let mut is_rewritten = false;
    for (oid, part) in now.leaves() {
        let is_partition = oid != state.oid;
        let is_suspect =
            if is_partition { state.filled.contains(&oid) } else { !touched.is_empty() };
        if !is_suspect
            || part.file == seen.file_of(oid)
            || Some(part.changed_by) == state.truncated_by
            || horizon.map_or(Ok(false), |horizon| rows::predate(sql, oid, part, horizon))?
        {
            continue;
        }
        if is_partition && !touched.iter().any(|column| column.changed_by == part.changed_by) {
            return Ok(Finding::Gap("may have had a partition truncated"));
        }
        is_rewritten |= rows::are_any(sql, oid)?;
    }

    // A key that was widened is taken to have kept its values, as nothing could mend them.
    let is_same_type =
        |column: &Attribute| seen.numbered(column.number).map(|was| was.ty) == Some(column.ty);
    let (keys, others): (Vec<_>, Vec<_>) =
        touched.into_iter().partition(|column| state.key.contains(&column.name));
    Ok(if is_rewritten && keys.into_iter().any(is_same_type) {
        Finding::Gap("was rewritten, perhaps with new keys")
    } else if !state.is_stale && (!is_rewritten || others.is_empty()) {
        Finding::Harmless
    } else if state.key.is_empty() {
        Finding::Gap("was rewritten, and has no key to send its rows again by")
    } else {
        Finding::Rewritten
    })
}
