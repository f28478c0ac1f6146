//! Applies a source's `ALTER TABLE` and `DROP TABLE` at the target.
//!
//! Each step looks at the table as it stands, so it can be repeated after a crash on a database
//! where DDL commits implicitly. Nothing is dropped from a table that the pipeline did not create.

use std::sync::Arc;

use afterimage_model::{Alteration, Cell, Column, Result, Table, TableName, Type};
use tracing::{info, warn};

use crate::binding::Binding;
use crate::redefinition::{NewType, Redefinition};
use crate::settings::OnNul;
use crate::tables::Tables;
use crate::{
    Database, Dialect, Statement, StoredColumn, StoredTable, Writable, names, reload, rename,
    values,
};

pub(crate) fn alter<D: Database>(
    tables: &mut Tables,
    database: &mut D,
    alteration: &Alteration,
    on_nul: OnNul,
) -> Result<()> {
    let Alteration { old, new, .. } = alteration;
    if old.name != new.name {
        rename::table(tables, database, alteration).map_err(|error| error.at(&old.name))?;
    }
    rename::columns(tables, database, alteration).map_err(|error| error.at(&new.name))?;
    let old = &alteration.old_with_new_names();
    if old == &**new && alteration.old != *new {
        // Binding it now would add a column whose rename is the next to come, and was made by hand.
        return Ok(());
    }
    tables.bind_existing(database, new)?;
    let Some(name) = tables.owners.table_of(&new.name).cloned() else { return Ok(()) };
    let stored = database.describe(&name)?;
    let (mut statements, mut sent) = (Vec::new(), tables.owners.sent(&name).cloned());
    let mut converted = Vec::new();
    for (was, position) in old.columns.iter().zip(names::match_columns(old, &stored)?) {
        let Some(column) = position.map(|position| &stored.columns[position]) else { continue };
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
                statements.extend(widening::<D::Dialect>(&stored, column, was, is, new)?);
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
    outcome.map_err(|error| {
        error.at(&new.name).fix(format!(
            "make the same change at the target, or drop the table there and use --reload {}",
            new.name
        ))
    })?;
    sent.into_iter().for_each(|sent| tables.owners.record_sent(&name, sent));
    tables.unbind(&new.name);
    tables.bind(database, new)?;
    let Some(planner) = tables.current(new) else { return Ok(()) };
    backfill(database, &planner.binding, alteration, on_nul).map_err(|error| error.at(&new.name))
}

pub(crate) fn drop_table<D: Database>(
    tables: &mut Tables,
    database: &mut D,
    source: &Arc<Table>,
) -> Result<()> {
    reload::abandon(tables, database, &source.name)?;
    let Some(name) = tables.owners.table_of(&source.name).cloned() else { return Ok(()) };
    if !tables.owners.is_created_by_pipeline(&name) {
        warn!("{} is dropped; the target keeps it, as this pipeline did not make it", source.name);
        tables.owners.record_kept(&source.name);
    } else if database.has_table(&name)? {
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
                let name = D::Dialect::quote(name);
                !database.has_rows(&format!("{} WHERE {name} IS NOT NULL", table.relation))?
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

/// Sets each added column of the existing rows to the value that the source's rows were given.
fn backfill<D: Database>(
    database: &mut D,
    binding: &Binding,
    alteration: &Alteration,
    on_nul: OnNul,
) -> Result<()> {
    for (field, _) in alteration.added() {
        let (cell, column) = (alteration.filling.get(field), binding.column(field));
        if cell.is_absent() || column.writable != Writable::Always {
            continue;
        }
        let (name, value) = (D::Dialect::quote(&column.name), D::Dialect::placeholder(1));
        let StoredTable { relation, conflict_clause, .. } = &binding.stored;
        let mut sql = format!("UPDATE{conflict_clause} {relation} SET {name} = {value}");
        if cell == Cell::Null {
            // The target may have kept an earlier column of this name.
            sql += &format!(" WHERE {name} IS NOT NULL");
        }
        let statement = Statement { columns: vec![column.clone()], ..Statement::new(sql) };
        let value = values::parameter::<D::Dialect>(binding, field, cell, on_nul)?;
        database.execute(&statement, &[value])?;
    }
    Ok(())
}
