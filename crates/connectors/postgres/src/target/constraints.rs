//! Reads what may stand in the way of a reload or a delete: unique indexes, foreign keys and row
//! security.

use afterimage_model::{Remedy, Result, TableName};
use afterimage_sql::{Referrer, StoredTable, UniqueIndex};

use crate::wire::{Connection, TextRow, identifier, qualified};

/// A row for each part of each unique index that is in force: the index, whether it is deferred,
/// its `WHERE`, and the part.
const UNIQUE_PARTS: &str = "
    SELECT relname, NOT indimmediate, coalesce(pg_get_expr(indpred, indrelid), 'true'),
           pg_get_indexdef(indexrelid, part, false)
    FROM pg_catalog.pg_index JOIN pg_catalog.pg_class c ON c.oid = indexrelid,
         generate_series(1, indnkeyatts) part
    WHERE indrelid = $1::regclass AND indisunique AND indisready
      AND (indimmediate OR current_setting('session_replication_role') <> 'replica')
    ORDER BY relname, part";

/// A row for each column that a unique index reads, with whether it may be set to NULL.
const UNIQUE_COLUMNS: &str = "
    SELECT relname, attname,
           NOT attnotnull AND attnum = ANY (indkey) AND NOT EXISTS (
               SELECT FROM pg_catalog.pg_constraint
               WHERE confrelid = indrelid AND attnum = ANY (confkey))
    FROM pg_catalog.pg_index JOIN pg_catalog.pg_class c ON c.oid = indexrelid
    JOIN pg_catalog.pg_attribute ON attrelid = indrelid AND attnum > 0
    WHERE indrelid = $1::regclass AND indisunique
      AND (attnum = ANY (indkey) OR attnum IN (
               SELECT refobjsubid FROM pg_catalog.pg_depend
               WHERE (classid, objid, refobjid) = (c.tableoid, indexrelid, indrelid)))
    ORDER BY attnum";

/// The table that refers, whether a delete reaches it, and the test that joins the two. A foreign
/// key that refers to a table has a trigger there, and triggers have an index.
const REFERRERS: &str = "
    SELECT DISTINCT nspname, relname, confdeltype IN ('c', 'n', 'd'),
           (SELECT string_agg(format('afterimage_child.%I = %s.%I', theirs.attname, $2::text,
                                     ours.attname), ' AND ')
            FROM unnest(conkey, confkey) AS pair (child, parent)
            JOIN pg_catalog.pg_attribute theirs ON (theirs.attrelid, theirs.attnum) = (conrelid, child)
            JOIN pg_catalog.pg_attribute ours ON (ours.attrelid, ours.attnum) = (confrelid, parent))
    FROM pg_catalog.pg_trigger
    JOIN pg_catalog.pg_constraint k ON k.oid = tgconstraint AND confrelid = tgrelid
    JOIN pg_catalog.pg_class c ON c.oid = conrelid
    JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace
    WHERE tgrelid = ANY (ARRAY(SELECT $1::regclass::oid
                               UNION SELECT relid FROM pg_catalog.pg_partition_tree($1)))
      AND tgenabled IN ('A', CASE current_setting('session_replication_role')
                             WHEN 'replica' THEN 'R' ELSE 'O' END::\"char\")
    ORDER BY 1, 2";

/// A row, unless the policies for this role are sure to let it both see and delete every row.
const ROW_SECURITY: &str = "
    WITH policies AS (
        SELECT polcmd::text AS command, polpermissive AS permits,
               pg_get_expr(polqual, polrelid) AS test
        FROM pg_catalog.pg_policy
        WHERE polrelid = $1::regclass AND polcmd IN ('*', 'r', 'd') AND EXISTS (
            SELECT FROM unnest(polroles) role
            WHERE CASE role WHEN 0 THEN true ELSE pg_has_role(role, 'USAGE') END)
    )
    SELECT WHERE row_security_active($1::regclass) AND (
        EXISTS (SELECT FROM policies WHERE NOT permits AND test <> 'true')
        OR EXISTS (SELECT FROM unnest('{r,d}'::text[]) needed WHERE NOT EXISTS (
            SELECT FROM policies WHERE permits AND test = 'true' AND command IN ('*', needed))))";

const PRIMARY_KEY: &str = "
    SELECT conname FROM pg_catalog.pg_constraint WHERE conrelid = $1::regclass AND contype = 'p'";

/// The name of the table's primary key, if it has one.
pub(super) fn primary_key(connection: &mut Connection, name: &TableName) -> Result<Option<String>> {
    Ok(connection
        .query(PRIMARY_KEY, &[&qualified(name)])?
        .first()
        .map(|row| row.text(0).to_owned()))
}

/// Each part is worked out for the new row by selecting it from a row of the parameters, which
/// serves for expressions as well as columns.
pub(super) fn unique_indexes(
    connection: &mut Connection,
    table: &StoredTable,
) -> Result<Vec<UniqueIndex>> {
    let name = qualified(&table.name);
    let parts = connection.query(UNIQUE_PARTS, &[&name])?;
    let read = connection.query(UNIQUE_COLUMNS, &[&name])?;
    let position = |row: &TextRow| table.columns.iter().position(|it| it.name == row.text(1));
    let index = |parts: &[TextRow]| {
        let (name, condition) = (parts[0].text(0), parts[0].text(2));
        let read = read.iter().filter(|row| row.text(0) == name);
        let columns: Vec<_> = read.clone().map(position).collect::<Option<_>>()?;
        let values = columns.iter().zip(1..).map(|(&position, number)| {
            let column = &table.columns[position];
            format!("CAST(${number} AS {}) AS {}", column.unbounded, identifier(&column.name))
        });
        let new_row = format!("(SELECT {}) afterimage_new", Vec::from_iter(values).join(", "));
        let test =
            parts.iter().map(|row| row.text(3)).fold(format!("({condition})"), |test, part| {
                format!("{test} AND ({part}) = (SELECT {part} FROM {new_row} WHERE {condition})")
            });
        let clearable = read.filter(|row| row.is_true(2)).filter_map(position).collect();
        let (name, is_deferred) = (name.to_owned(), parts[0].is_true(1));
        Some(UniqueIndex { name, columns, test, clearable, is_deferred })
    };
    Ok(parts.chunk_by(|a, b| a.text(0) == b.text(0)).filter_map(index).collect())
}

pub(super) fn referrers(connection: &mut Connection, name: &TableName) -> Result<Vec<Referrer>> {
    let (name, referrer) = (qualified(name), |row: &TextRow| {
        let table = TableName::new(row.text(0), row.text(1));
        let (child, joins) = (qualified(&table), row.text(3));
        let test = format!("EXISTS (SELECT FROM {child} afterimage_child WHERE {joins})");
        Referrer { table, cascades: row.is_true(2), test }
    });
    Ok(connection.query(REFERRERS, &[&name, &name])?.iter().map(referrer).collect())
}

/// `role` is the session's, as SQL.
pub(super) fn row_security(
    connection: &mut Connection,
    name: &TableName,
    role: &str,
) -> Result<Option<Remedy>> {
    let table = qualified(name);
    let policy = format!("CREATE POLICY afterimage ON {table} TO {role} USING (true);");
    let advice =
        "at the target, where no restrictive policy may apply to the role; or give it BYPASSRLS";
    let hides_rows = !connection.query(ROW_SECURITY, &[&table])?.is_empty();
    Ok(hides_rows.then(|| Remedy::sql_and(policy, advice)))
}
