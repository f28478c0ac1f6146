//! Deletes rows wholesale: all of a table's, or those that a reload has not noted. In a table that
//! keeps its past, it gives them an end stamp instead.
//!
//! The catalog is asked afresh each time, since a mistake here would go unnoticed.

use afterimage_model::{Error, Mode, Result};

use crate::binding::Binding;
use crate::condition::Condition;
use crate::marks::Marks;
use crate::{Database, Dialect, Statement, StoredTable};

/// `time` is the end stamp, for a table that has one. A log loses no row.
///
/// It does not use `TRUNCATE`, which shows an empty table to older snapshots and fails under
/// foreign keys.
pub(crate) fn remove<D: Database>(
    database: &mut D,
    binding: &Binding,
    rows: &Condition,
    time: Option<String>,
) -> Result<()> {
    if binding.mode() == Mode::Log {
        return Ok(());
    }
    check_row_security(database, &binding.stored)?;
    let mut rows = rows.clone();
    let statement = removal::<D::Dialect>(binding, &mut rows, time)?;
    database.execute(&statement, &rows.parameters).map(drop)
}

/// As [`remove`], for a reload, which must change no other table.
pub(crate) fn clear_for_reload<D: Database>(
    database: &mut D,
    binding: &Binding,
    rows: &Condition,
    time: Option<String>,
) -> Result<()> {
    if time.is_none() {
        check_clear(database, &binding.stored, rows)?;
    }
    remove(database, binding, rows, time)
}

fn removal<D: Dialect>(
    binding: &Binding,
    rows: &mut Condition,
    time: Option<String>,
) -> Result<Statement> {
    let relation = &binding.stored.relation;
    let verb = match binding.end().zip(time) {
        Some((end, time)) => {
            let time = rows.bind_owned::<D>(binding, end, &time)?;
            format!("UPDATE {relation} SET {} = {time}", D::quote(&binding.column(end).name))
        }
        None => format!("DELETE FROM {relation}"),
    };
    Ok(rows.statement(format!("{verb} WHERE {}", rows.sql)))
}

/// Refuses to clear a table for a reload if that would change another.
pub(crate) fn check_clear<D: Database>(
    database: &mut D,
    table: &StoredTable,
    rows: &Condition,
) -> Result<()> {
    let Some(child) = cascade(database, table, rows)? else { return Ok(()) };
    Err(Error::new(format!("this reload must empty it, which would change the rows of {child}"))
        .fix(format!("drop the foreign key of {child} for the reload; {AS_A_REPLICA}")))
}

pub(crate) const AS_A_REPLICA: &str =
    "or let the role write as a replica, as docs/privileges.md describes";

/// Deletes the rows that have not been noted, and returns their number.
pub(crate) fn sweep<D: Database>(
    database: &mut D,
    binding: &Binding,
    marks: &Marks,
    time: Option<String>,
) -> Result<u64> {
    let table = &binding.stored;
    let mut stale = Condition::of_slice::<D::Dialect>(binding, marks.slice.as_ref())?;
    stale.sql = format!("{} AND {}", stale.sql, marks.lacks::<D::Dialect>(binding));
    marks.check_key(binding)?;
    check_row_security(database, table)?;
    if time.is_none()
        && let Some(child) = cascade(database, table, &stale)?
    {
        return Err(Error::new(format!(
            "it has rows that the source lacks, and deleting them would change the rows of {child}"
        ))
        .fix(format!(
            "reload {child} together with it, or delete the rows there that refer to them; {AS_A_REPLICA}"
        )));
    }
    let delete = removal::<D::Dialect>(binding, &mut stale, time)?;
    database.execute_join(&delete, &stale.parameters).map_err(|error| marks.explain(error, binding))
}

/// Refuses a table in which a delete may pass over rows with no error.
pub(crate) fn check_row_security<D: Database>(database: &mut D, table: &StoredTable) -> Result<()> {
    database.row_security(&table.name)?.map_or(Ok(()), |remedy| {
        Err(Error::denied("row security at the target may keep its rows from being deleted")
            .fix(remedy))
    })
}

/// Another table whose rows would change, if these `rows` were deleted.
fn cascade<D: Database>(
    database: &mut D,
    table: &StoredTable,
    rows: &Condition,
) -> Result<Option<String>> {
    for referrer in database.referrers(&table.name)? {
        if referrer.cascades && referrer.table != table.name {
            let (relation, test, is_referred_to) = (&table.relation, &rows.sql, &referrer.test);
            let select = format!("SELECT 1 FROM {relation} WHERE {test} AND {is_referred_to}");
            let any_row = rows.statement(D::Dialect::limit(&select, 1));
            if database.execute_join(&any_row, &rows.parameters)? > 0 {
                return Ok(Some(referrer.table.to_string()));
            }
        }
    }
    Ok(None)
}
