//! Lists what is never carried.

use afterimage_model::Result;
use afterimage_schema::{Omission, Schema};

use crate::wire::Connection;

/// What an extension brings comes with it.
const OMISSIONS: &str = r"
    WITH RECURSIVE relations AS (
        SELECT c.oid, c.tableoid AS catalog, relkind, relpersistence, relispartition, nspname || '.' || relname AS name
        FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace
        WHERE c.oid >= 16384 AND relpersistence <> 't'
    ), family (oid) AS (
        SELECT unnest($1::oid[]) UNION SELECT inhrelid FROM family JOIN pg_catalog.pg_inherits ON inhparent = oid
    ), carried AS (
        SELECT * FROM relations WHERE oid IN (TABLE family)
    ), listed (catalog, oid, label) AS (
        SELECT catalog, oid, CASE relkind WHEN 'v' THEN 'view ' WHEN 'm' THEN 'materialized view '
                                          ELSE 'foreign table ' END || name
        FROM relations WHERE relkind IN ('v', 'm', 'f')
        UNION ALL
        SELECT p.tableoid, p.oid, CASE prokind WHEN 'p' THEN 'procedure ' WHEN 'a' THEN 'aggregate '
                                               ELSE 'function ' END || nspname || '.' || proname
        FROM pg_catalog.pg_proc p JOIN pg_catalog.pg_namespace n ON n.oid = pronamespace
        WHERE p.oid >= 16384 AND proname NOT LIKE 'afterimage\_on\_update%'
        UNION ALL
        SELECT g.tableoid, g.oid, 'trigger ' || tgname || ' of ' || name
        FROM pg_catalog.pg_trigger g JOIN carried ON carried.oid = tgrelid
        WHERE NOT tgisinternal AND tgparentid = 0 AND tgname NOT LIKE 'afterimage\_on\_update%'
        UNION ALL
        SELECT p.tableoid, p.oid, 'policy ' || polname || ' of ' || name
        FROM pg_catalog.pg_policy p JOIN carried ON carried.oid = polrelid
        UNION ALL
        SELECT r.tableoid, r.oid, 'rule ' || rulename || ' of ' || name
        FROM pg_catalog.pg_rewrite r JOIN carried ON carried.oid = ev_class
        UNION ALL
        SELECT s.tableoid, s.oid, 'statistics ' || stxname || ' of ' || name
        FROM pg_catalog.pg_statistic_ext s JOIN carried ON carried.oid = stxrelid
        UNION ALL
        SELECT catalog, oid, 'unlogged table ' || name
        FROM relations WHERE relkind = 'r' AND relpersistence = 'u' AND oid NOT IN (TABLE family)
        UNION ALL
        SELECT catalog, oid, 'inheritance of ' || name
        FROM carried WHERE NOT relispartition AND oid IN (SELECT inhrelid FROM pg_catalog.pg_inherits)
        UNION ALL
        SELECT i.tableoid, i.oid, 'index ' || relname || ' that only the partition ' || name || ' has'
        FROM pg_catalog.pg_index JOIN carried ON carried.oid = indrelid AND carried.relispartition
        JOIN pg_catalog.pg_class i ON i.oid = indexrelid AND NOT i.relispartition
        UNION ALL
        SELECT k.tableoid, k.oid, 'constraint ' || conname || ' that only the partition ' || name || ' has'
        FROM pg_catalog.pg_constraint k JOIN carried ON carried.oid = conrelid AND relispartition
        WHERE contype IN ('c', 'f') AND conparentid = 0 AND coninhcount = 0
    )
    SELECT DISTINCT 'the ' || label FROM listed
    WHERE NOT EXISTS (SELECT FROM pg_catalog.pg_depend
                      WHERE (classid, objid) = (catalog, oid) AND deptype IN ('e', 'i'))";

/// `tables` is an array of OIDs.
pub(super) fn read(sql: &mut Connection, tables: &str, schema: &mut Schema) -> Result<()> {
    let rows = sql.query(OMISSIONS, &[tables])?;
    schema.omissions.extend(rows.iter().map(|row| Omission::new(row.text(0), "")));
    Ok(())
}
