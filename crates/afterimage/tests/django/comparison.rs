//! Compares a copy with its source, as the databases' own drivers read them.

use std::collections::{BTreeMap, BTreeSet};

use crate::support::{Rows, Store};

/// Whether the copy may have tables and columns that the source lacks. Messages cannot drop them.
#[derive(Clone, Copy, PartialEq)]
pub enum Leftovers {
    Allowed,
    Refused,
}

/// The declared type of each of a table's columns.
type Columns = BTreeMap<String, String>;

/// What a source holds, table by table.
pub struct Expected(BTreeMap<String, (Columns, Rows)>);

impl Expected {
    /// Every table must have rows, so that no comparison is of nothing.
    pub fn read(source: &Store) -> Self {
        let contents = source.contents().unwrap();
        let tables = definitions(source).unwrap().into_iter().map(|(table, columns)| {
            let rows = comparable(&contents[&table], &columns);
            assert!(!rows.is_empty(), "{table} is empty at the source");
            (table, (columns, rows))
        });
        Self(tables.collect())
    }

    pub fn assert_is_in(&self, copy: &Store, leftovers: Leftovers) {
        let contents = copy.contents().unwrap();
        let (mut wanted, mut found) = (BTreeSet::new(), BTreeSet::new());
        for (table, (columns, _)) in &self.0 {
            wanted.extend(columns.keys().map(|column| format!("{table}.{column}")));
        }
        for (table, rows) in &contents {
            found.extend(rows[0].iter().flatten().map(|column| format!("{table}.{column}")));
        }
        let missing = Vec::from_iter(wanted.difference(&found));
        assert!(missing.is_empty(), "the copy lacks {missing:?}");
        if leftovers == Leftovers::Refused {
            let extra = Vec::from_iter(found.difference(&wanted));
            assert!(extra.is_empty(), "only the copy has {extra:?}");
        }

        for (table, (columns, expected)) in &self.0 {
            let actual = comparable(&contents[table], columns);
            assert_eq!(actual.len(), expected.len(), "the number of rows in {table}");
            assert!(
                actual == *expected,
                "{table} {:?} differs\nonly in the source: {:?}\nonly in the copy:   {:?}",
                columns.keys(),
                expected.iter().find(|row| !actual.contains(row)),
                actual.iter().find(|row| !expected.contains(row)),
            );
        }
    }
}

pub fn tables(store: &Store) -> Result<BTreeSet<String>, String> {
    Ok(definitions(store)?.into_keys().collect())
}

fn definitions(store: &Store) -> Result<BTreeMap<String, Columns>, String> {
    let mut tables = BTreeMap::<_, Columns>::new();
    for [table, column, declared] in store.columns()? {
        tables.entry(table).or_default().insert(column, declared.to_lowercase());
    }
    tables.remove("sqlite_sequence");
    Ok(tables)
}

/// The source's `columns` of each row, in one spelling and sorted. The first row names the columns.
fn comparable(table: &Rows, columns: &Columns) -> Rows {
    let (names, rows) = table.split_first().unwrap();
    let cells = |row: &Vec<Option<String>>| {
        let cells = names.iter().flatten().zip(row).filter_map(|(name, value)| {
            let declared = columns.get(name)?;
            Some(value.as_deref().map(|value| normalised(value, declared)))
        });
        cells.collect()
    };
    let mut rows: Rows = rows.iter().map(cells).collect();
    rows.sort();
    rows
}

/// One spelling for a value of the type that the source declares. Other types must match exactly.
fn normalised(value: &str, declared: &str) -> String {
    match (declared.split(['(', ' ']).next().unwrap(), value) {
        ("bool" | "boolean", "t" | "1") => "true".to_owned(),
        ("bool" | "boolean", "f" | "0") => "false".to_owned(),
        ("datetime" | "timestamp", _) => {
            let in_utc = value.trim_end_matches('Z').trim_end_matches("+00");
            without_trailing_zeros(in_utc).replace('T', " ")
        }
        _ => value.to_owned(),
    }
}

fn without_trailing_zeros(timestamp: &str) -> &str {
    match timestamp.contains('.') {
        true => timestamp.trim_end_matches('0').trim_end_matches('.'),
        false => timestamp,
    }
}
