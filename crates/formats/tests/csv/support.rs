//! Reads a file from memory, and shows its rows as text.

use std::io::{Cursor, Read};
use std::sync::Arc;

use afterimage_formats::{SETTINGS, Schemas, extract_reader};
use afterimage_model::extract::{ExtractFile, ExtractReader, Reading};
use afterimage_model::{Cell, Change, Result};
use afterimage_settings::Settings;

pub type Pairs<'a> = &'a [(&'a str, &'a str)];

pub const CUSTS: &str = "CREATE TABLE custs
    (id integer PRIMARY KEY, full_name text, balance numeric(12,2), opened date, active boolean)";

struct MemoryFile(String, Vec<u8>);

impl ExtractFile for MemoryFile {
    fn name(&self) -> &str {
        &self.0
    }

    fn length(&self) -> u64 {
        self.1.len() as u64
    }

    fn open(&self) -> Result<Box<dyn Read + Send>> {
        Ok(Box::new(Cursor::new(self.1.clone())))
    }
}

pub fn settings(pairs: Pairs) -> Settings {
    Settings::from_pairs(SETTINGS, pairs).unwrap()
}

/// With no table if `sql` is empty.
pub fn schemas(sql: &str) -> Schemas {
    let mut schemas = Schemas::default();
    if !sql.is_empty() {
        schemas.add("schema.sql", sql.as_bytes()).unwrap();
    }
    schemas
}

pub fn open(name: &str, content: &[u8], sql: &str, pairs: Pairs) -> Result<Box<dyn ExtractReader>> {
    let file = MemoryFile(name.to_owned(), content.to_vec());
    extract_reader(&settings(pairs), &schemas(sql), Arc::new(file))
}

pub fn inserts(content: &[u8], sql: &str, pairs: Pairs) -> Result<Vec<Change>> {
    let (mut reader, mut rows) = (open("custs.csv", content, sql, pairs)?, Vec::new());
    while reader.read(&mut rows)? == Reading::Record {}
    Ok(rows)
}

/// The cells with `|` between them.
pub fn show(change: &Change) -> String {
    let cells = change.after.cells().map(|cell| match cell {
        Cell::Absent => "-",
        Cell::Null => "NULL",
        Cell::Value(text) => text,
    });
    cells.collect::<Vec<_>>().join("|")
}

#[track_caller]
pub fn read(content: impl AsRef<[u8]>, sql: &str, pairs: Pairs) -> Vec<String> {
    let content = content.as_ref();
    match inserts(content, sql, pairs) {
        Ok(rows) => rows.iter().map(show).collect(),
        Err(error) => panic!("{}\n{}", error.on_one_line(), String::from_utf8_lossy(content)),
    }
}

#[track_caller]
pub fn assert_refused(content: impl AsRef<[u8]>, sql: &str, pairs: Pairs, phrases: &[&str]) {
    let shown = String::from_utf8_lossy(content.as_ref()).into_owned();
    let Err(error) = inserts(content.as_ref(), sql, pairs) else { panic!("it read {shown}") };
    let said = error.on_one_line();
    assert!(phrases.iter().all(|phrase| said.contains(phrase)), "{said}\n{shown}");
}
