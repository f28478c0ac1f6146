//! Finds the partitions whose rows came or went unlogged, and the slice of the table that they hold.
//!
//! A partition that is dropped takes its bounds with it. So the slice is all that lies outside the
//! partitions that have stayed as they were.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use afterimage_capture::Doubt;
use afterimage_model::{Result, Slice, SlicePart, Table, Type};

use super::catalog_snapshot::{CatalogSnapshot, Xid};
use super::sampling;
use super::state::{Capture, PostgresTable};
use crate::wire::Connection;

const LOST: &str = "a partition that had rows was dropped or detached";
const GAINED: &str = "a partition was attached with rows";

/// A partition of the table itself, with its own partitions.
struct Branch {
    /// Itself and those below it.
    parts: BTreeSet<u32>,
    /// As the catalog prints it, such as `FOR VALUES FROM (1) TO (10)`.
    bound: String,
}

/// `refiled` are the leaves whose files were replaced by something other than a compaction, a
/// rewrite of the whole table or a logged truncate. It returns the leaves that may have gained rows.
pub(super) fn follow(
    sql: &mut Connection,
    table: &PostgresTable,
    definition: &Arc<Table>,
    now: &CatalogSnapshot,
    refiled: &[u32],
    capture: &mut Capture,
) -> Result<BTreeSet<u32>> {
    let (seen, filled) = (&table.seen, &table.filled);
    let has_lost = filled.iter().any(|oid| !now.parts.contains_key(oid));
    let (mut doubts, mut changed) = (Vec::new(), BTreeSet::new());
    let mut gainers = Vec::new();
    for (&oid, part) in now.parts.iter().filter(|(oid, _)| **oid != table.oid) {
        let was = seen.parts.get(&oid);
        let is_attached = match was {
            Some(was) => was.attached_by != part.attached_by,
            None => !sampling::was_created_as_partition(sql, oid)?,
        };
        let is_refiled = refiled.contains(&oid);
        if was.is_none() || is_attached || is_refiled {
            changed.insert(oid);
        }
        if is_attached && was.is_some() {
            doubts.push(Doubt::rows("a partition was detached for a time"));
            gainers.push(oid);
        } else if is_refiled && filled.contains(&oid) {
            doubts.push(Doubt::rows("a partition may have been truncated"));
        } else if is_attached && (filled.contains(&oid) || (part.file == 0 && !filled.is_empty())) {
            // It may also have been detached and attached again since its first change was sent.
            doubts.push(Doubt::rows("a partition was attached, perhaps with rows").remote());
            gainers.push(oid);
        } else if (is_attached || is_refiled) && sampling::has_rows(sql, oid)? {
            doubts.push(Doubt::values(GAINED));
            gainers.push(oid);
        }
    }
    if !has_lost && doubts.is_empty() {
        return Ok(BTreeSet::new());
    }

    let (column, branches) = read_branches(sql, table, now)?;
    let is_steady =
        |branch: &&Branch| branch.parts.is_disjoint(&changed) && branch.bound != "DEFAULT";
    let (steady, unsteady): (Vec<_>, Vec<_>) = branches.iter().partition(is_steady);
    // The rows of a branch that has lost one of its own partitions lie within its bounds.
    let is_shrunken = |branch: &&Branch| has_lost && sub_partitions_changed(branch, table, now);
    let (shrunken, steady): (Vec<_>, Vec<_>) = steady.into_iter().partition(is_shrunken);
    let slice = column.and_then(|number| {
        let column = definition.column(table.name_of(number)?)?;
        outside(&column.name, column.ty, steady.iter().map(|branch| branch.bound.as_str()))
    });
    let leaves = |branches: &[&Branch]| {
        let parts = branches.iter().flat_map(|branch| &branch.parts).copied();
        BTreeSet::from_iter(parts.filter(|oid| now.parts.get(oid).is_some_and(|it| it.file != 0)))
    };
    let inside = &leaves(&unsteady) | &leaves(&shrunken);

    if let Some(slice) = slice.as_ref().filter(|_| gainers.is_empty()) {
        // Reading the slice again is safer, where that is possible.
        let may_look = definition.key.is_empty() || !capture.heals();
        let mut is_empty = true;
        for &leaf in inside.intersection(filled) {
            is_empty = is_empty && may_look && sampling::is_empty_and_idle(sql, leaf)?;
        }
        if is_empty {
            let cause = if has_lost { LOST } else { "a partition was truncated" };
            capture.delete_slice(definition, slice.clone(), cause)?;
            return Ok(BTreeSet::new());
        }
    }
    for doubt in has_lost.then(|| Doubt::rows(LOST)).into_iter().chain(doubts) {
        capture.doubt(definition, doubt.within(slice.clone()))?;
    }
    let has_gained = |branch: &&Branch| gainers.iter().any(|oid| branch.parts.contains(oid));
    let mut gained = leaves(&Vec::from_iter(branches.iter().filter(has_gained)));
    gained.extend(gainers.into_iter().filter(|oid| now.parts[oid].file != 0));
    Ok(gained)
}

/// Whether a partition that has gone may have lain below this branch.
fn sub_partitions_changed(branch: &Branch, table: &PostgresTable, now: &CatalogSnapshot) -> bool {
    let is_partitioned = |oid: &u32| now.parts.get(oid).is_some_and(|part| part.file == 0);
    let may_be_below = |oid: &u32| match table.seen.parts.get(oid).map(|part| part.branch) {
        None | Some(0) => true,
        Some(top) => branch.parts.contains(&top),
    };
    let mut lost = table.filled.iter().filter(|oid| !now.parts.contains_key(oid));
    branch.parts.iter().any(is_partitioned) && lost.any(may_be_below)
}

