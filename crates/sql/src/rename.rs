//! Renames tables and columns, which keeps their rows, indexes and grants.
//!
//! A rename that has been made already by hand is passed over.

use afterimage_model::{Alteration, Error, OutOfStep, Result, Table, TableName};
use tracing::info;

use crate::tables::Tables;
use crate::undo::Ddl;
use crate::{Database, Dialect, names};

pub(crate) fn table<D: Database>(
    tables: &mut Tables,
    database: &mut D,
    Alteration { old, new, .. }: &Alteration,
) -> Result<()> {
    let Some(from) = tables.owners.table_of(&old.name).cloned() else { return Ok(()) };
    let (is_ours, sent) =
        (tables.owners.is_created_by_pipeline(&from), tables.owners.sent(&from).cloned());
    let storage = tables.owners.storage(&from).cloned().unwrap_or_default();
    tables.stamper.rename(&old.name, &new.name);
    tables.loads.rename(&old.name, &new.name);
    tables.unbind(&old.name);
    tables.owners.release(&old.name);

    let wanted = database.target_name(&new.name);
    // SQLite refuses a rename that changes only the letter case, and MySQL's names may need it.
    let is_wanted = from == wanted
        || (from.schema == wanted.schema
            && !D::DDL_COMMITS
            && D::Dialect::same_name(&from.table, &wanted.table));
    let found = tables.find(database, new)?.filter(|found| *found != from);
    let to = match (found, database.has_table(&from)?) {
        (Some(taken), true) => return Err(name_is_taken(old, &from, &taken)),
        (Some(renamed), false) => renamed,
        (None, true) if is_wanted => from,
        (None, true) => {
            database.ensure_schema(&wanted)?;
            let ddl = Ddl::RenameTable { from: from.clone(), to: wanted.clone() };
            tables.undo.record(database, new, ddl)?;
            for sql in D::Dialect::rename_table(&from, &wanted) {
                database.run_ddl(&sql).map_err(|error| by_hand(error, &sql))?;
            }
            info!("renamed {from} to {wanted} at the target, as the source did");
            wanted
        }
        // The next change reports that it is gone.
        (None, false) => wanted,
    };
    tables.owners.record(to.clone(), &new.name);
    if is_ours {
        tables.owners.record_creation(&to);
    }
    sent.into_iter().for_each(|sent| tables.owners.record_sent(&to, sent));
    tables.owners.record_storage(&to, &storage);
    Ok(())
}

pub(crate) fn columns<D: Database>(
    tables: &mut Tables,
    database: &mut D,
    alteration: &Alteration,
) -> Result<()> {
    let Alteration { old, new, .. } = alteration;
    let Some(name) = tables.owners.table_of(&new.name).cloned() else { return Ok(()) };
    if alteration.renamed().next().is_none() || !database.has_table(&name)? {
        return Ok(());
    }
    tables.unbind(&new.name);
    let (stored, mut sent) = (database.describe(&name)?, tables.owners.sent(&name).cloned());
    let (was_at, is_at) =
        (names::match_columns(old, &stored)?, names::match_columns(new, &stored)?);
    let find = |table: &Table, positions: &[Option<usize>], column: &str| {
        Some(&stored.columns[positions[table.position_of(column)?]?].name)
    };
    for (was, is) in alteration.renamed() {
        let (from, to) = (find(old, &was_at, &was.name), find(new, &is_at, &is.name));
        match from {
            Some(from) if to.is_some_and(|to| to != from) => {
                return Err(name_is_taken(new, from, &is.name));
            }
            Some(from) if *from != is.name => {
                let sql = D::Dialect::rename_column(&name, from, &is.name);
                let (table, to) = (name.clone(), is.name.clone());
                let ddl = Ddl::RenameColumn { table, from: from.clone(), to };
                tables.undo.record(database, new, ddl)?;
                database.run_ddl(&sql).map_err(|error| by_hand(error, &sql))?;
                info!("renamed the column {from} of {name} to {} at the target", is.name);
            }
            _ => {}
        }
        let renamed = to.filter(|_| from.is_none()).unwrap_or(&is.name);
        sent.iter_mut().for_each(|sent| sent.rename(from.unwrap_or(&was.name), renamed));
    }
    sent.into_iter().for_each(|sent| tables.owners.record_sent(&name, sent));
    Ok(())
}

fn name_is_taken(source: &Table, from: impl ToString, to: impl ToString) -> Error {
    let (name, from, to): (&TableName, _, _) = (&source.name, from.to_string(), to.to_string());
    Error::new(format!("{from} is renamed to {to}, and the target has both"))
        .with_cause(OutOfStep::Certain(name.clone()))
        .fix(format!("drop {to} at the target, or use --reload {name}"))
}

fn by_hand(error: Error, sql: &str) -> Error {
    match error.is_transient() {
        true => error,
        false => error.fix(afterimage_model::Remedy::sql_and(format!("{sql};"), "at the target")),
    }
}
