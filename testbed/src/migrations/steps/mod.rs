//! The steps of a trial, and how often each is drawn.

mod columns;
mod create;
mod maintenance;
mod partitions;
mod retype;
mod rows;
mod tables;
mod user_types;

use anyhow::{Result, bail};
use rand::RngExt;
use rand::seq::IndexedRandom;

use super::generator::{Generator, Halt, Repertoire, Step};

/// Steps, each with its weight.
type Steps = &'static [(u32, fn(&mut Generator) -> Step)];

const DML: Steps =
    &[(20, rows::insert), (14, rows::update), (8, rows::update_key), (8, rows::delete)];

/// PostgreSQL and SQLite can run these in a transaction.
const DDL: Steps = &[
    (6, columns::add),
    (3, columns::drop),
    (2, columns::drop_and_add),
    (4, columns::rename),
    (2, columns::swap_names),
    (2, columns::replace_by_backfill),
    (3, retype::widen),
    (4, retype::convert),
    (3, retype::toggle_not_null),
    (3, tables::change_key),
    (3, create::table),
    (2, tables::drop),
    (3, tables::rename),
    (1, tables::swap_names),
    (2, tables::swap_in_shadow),
    (2, tables::rebuild_unchanged),
    (2, tables::truncate),
    (2, partitions::add),
    (2, partitions::attach),
    (2, partitions::detach),
    (2, partitions::truncate),
    (2, partitions::drop),
    (2, partitions::reorganize),
    (2, partitions::exchange),
    (1, user_types::add_label),
    (2, user_types::rename_label),
    (1, user_types::add_attribute),
];

const ROUTINE: Steps = &[(16, transaction), (8, maintenance::routine)];
const REWRITES: Steps = &[(3, maintenance::rewrite), (2, retype::convert_slowly)];
const SAVEPOINT: Steps = &[(20, savepoint)];

/// Makes and loads the first tables, runs the steps, and checks the copy.
pub fn run_all(generator: &mut Generator) -> Result<()> {
    match create::first_tables(generator) {
        Ok(()) => generator.catch_up()?,
        Err(Halt::Failed(error)) => return Err(error),
        Err(Halt::Refused | Halt::NotApplicable) => bail!("the first tables could not be made"),
    }
    let steps: &[Steps] = match generator.repertoire {
        Repertoire::Routine => &[DML, ROUTINE],
        Repertoire::Full => &[DML, ROUTINE, DDL, REWRITES],
    };
    for _ in 0..generator.random.random_range(25..=40) {
        if let Err(Halt::Failed(error)) = run_one_of(generator, steps) {
            return Err(error);
        }
    }
    generator.catch_up()
}

/// Draws steps until one applies, which an insert always does.
fn run_one_of(generator: &mut Generator, steps: &[Steps]) -> Step {
    let steps = steps.concat();
    loop {
        let drawn = steps.choose_weighted(&mut generator.random, |(weight, _)| *weight);
        let (_, step) = drawn.expect("the weights are positive");
        match step(generator) {
            Err(Halt::NotApplicable) => {}
            outcome => return outcome,
        }
    }
}

fn transaction(generator: &mut Generator) -> Step {
    generator.transaction(0.2, |generator| run_several(generator, SAVEPOINT))
}

/// A refusal undoes the savepoint, and the transaction goes on.
fn savepoint(generator: &mut Generator) -> Step {
    match generator.savepoint(0.5, |generator| run_several(generator, &[])) {
        Err(Halt::Refused) => Ok(()),
        outcome => outcome,
    }
}

fn run_several(generator: &mut Generator, further_steps: Steps) -> Step {
    let allows_ddl =
        generator.repertoire == Repertoire::Full && generator.dialect.has_transactional_ddl();
    let ddl = if allows_ddl && generator.chance(0.6) { DDL } else { &[] };
    let count = generator.random.random_range(2..=4);
    (0..count).try_for_each(|_| run_one_of(generator, &[DML, ddl, further_steps]))
}
