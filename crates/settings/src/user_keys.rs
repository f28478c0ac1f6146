//! The keys that `--key` gives.

use afterimage_model::{Error, Result, TableName, TableSelection};

use crate::{Kind, Setting, Settings};

pub const KEY: Setting = Setting {
    key: "key",
    kind: Kind::Repeated("TABLE=COL[,COL]"),
    default: "",
    help: "The key of a table whose source names none. It also overrules a Debezium message's key.",
};

#[derive(Default)]
pub struct UserKeys(Vec<(String, Vec<String>)>);

/// What `--key` says of one table.
pub enum UserKey {
    Columns(Vec<String>),
    /// It was given, but only for other tables.
    ForOthers,
    NotGiven,
}

impl UserKeys {
    pub fn new(settings: &Settings) -> Result<Self> {
        let mut keys = Vec::new();
        for given in settings.list(&KEY) {
            let (table, columns) = given.split_once('=').unwrap_or((given, ""));
            let table = table.trim().to_owned();
            let columns: Vec<_> = columns.split(',').map(|name| name.trim().to_owned()).collect();
            if table.is_empty() || columns.iter().any(String::is_empty) {
                return Err(Error::usage(format!("--key cannot be {given:?}"))
                    .fix("write TABLE=COLUMN, or TABLE=COLUMN,COLUMN for a key of several"));
            }
            if keys.iter().any(|(earlier, _)| *earlier == table) {
                return Err(Error::usage(format!("--key is given twice for {table}"))
                    .fix(format!("list its columns together: --key {table}=COLUMN,COLUMN")));
            }
            keys.push((table, columns));
        }
        Ok(Self(keys))
    }

    /// Prefers the qualified name, then the bare name, then a pattern or another letter case.
    pub fn find(&self, name: &TableName) -> UserKey {
        let first = |test: &dyn Fn(&str) -> bool| self.0.iter().find(|(table, _)| test(table));
        let found = first(&|table| table == name.to_string())
            .or_else(|| first(&|table| table == name.table))
            .or_else(|| first(&|table| TableSelection::new([table]).includes(name)));
        match found {
            Some((_, columns)) => UserKey::Columns(columns.clone()),
            None if self.0.is_empty() => UserKey::NotGiven,
            None => UserKey::ForOthers,
        }
    }
}
