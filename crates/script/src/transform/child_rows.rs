//! Keeps the rows of a record's child tables in step with the record, through rules and a script.

use afterimage_formats::nested::{ArrayChange, owner_of_array, replacing_row_changes, row_changes};
use afterimage_model::{Change, Error, Operation, Result, Row, Table};

use super::Plan;
use crate::Recipe;
use crate::mapping::{Image, Mapping, Side};
use crate::script::{ArrayReader, Occurrence};

const TRUST_THE_FEED: &str =
    "set sqdata.replace_arrays=false, if the feed has every change, and before images";

/// A filter judges the rows of one table, so it lets through the child rows of a record that it drops.
pub(super) fn warn_of_orphans(recipe: &Recipe, table: &Table) {
    let (rules, name) = (&recipe.rules, &table.name);
    if let Some(owner) = owner_of_array(table)
        && recipe.is_of_feed
        && rules.filter(&owner)
        && !rules.filter(name)
    {
        tracing::warn!(
            "{name} gets the child rows of the records that a filter leaves out of {owner}; filter it \
             too, or keep the arrays in their record with --nested json"
        );
    }
}

/// `NORM` knows an occurrence's row only by mapping it, so it can delete none that it is not shown.
pub(super) fn warn_of_norm(recipe: &Recipe, plan: &Plan) {
    let mut sends = plan.program.iter().flat_map(|program| &program.sends);
    if sends.any(|send| send.is_repeated) {
        recipe.usage.warn_once(format!(
            "NORM deletes only the rows that a before image of {} shows, so others stay if the feed \
             skips changes, inserts a record again or overlaps its extract; use partial_rows=complete \
             with rows.store, or {TRUST_THE_FEED}",
            plan.source.name
        ));
    }
}

/// Refuses to delete an array's rows where a rule would keep them from being written again.
pub(super) fn check_replacement(plan: &Plan) -> Result<()> {
    let ignores_writes = |step: &Mapping| {
        let ignores = |operation| step.operations.ignores(operation, false);
        [Operation::Insert, Operation::Update, Operation::Merge].into_iter().any(ignores)
    };
    if plan.steps.iter().any(ignores_writes) && owner_of_array(&plan.source).is_some() {
        let name = &plan.source.name;
        return Err(Error::usage(format!(
            "a rule ignores inserts or updates of {name}, whose rows each change of a record replaces"
        ))
        .fix(format!("leave this table out of the rule, or {TRUST_THE_FEED}")));
    }
    Ok(())
}

/// Refuses a delete by a parent's key that the target's own key no longer lets it find the rows by.
pub(super) fn check_cascade(change: &Change) -> Result<()> {
    let Change { table, before, .. } = change;
    let has_whole_key = table.key.iter().all(|&column| !before.get(column).is_absent());
    if change.tests_its_criteria() || (has_whole_key && !table.key.is_empty()) {
        return Ok(());
    }
    Err(Error::usage(format!(
        "the rows of {} are deleted by their parent's key, which its own key does not hold",
        table.name
    ))
    .fix(format!("keep the parent's key in its key, or {TRUST_THE_FEED}")))
}

/// The changes that a record which was read whole stands for, in the order in which they are to be
/// applied. Each comes with the array whose table it is of, unless it is the record's own.
pub(super) fn split(
    reader: &ArrayReader,
    record: Change,
    replaces_arrays: bool,
) -> Result<Vec<(Option<usize>, Change)>> {
    let changes = if record.deletes_by_part_of_key() {
        let key = Row::from_iter(record.table.key.iter().map(|&it| record.before.get(it)));
        let of_child = |table| Change { table, before: key.clone(), ..record.clone() };
        let children = reader.arrays.iter().rev().map(|array| of_child(array.table.clone()));
        children.chain([record.clone()]).collect()
    } else {
        let old_side = if record.operation == Operation::Delete { Side::Old } else { Side::Before };
        let rows = |side| rows(reader, Image::new(&record, &record.table, side));
        let after = match record.after.is_empty() {
            true => vec![None; reader.arrays.len()],
            false => rows(Side::New)?,
        };
        let sides = reader.arrays.iter().zip(rows(old_side)?.into_iter().zip(after));
        let arrays = sides.map(|(array, (before, after))| ArrayChange {
            table: array.table.clone(),
            before,
            after,
            is_full: false,
        });
        let split = if replaces_arrays { replacing_row_changes } else { row_changes };
        split(record.clone(), arrays.collect(), &[])?
    };
    let array_of =
        |change: &Change| reader.arrays.iter().position(|it| it.table.name == change.table.name);
    Ok(changes.into_iter().map(|change| (array_of(&change), change)).collect())
}

/// The rows of one child table, or `None` if the source did not send its array.
type Rows = Option<Vec<Row>>;

/// The rows of each child table in one image. The record's key is absent from them.
fn rows(reader: &ArrayReader, image: Image) -> Result<Vec<Rows>> {
    let mut all = vec![Some(Vec::new()); reader.arrays.len()];
    for (position, array) in reader.arrays.iter().enumerate() {
        if let Some(column) = array.column {
            match reader.read(position, image.cell(column))? {
                Some(occurrences) => {
                    gather(reader, position, occurrences, &Row::default(), &mut all)
                }
                None => all[position] = None,
            }
        } else if array.parent.is_some_and(|parent| all[parent].is_none()) {
            all[position] = None;
        }
    }
    Ok(all)
}

/// `outer` is the row of the occurrence that these are inside.
fn gather(
    reader: &ArrayReader,
    array: usize,
    occurrences: Vec<Occurrence>,
    outer: &Row,
    all: &mut [Rows],
) {
    let index = reader.arrays[array].index;
    for Occurrence { row, inner } in occurrences {
        let row = Row::from_iter((0..index).map(|it| outer.get(it)).chain(row.cells().skip(index)));
        for (inner_array, occurrences) in inner {
            gather(reader, inner_array, occurrences, &row, all);
        }
        all[array].get_or_insert_default().push(row);
    }
}
