//! Applies a source's `ALTER TABLE` and `DROP TABLE` at the target.
//!
//! Each step looks at the table as it stands, so it can be repeated after a crash on a database
//! where DDL commits implicitly. Nothing is dropped from a table that the pipeline did not create, that
//! it shares, or that keeps its past.

use std::sync::Arc;

use afterimage_model::{
    Alteration, Column, Error, Mode, OutOfStep, Result, Table, TableName, Type,
};
use tracing::{info, warn};

use crate::binding::Binding;
use crate::condition::Condition;
use crate::plan::Planner;
use crate::redefinition::{NewType, Redefinition, how_to_follow};
use crate::settings::OnNul;
use crate::tables::Tables;
use crate::{
    Database, Dialect, Statement, StoredColumn, StoredTable, Writable, deletion, names, reload,
    rename, tenants,
};

pub(crate) fn alter<D: Database>(
    tables: &mut Tables,
    database: &mut D,
    alteration: &Alteration,
    on_nul: OnNul,
) -> Result<()> {
    let Alteration { old, new, .. } = alteration;
    let is_shared = new.storage.is_shared();
    let former = tables.owners.table_of(&old.name).cloned();
    if old.name != new.name {
        rename::table(tables, database, alteration).map_err(|error| error.at(&old.name))?;
    }
    check_names_are_unused(tables, database, alteration)?;
    let rename = if is_shared { tenants::copy_renamed_columns } else { rename::columns };
    rename(tables, database, alteration).map_err(|error| error.at(&new.name))?;
    if let Some((from, to)) = former.as_ref().zip(tables.owners.table_of(&new.name)) {
        tables.schema.rename(database, from, to, alteration)?;
    }
    let old = &match is_shared {
        true => Table { name: new.name.clone(), ..Table::clone(old) },
        false => alteration.old_with_new_names(),
    };
    if old == &**new && alteration.old != *new {
        // Binding it now would add a column whose rename is the next to come, and was made by hand.
        return Ok(());
    }
    tables.schema.make_way(database, &tables.owners, &new.name, Some(new))?;
    let is_echo = is_echo(tables, database, alteration)?;
    tables.bind_existing(database, new)?;
    let Some(name) = tables.owners.table_of(&new.name).cloned() else { return Ok(()) };
    let stored = database.describe(&name)?;
    let (mut statements, mut sent) = (Vec::new(), tables.owners.sent(&name).cloned());
    let (mut converted, mut lost, defined) = (Vec::new(), Vec::new(), new.as_defined());
    let in_use = names::match_columns(new, &stored)?;
    for (was, position) in old.columns.iter().zip(names::match_columns(old, &stored)?) {
        let Some(column) = position.map(|position| &stored.columns[position]) else { continue };
        if new.column(&was.name).is_none() && !new.storage.is_plain() {
            if !in_use.contains(&position) {
                let is_required = column.default.is_none() && column.writable == Writable::Always;
                statements.extend(is_required.then(|| D::Dialect::allow_null(&stored, column)));
                lost.push(column);
            }
            // A table that keeps its past remembers which names have had values.
            let forgets = sent.as_mut().filter(|_| new.storage.mode == Mode::Mirror);
            forgets.into_iter().for_each(|sent| _ = sent.columns.remove(&column.name));
            continue;
        }
        if let Some(sent) = sent.as_mut().filter(|_| new.column(&was.name) != Some(was)) {
            // A column that stays is recorded again when the table is bound.
            sent.columns.remove(&column.name);
        }
        if new.column(&was.name) != Some(was) {
            database.drop_own_index(&name, &column.name)?;
        }
        match new.column(&was.name) {
            Some(is) if is_conversion(was, is) => converted.push((was, column.name.clone())),
            Some(is) => {
                statements.extend(widening::<D::Dialect>(&stored, column, was, is, &defined)?);
            }
            None if tables.owners.is_created_by_pipeline(&name) => {
                statements.extend(tables.drops.column::<D>(&stored, column));
            }
            None => warn!(
                "{} has lost {}; the target keeps it, as this pipeline did not make that table; \
                 to drop it there: {};",
                new.name,
                was.name,
                D::Dialect::drop_column(&name, &column.name)
            ),
        }
    }
    if tables.owners.is_created_by_pipeline(&name) && !statements.is_empty() {
        statements.splice(..0, D::Dialect::make_room(&stored, new));
    }
    let alter = |sql: &String| database.run_ddl(sql);
    let mut outcome = statements.iter().try_for_each(alter);
    if tables.owners.is_created_by_pipeline(&name) && !converted.is_empty() {
        outcome = outcome.and_then(|()| convert(database, &name, new, &converted));
    }
    outcome.map_err(|error| error.at(&new.name).fix(how_to_follow(new)))?;
    sent.into_iter().for_each(|sent| tables.owners.record_sent(&name, sent));
    tables.unbind(&new.name);
    tables.bind(database, new)?;
    let Some(planner) = tables.current(new) else { return Ok(()) };
    let binding = &planner.binding;
    let emptied = lost.iter().try_for_each(|it| tenants::empty_column(database, binding, it));
    let backfill =
        |()| if is_echo { Ok(()) } else { backfill(database, binding, alteration, on_nul) };
    emptied.and_then(backfill).map_err(|it| it.at(&new.name))
}

