//! Finds renames, which SQLite makes in our triggers too.
//!
//! The log tells tables by their numbers and columns by their places, so the target is given the
//! new names at once, even for the changes that are still in the log.

use afterimage_capture::{Doubt, SourceTable};
use afterimage_model::{Alteration, Result, Row};

use super::catalog::Catalog;
use super::health::Triggers;
use super::objects::CapturedTable;
use super::shape::{Layout, table_name};
use super::state::{Capture, SqliteTable};
use super::tokens;

/// The old and new name of each column that has been renamed.
pub(super) type Renames = Vec<(String, String)>;

/// Gives `captured` the names that its triggers now have. It returns `None`, and changes nothing, if
/// they are as they were made, or have changed in any other way.
pub(super) fn adopt(captured: &mut CapturedTable, triggers: &Triggers) -> Option<Renames> {
    let found = captured.triggers.iter().map(|(name, _)| triggers.named(name));
    let found = found.collect::<Option<Vec<_>>>()?;
    let pairs = || captured.triggers.iter().zip(&found).map(|((_, made), (_, now))| (made, now));
    let has_other_names = |(made, now): (&String, &&str)| {
        let (made, now) = (tokens::split(made), tokens::split(now));
        made.len() == now.len() && made.iter().zip(now).all(|(a, b)| *a == b || b.starts_with('"'))
    };
    if pairs().all(|(made, now)| made == now) || !pairs().all(has_other_names) {
        return None;
    }
    // The last trigger logs a deleted row, and reads each column once, as `(SELECT old."c")`.
    let (table, sql) = found.last()?;
    let words = tokens::split(sql);
    let read = words.windows(5).filter(|it| it[..4] == ["SELECT", " ", "old", "."]);
    let names = captured.layout.columns.iter().zip(read.map(|it| tokens::unquoted(it[4])));
    let renames = names.map(|(column, now)| (column.name.clone(), now)).filter(|(a, b)| a != b);
    let renames = Renames::from_iter(renames);

    rename_layout(&mut captured.layout, &renames);
    captured.name = (*table).to_owned();
    for ((_, made), (_, now)) in captured.triggers.iter_mut().zip(found) {
        now.clone_into(made);
    }
    Some(renames)
}

fn rename_each<'a>(names: impl Iterator<Item = &'a mut String>, renames: &[(String, String)]) {
    for name in names {
        if let Some((_, new)) = renames.iter().find(|(old, _)| old == name) {
            name.clone_from(new);
        }
    }
}

fn rename_layout(Layout { columns, primary_key }: &mut Layout, renames: &[(String, String)]) {
    rename_each(columns.iter_mut().map(|it| &mut it.name).chain(primary_key), renames);
}

fn renamed(table: &SqliteTable, renames: &[(String, String)]) -> SqliteTable {
    let mut new = table.clone();
    let columns = new.columns.iter_mut().map(|carried| &mut carried.column.name);
    rename_each(columns.chain(&mut new.key), renames);
    rename_layout(&mut new.layout, renames);
    let [old_names, new_names] =
        [table, &new].map(|it| Vec::from_iter(it.columns.iter().map(|it| &*it.column.name)));
    new.column_ids = table.column_ids.renamed(&old_names, &new_names);
    new
}

/// Passes on the renames that `catalog` shows and the tables' states lack.
pub(super) fn follow(catalog: &Catalog, capture: &mut Capture) -> Result<()> {
    for captured in &catalog.captured {
        let state = capture.tables.values().find(|state| state.needs(captured.number));
        let Some(mut table) = state.map(|state| state.table.clone()) else { continue };
        let (old, new) = (table.name(), table_name(&captured.name));
        if !capture.keeps_identity(&old) {
            continue;
        }
        if old != new {
            // A name that another table has taken keeps its table at the target, which is reloaded.
            if catalog.shapes.contains_key(&old)
                || !catalog.shapes.contains_key(&new)
                || capture.tables.contains(&new)
                || !capture.start.target.is_database
            {
                continue;
            }
            let moved = SqliteTable { name: captured.name.clone(), ..table.clone() };
            capture.rename(table.definition(), moved.definition(), moved.clone())?;
            table = moved;
        }
        let renames = catalog.renames.get(&captured.number).map_or(&[][..], Vec::as_slice);
        let renames = take_unfollowed(&mut table, &captured.layout, renames);
        follow_columns(table, &renames, capture)?;
    }
    Ok(())
}

