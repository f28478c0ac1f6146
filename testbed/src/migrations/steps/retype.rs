//! Changes a column's type, or whether it may be NULL.

use std::thread::sleep;
use std::time::Duration;

use super::{rows, tables};
use crate::migrations::column_type::ColumnType;
use crate::migrations::dialect::Dialect;
use crate::migrations::generator::{Generator, Halt, Step};
use crate::migrations::model::{Column, Table};

pub fn widen(generator: &mut Generator) -> Step {
    let dialect = generator.dialect;
    let wider = |column: &Column| {
        let is_indexed = column.is_key || column.is_indexed;
        // MySQL indexes only a prefix of a text column.
        let is_allowed =
            |it: &_| !(dialect == Dialect::Mysql && is_indexed && *it == ColumnType::Text);
        column.data_type.widened().filter(is_allowed)
    };
    let (mut table, at) = generator.table_and_column(|schema, table, column| {
        wider(column).is_some() && !schema.is_type_fixed(table, column)
    })?;
    let column = &mut table.columns[at];
    column.data_type = wider(column).ok_or(Halt::NotApplicable)?;
    let action = format!("ALTER COLUMN {} TYPE {}", column.name, column.data_type.sql());
    redefine(generator, &table, at, &action)
}

pub fn convert(generator: &mut Generator) -> Step {
    let dialect = generator.dialect;
    let (mut table, at) = generator.table_and_column(|schema, table, column| {
        !column.data_type.conversions(dialect).is_empty() && !schema.is_type_fixed(table, column)
    })?;
    let column = &mut table.columns[at];
    let (data_type, expression) = generator.choose(column.data_type.conversions(dialect))?;
    column.data_type = data_type;
    let (name, definition) = (column.name.clone(), column.definition());
    let expression = expression.replace('$', &name);
    match dialect {
        Dialect::Postgres => generator.alter(&table, using(&table.columns[at], &expression))?,
        Dialect::Mysql => {
            if expression != name {
                generator.run(format!("UPDATE {} SET {name} = {expression}", table.name))?;
            }
            generator.alter(&table, format!("MODIFY {definition}"))?;
        }
        Dialect::Sqlite => {
            let mut values = table.column_names();
            values[at] = expression;
            tables::rebuild(generator, &table, &values)?;
        }
    }
    generator.schema.allow_reload(&table.name);
    Ok(())
}

/// Rewrites a PostgreSQL table slowly, while later transactions begin and commit.
pub fn convert_slowly(generator: &mut Generator) -> Step {
    if generator.dialect != Dialect::Postgres {
        return Err(Halt::NotApplicable);
    }
    let (table, at) = generator.table_and_column(|schema, table, column| {
        column.data_type == ColumnType::Int && !schema.is_type_fixed(table, column)
    })?;
    let other = generator.table(|_, other| other.name != table.name)?;
    let column = &table.columns[at];
    let expression = format!("999 - {} + length(pg_sleep(0.025)::text)", column.name);
    let sql = format!("ALTER TABLE {} {}", table.name, using(column, &expression));
    generator.run_concurrently(sql, |generator| {
        (0..3).try_for_each(|_| {
            sleep(Duration::from_millis(20));
            generator.run("SELECT pg_current_xact_id()")?;
            rows::insert_into(generator, &other, 1)
        })
    })?;
    generator.schema.allow_reload(&table.name);
    Ok(())
}

/// Sets `NOT NULL` after filling the NULLs. Or drops it, writes NULLs, and may then set it again.
pub fn toggle_not_null(generator: &mut Generator) -> Step {
    let (mut table, at) = generator.table_and_column(|schema, table, column| {
        !column.is_key && !schema.is_type_fixed(table, column)
    })?;
    let name = table.columns[at].name.clone();
    if !table.columns[at].is_nullable {
        table.columns[at].is_nullable = true;
        redefine(generator, &table, at, &format!("ALTER COLUMN {name} DROP NOT NULL"))?;
        rows::assign(generator, &table, at, "NULL")?;
        if generator.chance(0.5) {
            return Ok(());
        }
    }
    let value = rows::literal(generator, table.columns[at].data_type);
    generator.run(format!("UPDATE {} SET {name} = {value} WHERE {name} IS NULL", table.name))?;
    table.columns[at].is_nullable = false;
    redefine(generator, &table, at, &format!("ALTER COLUMN {name} SET NOT NULL"))
}

/// Gives the column at this position the definition that it has in `table`, keeping its values.
fn redefine(generator: &mut Generator, table: &Table, at: usize, postgres_action: &str) -> Step {
    match generator.dialect {
        Dialect::Postgres => generator.alter(table, postgres_action),
        Dialect::Mysql => {
            generator.alter(table, format!("MODIFY {}", table.columns[at].definition()))
        }
        Dialect::Sqlite => tables::rebuild(generator, table, &table.column_names()),
    }
}

/// PostgreSQL does not apply `USING` to a default, so that is dropped.
fn using(column: &Column, expression: &str) -> String {
    let (name, data_type) = (&column.name, column.data_type.sql());
    format!(
        "ALTER COLUMN {name} DROP DEFAULT, ALTER COLUMN {name} TYPE {data_type} USING {expression}"
    )
}
