//! Renames, replaces, empties and drops tables, and changes their keys.

use super::{columns, create, rows};
use crate::migrations::column_type::ColumnType;
use crate::migrations::dialect::Dialect;
use crate::migrations::generator::{Generator, Halt, Step};
use crate::migrations::model::{Column, Schema, Table};

const FEWEST_TABLES: usize = 2;
const MOST_KEY_COLUMNS: usize = 3;

pub fn drop(generator: &mut Generator) -> Step {
    let table = generator
        .table(|schema, it| schema.tables.len() > FEWEST_TABLES && !schema.is_parent(it))?;
    drop_named(generator, &table.name)
}

pub fn truncate(generator: &mut Generator) -> Step {
    let table = generator.table(|schema, table| !schema.is_parent(table))?;
    let verb = if generator.dialect == Dialect::Sqlite { "DELETE FROM" } else { "TRUNCATE TABLE" };
    generator.run(format!("{verb} {}", table.name))?;
    rows::insert_into(generator, &table, 5)
}

pub fn rename(generator: &mut Generator) -> Step {
    let (old, new) = (generator.table(|_, _| true)?.name, create::free_table_name(generator)?);
    rename_all(generator, &[(&old, &new)])
}

pub fn swap_names(generator: &mut Generator) -> Step {
    let one = generator.table(|_, _| true)?.name;
    let other = generator.table(|_, table| table.name != one)?.name;
    let spare = create::free_table_name(generator)?;
    rename_all(generator, &[(&one, &spare), (&other, &one), (&spare, &other)])
}

/// Fills a shadow table that has one more column, and swaps it in, as gh-ost does.
pub fn swap_in_shadow(generator: &mut Generator) -> Step {
    let table = generator.table(is_replaceable)?;
    let (name, columns) = (&table.name, table.column_names().join(", "));
    let (mut shadow, retired) = (table.plain_copy(format!("_{name}_gho")), format!("_{name}_del"));
    shadow.columns.push(columns::design(generator, &table)?);
    create::define(generator, &shadow)?;
    generator
        .run(format!("INSERT INTO {} ({columns}) SELECT {columns} FROM {name}", shadow.name))?;
    // The shadow misses this row, so a copy that misses the swap differs.
    rows::insert_into(generator, &table, 1)?;
    rename_all(generator, &[(name, &retired), (&shadow.name, name)])?;
    drop_named(generator, &retired)
}

pub fn rebuild_unchanged(generator: &mut Generator) -> Step {
    if generator.dialect != Dialect::Sqlite {
        return Err(Halt::NotApplicable);
    }
    let table = generator.table(|_, _| true)?;
    rebuild(generator, &table, &table.column_names())
}

/// Gives a SQLite table the definition in `table` by SQLite's own recipe: create, copy, drop and
/// rename. `values` has an expression over the old columns for each new one.
pub fn rebuild(generator: &mut Generator, table: &Table, values: &[String]) -> Step {
    let (name, new) = (&table.name, table.plain_copy(format!("new_{}", table.name)));
    let (columns, values) = (new.column_names().join(", "), values.join(", "));
    let recipe = |generator: &mut Generator| {
        create::define(generator, &new)?;
        generator
            .run(format!("INSERT INTO {} ({columns}) SELECT {values} FROM {name}", new.name))?;
        drop_named(generator, name)?;
        rename_all(generator, &[(&new.name, name)])
    };
    if generator.chance(0.8) { generator.atomically(recipe) } else { recipe(generator) }
}

/// Adds a column to the key, makes it the whole key, or leaves the table with none.
pub fn change_key(generator: &mut Generator) -> Step {
    let dialect = generator.dialect;
    let (mut table, at) = generator.table_and_column(|schema, table, column| {
        is_replaceable(schema, table) && can_join_key(dialect, column)
    })?;
    let old_length = table.key().len();
    if old_length == MOST_KEY_COLUMNS || generator.chance(0.5) {
        table.columns.iter_mut().for_each(|column| column.is_key = false);
    }
    if old_length == 0 || generator.chance(0.85) {
        let column = &mut table.columns[at];
        (column.is_key, column.is_nullable) = (true, false);
        generator.run(format!("DELETE FROM {} WHERE {} IS NULL", table.name, column.name))?;
    } else {
        table.columns.iter_mut().for_each(|column| column.is_key = false);
    }
    let (name, key) = (&table.name, table.key().join(", "));
    let add = (!key.is_empty()).then(|| format!("ADD PRIMARY KEY ({key})"));
    match dialect {
        Dialect::Postgres => generator.atomically(|generator| {
            if old_length > 0 {
                generator.run(format!(
                    "DO $$ BEGIN EXECUTE (SELECT 'ALTER TABLE {name} DROP CONSTRAINT ' || conname \
                     FROM pg_constraint WHERE conrelid = '{name}'::regclass AND contype = 'p'); END $$"
                ))?;
            }
            let keyed = add.map(|add| format!("{add}, REPLICA IDENTITY DEFAULT"));
            generator.alter(&table, keyed.as_deref().unwrap_or("REPLICA IDENTITY FULL"))
        })?,
        Dialect::Mysql => {
            let drop = (old_length > 0).then(|| "DROP PRIMARY KEY".to_owned());
            generator.alter(&table, drop.into_iter().chain(add).collect::<Vec<_>>().join(", "))?;
        }
        Dialect::Sqlite => rebuild(generator, &table, &table.column_names())?,
    }
    generator.schema.allow_reload(name);
    Ok(())
}

fn can_join_key(dialect: Dialect, column: &Column) -> bool {
    let is_indexable = match column.data_type {
        ColumnType::Composite => false,
        ColumnType::Text => dialect != Dialect::Mysql,
        _ => true,
    };
    is_indexable && !column.is_key && !column.is_random && column.parent.is_none()
}

fn is_replaceable(schema: &Schema, table: &Table) -> bool {
    table.partitioning.is_none() && !schema.is_parent(table)
}

fn drop_named(generator: &mut Generator, name: &str) -> Step {
    generator.run(format!("DROP TABLE {name}"))?;
    generator.schema.remove(name);
    Ok(())
}

/// Makes the renames in order, and commits them together.
fn rename_all(generator: &mut Generator, renames: &[(&str, &str)]) -> Step {
    if generator.dialect == Dialect::Mysql {
        let clauses: Vec<_> = renames.iter().map(|(old, new)| format!("{old} TO {new}")).collect();
        generator.run(format!("RENAME TABLE {}", clauses.join(", ")))?;
        renames.iter().for_each(|(old, new)| generator.schema.rename(old, new));
        return Ok(());
    }
    let one_by_one = |generator: &mut Generator| {
        for (old, new) in renames {
            generator.run(format!("ALTER TABLE {old} RENAME TO {new}"))?;
            generator.schema.rename(old, new);
        }
        Ok(())
    };
    if renames.len() > 1 { generator.atomically(one_by_one) } else { one_by_one(generator) }
}
