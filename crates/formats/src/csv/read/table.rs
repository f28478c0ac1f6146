//! Which table a file holds, and where that table's types come from.

use std::fmt::Debug;
use std::sync::Arc;

use afterimage_model::{Column, Error, Result, Table, TableName, Type};
use afterimage_settings::{Settings, UserKey, UserKeys};

use crate::Schemas;
use crate::csv::settings::TABLE;

/// A date has at least this many digits: `250304`, or `2025-03`.
const DATE_DIGITS: usize = 6;

/// The tables that the target database has already, for a file that no `--schema` describes.
pub trait TargetTables: Debug + Send + Sync {
    /// The one that takes this source table's rows as they are, if there is one.
    fn find(&self, name: &TableName) -> Result<Option<Arc<Table>>>;
}

pub struct FileTable {
    pub name: TableName,
    /// Empty if nothing defines it, so that its columns are text.
    pub columns: Vec<String>,
    schemas: Schemas,
    /// Its definition, if that is the target's.
    at_target: Option<Arc<Table>>,
}

impl FileTable {
    /// The table that `csv.table` or the file's name gives. A date in that name is left out, if
    /// `--schema`, the target or `--key` knows the table only without it.
    pub fn of_file(stem: Option<&str>, settings: &Settings, schemas: &Schemas) -> Result<Self> {
        if settings.is_given(&TABLE) {
            return Self::named(qualified(settings.text(&TABLE)), schemas);
        }
        let Some(stem) = stem else {
            return Err(Error::usage("the CSV has no file name to take its table's name from")
                .fix(format!("name the table with --set {}=NAME", TABLE.key)));
        };
        let names: Vec<_> = [stem].into_iter().chain(undated(stem)).collect();
        let plain = |name: &&str| TableName::new("", *name);
        for name in &names {
            for name in [plain(name), qualified(name)] {
                if schemas.find(&name)?.is_some() {
                    return Self::named(name, schemas);
                }
            }
        }
        for name in names.iter().map(plain) {
            let table = Self::named(name, schemas)?;
            if table.is_defined() {
                return Ok(table);
            }
        }
        let keys = UserKeys::new(settings)?;
        let has_key = |name: &TableName| matches!(keys.find(name), UserKey::Columns(_));
        let keyed = names.iter().map(plain).find(has_key);
        if let (None, [_, .., shortest]) = (&keyed, &names[..]) {
            tracing::warn!(
                "the table {stem} has its file's date in its name, so the next file will make \
                 another; set {}={shortest} if they are one",
                TABLE.key
            );
        }
        let name = keyed.unwrap_or_else(|| plain(&stem));
        Ok(Self { name, columns: Vec::new(), schemas: schemas.clone(), at_target: None })
    }

    /// A table of `--schema` is spelled as it is there, since file names are cased carelessly.
    pub fn named(name: TableName, schemas: &Schemas) -> Result<Self> {
        let (name, columns, at_target) = match schemas.find(&name)? {
            Some(defined) => {
                let schema = defined.schema.clone().unwrap_or(name.schema);
                let columns = defined.columns.iter().map(|it| it.column.name.clone());
                (TableName::new(schema, &defined.table), columns.collect(), None)
            }
            None => {
                let found = schemas.target_tables.as_ref().map(|tables| tables.find(&name));
                let found = found.transpose()?.flatten();
                let columns = found.iter().flat_map(|table| &table.columns);
                (name, columns.map(|column| column.name.clone()).collect(), found)
            }
        };
        Ok(Self { name, columns, schemas: schemas.clone(), at_target })
    }

    /// The schemas that define the table for a file with these columns. Of the target's table only
    /// those count, since the database fills in the rest, perhaps even the key.
    pub fn schemas_for(&self, names: &[String]) -> Result<Schemas> {
        let Some(table) = &self.at_target else { return Ok(self.schemas.clone()) };
        let shared = table.columns.iter().filter(|column| names.contains(&column.name)).cloned();
        let others = names.iter().filter(|name| !name.is_empty() && table.column(name).is_none());
        let columns: Vec<_> =
            shared.chain(others.map(|name| Column::new(name, Type::Untyped))).collect();
        let mut key: Vec<_> = table.key_names().map(String::from).collect();
        if !key.iter().all(|name| names.contains(name)) {
            key.clear();
        }
        self.schemas.or_stated(&self.name, &columns, &key)
    }

    /// Warns of the columns that a file lacks, since a misspelt name in its header looks the same.
    pub fn warn_of_absent(&self, file_name: &str, names: &[String]) {
        let absent = self.columns.iter().filter(|column| !names.contains(column));
        let (name, absent) = (&self.name, Vec::from_iter(absent.map(String::as_str)).join(", "));
        if !absent.is_empty() {
            // With no --schema, a snapshot's header is the table's new definition.
            let unless =
                self.at_target.as_ref().map(|_| ", unless a snapshot or a reload drops them");
            tracing::warn!(
                "{file_name} lacks columns of {name}, in which new rows get their defaults{}: {absent}",
                unless.unwrap_or_default()
            );
        }
    }

    pub fn is_defined(&self) -> bool {
        !self.columns.is_empty()
    }
}

fn qualified(name: &str) -> TableName {
    let (schema, table) = name.split_once('.').unwrap_or(("", name));
    TableName::new(schema, table)
}

/// What is left of a name without a date at its end or its start, the longest first.
fn undated(stem: &str) -> impl Iterator<Item = &str> {
    let is_separator = |it: char| "-_. ".contains(it);
    let is_date = move |text: &str| {
        text.chars().all(|it| it.is_ascii_digit() || is_separator(it) || ":TZ".contains(it))
            && text.chars().filter(char::is_ascii_digit).count() >= DATE_DIGITS
    };
    let cuts = stem.match_indices(is_separator).map(|(at, _)| (&stem[..at], &stem[at + 1..]));
    let before_date = cuts.clone().rev().filter(move |(_, end)| is_date(end)).map(|it| it.0);
    before_date.chain(cuts.filter(move |(start, _)| is_date(start)).map(|it| it.1))
}