/// The number of the one column that the table is partitioned by, if equal text is the same text
/// there, and the branches that are still as `now` shows them.
fn read_branches(
    sql: &mut Connection,
    table: &PostgresTable,
    now: &CatalogSnapshot,
) -> Result<(Option<i16>, Vec<Branch>)> {
    let oid = table.oid;
    let column = sql.execute(&format!(
        "SELECT partattrs[0] FROM pg_partitioned_table p
         WHERE partrelid = {oid} AND partnatts = 1 AND partstrat <> 'h'
           AND NOT EXISTS (SELECT FROM pg_collation WHERE oid = partcollation[0] AND NOT collisdeterministic)
           AND EXISTS (SELECT FROM pg_opclass WHERE oid = partclass[0] AND opcdefault
                       AND opcnamespace = 'pg_catalog'::regnamespace AND opcname <> 'bpchar_ops'
                       AND opcname <> 'record_ops')"
    ))?;
    let mut bounds = BTreeMap::<u32, (Xid, String)>::new();
    for row in sql.execute(&format!(
        "SELECT inhrelid, i.xmin, pg_get_expr(relpartbound, 0)
         FROM pg_inherits i JOIN pg_class c ON c.oid = inhrelid WHERE inhparent = {oid}"
    ))? {
        bounds.insert(row.get(0)?, (row.get(1)?, row.text(2).to_owned()));
    }
    let mut parts = BTreeMap::<u32, BTreeSet<u32>>::new();
    for (&part, _) in now.parts.iter().filter(|(part, _)| **part != oid) {
        parts.entry(now.parts[&part].branch).or_default().insert(part);
    }
    let branch = |(top, parts): (u32, _)| {
        let attached_by = now.parts.get(&top).map(|part| part.attached_by);
        let bound = bounds.remove(&top).filter(|(by, _)| Some(*by) == attached_by);
        // One that has changed since is no more steady than the default partition.
        Branch { parts, bound: bound.map_or_else(|| "DEFAULT".to_owned(), |(_, bound)| bound) }
    };
    let column = column.first().map(|row| row.get(0)).transpose()?;
    Ok((column, parts.into_iter().map(branch).collect()))
}

/// The rows that lie in none of these bounds, if a slice can say that.
fn outside<'a>(column: &str, ty: Type, bounds: impl Iterator<Item = &'a str>) -> Option<Slice> {
    let (mut ranges, mut listed) = (Vec::new(), Vec::new());
    for bound in bounds {
        if let Some(list) = bound.strip_prefix("FOR VALUES IN (") {
            listed.extend(literals(list));
            continue;
        }
        let (from, to) = bound.strip_prefix("FOR VALUES FROM (")?.split_once(") TO (")?;
        ranges.push((literals(from).pop()?, literals(to).pop()?));
    }
    if listed.is_empty() {
        let mut values = ranges.iter().flat_map(|(from, to)| from.iter().chain(to));
        let is_portable = values.all(|value| Slice::can_bound(ty, value));
        return is_portable.then(|| Slice::outside(column, ty, ranges));
    }
    let null = (!listed.contains(&None)).then_some(SlicePart::Null);
    let values = Vec::from_iter(listed.into_iter().flatten());
    values.iter().all(|value| Slice::can_list(ty, value)).then(|| {
        let parts = null.into_iter().chain([SlicePart::NoneOf(values)]).collect();
        Slice { column: column.to_owned(), parts }
    })
}

/// The values of a list such as `'it''s', 7, NULL)`. `NULL`, `MINVALUE` and `MAXVALUE` are `None`.
fn literals(mut list: &str) -> Vec<Option<String>> {
    let mut values = Vec::new();
    while !list.is_empty() {
        let mut is_quoted = false;
        let end = list.find(|character| {
            is_quoted ^= character == '\'';
            !is_quoted && matches!(character, ',' | ')')
        });
        let (value, rest) = list.split_at(end.unwrap_or(list.len()));
        values.push(match value.strip_prefix('\'').and_then(|it| it.strip_suffix('\'')) {
            Some(text) => Some(text.replace("''", "'")),
            None if matches!(value, "NULL" | "MINVALUE" | "MAXVALUE") => None,
            None => Some(value.to_owned()),
        });
        list = rest.trim_start_matches([',', ')', ' ']);
    }
    values
}

#[cfg(test)]
mod tests {
    use super::*;

    fn test(ty: Type, bounds: &[&str]) -> Option<String> {
        Some(outside("n", ty, bounds.iter().copied())?.test("n", |value| format!("<{value}>")))
    }

    #[test]
    fn bounds_are_read_as_the_catalog_prints_them() {
        let ranges = ["FOR VALUES FROM ('-5') TO (10)", "FOR VALUES FROM (20) TO (MAXVALUE)"];
        let expected = "(n IS NULL OR n < <-5> OR n >= <10> AND n < <20>)";
        assert_eq!(test(Type::Integer, &ranges).as_deref(), Some(expected));
        let lists = ["FOR VALUES IN ('it''s, (so)', NULL)", "FOR VALUES IN ('', 'NULL')"];
        let expected = "(n NOT IN (<it's, (so)>, <>, <NULL>))";
        assert_eq!(test(Type::Text(None), &lists).as_deref(), Some(expected));
    }

    #[test]
    fn a_range_of_text_depends_on_its_collation_and_makes_no_slice() {
        assert_eq!(test(Type::Text(None), &["FOR VALUES FROM ('a') TO ('n')"]), None);
    }
}