/// Whether the columns were added here first, and an opposed pipeline then added them to the source.
/// They may have values by now.
fn is_echo<D: Database>(
    tables: &mut Tables,
    database: &mut D,
    alteration: &Alteration,
) -> Result<bool> {
    let table = tables.owners.table_of(&alteration.new.name);
    let Some(table) = table.filter(|_| alteration.added().next().is_some()) else {
        return Ok(false);
    };
    if !database.has_table(table)? {
        return Ok(false);
    }
    let positions = names::match_columns(&alteration.new, &database.describe(table)?)?;
    Ok(alteration.added().all(|(field, _)| positions[field].is_some())
        && !tables.schema.opposed_pipelines(database)?.is_empty())
}

/// A dropped column keeps its values in a table that keeps its past. If a database gives its name to
/// another, filling that would overwrite them, whereas a reload adds new versions.
fn check_names_are_unused<D: Database>(
    tables: &mut Tables,
    database: &mut D,
    alteration: &Alteration,
) -> Result<()> {
    let Alteration { old, new, .. } = alteration;
    let is_new = |it: &&Column| {
        it.id.is_some() && !old.columns.iter().any(|was| was.name.eq_ignore_ascii_case(&it.name))
    };
    let names = Vec::from_iter(new.columns.iter().filter(is_new).map(|it| &it.name));
    let table = tables.owners.table_of(&new.name).filter(|_| new.storage.mode != Mode::Mirror);
    let Some(table) = table.filter(|_| !names.is_empty()) else { return Ok(()) };
    if !database.has_table(table)? {
        return Ok(());
    }
    let (stored, sent) = (database.describe(table)?, tables.owners.sent(table));
    let is_sent = |name: &String| sent.is_some_and(|sent| sent.columns.contains_key(name));
    let mut taken = None;
    for column in stored
        .columns
        .iter()
        .filter(|it| names.iter().any(|name| name.eq_ignore_ascii_case(&it.name)))
    {
        // The values in a shared table may be another tenant's, and a user's column may be a rename by hand.
        let is_added = alteration.added().any(|(_, it)| it.name.eq_ignore_ascii_case(&column.name));
        if is_sent(&column.name)
            || (is_added
                && !new.storage.is_shared()
                && database.has_values(&stored, &column.name)?)
        {
            taken = Some(&column.name);
        }
    }
    let Some(name) = taken else { return Ok(()) };
    Err(Error::new(format!(
        "{} has a new column {name}, and the target keeps an earlier one",
        new.name
    ))
    .with_cause(OutOfStep::Certain(new.name.clone()))
    .fix(format!("use --reload {}, which leaves the earlier values in the past", new.name)))
}

pub(crate) fn drop_table<D: Database>(
    tables: &mut Tables,
    database: &mut D,
    source: &Arc<Table>,
) -> Result<()> {
    reload::abandon(tables, database, &source.name)?;
    let Some(name) = tables.owners.table_of(&source.name).cloned() else { return Ok(()) };
    if !source.storage.is_plain() && database.has_table(&name)? {
        tables.bind(database, source)?;
        let time = tables.stamper.time_of_drop(source);
        if let Some(Planner { binding, .. }) = tables.current(source) {
            let live = Condition::of_live_rows::<D::Dialect>(binding)?;
            deletion::remove(database, binding, &live, time).map_err(|it| it.at(&source.name))?;
        }
        info!("{} is gone; {name} stays at the target, with no live row of it", source.name);
        if source.storage.mode != Mode::Mirror {
            // The table stays its own, in case the source makes it again.
            tables.owners.record_kept(&source.name);
            tables.unbind(&source.name);
            return Ok(());
        }
    } else if !tables.owners.is_created_by_pipeline(&name) {
        warn!("{} is dropped; the target keeps it, as this pipeline did not make it", source.name);
        tables.owners.record_kept(&source.name);
    } else if database.has_table(&name)? {
        tables.schema.make_way(database, &tables.owners, &source.name, None)?;
        tables.drops.table(database, &name)?;
        info!("dropped {name} at the target, as the source did");
    }
    tables.unbind(&source.name);
    tables.owners.release(&source.name);
    Ok(())
}

