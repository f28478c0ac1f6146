//! Follows the statements that rename tables and columns.

use std::collections::BTreeMap;

use afterimage_capture::Doubt;
use afterimage_model::{Result, TableName};

use super::state::{MysqlTable, TableStates, is_same_column};
use super::statements::StatementFollower;
use crate::syntax::{Clause, Reference};

/// One statement may pass a table through several names, as a swap does. Only the outcome matters.
///
/// A name that another table takes keeps its table at the target, which is reloaded. Where the
/// target cannot rename a table, it drops it, and the table is loaded under its new name.
pub(super) fn tables(
    follower: &mut StatementFollower,
    pairs: &[(TableName, TableName)],
) -> Result<()> {
    let mut origins = BTreeMap::new();
    for (from, to) in pairs {
        let origin = origins.remove(from).unwrap_or(from);
        origins.insert(to, origin);
    }
    origins.retain(|to, from| to != from);
    let moved =
        |name: &TableName| origins.iter().find(|(_, from)| **from == name).map(|(to, _)| *to);
    edit_references(follower, |reference| {
        reference.parent = moved(&reference.parent).unwrap_or(&reference.parent).clone();
    });

    for (&to, &from) in &origins {
        if let Some(table) = follower.affected(to).map(|state| state.definition()) {
            let cause = "another table was renamed to take its place";
            follower.context.capture.doubt(&table, Doubt::definition(cause))?;
        }
        let Some(old) = follower.affected(from).filter(|_| !origins.contains_key(from)) else {
            follower.create(to, false)?;
            continue;
        };
        let (old, capture) = (old.table.clone(), &mut *follower.context.capture);
        match follower.context.scope.select(to) {
            Some(name) if capture.start.target.is_database && !capture.tables.contains(&name) => {
                let mut new = MysqlTable { name, ..old.clone() };
                // InnoDB renames the foreign keys that it has named.
                let prefix = format!("{}_ibfk_", from.table);
                for name in new.references.iter_mut().flatten().filter_map(|it| it.name.as_mut()) {
                    if let Some(number) = name.strip_prefix(&prefix) {
                        *name = format!("{}_ibfk_{number}", to.table);
                    }
                }
                capture.rename(old.definition(), new.definition(), new)?;
            }
            _ => follower.drop(from).and_then(|()| follower.create(to, false))?,
        }
    }
    Ok(())
}

/// Gives the table the new names that `clauses` give its columns, and returns it.
pub(super) fn columns(
    follower: &mut StatementFollower,
    old: &MysqlTable,
    clauses: &[Clause],
) -> Result<MysqlTable> {
    let mut renames = Vec::from_iter(clauses.iter().filter_map(Clause::rename));
    let (new, capture) = (renamed(old, &renames), &mut *follower.context.capture);
    let takes_a_name = old.columns.iter().zip(&new.columns).any(|(was, is)| {
        !is_same_column(&was.name, &is.name) && old.position_of(&is.name).is_some()
    });
    if takes_a_name {
        // A reload matches columns whatever their letter case, so it would not change that.
        renames.retain(|(was, is)| is_same_column(was, is));
    }
    let sent = renamed(old, &renames);
    let definition = sent.definition();
    if capture.target_keeps_definitions() && column_names(&sent) != column_names(old) {
        capture.rename(old.definition(), definition.clone(), sent)?;
    }
    if takes_a_name {
        capture.doubt(&definition, Doubt::definition("a column has taken the name of another"))?;
    }
    Ok(new)
}

fn renamed(old: &MysqlTable, renames: &[(&str, &str)]) -> MysqlTable {
    let mut new = old.clone();
    let names = new.columns.iter_mut().map(|column| &mut column.name);
    let partitioned = new.partitioning.iter_mut().map(|it| &mut it.column);
    let referring = new.references.iter_mut().flatten().flat_map(|it| &mut it.columns);
    rename_each(
        names.chain(&mut new.omitted).chain(&mut new.key).chain(partitioned).chain(referring),
        renames,
    );
    if column_names(&new) != column_names(old) {
        new.column_ids = old.column_ids.renamed(&column_names(old), &column_names(&new));
    }
    new
}

fn column_names(table: &MysqlTable) -> Vec<&str> {
    table.columns.iter().map(|column| &*column.name).collect()
}

/// Has the foreign keys that refer to `table` follow the renames of its columns.
pub(super) fn referred_columns(
    follower: &mut StatementFollower,
    table: &TableName,
    clauses: &[Clause],
) {
    let renames = Vec::from_iter(clauses.iter().filter_map(Clause::rename));
    edit_references(follower, |reference| {
        if reference.parent == *table {
            rename_each(reference.parent_columns.iter_mut(), &renames);
        }
    });
}

fn rename_each<'a>(names: impl Iterator<Item = &'a mut String>, renames: &[(&str, &str)]) {
    for name in names {
        if let Some((_, new)) = renames.iter().find(|(old, _)| is_same_column(old, name)) {
            (*new).clone_into(name);
        }
    }
}

/// Edits the foreign keys of each table that the statement lies after.
fn edit_references(follower: &mut StatementFollower, edit: impl Fn(&mut Reference)) {
    let tables: &mut TableStates = &mut follower.context.capture.tables;
    let mut edited = Vec::new();
    for (name, state) in tables.iter().filter(|(_, state)| state.needs(follower.commit)) {
        let mut references = state.references.clone();
        references.iter_mut().flatten().for_each(&edit);
        edited.extend((references != state.references).then(|| (name.clone(), references)));
    }
    for (name, references) in edited {
        tables.edit(&name).into_iter().for_each(|state| state.references.clone_from(&references));
    }
}
