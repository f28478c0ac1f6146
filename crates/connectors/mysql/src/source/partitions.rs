//! Follows a table's partitions through the log, to know which rows a statement about one removes
//! or brings. The catalog could not say, since it has forgotten a partition that was dropped.

use afterimage_model::{Slice, SlicePart, Type};
use jiff::civil::{Date, DateTime, date};
use jiff::{Span, Timestamp, tz::TimeZone};

use super::state::MysqlTable;
use crate::kind::Kind;
use crate::syntax::{Bound, Constant, Partition, PartitionChange, Partitioning};

/// What a statement did to a table's rows. `None` stands for any of them.
pub(super) enum Effect {
    Nothing,
    Emptied(Slice),
    Changed(Option<Slice>),
    Gained(Option<Slice>),
}

/// Brings the table's partitions up to date.
pub(super) fn apply(table: &mut MysqlTable, change: &PartitionChange) -> Effect {
    let before = table.partitioning.take();
    let slice =
        |layout: &Option<Partitioning>, names: &[String]| slice(table, layout.as_ref()?, names);
    let replaced = |names: &[String], new: &[Partition]| {
        let mut layout = before.clone()?;
        let at = layout.partitions.iter().position(|it| names.contains(&it.name));
        layout.partitions.retain(|it| !names.contains(&it.name));
        let known = |new: &&Partition| layout.partitions.iter().any(|it| it.name == new.name);
        let new = Vec::from_iter(new.iter().filter(|it| !known(it)).cloned());
        let at = at.unwrap_or(layout.partitions.len());
        layout.partitions.splice(at..at, new);
        Some(layout)
    };
    let emptied = |names| match slice(&before, names) {
        Some((slice, true)) => Effect::Emptied(slice),
        wider => Effect::Changed(wider.map(|it| it.0)),
    };
    let (after, effect) = match change {
        // MariaDB leaves in the default partition the rows that the new one would hold.
        PartitionChange::Add(_)
            if before.iter().flat_map(|it| &it.partitions).any(|it| it.bound == Bound::Default) =>
        {
            (None, Effect::Nothing)
        }
        PartitionChange::Add(new) => (replaced(&[], new), Effect::Nothing),
        PartitionChange::Replace(layout) => (layout.clone(), Effect::Nothing),
        PartitionChange::Drop(names) => (replaced(names, &[]), emptied(names)),
        PartitionChange::Truncate(names) => (before.clone(), emptied(names)),
        PartitionChange::Exchange(name) => {
            let slice = slice(&before, std::slice::from_ref(name));
            (before.clone(), Effect::Changed(slice.map(|it| it.0)))
        }
        PartitionChange::Attach(new) => {
            let after = replaced(&[], std::slice::from_ref(new));
            let slice = slice(&after, std::slice::from_ref(&new.name));
            (after, Effect::Gained(slice.map(|it| it.0)))
        }
        // The server refuses to narrow a range, but drops the rows that no new list has.
        PartitionChange::Reorganize(names, new) => {
            let is_range =
                new.iter().any(|it| matches!(it.bound, Bound::LessThan(_) | Bound::Default));
            let effect = match is_range || keeps_values(before.as_ref(), names, new) {
                true => Effect::Nothing,
                false => Effect::Changed(slice(&before, names).map(|it| it.0)),
            };
            (replaced(names, new), effect)
        }
    };
    table.partitioning = after;
    effect
}

fn listed(partition: &Partition) -> &[Option<Constant>] {
    if let Bound::In(values) = &partition.bound { values } else { &[] }
}

fn keeps_values(layout: Option<&Partitioning>, names: &[String], new: &[Partition]) -> bool {
    layout.is_some_and(|layout| {
        let mut old = layout.partitions.iter().filter(|it| names.contains(&it.name));
        old.all(|old| {
            let is_kept = |value| new.iter().any(|it| listed(it).contains(value));
            old.bound != Bound::Default && listed(old).iter().all(is_kept)
        })
    })
}

