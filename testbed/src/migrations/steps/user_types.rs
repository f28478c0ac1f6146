//! Alters PostgreSQL's enum and composite type. That can change how a value is printed, with no
//! change to any table.

use rand::RngExt;

use crate::migrations::column_type::ColumnType;
use crate::migrations::generator::{Generator, Halt, Step};

const LABELS: [&str; 5] = ["red", "green", "blue", "black", "white"];

pub fn add_label(generator: &mut Generator) -> Step {
    // A new label cannot be used before its transaction commits.
    if generator.is_in_transaction() {
        return Err(Halt::NotApplicable);
    }
    let label = free_label(generator)?;
    generator.run(format!("ALTER TYPE colour ADD VALUE '{label}'"))?;
    generator.schema.types.labels.push(label);
    Ok(())
}

pub fn rename_label(generator: &mut Generator) -> Step {
    let new = free_label(generator)?;
    let at = generator.random.random_range(0..generator.schema.types.labels.len());
    let old = &generator.schema.types.labels[at];
    generator.run(format!("ALTER TYPE colour RENAME VALUE '{old}' TO '{new}'"))?;
    generator.schema.types.labels[at] = new;
    allow_reloads(generator, ColumnType::Enum);
    Ok(())
}

pub fn add_attribute(generator: &mut Generator) -> Step {
    ensure_used(generator, ColumnType::Composite)?;
    let count = generator.schema.types.attributes + 1;
    generator.run(format!("ALTER TYPE size ADD ATTRIBUTE x{count} integer"))?;
    generator.schema.types.attributes = count;
    allow_reloads(generator, ColumnType::Composite);
    Ok(())
}

fn free_label(generator: &mut Generator) -> Step<String> {
    ensure_used(generator, ColumnType::Enum)?;
    let taken = generator.schema.types.labels.clone();
    generator.free_name(&LABELS, &taken)
}

fn ensure_used(generator: &mut Generator, data_type: ColumnType) -> Step {
    generator.table_and_column(|_, _, column| column.data_type == data_type).map(drop)
}

fn allow_reloads(generator: &mut Generator, data_type: ColumnType) {
    for table in generator.schema.tables_with(|column| column.data_type == data_type) {
        generator.schema.allow_reload(&table);
    }
}
