//! Gives columns the rules of their domains, for a target that has no such types.

use afterimage_model::{Result, TableName};
use afterimage_schema::{Check, Expression, Schema, Syntax};

use super::tables::json_list;
use crate::wire::Connection;

/// What a check calls the column.
const VALUE: &str = "VALUE";

/// A row for each domain of each column, the outermost first, and for an enum that lies under those.
const DOMAINS: &str = "
    WITH RECURSIVE layer (relation, name, type, depth) AS (
        SELECT attrelid, attname, atttypid, 0
        FROM pg_catalog.pg_attribute JOIN pg_catalog.pg_type t ON t.oid = atttypid AND typtype = 'd'
        WHERE attrelid >= 16384 AND attnum > 0 AND NOT attisdropped
        UNION ALL
        SELECT relation, name, typbasetype, depth + 1
        FROM layer JOIN pg_catalog.pg_type t ON t.oid = type AND typtype = 'd')
    SELECT nspname, relname, name, typnotnull, pg_get_expr(typdefaultbin, 0),
           (SELECT json_agg(ARRAY[conname::text, pg_get_expr(conbin, 0)] ORDER BY conname)
            FROM pg_catalog.pg_constraint WHERE contypid = type AND contype = 'c'),
           (SELECT json_agg(enumlabel ORDER BY enumsortorder) FROM pg_catalog.pg_enum WHERE enumtypid = type)
    FROM layer JOIN pg_catalog.pg_type t ON t.oid = type
    JOIN pg_catalog.pg_class c ON c.oid = relation JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace
    ORDER BY relation, name, depth";

pub(super) fn spell_out(sql: &mut Connection, schema: &mut Schema) -> Result<()> {
    for row in sql.query(DOMAINS, &[])? {
        let (table, name) = (TableName::new(row.text(0), row.text(1)), row.text(2));
        let Some(table) = schema.tables.iter_mut().find(|it| it.name == table) else { continue };
        let Some(column) = table.columns.iter_mut().find(|it| it.column.name == name) else {
            continue;
        };
        column.column.nullable &= !row.is_true(3);
        column.labels.extend(json_list::<String>(&row, 6)?);
        let default = row.0[4].as_deref().map(|text| Expression::read(text, Syntax::Postgres, &[]));
        column.default = column.default.take().or(default);
        for (check, text) in json_list::<(String, String)>(&row, 5)? {
            // Within a domain of a domain, the value is cast to the type that lies under both.
            let text = text.replace(&format!("({VALUE})::{}", column.column.ty), VALUE);
            let mut expression = Expression::read(&text, Syntax::Postgres, &[VALUE.to_owned()]);
            expression
                .term
                .iter_mut()
                .for_each(|term| term.rename_columns(&|it| name.clone_into(it)));
            expression.columns = vec![name.to_owned()];
            let name = format!("{}_{name}_{check}", table.name.table);
            table.checks.push(Check { name, expression, is_validated: true });
        }
    }
    Ok(())
}
