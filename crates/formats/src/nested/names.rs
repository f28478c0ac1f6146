//! The names of the tables and columns that items become.

use std::collections::{HashMap, HashSet};

use afterimage_model::{Table, TableName};

/// One of the ways in which a user may name a thing.
pub(super) type Naming<'a, T> = &'a dyn Fn(&T) -> Option<String>;

/// An item's name as a column, a table or a member has it.
pub fn column_name(item_name: &str) -> String {
    item_name.replace('-', "_")
}

/// Whether two names differ only in letter case, or in `-` for `_`.
pub fn same_name(a: &str, b: &str) -> bool {
    folded(a).eq(folded(b))
}

/// One spelling for all the names that are the same.
pub(crate) fn fold(name: &str) -> String {
    folded(name).collect()
}

fn folded(name: &str) -> impl Iterator<Item = char> {
    name.chars().flat_map(char::to_uppercase).map(|it| if it == '-' { '_' } else { it })
}

/// `name`, then that with its nearest group in front, and so on. `groups` starts with the outermost.
pub(crate) fn candidates(groups: &[String], name: &str) -> Vec<String> {
    let mut names = vec![name.to_owned()];
    for group in groups.iter().rev() {
        names.push(format!("{group}_{}", names[names.len() - 1]));
    }
    names
}

/// Gives each thing the first of its candidates that no other has. Things that still agree when their
/// candidates run out are numbered from the second on.
pub(crate) fn disambiguate(candidates: &[Vec<String>]) -> Vec<String> {
    let mut remaining = Vec::from_iter(candidates.iter().map(Vec::as_slice));
    loop {
        let mut uses = HashMap::<_, usize>::new();
        remaining.iter().for_each(|names| *uses.entry(fold(&names[0])).or_default() += 1);
        let mut is_settled = true;
        for names in &mut remaining {
            if names.len() > 1 && uses[&fold(&names[0])] > 1 {
                (*names, is_settled) = (&names[1..], false);
            }
        }
        if is_settled {
            return number_repeats(remaining.iter().map(|names| names[0].clone()).collect());
        }
    }
}

fn number_repeats(mut names: Vec<String>) -> Vec<String> {
    let mut taken: HashSet<_> = names.iter().map(|name| fold(name)).collect();
    let mut counts = HashMap::<_, usize>::new();
    for name in &mut names {
        let count = counts.entry(fold(name)).or_default();
        *count += 1;
        if *count > 1 {
            while !taken.insert(fold(&format!("{name}_{count}"))) {
                *count += 1;
            }
            *name = format!("{name}_{count}");
        }
    }
    names
}

/// The table whose array `table` holds the occurrences of, if it is named and keyed as such a table is.
pub fn owner_of_array(table: &Table) -> Option<TableName> {
    let (TableName { schema, table: name }, index) = (&table.name, table.key_names().last()?);
    let array = index.strip_suffix("_INDEX").or_else(|| index.strip_suffix("_index"))?;
    Some(TableName::new(schema, name.strip_suffix(array)?.strip_suffix('_')?))
}
