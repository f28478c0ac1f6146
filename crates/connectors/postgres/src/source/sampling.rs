//! Asks what a table or partition holds, reading no more than its first rows.

use afterimage_model::Result;

use super::catalog::RELATION;
use super::catalog_snapshot::Xid;
use crate::wire::Connection;

/// A compaction keeps the order of rows, so the oldest come first.
const SAMPLE: u32 = 10_000;

pub(super) fn has_rows(sql: &mut Connection, oid: u32) -> Result<bool> {
    any_sampled(sql, oid, "")
}

/// Whether it has no row, not even one whose commit is in the log and cannot be seen yet.
pub(super) fn is_empty_and_idle(sql: &mut Connection, oid: u32) -> Result<bool> {
    let writers = sql.execute(&format!(
        "SELECT FROM pg_locks WHERE relation = {oid} AND mode = 'RowExclusiveLock'"
    ))?;
    Ok(writers.is_empty() && !has_rows(sql, oid)?)
}

/// Whether a row has survived from before `horizon`. `VACUUM FULL` and `CLUSTER` keep each row's
/// `xmin`; a truncate or an `ALTER` leaves none.
pub(super) fn has_rows_from_before(sql: &mut Connection, oid: u32, horizon: Xid) -> Result<bool> {
    any_sampled(sql, oid, &format!("WHERE age(made_by) > age('{horizon}'::xid)"))
}

/// Whether it was made by `PARTITION OF`, and so began empty. `ATTACH PARTITION` updates the catalog
/// row of every column, so that none is still from the command that made the system columns.
pub(super) fn was_created_as_partition(sql: &mut Connection, oid: u32) -> Result<bool> {
    let untouched = sql.execute(&format!(
        "SELECT FROM pg_attribute own JOIN pg_attribute system USING (attrelid)
         WHERE attrelid = {oid} AND own.attnum > 0 AND system.attnum = -1 AND own.attinhcount > 0
           AND own.xmin = system.xmin AND own.cmin = system.cmin LIMIT 1"
    ))?;
    Ok(!untouched.is_empty())
}

/// A grant on a partitioned table does not cover its partitions, which are then read through it.
fn any_sampled(sql: &mut Connection, oid: u32, test: &str) -> Result<bool> {
    let named = sql.execute(&format!(
        "SELECT CASE WHEN relispartition AND NOT (has_schema_privilege(relnamespace, 'USAGE')
                                                  AND has_table_privilege(oid, 'SELECT'))
                THEN format('%s WHERE %s', pg_partition_root(oid),
                            coalesce(pg_get_partition_constraintdef(oid), 'true'))
                ELSE CASE relkind WHEN 'p' THEN '' ELSE 'ONLY ' END || {RELATION} END
         FROM pg_class WHERE oid = {oid}"
    ))?;
    let Some(name) = named.first().map(|row| row.text(0)) else { return Ok(false) };
    let found = sql.execute(&format!(
        "SET LOCAL lock_timeout = '5s';
         SELECT FROM (SELECT xmin FROM {name} LIMIT {SAMPLE}) AS sample (made_by) {test} LIMIT 1"
    ));
    Ok(!found.map_err(super::scan::explain)?.is_empty())
}
