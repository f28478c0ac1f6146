//! Names that Avro allows.

use std::collections::HashMap;

use afterimage_model::{Error, Result, Table};

/// The name in lower case, with `_` for other characters and before a leading digit.
pub fn compatible(name: &str) -> String {
    let prefix = name.chars().next().is_none_or(|first| first.is_ascii_digit()).then_some('_');
    let plain = |it: char| if it.is_ascii_alphanumeric() { it.to_ascii_lowercase() } else { '_' };
    prefix.into_iter().chain(name.chars().map(plain)).collect()
}

/// Two columns with the same Avro name are an error. Numbering them would be unsafe, because
/// dropping the first would give its name to the second.
pub fn column_names(table: &Table) -> Result<Vec<String>> {
    let names: Vec<_> = table.columns.iter().map(|column| compatible(&column.name)).collect();
    let mut owners = HashMap::new();
    for (name, column) in names.iter().zip(&table.columns) {
        if let Some(other) = owners.insert(name, &column.name) {
            let message =
                format!("columns {other:?} and {:?} are both {name} in Avro", column.name);
            return Err(Error::new(message)
                .at(&table.name)
                .fix("rename one, or write sqdata-json with the names as they are"));
        }
    }
    Ok(names)
}
