//! Designs, creates and fills new tables.

use rand::RngExt;

use super::{columns, partitions, rows};
use crate::migrations::column_type::{ColumnType, UserTypes};
use crate::migrations::dialect::Dialect;
use crate::migrations::generator::{Generator, Repertoire, Step};
use crate::migrations::model::{Column, Method, Partition, Partitioning, Table};

/// There are few, so that a name is soon used again.
const NAMES: [&str; 7] = ["t1", "t2", "t3", "t4", "t5", "t6", "t7"];
const REFERENTIAL_ACTIONS: [&str; 2] = ["CASCADE", "SET NULL"];

#[derive(Clone, Copy)]
enum Shape {
    IntKey,
    TextKey,
    CompositeKey,
    Keyless,
    Partitioned,
    /// It has a foreign key.
    Child,
}

pub fn first_tables(generator: &mut Generator) -> Step {
    if generator.dialect == Dialect::Postgres {
        UserTypes::DEFINITIONS.into_iter().try_for_each(|sql| generator.run(sql))?;
    }
    create_and_fill(generator, Shape::IntKey)?;
    if generator.dialect != Dialect::Sqlite {
        create_and_fill(generator, Shape::Partitioned)?;
    }
    table(generator)?;
    table(generator)
}

pub fn table(generator: &mut Generator) -> Step {
    let mut shapes = vec![Shape::IntKey, Shape::TextKey, Shape::CompositeKey, Shape::Keyless];
    if generator.dialect != Dialect::Sqlite {
        shapes.push(Shape::Partitioned);
    }
    // A cascade is not logged, so it could justify a reload.
    if generator.dialect == Dialect::Mysql && generator.repertoire == Repertoire::Full {
        shapes.extend([Shape::Child; 2]);
    }
    let shape = generator.choose(&shapes)?;
    create_and_fill(generator, shape)
}

pub fn free_table_name(generator: &mut Generator) -> Step<String> {
    let taken: Vec<_> = generator.schema.tables.keys().cloned().collect();
    generator.free_name(&NAMES, &taken)
}

/// Creates the table, empty.
pub fn define(generator: &mut Generator, table: &Table) -> Step {
    let mut elements: Vec<_> = table.columns.iter().map(Column::definition).collect();
    if !table.key().is_empty() {
        elements.push(format!("PRIMARY KEY ({})", table.key().join(", ")));
    }
    for Column { name, parent, .. } in &table.columns {
        let Some(parent) = parent else { continue };
        let key = generator.schema.tables[parent].key().join(", ");
        let on_delete = generator.choose(&REFERENTIAL_ACTIONS)?;
        let on_update = generator.choose(&REFERENTIAL_ACTIONS)?;
        elements.push(format!(
            "FOREIGN KEY ({name}) REFERENCES {parent} ({key}) \
             ON DELETE {on_delete} ON UPDATE {on_update}"
        ));
    }
    let mut sql = format!("CREATE TABLE {} ({})", table.name, elements.join(", "));
    sql += &partitions::clause(generator, table);
    sql += &replica_identity(generator.dialect, table, &table.name);
    generator.run(sql)?;
    generator.schema.put(table);
    generator.schema.allow_reload(&table.name);
    Ok(())
}

/// What must follow the creation of `relation`, which is `table` or a partition of it. Without it,
/// PostgreSQL would refuse updates of a table with no key once that is published.
pub fn replica_identity(dialect: Dialect, table: &Table, relation: &str) -> String {
    if dialect == Dialect::Postgres && table.key().is_empty() {
        format!("; ALTER TABLE {relation} REPLICA IDENTITY FULL")
    } else {
        String::new()
    }
}

fn create_and_fill(generator: &mut Generator, shape: Shape) -> Step {
    let mut table = Table::new(free_table_name(generator)?, Vec::new());
    let id = Column::key("id", ColumnType::Int);
    match shape {
        Shape::IntKey => table.columns = vec![id],
        Shape::TextKey => table.columns = vec![Column::key("id", ColumnType::ShortVarchar)],
        Shape::CompositeKey => table.columns = vec![id, Column::key("a", ColumnType::ShortVarchar)],
        Shape::Keyless => table.columns = vec![Column::new("id", ColumnType::Int)],
        Shape::Partitioned => partition(generator, &mut table)?,
        Shape::Child => {
            let parent = generator.table(|_, table| can_be_parent(table))?.name;
            let reference = Column { parent: Some(parent), ..Column::new("a", ColumnType::Int) };
            table.columns = vec![id, reference];
        }
    }
    for _ in 0..generator.random.random_range(2..=3) {
        let column = columns::design(generator, &table)?;
        table.columns.push(Column { is_nullable: generator.chance(0.75), ..column });
    }
    define(generator, &table)?;
    let count = generator.random.random_range(6..=12);
    rows::insert_into(generator, &table, count)
}

fn can_be_parent(table: &Table) -> bool {
    let key: Vec<_> = table.columns.iter().filter(|it| it.is_key).map(|it| it.data_type).collect();
    key == [ColumnType::Int] && table.partitioning.is_none()
}

/// Gives a new table its first columns and partitions.
fn partition(generator: &mut Generator, table: &mut Table) -> Step {
    let method = generator.choose(&[Method::Range, Method::Range, Method::List])?;
    let data_type = generator.choose(&[ColumnType::Int, ColumnType::Date])?;
    table.columns = vec![Column { is_partition_key: true, ..Column::key("a", data_type) }];
    if method == Method::List || generator.chance(0.5) {
        table.columns.insert(0, Column::key("id", ColumnType::Int));
    }
    if generator.chance(0.15) {
        table.columns.iter_mut().for_each(|column| column.is_key = false);
    }
    let partition = |buckets| Partition { name: generator.fresh_name("p"), buckets };
    let partitions = [vec![0, 1], vec![2], vec![3]].map(partition).to_vec();
    table.partitioning = Some(Partitioning { method, partitions });
    Ok(())
}