/// A slice that holds all the rows of these partitions, and whether it holds no others.
fn slice(table: &MysqlTable, layout: &Partitioning, names: &[String]) -> Option<(Slice, bool)> {
    let column = &table.columns[table.position_of(&layout.column)?];
    let (ty, function) = (column.kind.ty(), layout.function.as_deref());
    let has_dates = column.kind.has_date();
    if !(ty.is_number() || has_dates)
        || matches!(column.kind, Kind::Year)
        || column.unusual_values.were_seen()
    {
        return None;
    }
    let (mut parts, mut is_exact) = (Vec::new(), true);
    let mut value = |constant: &Constant, margin: i64| {
        let (value, is_certain) = cell(ty, function, constant, margin)?;
        is_exact &= is_certain;
        Slice::can_bound(ty, &value).then_some(value)
    };
    for name in names {
        let at = layout.partitions.iter().position(|it| it.name == *name)?;
        match &layout.partitions[at].bound {
            Bound::LessThan(to) => {
                let from = match at.checked_sub(1).map(|at| &layout.partitions[at].bound) {
                    Some(Bound::LessThan(Some(from))) => Some(value(from, -1)?),
                    Some(_) => return None,
                    None => None,
                };
                parts.extend(from.is_none().then_some(SlicePart::Null));
                let to = if let Some(to) = to { Some(value(to, 1)?) } else { None };
                parts.push(SlicePart::Range(from, to));
            }
            // The zero date of another list may have been sent as NULL.
            Bound::In(values) if has_dates && values.contains(&None) => return None,
            Bound::In(values) if function.is_none() => {
                parts.extend(values.contains(&None).then_some(SlicePart::Null));
                let values = values.iter().flatten().map(|it| value(it, 0));
                parts.push(SlicePart::OneOf(values.collect::<Option<_>>()?));
            }
            Bound::In(_) | Bound::Default => return None,
        }
    }
    Some((Slice { column: column.name.clone(), parts }, is_exact))
}

/// The column's value at a bound, and whether that is certain. Otherwise it depends on a session's
/// time zone, and is moved a day in the direction of `margin`.
fn cell(
    ty: Type,
    function: Option<&str>,
    constant: &Constant,
    margin: i64,
) -> Option<(String, bool)> {
    const DAYS_TO_1970: i64 = 719_528;
    let (text, epoch) = (&constant.text, date(1970, 1, 1));
    let number = || text.parse::<i64>().ok();
    let written = || text.parse::<DateTime>().ok();
    let (time, is_certain) = match (function, constant.function.as_deref()) {
        (None, None) if ty.is_number() => {
            return Some((text.parse::<i128>().ok()?.to_string(), true));
        }
        (None, None) | (Some("to_seconds"), Some("to_seconds")) => (written()?, true),
        (Some("to_days"), Some("to_days")) => (written()?.date().into(), true),
        (Some("year"), None) => (Date::new(number()?.try_into().ok()?, 1, 1).ok()?.into(), true),
        (Some("to_days"), None) => {
            let days = Span::new().try_days(number()?.checked_sub(DAYS_TO_1970)?).ok()?;
            (epoch.checked_add(days).ok()?.into(), true)
        }
        (Some("to_seconds"), None) => {
            (in_utc(number()?.checked_sub(DAYS_TO_1970 * 86_400)?)?, true)
        }
        (Some("unix_timestamp"), None) => (in_utc(number()?)?, true),
        (Some("unix_timestamp"), Some("unix_timestamp")) => {
            (written()?.checked_add(Span::new().days(margin)).ok()?, false)
        }
        _ => return None,
    };
    let spelled = match ty {
        // The zero date may lie above such a bound.
        _ if time.year() < 1 => return None,
        Type::Date if time == time.start_of_day() => time.date().to_string(),
        Type::Timestamp(_) if time.subsec_nanosecond() == 0 => time.strftime("%F %T").to_string(),
        Type::TimestampTz(_) => time.strftime("%F %T+00").to_string(),
        _ => return None,
    };
    Some((spelled, is_certain))
}

fn in_utc(second: i64) -> Option<DateTime> {
    Some(TimeZone::UTC.to_datetime(Timestamp::from_second(second).ok()?))
}
