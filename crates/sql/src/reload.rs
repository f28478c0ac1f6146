//! Begins and ends loads. A reload is mark and sweep: see [`LoadStage`](afterimage_model::LoadStage).

use std::collections::HashMap;
use std::sync::Arc;

use afterimage_model::{Error, Mode, Result, Slice, Table, TableName};

use crate::condition::Condition;
use crate::marks::Marks;
use crate::tables::Tables;
use crate::{Database, deletion, redefinition};

pub(crate) fn fill<D: Database>(
    tables: &mut Tables,
    database: &mut D,
    source: &Table,
) -> Result<()> {
    abandon(tables, database, &source.name)?;
    // A log's rows are only ever inserted.
    if source.storage.mode != Mode::Log {
        tables.loads.open(&source.name, None);
    }
    Ok(())
}

pub(crate) fn reconcile<D: Database>(
    tables: &mut Tables,
    database: &mut D,
    pipeline: &str,
    source: &Arc<Table>,
    slice: Option<&Slice>,
) -> Result<()> {
    let at_table = |error: Error| error.at(&source.name);
    tables.schema.check_reload(database, &source.name)?;
    abandon(tables, database, &source.name)?;
    match slice {
        Some(_) => tables.bind_existing(database, source)?,
        None => redefinition::bring_up_to_date(tables, database, source)?,
    }
    tables.owners.forget_kept(&source.name);
    if source.storage.mode == Mode::Log {
        return Ok(());
    }
    let Tables { planners, loads, drops, stamper, neighbours, .. } = tables;
    let Some(binding) = planners.get(&source.name).map(|it| &it.binding) else { return Ok(()) };
    let rows = Condition::of_slice::<D::Dialect>(binding, slice).map_err(at_table)?;
    neighbours.warn_of_others(database, binding)?;
    stamper.begin_reload(source);
    let marks = if source.key.is_empty() {
        let time = stamper.time_of_sweep(source);
        deletion::clear_for_reload(database, binding, &rows, time).map_err(at_table)?;
        None
    } else {
        deletion::check_row_security(database, &binding.stored).map_err(at_table)?;
        let table = Marks::table_for(database, pipeline, &source.name);
        let mut marks = Marks::create(database, drops, table, binding).map_err(at_table)?;
        marks.slice = slice.cloned();
        Some(marks)
    };
    loads.open(&source.name, marks);
    Ok(())
}

/// Ends loads that are done together. Each table is swept before those that it refers to.
pub(crate) fn finish<D: Database>(
    tables: &mut Tables,
    database: &mut D,
    sources: &[&Arc<Table>],
) -> Result<()> {
    let (mut waiting, mut pending) = (HashMap::new(), Vec::new());
    for &source in sources.iter().rev() {
        if tables.loads.marks(&source.name).is_some() {
            tables.unbind(&source.name);
            tables.bind_existing(database, source)?;
            if let Some(name) = tables.owners.table_of(&source.name) {
                waiting.insert(name.clone(), source);
                pending.push(Step::Visit(name.clone()));
            }
        }
    }
    while let Some(step) = pending.pop() {
        match step {
            Step::Visit(name) => {
                let Some(source) = waiting.remove(&name) else { continue };
                pending.push(Step::Sweep(source));
                let children = database.referrers(&name)?.into_iter();
                pending.extend(children.map(|child| Step::Visit(child.table)));
            }
            Step::Sweep(source @ Table { name, .. }) => {
                let time = tables.stamper.time_of_sweep(source);
                tables.stamper.end_load(source);
                let Some((planner, marks)) =
                    tables.planners.get(name).zip(tables.loads.marks(name))
                else {
                    continue;
                };
                match deletion::sweep(database, &planner.binding, marks, time)
                    .map_err(|it| it.at(name))?
                {
                    0 => {}
                    count if source.storage.mode != Mode::Mirror => {
                        tracing::info!("{name}: ended the rows that the source lacks: {count}")
                    }
                    count => {
                        tracing::info!("{name}: deleted the rows that the source lacks: {count}")
                    }
                }
            }
        }
    }
    sources.iter().try_for_each(|source| abandon(tables, database, &source.name))
}

/// A step of a depth-first search through the foreign keys.
enum Step<'a> {
    Visit(TableName),
    Sweep(&'a Table),
}

/// Ends the table's load, if one is open, and deletes none of its rows.
pub(crate) fn abandon<D: Database>(
    tables: &mut Tables,
    database: &mut D,
    source: &TableName,
) -> Result<()> {
    match tables.loads.close(source) {
        Some(marks) if database.has_table(&marks.table)? => {
            tables.drops.table(database, &marks.table)
        }
        _ => Ok(()),
    }
}
