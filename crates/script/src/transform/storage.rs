//! Works out how the target is to keep each table that the rules make: its mode, and the constants
//! that mark this pipeline's rows in it.

use std::sync::Arc;

use afterimage_model::{Cell, Result, Row, Storage, Table};

use super::Plan;
use super::plan::OutputPath;
use crate::Recipe;
use crate::mapping::Mapping;

/// The table at the end of one of the plan's paths, with its storage.
pub(super) fn apply(
    recipe: &Recipe,
    plan: &Plan,
    position: usize,
    mut storage: Storage,
) -> Result<Arc<Table>> {
    let table = &plan.paths[position].table;
    storage.tenant = tenant(plan, position);
    if storage.is_plain() {
        return Ok(table.clone());
    }
    storage.stamp_names.iter_mut().for_each(|name| *name = recipe.shape.in_case(name));
    let mut table = Table { storage, ..Table::clone(table) };
    if plan.source.columns.is_empty() {
        // No table may be made of only the computed columns.
        table.columns.retain(|it| table.storage.tenant.iter().any(|(name, _)| *name == it.name));
    }
    table.check_stamp_names()?;
    Ok(table.into())
}

/// The key columns that are the same in every row, with their values.
fn tenant(plan: &Plan, position: usize) -> Vec<(String, String)> {
    let (path, program) = (&plan.paths[position], plan.program.as_ref());
    if program.is_some_and(|it| it.sends.get(position).is_none_or(|send| send.slots.is_some())) {
        return Vec::new();
    }
    let constants = |row, step: &Mapping| step.constants(row);
    let mut row = plan.steps.iter().fold(Row::default(), constants);
    program.iter().flat_map(|it| &it.rewritten).for_each(|(at, _)| row.set(*at, Cell::Absent));
    let row = path.steps.iter().fold(row, constants);
    let table = &path.table;
    let key = match table.key.is_empty() {
        true => follow(plan, path, |step, column| step.named_key.contains(&column)),
        false => table.key.clone(),
    };
    let constant = |at: usize| Some((table.columns[at].name.clone(), row.get(at).value()?.into()));
    key.into_iter().filter_map(constant).collect()
}

/// See [`Lineage::from_metadata`](afterimage_model::Lineage::from_metadata).
pub(super) fn from_metadata(plan: &Plan, path: &OutputPath) -> Vec<usize> {
    if plan.program.is_some() { Vec::new() } else { follow(plan, path, Mapping::reads_change) }
}

/// The columns at the end of a path that are made from one which passes `test` at any step.
fn follow(plan: &Plan, path: &OutputPath, test: fn(&Mapping, usize) -> bool) -> Vec<usize> {
    plan.steps_to(path).fold(Vec::new(), |earlier, step| {
        let is_made_from_one = |at| step.inputs_of(at).iter().any(|it| earlier.contains(it));
        (0..step.output.columns.len())
            .filter(|&at| test(step, at) || is_made_from_one(at))
            .collect()
    })
}

/// Checks the last of several tables that the rules make of one, against the others. `chain` is its
/// rules.
pub(super) fn check_latest_output(recipe: &Recipe, plan: &Plan, chain: &[usize]) -> Result<()> {
    let mut rules = chain.iter().map(|&number| &recipe.rules.tables[number]);
    let Some((rule, (_, span))) = rules.find_map(|rule| Some((rule, rule.mode?))) else {
        return Ok(());
    };
    let Some((latest, others)) = plan.paths.split_last().filter(|it| !it.1.is_empty()) else {
        return Ok(());
    };
    let (source, name) = (&plan.source.name, &latest.table.name);
    let refuse = |message, fix| Err(rule.file.usage_error(span.error(message, fix)));
    if recipe.script.is_some() {
        let message = format!("this is a second mode for {source}, and a script reads one table");
        return refuse(message, "keep one of these rules, or run a second pipeline");
    } else if others.iter().any(|it| it.table.name == *name) {
        let message = format!("this rule and an earlier one with a mode both make {name}");
        return refuse(message, "give one of them another name, as with to_table = \"*_history\"");
    }
    let shown = Vec::from_iter(plan.rule_chains().iter().map(|rules| plan.shown_by(rules)));
    for (position, column) in plan.source.columns.iter().enumerate() {
        let shows = Vec::from_iter(shown.iter().map(|it| it.contains(&position)));
        let Some(open) = shows.iter().position(|it| *it) else { continue };
        if shows.contains(&false) && recipe.rules.hides_a_column_like(&column.name) {
            recipe.usage.warn_once(format!(
                "{} gets {} as it is, since the rule that hides it makes another table; a rule \
                 with no mode applies to both",
                plan.paths[open].table.name, column.name
            ));
        }
    }
    Ok(())
}
