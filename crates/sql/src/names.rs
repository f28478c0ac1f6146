//! Matches a source's names to the target's: exactly, else by the only one that differs in case.

use afterimage_model::{Error, Result, Table, TableName};

use crate::marks::MARKS_PREFIX;
use crate::parked::PARKED_TABLE;
use crate::{CHECKPOINT_TABLE, Dialect, StoredTable};

/// What a pipeline keeps at its target. No source carries these.
pub const OWN_TABLES: [&str; 2] = [CHECKPOINT_TABLE, PARKED_TABLE];

/// Whether it is one of [`OWN_TABLES`], or a table that a pipeline keeps during a reload.
pub fn is_own_table(table: &str) -> bool {
    OWN_TABLES.contains(&table) || table.starts_with(MARKS_PREFIX)
}

/// Refuses a table that would land on one that is not a source's to write.
pub(crate) fn check_table<D: Dialect>(name: &TableName) -> Result<()> {
    if D::is_system(name) || is_own_table(&name.table.to_ascii_lowercase()) {
        return Err(Error::new("this name is reserved at the target").fix(LEAVE_OUT));
    }
    if !name.schema.is_empty() {
        check::<D>(&name.schema)?;
    }
    check::<D>(&name.table)
}

/// Refuses a name that the database would not keep exactly.
pub(crate) fn check<D: Dialect>(name: &str) -> Result<()> {
    let (product, longest) = (D::PRODUCT, D::longest_name());
    let problem = if name.is_empty() || name.contains('\0') {
        format!("{name:?} cannot be a name in {product}")
    } else if name.len() > longest {
        format!("the name {name:?} is longer than the {longest} bytes that {product} keeps")
    } else {
        return Ok(());
    };
    Err(Error::new(problem).fix(format!("rename it at the source, or {LEAVE_OUT}")))
}

const LEAVE_OUT: &str = "leave the table out with --tables";

/// Which of the tables named `like` the wanted one it is, if any. `owner` gives the other source
/// table that already writes to one.
pub(crate) fn match_table<'a, D: Dialect>(
    wanted: &TableName,
    like: Vec<TableName>,
    owner: impl Fn(&TableName) -> Option<&'a TableName>,
) -> Result<Option<TableName>> {
    let is_wanted = |name: &&TableName| {
        name.schema == wanted.schema && D::same_name(&name.table, &wanted.table)
    };
    if let Some(name) = like.iter().find(is_wanted) {
        return match owner(name) {
            None => Ok(Some(name.clone())),
            Some(other) => Err(Error::new(format!("it and {other} would share the table {name}"))
                .fix("give one a target of its own, with --tables")),
        };
    }
    only(like.into_iter().filter(|name| owner(name).is_none()), TableName::to_string)
}

/// For each of the source's columns, its position in `stored` if it has one.
pub(crate) fn match_columns(source: &Table, stored: &StoredTable) -> Result<Vec<Option<usize>>> {
    let name_at = |position: &usize| stored.columns[*position].name.clone();
    let exactly = |name: &str| stored.columns.iter().position(|column| column.name == name);
    let mut found: Vec<_> = source.columns.iter().map(|column| exactly(&column.name)).collect();
    for (index, column) in source.columns.iter().enumerate() {
        if found[index].is_none() {
            let folded = column.name.to_lowercase();
            let alike = (0..stored.columns.len())
                .filter(|position| name_at(position).to_lowercase() == folded)
                .filter(|&position| !found.contains(&Some(position)));
            found[index] = only(alike, name_at).map_err(|error| error.at(&column.name))?;
        }
    }
    Ok(found)
}

/// Refuses a source whose columns the database could not tell apart.
pub(crate) fn check_columns<D: Dialect>(source: &Table) -> Result<()> {
    for (index, column) in source.columns.iter().enumerate() {
        let name = &column.name;
        check::<D>(name)?;
        if let Some(twin) = source.columns[..index].iter().find(|c| D::same_name(&c.name, name)) {
            let (twin, product) = (&twin.name, D::PRODUCT);
            return Err(Error::new(format!("columns {twin} and {name} are one name in {product}"))
                .fix(format!("rename one at the source, or {LEAVE_OUT}")));
        }
    }
    Ok(())
}

fn only<T>(mut alike: impl Iterator<Item = T>, name: impl Fn(&T) -> String) -> Result<Option<T>> {
    match (alike.next(), alike.next()) {
        (Some(one), Some(other)) => {
            let (one, other) = (name(&one), name(&other));
            Err(Error::new(format!("both {one} and {other} at the target could be meant"))
                .fix("give the right one the source's exact name"))
        }
        (one, _) => Ok(one),
    }
}
