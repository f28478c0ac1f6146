//! Maintains the partitions of PostgreSQL's and MySQL's tables.
//!
//! Attaching and detaching use MariaDB's `CONVERT`, which MySQL itself refuses.

use rand::RngExt;

use super::{create, rows};
use crate::migrations::dialect::Dialect;
use crate::migrations::generator::{Generator, Halt, Step};
use crate::migrations::model::{
    BUCKET_SIZE, BUCKETS, LISTED_PER_BUCKET, Method, Partition, Partitioning, Table,
};

/// What follows the columns in `CREATE TABLE`. On PostgreSQL it includes further statements.
pub fn clause(generator: &Generator, table: &Table) -> String {
    let Some(Partitioning { method, partitions }) = &table.partitioning else {
        return String::new();
    };
    let method = if *method == Method::Range { "RANGE" } else { "LIST" };
    let key = &table.partition_key().name;
    let definitions: Vec<_> =
        partitions.iter().map(|it| definition(generator, table, it)).collect();
    if generator.dialect == Dialect::Postgres {
        format!(" PARTITION BY {method} ({key}); {}", definitions.join("; "))
    } else {
        format!(" PARTITION BY {method} COLUMNS ({key}) ({})", definitions.join(", "))
    }
}

pub fn add(generator: &mut Generator) -> Step {
    let (table, partition) = with_new_partition(generator)?;
    let definition = definition(generator, &table, &partition);
    if generator.dialect == Dialect::Postgres {
        generator.run(definition)?;
        generator.schema.put(&table);
    } else {
        generator.alter(&table, format!("ADD PARTITION ({definition})"))?;
    }
    fill(generator, &table, &partition, &table.name)
}

/// Makes a table, fills it, and turns it into a partition.
pub fn attach(generator: &mut Generator) -> Step {
    let (table, partition) = with_new_partition(generator)?;
    stage(generator, &table, &partition, &partition.name)?;
    attach_staged(generator, &table, &partition)
}

pub fn detach(generator: &mut Generator) -> Step {
    let (table, partition) = without_a_partition(generator)?;
    detach_from(generator, &table, &partition)
}

pub fn drop(generator: &mut Generator) -> Step {
    let (table, Partition { name, .. }) = without_a_partition(generator)?;
    if generator.dialect == Dialect::Postgres {
        generator.run(format!("DROP TABLE {name}"))?;
        generator.schema.put(&table);
    } else {
        generator.alter(&table, format!("DROP PARTITION {name}"))?;
    }
    generator.schema.allow_reload(&table.name);
    Ok(())
}

pub fn truncate(generator: &mut Generator) -> Step {
    let mut table = partitioned_table(generator)?;
    let partition = generator.choose(partitions_of(&mut table))?;
    if generator.dialect == Dialect::Postgres {
        generator.run(format!("TRUNCATE TABLE {}", partition.name))?;
    } else {
        generator.alter(&table, format!("TRUNCATE PARTITION {}", partition.name))?;
    }
    generator.schema.allow_reload(&table.name);
    if generator.chance(0.5) { fill(generator, &table, &partition, &table.name) } else { Ok(()) }
}

/// Splits one of MySQL's partitions, or merges two. No row changes.
pub fn reorganize(generator: &mut Generator) -> Step {
    if generator.dialect != Dialect::Mysql {
        return Err(Halt::NotApplicable);
    }
    let mut table = partitioned_table(generator)?;
    let partitions = partitions_of(&mut table);
    let at = generator.random.random_range(0..partitions.len());
    let (replaced, groups) = match (&partitions[at].buckets[..], partitions.get(at + 1)) {
        ([only], Some(next)) => (at..at + 2, vec![[&[*only], &next.buckets[..]].concat()]),
        ([first, rest @ ..], _) if !rest.is_empty() => {
            (at..at + 1, vec![vec![*first], rest.to_vec()])
        }
        _ => return Err(Halt::NotApplicable),
    };
    let partition = |buckets| Partition { name: generator.fresh_name("p"), buckets };
    let new: Vec<_> = groups.into_iter().map(partition).collect();
    let old: Vec<_> = partitions.splice(replaced, new.clone()).map(|it| it.name).collect();
    let new: Vec<_> = new.iter().map(|it| definition(generator, &table, it)).collect();
    let (old, new) = (old.join(", "), new.join(", "));
    generator.alter(&table, format!("REORGANIZE PARTITION {old} INTO ({new})"))
}

/// Trades a partition's rows for those of a new table. PostgreSQL detaches and attaches for that.
pub fn exchange(generator: &mut Generator) -> Step {
    let (mut table, old) = without_a_partition(generator)?;
    let whole = generator.schema.tables[&table.name].clone();
    let staged = generator.fresh_name("p");
    stage(generator, &whole, &old, &staged)?;
    if generator.dialect == Dialect::Postgres {
        return generator.atomically(|generator| {
            detach_from(generator, &table, &old)?;
            let new = Partition { name: staged, buckets: old.buckets.clone() };
            include(&mut table, &new);
            attach_staged(generator, &table, &new)
        });
    }
    generator.alter(&whole, format!("EXCHANGE PARTITION {} WITH TABLE {staged}", old.name))?;
    generator.schema.allow_reload(&table.name);
    generator.schema.allow_reload(&staged);
    Ok(())
}

fn partitioned_table(generator: &mut Generator) -> Step<Table> {
    generator.table(|_, table| table.partitioning.is_some())
}

