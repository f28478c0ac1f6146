//! Matching the names that users and schema files give against those in a feed.

use afterimage_model::{TableName, TableSelection};

pub fn same_but_for_case(a: &str, b: &str) -> bool {
    a.chars().flat_map(char::to_lowercase).eq(b.chars().flat_map(char::to_lowercase))
}

/// Finds the name as it is spelled, or else the only one that differs from it just in letter case.
pub fn position<'a>(wanted: &str, names: impl Iterator<Item = &'a str> + Clone) -> Option<usize> {
    names.clone().position(|name| name == wanted).or_else(|| {
        only(names.enumerate().filter(|(_, name)| same_but_for_case(name, wanted))).map(|it| it.0)
    })
}

/// The one item, if there is exactly one.
pub(crate) fn only<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
    items.next().filter(|_| items.next().is_none())
}

/// The start of `text`, quoted for an error.
pub(crate) fn excerpt(text: &str) -> String {
    const SHOWN_CHARACTERS: usize = 60;
    match text.char_indices().nth(SHOWN_CHARACTERS) {
        Some((end, _)) => format!("{:?}…", &text[..end]),
        None => format!("{text:?}"),
    }
}

/// Columns named as `COLUMN` or `TABLE.COLUMN`, in any letter case.
#[derive(Clone)]
pub(crate) struct ColumnSelection(Vec<String>);

impl ColumnSelection {
    pub fn new(names: Vec<&str>) -> Self {
        Self(names.into_iter().map(String::from).collect())
    }

    pub fn includes(&self, table: &TableName, column: &str) -> bool {
        self.0.iter().any(|name| {
            same_but_for_case(name, column)
                || name.rsplit_once('.').is_some_and(|(tables, name)| {
                    same_but_for_case(name, column) && TableSelection::new([tables]).includes(table)
                })
        })
    }
}
