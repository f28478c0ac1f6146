//! The names of a folder's subfolders and files.

use std::fmt::Write;

use afterimage_model::{Error, Result, TableName};

pub(super) const MANIFESTS: &str = "_manifest";
pub(super) const TAG_LENGTH: usize = 8;
const COMMIT_DIGITS: usize = 10;
/// A staged file's name has its subfolder's too, and a file system takes 255 bytes.
const LONGEST_SUBFOLDER: usize = 200;
/// Between a staged file's own name and its subfolder's.
const SEPARATOR: char = '@';

/// `schema.table`, with `%` and hex digits for each character that could mean something in a path, to a
/// shell or to a reader of many files. So no two tables have one subfolder.
pub(super) fn subfolder(table: &TableName) -> Result<String> {
    let mut name = String::new();
    for part in [&table.schema, &table.table].into_iter().skip(table.schema.is_empty().into()) {
        if !name.is_empty() {
            name.push('.');
        }
        for character in part.chars() {
            // Spark and Hive pass over a name that starts with an underscore.
            if character.is_alphanumeric() || (matches!(character, '_' | '-') && !name.is_empty()) {
                name.push(character);
            } else {
                character
                    .encode_utf8(&mut [0; 4])
                    .bytes()
                    .for_each(|it| _ = write!(name, "%{it:02X}"));
            }
        }
    }
    if name.is_empty() || name.len() > LONGEST_SUBFOLDER {
        return Err(Error::new(format!(
            "a subfolder cannot be named after {:?}",
            table.to_string()
        ))
        .fix(format!(
            "give the table a name of up to {LONGEST_SUBFOLDER} bytes, with a rule's to_table"
        )));
    }
    Ok(name)
}

/// Where a file goes when it has been committed.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Destination {
    pub file: String,
    pub subfolder: String,
}

impl Destination {
    /// `ending` has the pipeline's tag, which keeps the name from being that of an earlier pipeline's file.
    pub fn of_data(subfolder: &str, commit: u64, number: usize, ending: &str) -> Self {
        Self {
            file: format!("{commit:0COMMIT_DIGITS$}-{number:06}-{ending}"),
            subfolder: subfolder.to_owned(),
        }
    }

    /// It sorts after the commit's other files.
    pub fn of_manifest(commit: u64) -> Self {
        Self { file: format!("{commit:0COMMIT_DIGITS$}.json"), subfolder: MANIFESTS.to_owned() }
    }

    /// The commit that the file is of, if it has one of our names.
    pub fn commit(&self) -> Option<u64> {
        let (number, rest) = self.file.split_at_checked(COMMIT_DIGITS)?;
        let lengths = rest.split('.').next()?.split('-').map(str::len);
        let is_ours = match &*self.subfolder {
            MANIFESTS => rest == ".json",
            _ => matches!(Vec::from_iter(lengths)[..], [0, (6..), TAG_LENGTH]),
        };
        number.parse().ok().filter(|_| is_ours)
    }

    pub fn staged_name(&self) -> String {
        format!("{}{SEPARATOR}{}", self.file, self.subfolder)
    }

    pub fn of_staged(name: &str) -> Option<Self> {
        let (file, subfolder) = name.split_once(SEPARATOR)?;
        Some(Self { file: file.to_owned(), subfolder: subfolder.to_owned() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tables_name_cannot_leave_its_subfolder_or_take_anothers() {
        for (schema, table, expected) in [
            ("public", "order_lines", "public.order_lines"),
            ("", "Größe", "Größe"),
            ("a.b", "c", "a%2Eb.c"),
            ("a", "b.c", "a.b%2Ec"),
            ("", "../x y", "%2E%2E%2Fx%20y"),
            ("", "_manifest", "%5Fmanifest"),
            ("", "a=1*%2E", "a%3D1%2A%252E"),
        ] {
            assert_eq!(subfolder(&TableName::new(schema, table)).unwrap(), expected);
        }
        assert!(subfolder(&TableName::new("", "x".repeat(201))).is_err());
    }
}
