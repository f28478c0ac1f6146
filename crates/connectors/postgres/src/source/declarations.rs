//! A table's [declarations](afterimage_model::declaration), for a target that asks for them.
//!
//! The types are the log's. It has no defaults, constraints or labels, so those are the catalog's
//! as it is now.

use afterimage_capture::SourceTable;
use afterimage_model::declaration::{ColumnDeclaration, Declared, System, TableDeclaration};
use afterimage_model::{Error, Remedy, Result, Table};

use super::catalog::oid_list;
use super::state::PostgresTable;
use crate::types::{FIRST_USER_OID, built_in};
use crate::wire::{Connection, TextRow, qualified};

pub(super) fn add(sql: &mut Connection, state: &PostgresTable, table: &mut Table) -> Result<()> {
    let list = |numbers: Vec<String>| format!("'{{{}}}'::int[]", numbers.join(","));
    let types = oid_list(state.columns.iter().map(|(_, ty)| ty.0));
    let modifiers = list(state.columns.iter().map(|(_, ty)| ty.1.to_string()).collect());
    let numbers = list(state.numbers().iter().map(i16::to_string).collect());
    // Each step takes off a domain or an array.
    let rows = sql.execute(&format!(
        "WITH RECURSIVE step (place, number, oid, modifier, is_array, is_domain, depth) AS (
             SELECT place, number, oid, modifier, false, false, 0
             FROM ROWS FROM (unnest({types}), unnest({modifiers}), unnest({numbers}))
                  WITH ORDINALITY AS c (oid, modifier, number, place)
             UNION ALL
             SELECT place, number, CASE typtype WHEN 'd' THEN typbasetype ELSE typelem END,
                    CASE WHEN typtype = 'd' AND typtypmod <> -1 THEN typtypmod ELSE modifier END,
                    is_array OR typtype <> 'd', typtype = 'd', depth + 1
             FROM step JOIN pg_type USING (oid)
             WHERE typtype = 'd' OR typinput = 'array_in'::regproc)
         SELECT DISTINCT ON (place) place, oid, modifier, typname, is_array, is_domain, typtype = 'e',
                (SELECT json_agg(enumlabel ORDER BY enumsortorder) FROM pg_enum WHERE enumtypid = t.oid),
                attnotnull,
                (SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef
                 WHERE (adrelid, adnum) = (attrelid, attnum) AND attgenerated = '')
         FROM step JOIN pg_type t USING (oid)
         LEFT JOIN pg_attribute ON (attrelid, attnum) = ({}::oid, number)
         ORDER BY place, depth DESC",
        state.oid
    ))?;
    for row in rows {
        let position = row.get::<usize>(0)? - 1;
        let (column, base) = (&mut table.columns[position], (row.get(1)?, row.get(2)?));
        // The catalog forgets a table or a column that has been dropped since.
        let was_required = || {
            let seen = state.number_of(&column.name).and_then(|it| state.seen.numbered(it));
            row.text(8).is_empty() && seen.is_some_and(|it| it.is_required)
        };
        column.declaration = Declared::new(ColumnDeclaration {
            element_type: built_in(base).0,
            length: base.1.try_into().ok(),
            labels: row.is_true(6).then(|| serde_json::from_str(row.text(7)).unwrap_or_default()),
            is_array: row.is_true(4),
            is_domain: row.is_true(5),
            is_user_defined: state.columns[position].1.0 >= FIRST_USER_OID,
            is_required: row.is_true(8) || was_required(),
            default: Some(row.text(9).to_owned()).filter(|it| !it.is_empty()),
            ..ColumnDeclaration::new(column.ty, row.text(3))
        });
    }
    let (database, key) = (sql.address().database.clone(), primary_key(sql, state)?);
    table.declaration = Declared::new(TableDeclaration { system: System::Postgres, database, key });
    Ok(())
}

/// Our own key is the replica identity, which may be another index or the whole row.
fn primary_key(sql: &mut Connection, state: &PostgresTable) -> Result<Vec<String>> {
    let rows = sql.query(
        "SELECT number, relreplident <> 'i' OR NOT EXISTS (
                    SELECT FROM pg_index i WHERE i.indrelid = c.oid AND i.indisreplident
                       AND number <> ALL ((i.indkey::int2[])[0:i.indnkeyatts - 1]))
         FROM pg_class c JOIN pg_index ON indrelid = c.oid AND indisprimary,
              unnest(indkey) WITH ORDINALITY AS k (number, place)
         WHERE c.oid = $1::oid AND place <= indnkeyatts ORDER BY place",
        &[&state.oid.to_string()],
    )?;
    if !rows.iter().all(|row| row.is_true(1)) {
        let statement =
            format!("ALTER TABLE {} REPLICA IDENTITY DEFAULT;", qualified(&state.name()));
        return Err(Error::new(
            "its messages' key is its primary key, which its replica identity leaves out of the log",
        )
        .fix(Remedy::sql_and(statement, "or leave it out with --tables")));
    }
    let name = |row: &TextRow| row.get(0).ok().and_then(|it| state.name_of(it)).cloned();
    let key = rows.iter().map(name).collect::<Option<Vec<_>>>().unwrap_or_default();
    // A key that has been changed since is not in the older changes.
    let is_logged = state.seen.key.as_ref().is_some_and(|it| it.logs_whole_rows)
        || key.iter().all(|column| state.key.contains(column));
    Ok(if is_logged { key } else { Vec::new() })
}
