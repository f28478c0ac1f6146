//! Classifies the changes to rows that the log does not report: rewrites, and whole partitions.

use afterimage_model::Result;

use super::catalog_snapshot::{Attribute, CatalogSnapshot, Xid};
use super::sampling;
use super::state::PostgresTable;
use crate::wire::Connection;

pub(super) enum UnloggedChange {
    /// The target has what the source has.
    None,
    /// The same rows are there, perhaps with other values.
    Rewritten,
    /// Only a reload can repair the target, for this reason.
    Gap(&'static str),
}

/// What happened between `state.seen` and `now`, both of which the stream has reached. Every
/// transaction before `horizon` began while the table still had the files in `state.seen`.
///
/// A part that has a new file was truncated, rewritten by an `ALTER`, or only compacted by
/// `VACUUM FULL` or `CLUSTER`. Compaction keeps each row's `xmin`, so a surviving old row shows
/// that nothing changed, and a truncate that the log reported is already applied. Otherwise an
/// `ALTER` that touched a column in the same transaction means a rewrite, which sending the rows
/// again repairs as long as their keys are the same.
pub(super) fn examine(
    sql: &mut Connection,
    state: &PostgresTable,
    now: &CatalogSnapshot,
    horizon: Option<Xid>,
) -> Result<UnloggedChange> {
    let seen = &state.seen;
    if state.filled.iter().any(|oid| !now.parts.contains_key(oid)) {
        return Ok(UnloggedChange::Gap("lost a partition that had rows"));
    }
    for (&oid, part) in &now.parts {
        match seen.parts.get(&oid) {
            Some(was) if was.attached_by != part.attached_by => {
                return Ok(UnloggedChange::Gap("had a partition detached for a time"));
            }
            None if sampling::had_rows_when_attached(sql, oid)? => {
                return Ok(UnloggedChange::Gap("gained a partition that had rows"));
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
            || horizon.map_or(Ok(false), |horizon| {
                sampling::has_rows_from_before(sql, oid, part, horizon)
            })?
        {
            continue;
        }
        if is_partition && !touched.iter().any(|column| column.changed_by == part.changed_by) {
            return Ok(UnloggedChange::Gap("may have had a partition truncated"));
        }
        is_rewritten |= sampling::has_rows(sql, oid)?;
    }

    // A key that was widened is taken to have kept its values, as nothing could repair them.
    let is_same_type =
        |column: &Attribute| seen.numbered(column.number).map(|was| was.ty) == Some(column.ty);
    let (keys, others): (Vec<_>, Vec<_>) =
        touched.into_iter().partition(|column| state.key.contains(&column.name));
    Ok(if is_rewritten && keys.into_iter().any(is_same_type) {
        UnloggedChange::Gap("was rewritten, perhaps with new keys")
    } else if !state.is_stale && (!is_rewritten || others.is_empty()) {
        UnloggedChange::None
    } else if state.key.is_empty() {
        UnloggedChange::Gap("was rewritten, and has no key to send its rows again by")
    } else {
        UnloggedChange::Rewritten
    })
}