fn partitioning_of(table: &Table) -> &Partitioning {
    table.partitioning.as_ref().expect("the table is partitioned")
}

fn partitions_of(table: &mut Table) -> &mut Vec<Partition> {
    &mut table.partitioning.as_mut().expect("the table is partitioned").partitions
}

fn include(table: &mut Table, partition: &Partition) {
    let partitions = partitions_of(table);
    partitions.push(partition.clone());
    partitions.sort_by_key(|partition| partition.buckets[0]);
}

/// A table as it would be with one more partition, and that partition.
fn with_new_partition(generator: &mut Generator) -> Step<(Table, Partition)> {
    let mut table = partitioned_table(generator)?;
    let partitioning = partitioning_of(&table);
    let taken = partitioning.buckets();
    // MySQL's ranges have no lower bounds, so a new one must come last.
    let must_be_last = generator.dialect == Dialect::Mysql && partitioning.method == Method::Range;
    let first = taken.iter().max().filter(|_| must_be_last).copied().unwrap_or_default();
    let free: Vec<_> = (first..BUCKETS).filter(|it| !taken.contains(it)).take(2).collect();
    let buckets = vec![generator.choose(&free)?];
    let partition = Partition { name: generator.fresh_name("p"), buckets };
    include(&mut table, &partition);
    Ok((table, partition))
}

/// A table as it would be without one of its partitions, and that partition.
fn without_a_partition(generator: &mut Generator) -> Step<(Table, Partition)> {
    let has_several = |it: &Partitioning| it.partitions.len() > 1;
    let mut table = generator.table(|_, it| it.partitioning.as_ref().is_some_and(has_several))?;
    let partitions = partitions_of(&mut table);
    let partition = partitions.remove(generator.random.random_range(0..partitions.len()));
    Ok((table, partition))
}

/// Makes a plain table called `name`, with rows that suit the partition.
fn stage(generator: &mut Generator, table: &Table, partition: &Partition, name: &str) -> Step {
    let staged = table.plain_copy(name.to_owned());
    if generator.dialect == Dialect::Postgres {
        create::define(generator, &staged)?;
    } else {
        // MySQL wants the same indexes and the same order of columns, which the model lacks.
        let like = format!("CREATE TABLE {name} LIKE {}", table.name);
        generator.run(format!("{like}; ALTER TABLE {name} REMOVE PARTITIONING"))?;
        generator.schema.put(&staged);
        generator.schema.allow_reload(name);
    }
    fill(generator, table, partition, name)
}

/// Inserts rows that suit the partition into the table called `name`.
fn fill(generator: &mut Generator, table: &Table, partition: &Partition, name: &str) -> Step {
    let mut narrowed = Table { name: name.to_owned(), ..table.clone() };
    *partitions_of(&mut narrowed) = vec![partition.clone()];
    rows::insert_into(generator, &narrowed, 3)
}

fn attach_staged(generator: &mut Generator, table: &Table, partition: &Partition) -> Step {
    let (name, bounds) = (&partition.name, bounds(generator, table, partition));
    if generator.dialect == Dialect::Postgres {
        generator.alter(table, format!("ATTACH PARTITION {name} {bounds}"))?;
        generator.schema.attached_tables.insert(name.clone());
    } else {
        generator.alter(table, format!("CONVERT TABLE {name} TO PARTITION {name} {bounds}"))?;
    }
    generator.schema.remove(name);
    generator.schema.allow_reload(&table.name);
    Ok(())
}

fn detach_from(generator: &mut Generator, table: &Table, partition: &Partition) -> Step {
    let name = &partition.name;
    if generator.dialect == Dialect::Postgres {
        generator.alter(table, format!("DETACH PARTITION {name}"))?;
    } else {
        generator.alter(table, format!("CONVERT PARTITION {name} TO TABLE {name}"))?;
    }
    generator.schema.put(&table.plain_copy(name.clone()));
    generator.schema.allow_reload(name);
    generator.schema.allow_reload(&table.name);
    Ok(())
}

/// PostgreSQL's statement for an empty partition, or MySQL's clause.
fn definition(generator: &Generator, table: &Table, partition: &Partition) -> String {
    let (name, bounds) = (&partition.name, bounds(generator, table, partition));
    if generator.dialect == Dialect::Postgres {
        let identity = create::replica_identity(Dialect::Postgres, table, name);
        format!("CREATE TABLE {name} PARTITION OF {} {bounds}{identity}", table.name)
    } else {
        format!("PARTITION {name} {bounds}")
    }
}

fn bounds(generator: &Generator, table: &Table, partition: &Partition) -> String {
    let literal = |number| table.partition_key().data_type.literal(number, &generator.schema.types);
    let starts: Vec<_> = partition.buckets.iter().map(|bucket| bucket * BUCKET_SIZE).collect();
    let (low, high) = (literal(starts[0]), literal(starts[starts.len() - 1] + BUCKET_SIZE));
    let listed = starts.iter().flat_map(|&start| start..start + LISTED_PER_BUCKET);
    let listed = listed.map(literal).collect::<Vec<_>>().join(", ");
    match (partitioning_of(table).method, generator.dialect == Dialect::Postgres) {
        (Method::Range, true) => format!("FOR VALUES FROM ({low}) TO ({high})"),
        (Method::Range, false) => format!("VALUES LESS THAN ({high})"),
        (Method::List, true) => format!("FOR VALUES IN ({listed})"),
        (Method::List, false) => format!("VALUES IN ({listed})"),
    }
}
