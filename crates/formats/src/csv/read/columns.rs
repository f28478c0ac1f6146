//! Matches the names in a header to a table's columns.

use std::collections::HashMap;

use afterimage_model::{Error, Result};

use super::record::Record;
use crate::csv::settings::{HEADER, HEADER_LINE};
use crate::names::excerpt;

/// A table's columns by each spelling that a header may have, from the strictest. A spelling that
/// two columns share has `None`.
pub struct ColumnIndex<'a>([HashMap<String, Option<&'a str>>; 3]);

impl<'a> ColumnIndex<'a> {
    pub fn new(columns: &'a [String]) -> Self {
        let mut index = Self(Default::default());
        for column in columns {
            for (known, spelling) in index.0.iter_mut().zip(spellings(column)) {
                known.entry(spelling).and_modify(|it| *it = None).or_insert(Some(&**column));
            }
        }
        index
    }

    pub fn find(&self, name: &str) -> Option<&'a str> {
        let mut attempts = self.0.iter().zip(spellings(name)).filter(|(_, it)| !it.is_empty());
        attempts.find_map(|(known, spelling)| *known.get(&spelling)?)
    }

    /// The column of each of a header's fields. It is empty where the field is.
    pub fn names_in(&self, header: &Record) -> Result<Vec<String>> {
        let mut fields = HashMap::new();
        let mut names = Vec::new();
        for (field, written) in (1..).zip(header.trimmed()) {
            let defined = self.find(written);
            let name = defined.unwrap_or(written);
            let identity = defined.map_or_else(|| written.to_lowercase(), String::from);
            if let Some(earlier) = fields.insert(identity, field).filter(|_| !name.is_empty()) {
                let name = excerpt(name);
                return Err(Error::new(format!(
                    "the header names the column {name} twice, in fields {earlier} and {field}"
                ))
                .fix(format!("rename one; if this row is not the header, {}", header_fix())));
            }
            names.push(name.to_owned());
        }
        Ok(names)
    }
}

/// As it is, in lower case, and with only its letters and digits: `Seen At` stands for `seen_at`.
fn spellings(name: &str) -> [String; 3] {
    let lower = name.to_lowercase();
    let letters = lower.chars().filter(|it| it.is_alphanumeric()).collect();
    [name.to_owned(), lower, letters]
}

pub fn header_fix() -> String {
    let (line, header) = (HEADER_LINE.key, HEADER.key);
    format!("set {line} to the header's line, or {header}=false if there is none")
}
