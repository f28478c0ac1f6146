//! Inserts, updates and deletes. They choose rows by ranges of values, as the model has no rows.

use rand::RngExt;

use crate::migrations::column_type::ColumnType;
use crate::migrations::generator::{Generator, Step};
use crate::migrations::model::{
    BUCKET_SIZE, Column, LISTED_PER_BUCKET, Method, NUMBERS, Partitioning, Schema, Table,
};

pub fn insert(generator: &mut Generator) -> Step {
    let table = generator.table(|_, _| true)?;
    let count = generator.random.random_range(1..=3);
    insert_into(generator, &table, count)
}

/// Some columns are left to their defaults, and a table with no key may get a row twice.
pub fn insert_into(generator: &mut Generator, table: &Table, count: usize) -> Step {
    let is_named =
        |(at, column): &(usize, &Column)| *at == 0 || !column.is_nullable || generator.chance(0.9);
    let columns: Vec<_> = table.columns.iter().enumerate().filter(is_named).collect();
    let mut rows = Vec::new();
    for _ in 0..count {
        let values: Vec<_> = columns.iter().map(|(_, it)| value(generator, table, it)).collect();
        let copies = if table.key().is_empty() && generator.chance(0.2) { 2 } else { 1 };
        rows.extend(vec![format!("({})", values.join(", ")); copies]);
    }
    let names: Vec<_> = columns.iter().map(|(_, column)| column.name.as_str()).collect();
    let (names, rows) = (names.join(", "), rows.join(", "));
    generator.run(format!("INSERT INTO {} ({names}) VALUES {rows}", table.name))
}

pub fn update(generator: &mut Generator) -> Step {
    let (table, at) = generator.table_and_column(|_, _, column| !column.is_key)?;
    let value = value(generator, &table, &table.columns[at]);
    assign(generator, &table, at, &value)
}

/// Gives some of the rows `value` in the column at this position.
pub fn assign(generator: &mut Generator, table: &Table, at: usize, value: &str) -> Step {
    let condition = some_rows(generator, table, NUMBERS / 3);
    let (table, column) = (&table.name, &table.columns[at].name);
    generator.run(format!("UPDATE {table} SET {column} = {value} WHERE {condition}"))
}

/// Shifts a range of keys, or gives one row a new key, which may move it to another partition.
pub fn update_key(generator: &mut Generator) -> Step {
    let (table, at) =
        generator.table_and_column(|_, _, it| it.is_key && it.data_type.is_ordered())?;
    let column = &table.columns[at];
    let (name, key) = (&table.name, &column.name);
    let can_shift = column.data_type == ColumnType::Int && !column.is_partition_key;
    let change = if can_shift && generator.chance(0.3) {
        format!("{key} + {NUMBERS} WHERE {}", in_range(generator, column, NUMBERS / 5))
    } else {
        let (value, found) =
            (value(generator, &table, column), some_value(generator, &table, column));
        // MySQL lets an update read its own table only through a derived table.
        format!("{value} WHERE {key} = (SELECT found FROM (SELECT {found} AS found) AS one)")
    };
    generator.run(format!("UPDATE {name} SET {key} = {change}"))?;
    note_cascades(&mut generator.schema, name);
    Ok(())
}

pub fn delete(generator: &mut Generator) -> Step {
    let table = generator.table(|_, _| true)?;
    let condition = some_rows(generator, &table, NUMBERS / 6);
    generator.run(format!("DELETE FROM {} WHERE {condition}", table.name))?;
    note_cascades(&mut generator.schema, &table.name);
    Ok(())
}

/// MySQL does not log what a foreign key does to the rows that refer to a changed one.
fn note_cascades(schema: &mut Schema, parent: &str) {
    for child in schema.children_of(parent) {
        schema.allow_reload(&child);
        note_cascades(schema, &child);
    }
}

/// A literal of the type that is not NULL.
pub fn literal(generator: &mut Generator, data_type: ColumnType) -> String {
    data_type.literal(generator.fresh_number(), &generator.schema.types)
}

/// An expression that the column's constraints and the table's partitions accept.
fn value(generator: &mut Generator, table: &Table, column: &Column) -> String {
    if let Some(parent) = &column.parent {
        let parent = generator.schema.tables[parent].clone();
        let key = parent.columns.iter().find(|it| it.is_key).expect("a parent keeps its key");
        some_value(generator, &parent, key)
    } else if let Some(partitioning) = &table.partitioning
        && column.is_partition_key
    {
        let number = number_in(generator, partitioning);
        column.data_type.literal(number, &generator.schema.types)
    } else if column.is_nullable && generator.chance(0.15) {
        "NULL".to_owned()
    } else if generator.chance(0.3) {
        column.data_type.wide_literal(generator.fresh_number(), &generator.schema.types)
    } else {
        literal(generator, column.data_type)
    }
}

fn number_in(generator: &mut Generator, partitioning: &Partitioning) -> u32 {
    let buckets = partitioning.buckets();
    loop {
        let number = generator.fresh_number();
        let (bucket, offset) = (number / BUCKET_SIZE, number % BUCKET_SIZE);
        if buckets.contains(&bucket) {
            return match partitioning.method {
                Method::Range => number,
                Method::List => bucket * BUCKET_SIZE + offset % LISTED_PER_BUCKET,
            };
        }
    }
}

/// A subquery for a value that the column holds, which is NULL if it finds none.
fn some_value(generator: &mut Generator, table: &Table, column: &Column) -> String {
    let number = generator.random.random_range(0..NUMBERS * 3 / 4);
    let least = column.data_type.literal(number, &generator.schema.types);
    format!("(SELECT min({0}) FROM {1} WHERE {0} >= {least})", column.name, table.name)
}

/// A condition that about `width` in [`NUMBERS`] rows meet.
fn some_rows(generator: &mut Generator, table: &Table, width: u32) -> String {
    match generator.column(table, |it| it.data_type.is_ordered() && !it.is_random) {
        Ok(at) => in_range(generator, &table.columns[at], width),
        Err(_) => "1 = 1".to_owned(),
    }
}

fn in_range(generator: &mut Generator, column: &Column, width: u32) -> String {
    let first = generator.random.random_range(0..NUMBERS - width);
    let [low, high] =
        [first, first + width].map(|it| column.data_type.literal(it, &generator.schema.types));
    format!("{} BETWEEN {low} AND {high}", column.name)
}
