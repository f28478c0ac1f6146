//! The copybooks, descriptions and DBDs that a plan is made from.

use std::path::Path;
use std::sync::Arc;

use afterimage_copybook::{Dbd, Item, Library, read_copybook, read_dbd};
use afterimage_model::{Error, Result};

use super::items::first_field;
use super::names::{column_name, same_name};

/// A script's `DESCRIPTION COBOL file AS alias [KEY IS …] [FOR SEGMENT s IN DATABASE d]`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Description<'a> {
    /// For errors, and for the name of a record that has no 01 level.
    pub file: &'a str,
    pub text: &'a str,
    pub alias: &'a str,
    pub key: &'a [String],
    pub segment: Option<&'a str>,
    /// The DBD's name, or the alias of its description.
    pub database: Option<&'a str>,
}

#[derive(Clone, Debug, Default)]
pub struct Sources {
    pub(super) records: Vec<SourceRecord>,
    pub(super) databases: Vec<Database>,
}

/// An 01 level, and what a description says of it.
#[derive(Clone, Debug)]
pub(super) struct SourceRecord {
    pub item: Arc<Item>,
    pub file: String,
    pub alias: Option<String>,
    pub key: Vec<String>,
    pub segment: Option<String>,
    pub database: Option<String>,
}

#[derive(Clone, Debug)]
pub(super) struct Database {
    pub dbd: Dbd,
    pub file: String,
    pub alias: Option<String>,
}

impl Sources {
    pub fn is_empty(&self) -> bool {
        self.records.is_empty() && self.databases.is_empty()
    }

    pub fn add_copybook(&mut self, file: &str, text: &str, library: Library) -> Result<()> {
        for record in read(file, text, library)? {
            self.add(record);
        }
        Ok(())
    }

    /// Of several 01 levels, it describes the one that has its alias for a name, or else the first.
    pub fn add_description(&mut self, description: Description, library: Library) -> Result<()> {
        let Description { file, text, alias, key, segment, database } = description;
        let mut records = read(file, text, library)?;
        let described = records.iter().position(|it| same_name(&it.name(), alias)).unwrap_or(0);
        let record = &mut records[described];
        (record.alias, record.key) = (Some(alias.to_owned()), key.to_vec());
        (record.segment, record.database) = (segment.map(String::from), database.map(String::from));
        records.into_iter().for_each(|record| self.add(record));
        Ok(())
    }

    pub fn add_dbd(&mut self, file: &str, text: &str, alias: Option<&str>) -> Result<()> {
        let (dbd, alias) = (read_dbd(file, text)?, alias.map(String::from));
        match self.databases.iter_mut().find(|it| it.dbd.name == dbd.name) {
            None => self.databases.push(Database { dbd, file: file.to_owned(), alias }),
            Some(earlier) if earlier.dbd == dbd => earlier.alias = alias.or(earlier.alias.take()),
            Some(earlier) => {
                let message = format!("{} is defined differently in {}", dbd.name, earlier.file);
                return Err(Error::usage(message).at(file).fix("keep one of the two DBDs"));
            }
        }
        Ok(())
    }

    /// A record that both `--schema` and a description give is one record.
    fn add(&mut self, record: SourceRecord) {
        let is_same = |earlier: &&mut SourceRecord| {
            (earlier.alias.is_none() || record.alias.is_none() || earlier.alias == record.alias)
                && is_same_item(&earlier.item, &record.item)
        };
        match self.records.iter_mut().find(is_same) {
            Some(earlier) if record.alias.is_some() => *earlier = record,
            Some(_) => {}
            None => self.records.push(record),
        }
    }

    /// A record's table has the name of its 01 level, or its alias if another record has that name too.
    pub(super) fn table_name(&self, record: usize) -> String {
        let (name, alias) = (self.records[record].name(), &self.records[record].alias);
        let is_shared = || self.records.iter().filter(|it| it.name() == name).count() > 1;
        alias.as_deref().filter(|_| is_shared()).map_or_else(|| name.clone(), column_name)
    }
}

impl SourceRecord {
    pub fn name(&self) -> String {
        column_name(self.item.name.as_deref().unwrap_or_default())
    }
}

pub(super) fn stem(file: &str) -> &str {
    Path::new(file).file_stem().and_then(|stem| stem.to_str()).unwrap_or(file)
}

/// The records that have fields. A 77 level is a program's variable, unless the file has nothing else.
fn read(file: &str, text: &str, library: Library) -> Result<Vec<SourceRecord>> {
    const INDEPENDENT_LEVEL: u8 = 77;
    let mut items = read_copybook(file, text, library)?;
    items.retain(|item| first_field(item).is_some());
    if items.iter().any(|item| item.level != INDEPENDENT_LEVEL) {
        items.retain(|item| item.level != INDEPENDENT_LEVEL);
    }
    if items.is_empty() {
        return Err(Error::usage("the copybook has no named field")
            .at(file)
            .fix("give a name to each FILLER that holds data"));
    }
    let record = |item| {
        let (alias, key, segment, database) = Default::default();
        SourceRecord { item: Arc::new(item), file: file.to_owned(), alias, key, segment, database }
    };
    Ok(items.into_iter().map(record).collect())
}

/// Whether the two differ only in where they are written.
fn is_same_item(a: &Item, b: &Item) -> bool {
    (&a.name, a.offset, a.length, &a.occurs, a.redefines)
        == (&b.name, b.offset, b.length, &b.occurs, b.redefines)
        && match (a.members(), b.members()) {
            ([], []) => a.content == b.content,
            (a, b) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_same_item(a, b)),
        }
}
