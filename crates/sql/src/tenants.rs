//! Tables that several pipelines write to, each as a *tenant*.
//!
//! A tenant's rows have its constants in the key. So a change to one row cannot reach another
//! tenant's, and whatever concerns many rows is confined by [`Condition::of_tenant`]. A shared table is
//! nobody's to drop or rename, and nor is any of its columns: a tenant empties or moves its own part.

use std::sync::Arc;

use afterimage_model::{Alteration, Error, Mode, OutOfStep, Result, Storage, Table};
use tracing::{info, warn};

use crate::binding::Binding;
use crate::condition::Condition;
use crate::draft::join;
use crate::tables::Tables;
use crate::{Database, Dialect, StoredColumn, Writable, names};

pub(crate) fn warn_of_other_constants(earlier: &Storage, source: &Table) {
    for (column, value) in earlier.tenant.iter().filter(|it| !source.storage.tenant.contains(it)) {
        warn!(
            "{} has had {column} = {value:?} in its rows, and the rules now say otherwise; those rows \
             may now count as another tenant's",
            source.name
        );
    }
}

/// Follows the rename of a source's table, if that gives it another table here, by copying the tenant's
/// rows there. Returns whether it has. The old table then counts as dropped.
pub(crate) fn copy_rows<D: Database>(
    tables: &mut Tables,
    database: &mut D,
    Alteration { old, new, .. }: &Alteration,
) -> Result<bool> {
    let Some(from) = tables.owners.table_of(&old.name).cloned() else { return Ok(false) };
    let to = database.target_name(&new.name);
    if from.to_string().eq_ignore_ascii_case(&to.to_string()) || !database.has_table(&from)? {
        return Ok(false);
    }
    let moved = Arc::new(Table { name: new.name.clone(), ..Table::clone(old) });
    tables.bind(database, old)?;
    tables.bind(database, &moved)?;
    let [Some(from), Some(to)] = [old, new].map(|it| tables.planners.get(&it.name)) else {
        return Ok(false);
    };
    let (from, to) = (&from.binding, &to.binding);
    let columns = |table: &Binding| {
        let fields = to.fields().filter(|&field| !to.is_computed(field));
        join(fields.map(|field| D::Dialect::quote(&table.column(field).name)), ", ")
    };
    if Condition::of_tenant::<D::Dialect>(to)?.has_rows(database, &to.stored)? {
        let message =
            format!("it is renamed to {}, where this pipeline has rows already", new.name);
        return Err(Error::new(message)
            .with_cause(OutOfStep::Certain(old.name.clone()))
            .fix(format!("use --reload {},{}", old.name, new.name)));
    }
    let rows = Condition::of_tenant::<D::Dialect>(from)?;
    let insert = format!(
        "INSERT INTO {} ({}){} SELECT {} FROM {} WHERE {}",
        D::Dialect::qualified(&to.stored.name),
        columns(to),
        D::Dialect::INSERT_OPTIONS,
        columns(from),
        from.stored.relation,
        rows.sql
    );
    database.execute(&rows.statement(insert), &rows.parameters)?;
    info!("copied this pipeline's rows from {} to {}", from.stored.name, to.stored.name);
    tables.loads.rename(&old.name, &new.name);
    tables.stamper.rename(&old.name, &new.name);
    Ok(true)
}

/// Gives each renamed column's values to a column of its new name. The old one then counts as dropped.
pub(crate) fn copy_renamed_columns<D: Database>(
    tables: &mut Tables,
    database: &mut D,
    alteration: &Alteration,
) -> Result<()> {
    let Alteration { old, new, .. } = alteration;
    let Some(name) = tables.owners.table_of(&new.name).cloned() else { return Ok(()) };
    if alteration.renamed().next().is_none() || !database.has_table(&name)? {
        return Ok(());
    }
    let stored = database.describe(&name)?;
    let (positions, mut copies) = (names::match_columns(old, &stored)?, Vec::new());
    for (was, is) in
        alteration.renamed().filter(|(was, is)| !was.name.eq_ignore_ascii_case(&is.name))
    {
        let Some(position) = old.position_of(&was.name).and_then(|at| positions[at]) else {
            continue;
        };
        let from = &stored.columns[position].name;
        if stored.primary_key.contains(&position) {
            let rename = D::Dialect::rename_column(&name, from, &is.name);
            return Err(Error::new(format!(
                "its key column {from} is renamed to {}, and other pipelines may share {name}",
                is.name
            ))
            .fix(format!(
                "when all of their sources have renamed it, run this at the target: {rename};"
            )));
        }
        copies.extend(new.position_of(&is.name).map(|field| (from, field)));
    }
    tables.bind_existing(database, new)?;
    let Some(binding) = tables.current(new).map(|it| &it.binding) else { return Ok(()) };
    copies.into_iter().try_for_each(|(from, field)| {
        assign(database, binding, binding.column(field), &D::Dialect::quote(from))
    })
}

/// Empties this pipeline's part of a column that its source has lost. In another mode than a mirror,
/// the values are a part of the past, and stay.
pub(crate) fn empty_column<D: Database>(
    database: &mut D,
    binding: &Binding,
    column: &StoredColumn,
) -> Result<()> {
    let is_emptied = binding.source.storage.is_shared()
        && binding.mode() == Mode::Mirror
        && column.writable == Writable::Always;
    if is_emptied {
        assign(database, binding, column, column.default.as_deref().unwrap_or("NULL"))
    } else {
        Ok(())
    }
}

fn assign<D: Database>(
    database: &mut D,
    binding: &Binding,
    column: &StoredColumn,
    value: &str,
) -> Result<()> {
    let (rows, name) =
        (Condition::of_tenant::<D::Dialect>(binding)?, D::Dialect::quote(&column.name));
    let update =
        format!("UPDATE {} SET {name} = {value} WHERE {}", binding.stored.relation, rows.sql);
    database.execute(&rows.statement(update), &rows.parameters).map(drop)
}