/// Whether the column's values must be converted to its new type. A feed's decoder asks for that
/// when it learns more about a column, as when one that held only NULLs turns out to hold numbers.
fn is_conversion(was: &Column, is: &Column) -> bool {
    let has_other_name = is.id.is_none() && was.ty == is.ty && was.native_type != is.native_type;
    has_other_name || !was.ty.fits_in(is.ty)
}

/// Converts columns, each given as the source had it and by its name at the target. One whose type
/// the user has changed keeps that type, and so does one that holds text already.
fn convert<D: Database>(
    database: &mut D,
    name: &TableName,
    source: &Table,
    columns: &[(&Column, String)],
) -> Result<()> {
    let (table, mut types) = (database.describe(name)?, Vec::new());
    let mut updates = Vec::new();
    for (was, name) in columns {
        let position = table.columns.iter().position(|column| column.name == *name);
        let Some((position, field)) = position.zip(source.position_of(&was.name)) else { continue };
        let stored = table.columns[position].ty;
        let is_as_made = match was.ty {
            Type::Untyped | Type::Text(None) if stored == Type::Text(None) => {
                !database.has_values(&table, name)?
            }
            ty => stored == D::Dialect::stored_type(ty),
        };
        let (old, new) = (D::Dialect::column_type(was)?, &source.columns[field]);
        let name = D::Dialect::quote(name);
        if let Some(value) = D::Dialect::respelled(&name, was.ty, new.ty).filter(|_| is_as_made) {
            updates.push(Statement::new(format!("UPDATE {} SET {name} = {value}", table.relation)));
        }
        if is_as_made && old != D::Dialect::column_type(new)? {
            let declared = D::Dialect::type_within(source, field)?;
            types.push(NewType { position, declared, is_wider: false });
        }
    }
    if !types.is_empty() {
        let statements =
            database.redefinition(&Redefinition { table: &table, types, key: None })?;
        database.try_ddl(&statements)?;
    }
    updates.iter().try_for_each(|update| database.execute(update, &[]).map(drop))
}

/// The statements that widen a column or let it hold NULL. A column whose type the user chose keeps
/// it, and each value is checked against it.
fn widening<D: Dialect>(
    table: &StoredTable,
    stored: &StoredColumn,
    was: &Column,
    is: &Column,
    source: &Table,
) -> Result<Vec<String>> {
    let (mut statements, mut stored) = (Vec::new(), stored.clone());
    if D::stored_type(was.ty) == stored.ty
        && D::stored_type(is.ty) != stored.ty
        && let Some(position) = source.columns.iter().position(|column| column.name == is.name)
    {
        let wider = D::type_within(source, position)?;
        statements = D::retype(table, &stored, &wider);
        stored.declared = wider;
    }
    if is.nullable && !was.nullable && stored.default.is_none() {
        statements.push(D::allow_null(table, &stored));
    }
    Ok(statements)
}

/// Sets each added column of the live rows to the value that the source's rows were given.
fn backfill<D: Database>(
    database: &mut D,
    binding: &Binding,
    alteration: &Alteration,
    on_nul: OnNul,
) -> Result<()> {
    for (field, _) in alteration.added() {
        let (cell, column) = (alteration.filling.get(field), binding.column(field));
        let has_past = binding.mode() != Mode::Mirror;
        if cell.is_absent()
            || column.writable != Writable::Always
            || (has_past && cell.value().is_none())
        {
            continue;
        }
        let (name, mut rows) =
            (D::Dialect::quote(&column.name), Condition::of_live_rows::<D::Dialect>(binding)?);
        let value = match cell.value() {
            Some(text) => rows.bind::<D::Dialect>(binding, field, text, on_nul)?,
            // The target may have kept an earlier column of this name.
            None => {
                rows.sql += &format!(" AND {name} IS NOT NULL");
                "NULL".to_owned()
            }
        };
        if has_past {
            rows.sql += &format!(" AND {name} IS NULL");
        }
        let StoredTable { relation, conflict_clause, .. } = &binding.stored;
        let sql =
            format!("UPDATE{conflict_clause} {relation} SET {name} = {value} WHERE {}", rows.sql);
        database.execute(&rows.statement(sql), &rows.parameters)?;
    }
    Ok(())
}
