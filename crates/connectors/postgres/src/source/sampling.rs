//! Samples the first rows of a table or partition, whose `xmin` shows when they were written.

use afterimage_model::Result;

use super::catalog_snapshot::{Part, Xid};
use crate::wire::Connection;

/// A rewrite keeps the order of rows, so the oldest come first.
const SAMPLE: u32 = 10_000;

pub(super) fn has_rows(sql: &mut Connection, oid: u32) -> Result<bool> {
    any_sampled(sql, oid, "")
}

/// Whether a row has survived from before `horizon`, and so from before the part's present file.
/// `VACUUM FULL` and `CLUSTER` keep each row's `xmin`; a truncate or an `ALTER` leaves none.
pub(super) fn has_rows_from_before(
    sql: &mut Connection,
    oid: u32,
    part: &Part,
    horizon: Xid,
) -> Result<bool> {
    let newest = format!("greatest(age('{horizon}'::xid), age('{}'::xid))", part.changed_by);
    any_sampled(sql, oid, &format!("WHERE age(made_by) > {newest}"))
}

/// Whether a partition had rows when it was attached, which the log never sent.
pub(super) fn had_rows_when_attached(sql: &mut Connection, oid: u32) -> Result<bool> {
    // A table's row type is made with it, so `t.xmin` is the transaction that created it.
    let test = format!(
        ", pg_inherits i JOIN pg_type t ON typrelid = inhrelid WHERE inhrelid = {oid} AND
         CASE WHEN made_by = i.xmin THEN made_at::text::bigint < i.cmin::text::bigint
              ELSE t.xmin <> i.xmin AND age(made_by) NOT BETWEEN 0 AND age(i.xmin) END"
    );
    any_sampled(sql, oid, &test)
}

fn any_sampled(sql: &mut Connection, oid: u32, test: &str) -> Result<bool> {
    let named = sql.execute(&format!(
        "SELECT CASE relkind WHEN 'p' THEN '' ELSE 'ONLY ' END || oid::regclass
         FROM pg_class WHERE oid = {oid}"
    ))?;
    let Some(name) = named.first().map(|row| row.text(0)) else { return Ok(false) };
    let found = sql.execute(&format!(
        "SET LOCAL lock_timeout = '5s';
         SELECT FROM (SELECT xmin, cmin FROM {name} LIMIT {SAMPLE}) AS sample (made_by, made_at)
         {test} LIMIT 1"
    ))?;
    Ok(!found.is_empty())
}
