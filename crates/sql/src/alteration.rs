//! Follows a table's alteration, or its end.
//!
//! Each step looks at the table as it stands, so it can be repeated on a database where a
//! definition commits by itself. Nothing is dropped from a table that the pipeline did not make.

use std::sync::Arc;

use afterimage_model::{Alteration, Cell, Column, Result, Table};
use tracing::{info, warn};

use crate::binding::Binding;
use crate::settings::OnNul;
use crate::tables::Tables;
use crate::{Database, Dialect, Statement, StoredColumn, StoredTable, Writable, names, values};

impl Tables {
    pub fn alter<D: Database>(
        &mut self,
        database: &mut D,
        alteration: &Alteration,
        on_nul: OnNul,
    ) -> Result<()> {
        let Alteration { old, new, .. } = alteration;
        self.bind_filled(database, new)?;
        let Some(name) = self.owners.table_of(&new.name).cloned() else { return Ok(()) };
        let stored = database.describe(&name)?;
        let mut statements = Vec::new();
        for (was, position) in old.columns.iter().zip(names::match_columns(old, &stored)?) {
            let Some(column) = position.map(|position| &stored.columns[position]) else { continue };
            match new.column(&was.name) {
                Some(is) => {
                    statements.extend(widening::<D::Dialect>(&stored, column, was, is, new)?);
                }
                None if self.owners.is_made_here(&name) => {
                    statements.extend(self.drops.column::<D>(&stored, column));
                }
                None => warn!(
                    "{} has lost {}; the target keeps it, as this pipeline did not make that table",
                    new.name, was.name
                ),
            }
        }
        let alter = |sql: &String| database.define(sql);
        statements.iter().try_for_each(alter).map_err(|error| {
            error.at(&new.name).fix(format!(
                "make the same change at the target, or drop the table there and use --reload {}",
                new.name
            ))
        })?;
        self.unbind(&new.name);
        self.bind(database, new)?;
        let Some(planner) = self.current(new) else { return Ok(()) };
        fill(database, &planner.binding, alteration, on_nul).map_err(|error| error.at(&new.name))
    }

    pub fn drop_table<D: Database>(&mut self, database: &mut D, source: &Arc<Table>) -> Result<()> {
        let Some(name) = self.owners.table_of(&source.name).cloned() else { return Ok(()) };
        if !self.owners.is_made_here(&name) {
            warn!(
                "{} is dropped; the target keeps it, as this pipeline did not make it",
                source.name
            );
        } else if database.tables_like(&name)?.contains(&name) {
            self.drops.table(database, &name)?;
            info!("dropped {name} at the target, as the source did");
        }
        self.unbind(&source.name);
        self.owners.release(&source.name);
        Ok(())
    }
}

/// A column that the user gave a type of their own is left alone: each value is checked against it.
fn widening<D: Dialect>(
    table: &StoredTable,
    stored: &StoredColumn,
    was: &Column,
    is: &Column,
    source: &Table,
) -> Result<Vec<String>> {
    let (mut statements, mut stored) = (Vec::new(), stored.clone());
    if D::stored_type(was.ty) == stored.ty && D::stored_type(is.ty) != stored.ty {
        let is_key = source.key_names().any(|key| key == is.name);
        let wider = if is_key { D::key_type(is, source)? } else { D::column_type(is)? };
        statements = D::retype(table, &stored, &wider);
        stored.declared = wider;
    }
    if is.nullable && !was.nullable && stored.default.is_none() {
        statements.push(D::allow_null(table, &stored));
    }
    Ok(statements)
}

/// Gives the rows that are there what the source's hold in each added column.
fn fill<D: Database>(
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
        let mut sql = format!("UPDATE {} SET {name} = {value}", binding.stored.relation);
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