/// `renames` are those since the triggers were made. The table may have followed some of them, if
/// the schema changed again, or the process died, before the triggers could be made anew.
fn take_unfollowed(table: &mut SqliteTable, now: &Layout, renames: &[(String, String)]) -> Renames {
    let with_first_name = |is: &String| {
        let made_with = renames.iter().find(|(_, new)| new == is).map_or(is, |(old, _)| old);
        (made_with.clone(), is.clone())
    };
    let names = Vec::from_iter(now.columns.iter().map(|column| with_first_name(&column.name)));
    let followed = std::mem::replace(&mut table.followed_names, names.clone());
    if !followed.iter().map(|it| &it.0).eq(names.iter().map(|it| &it.0)) {
        return renames.to_vec();
    }
    let changes = followed.into_iter().zip(names).map(|((_, was), (_, is))| (was, is));
    changes.filter(|(was, is)| was != is).collect()
}

fn follow_columns(table: SqliteTable, renames: &Renames, capture: &mut Capture) -> Result<()> {
    let old = table.definition();
    let renames = Vec::from_iter(renames.iter().filter(|it| old.column(&it.0).is_some()).cloned());
    if renames.is_empty() {
        return Ok(());
    }
    let (table, takes_a_name) = (
        renamed(&table, &renames),
        renames.iter().any(|(was, is)| {
            old.columns.iter().any(|it| it.name != *was && it.name.eq_ignore_ascii_case(is))
        }),
    );
    let (name, new) = (old.name.clone(), table.definition());
    if takes_a_name || capture.tables.is_suspended(&name) {
        capture.doubt(&old, Doubt::definition("a column has taken the name of another"))?;
    } else if capture.target_keeps_definitions() {
        return capture.rename(old, new, table);
    } else {
        capture.alter(Alteration { old, new, filling: Row::default() }, table.clone())?;
    }
    // Even a table that is to be reloaded must know which column is which, in case a rule hides one.
    capture.tables.edit(&name).into_iter().for_each(|state| state.table = table.clone());
    Ok(())
}

#[cfg(test)]
mod tests {
    use rusqlite::Connection;

    use super::super::cells::Typing;
    use super::super::shape;
    use super::*;

    #[test]
    fn a_rename_is_followed_once_though_the_triggers_are_not_made_again() {
        let connection = Connection::open_in_memory().unwrap();
        connection.execute_batch("CREATE TABLE t (a, b)").unwrap();
        let shape = shape::select(&connection, &Default::default()).unwrap().0.remove(0);
        let keys = Default::default();
        let mut table = SqliteTable::new(&connection, &shape, Typing::ForSqlite, &keys).unwrap();
        let owned = |pairs: &[(&str, &str)]| {
            Renames::from_iter(pairs.iter().map(|&(was, is)| (was.to_owned(), is.to_owned())))
        };
        let mut unfollowed = |renames: &[(&str, &str)]| {
            let mut now = shape.layout.clone();
            rename_layout(&mut now, &owned(renames));
            take_unfollowed(&mut table, &now, &owned(renames))
        };
        assert_eq!(unfollowed(&[("a", "x")]), owned(&[("a", "x")]));
        assert_eq!(unfollowed(&[("a", "x"), ("b", "a")]), owned(&[("b", "a")]));
        assert_eq!(unfollowed(&[("a", "x"), ("b", "a")]), owned(&[]));
        assert_eq!(unfollowed(&[]), owned(&[("x", "a"), ("a", "b")]));
    }
}
