//! Table definitions.

use std::fmt::{self, Display};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::Type;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TableName {
    /// Empty where the source has no schemas.
    pub schema: String,
    pub table: String,
}

impl TableName {
    pub fn new(schema: impl Into<String>, table: impl Into<String>) -> Self {
        Self { schema: schema.into(), table: table.into() }
    }
}

impl Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.schema.is_empty() {
            write!(f, "{}.", self.schema)?;
        }
        f.write_str(&self.table)
    }
}

/// One version of a table's definition.
///
/// A source shares it in an `Arc`, and makes a new one only when the definition changes. So
/// whoever prepares something for a table can keep it for as long as `Arc::ptr_eq` holds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Table {
    pub name: TableName,
    pub columns: Vec<Column>,
    /// Positions in `columns`, in the key's order. Empty where no key is known.
    pub key: Vec<usize>,
    /// When this version was made, or first seen.
    pub defined_at: Timestamp,
}

impl Table {
    pub fn position_of(&self, column: &str) -> Option<usize> {
        self.columns.iter().position(|candidate| candidate.name == column)
    }

    pub fn column(&self, name: &str) -> Option<&Column> {
        self.columns.iter().find(|column| column.name == name)
    }

    pub fn key_names(&self) -> impl Iterator<Item = &str> {
        self.key.iter().map(|&position| self.columns[position].name.as_str())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Column {
    pub name: String,
    pub ty: Type,
    /// False only where every insert is known to carry a value, so never for a feed's
    /// columns other than its key.
    pub nullable: bool,
    /// The built-in PostgreSQL type that holds this column, where `ty` does not say it all:
    /// `integer[]`, `jsonb`. It may come from a schema file, so check it before it enters SQL.
    pub postgres_type: Option<String>,
}

impl Column {
    /// A nullable column.
    pub fn new(name: impl Into<String>, ty: Type) -> Self {
        Self { name: name.into(), ty, nullable: true, postgres_type: None }
    }
}
