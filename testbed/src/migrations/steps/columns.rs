//! Adds, drops and renames columns.

use super::rows;
use crate::migrations::column_type::ColumnType;
use crate::migrations::dialect::Dialect;
use crate::migrations::generator::{Generator, Step};
use crate::migrations::model::{Column, Table};

/// There are few, so that a name is soon used again.
const NAMES: [&str; 7] = ["id", "a", "b", "c", "d", "e", "f"];

/// A nullable column that the table could be given.
pub fn design(generator: &mut Generator, table: &Table) -> Step<Column> {
    let name = generator.free_name(&NAMES, &table.column_names())?;
    Ok(Column::new(&name, generator.choose(ColumnType::choices(generator.dialect))?))
}

pub fn add(generator: &mut Generator) -> Step {
    let mut table = generator.table(|_, _| true)?;
    let column = design(generator, &table)?;
    add_with_any_default(generator, &mut table, column)
}

pub fn drop(generator: &mut Generator) -> Step {
    let (mut table, at) = droppable(generator)?;
    drop_at(generator, &mut table, at)
}

pub fn drop_and_add(generator: &mut Generator) -> Step {
    let (mut table, at) = droppable(generator)?;
    let column = Column::new(&table.columns[at].name, table.columns[at].data_type);
    drop_at(generator, &mut table, at)?;
    add_with_any_default(generator, &mut table, column)
}

pub fn rename(generator: &mut Generator) -> Step {
    let dialect = generator.dialect;
    let (mut table, at) = generator.table_and_column(|_, _, it| can_rename(dialect, it))?;
    let name = generator.free_name(&NAMES, &table.column_names())?;
    rename_at(generator, &mut table, at, &name)
}

pub fn swap_names(generator: &mut Generator) -> Step {
    let dialect = generator.dialect;
    let (mut table, first) = generator.table_and_column(|_, _, it| can_rename(dialect, it))?;
    let one = table.columns[first].name.clone();
    let second = generator.column(&table, |it| can_rename(dialect, it) && it.name != one)?;
    let other = table.columns[second].name.clone();
    if dialect == Dialect::Mysql && generator.chance(0.5) {
        let action = format!("RENAME COLUMN {one} TO {other}, RENAME COLUMN {other} TO {one}");
        (table.columns[first].name, table.columns[second].name) = (other, one);
        return generator.alter(&table, action);
    }
    let spare = generator.free_name(&NAMES, &table.column_names())?;
    rename_at(generator, &mut table, first, &spare)?;
    rename_at(generator, &mut table, second, &one)?;
    rename_at(generator, &mut table, first, &other)
}

/// Adds a column, fills it from an old one, drops that, and gives its name to the new one.
pub fn replace_by_backfill(generator: &mut Generator) -> Step {
    let (mut table, at) = droppable(generator)?;
    let old = table.columns[at].clone();
    let name = generator.free_name(&NAMES, &table.column_names())?;
    let data_type = old.data_type.widened().unwrap_or(old.data_type);
    let new = Column { is_random: old.is_random, ..Column::new(&name, data_type) };
    add_to(generator, &mut table, new, "")?;
    generator.run(format!("UPDATE {} SET {name} = {}", table.name, old.name))?;
    drop_at(generator, &mut table, at)?;
    let last = table.columns.len() - 1;
    rename_at(generator, &mut table, last, &old.name)
}

/// The column gets no default, a constant, or an expression that the server must evaluate.
fn add_with_any_default(generator: &mut Generator, table: &mut Table, mut column: Column) -> Step {
    let expressions: &[&str] = match generator.dialect {
        Dialect::Postgres => &["floor(random() * 1000)"],
        Dialect::Mysql => &["floor(rand() * 1000)", "6 * 7"],
        Dialect::Sqlite => &[],
    };
    if !expressions.is_empty() && generator.chance(0.25) {
        let default = format!(" DEFAULT ({})", generator.choose(expressions)?);
        let column = Column { data_type: ColumnType::Int, is_random: true, ..column };
        add_to(generator, table, column, &default)?;
        generator.schema.allow_reload(&table.name);
        return Ok(());
    }
    // MySQL allows a text column no literal default.
    let allows_literal =
        (generator.dialect, column.data_type) != (Dialect::Mysql, ColumnType::Text);
    if allows_literal && generator.chance(0.5) {
        column.is_nullable = generator.chance(0.6);
        let default = format!(" DEFAULT {}", rows::literal(generator, column.data_type));
        return add_to(generator, table, column, &default);
    }
    add_to(generator, table, column, "")
}

fn add_to(generator: &mut Generator, table: &mut Table, column: Column, default: &str) -> Step {
    let is_first = generator.dialect == Dialect::Mysql && generator.chance(0.2);
    let place = if is_first { " FIRST" } else { "" };
    let action = format!("ADD COLUMN {}{default}{place}", column.definition());
    let is_replacement = table.dropped_columns.contains(&column.name);
    table.columns.push(column);
    generator.alter(table, action)?;
    if is_replacement {
        generator.schema.allow_reload(&table.name);
    }
    Ok(())
}

/// SQLite refuses to drop an indexed column. It refuses a renamed one too until the pipeline has
/// made its triggers again, which would make the trial's statements depend on timing.
fn droppable(generator: &mut Generator) -> Step<(Table, usize)> {
    let is_sqlite = generator.dialect == Dialect::Sqlite;
    generator.table_and_column(|schema, table, column| {
        let is_held = is_sqlite && (column.is_indexed || column.is_renamed);
        let is_needed = column.is_key || schema.is_type_fixed(table, column);
        table.columns.len() > 2 && !is_held && !is_needed
    })
}

fn drop_at(generator: &mut Generator, table: &mut Table, at: usize) -> Step {
    let name = table.columns.remove(at).name;
    table.dropped_columns.insert(name.clone());
    generator.alter(table, format!("DROP COLUMN {name}"))
}

fn can_rename(dialect: Dialect, column: &Column) -> bool {
    dialect != Dialect::Mysql || !column.is_partition_key
}

fn rename_at(generator: &mut Generator, table: &mut Table, at: usize, name: &str) -> Step {
    let column = &mut table.columns[at];
    let action = format!("RENAME COLUMN {} TO {name}", column.name);
    (column.name, column.is_renamed) = (name.to_owned(), true);
    generator.alter(table, action)
}
