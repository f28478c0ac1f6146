//! Table definitions.

use std::fmt::{self, Display};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::declaration::{ColumnDeclaration, Declared, TableDeclaration};
use crate::{Storage, Type};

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
    #[serde(default, skip_serializing_if = "Storage::is_plain")]
    pub storage: Storage,
    #[serde(default, skip_serializing_if = "Declared::is_unknown")]
    pub declaration: Declared<TableDeclaration>,
}

impl Table {
    pub fn new(name: TableName, columns: Vec<Column>, key: Vec<usize>, at: Timestamp) -> Self {
        let (storage, declaration) = Default::default();
        Self { name, columns, key, defined_at: at, storage, declaration }
    }

    pub fn position_of(&self, column: &str) -> Option<usize> {
        self.columns.iter().position(|candidate| candidate.name == column)
    }

    pub fn column(&self, name: &str) -> Option<&Column> {
        self.columns.iter().find(|column| column.name == name)
    }

    /// Whether a database described it. A feed gives its columns no ids.
    pub fn is_from_database(&self) -> bool {
        self.columns.iter().any(|column| column.id.is_some())
    }

    /// Whether the two have the same columns and key.
    pub fn is_like(&self, other: &Self) -> bool {
        (&self.columns, &self.key) == (&other.columns, &other.key)
    }

    /// Whether the two have the same declarations, which `==` passes over.
    pub fn is_declared_like(&self, other: &Self) -> bool {
        let [ours, theirs] =
            [self, other].map(|it| it.columns.iter().map(|it| it.declaration.get()));
        self.declaration.get() == other.declaration.get() && ours.eq(theirs)
    }

    pub fn key_names(&self) -> impl Iterator<Item = &str> {
        self.key.iter().map(|&position| self.columns[position].name.as_str())
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Column {
    /// Given by a source that can tell a renamed column from a new one. It says which column this
    /// is and not what it holds, so it is neither compared nor stored with the definition.
    #[serde(skip)]
    pub id: Option<ColumnId>,
    pub name: String,
    pub ty: Type,
    /// False only where every insert is known to carry a value, so never for a feed's
    /// columns other than its key.
    pub nullable: bool,
    /// The type that holds this column exactly, where `ty` does not say it all.
    #[serde(flatten, with = "stored_native_type")]
    pub native_type: Option<NativeType>,
    /// The tables whose whole rows its values may hold, so that what a rule hides of those is not
    /// sent through it. Like `id`, it is neither compared nor stored.
    #[serde(skip)]
    pub embeds: Vec<TableName>,
    #[serde(default, skip_serializing_if = "Declared::is_unknown")]
    pub declaration: Declared<ColumnDeclaration>,
}

/// Unique within a table. It outlasts a rename, and is never given to another column.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ColumnId(pub u32);

/// One of a database's built-in types, as that database writes it: `integer[]`, `jsonb`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NativeType {
    /// The name of the database's connector.
    pub dialect: String,
    /// It may come from a schema file, so check it before it enters SQL.
    pub name: String,
}

impl Column {
    /// A nullable column.
    pub fn new(name: impl Into<String>, ty: Type) -> Self {
        Self {
            id: None,
            name: name.into(),
            ty,
            nullable: true,
            native_type: None,
            embeds: Vec::new(),
            declaration: Declared::default(),
        }
    }

    /// The name of its native type, if that belongs to this dialect.
    pub fn type_in(&self, dialect: &str) -> Option<&str> {
        self.native_type.as_ref().filter(|it| it.dialect == dialect).map(|it| it.name.as_str())
    }
}

impl PartialEq for Column {
    fn eq(&self, other: &Self) -> bool {
        let Self { id: _, name, ty, nullable, native_type, embeds: _, declaration: _ } = self;
        (name, ty, nullable, native_type)
            == (&other.name, &other.ty, &other.nullable, &other.native_type)
    }
}

impl Eq for Column {}

impl NativeType {
    pub fn new(dialect: &str, name: impl Into<String>) -> Self {
        Self { dialect: dialect.to_owned(), name: name.into() }
    }
}

/// A native type is stored as one more member of its column: `"DIALECT_type": "NAME"`.
mod stored_native_type {
    use std::collections::BTreeMap;

    use serde::{Deserialize, Deserializer, Serializer};

    use super::NativeType;

    const SUFFIX: &str = "_type";
    /// Readers of `parked export` and of trails find this member in every column, null or not.
    const PUBLISHED_MEMBER: &str = "postgres_type";

    pub fn serialize<S: Serializer>(ty: &Option<NativeType>, to: S) -> Result<S::Ok, S::Error> {
        let mut members = BTreeMap::from([(PUBLISHED_MEMBER.to_owned(), None)]);
        members.extend(ty.iter().map(|ty| (format!("{}{SUFFIX}", ty.dialect), Some(&ty.name))));
        to.collect_map(members)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Option<NativeType>, D::Error> {
        let members = BTreeMap::<String, Option<String>>::deserialize(from)?.into_iter();
        let mut types = members
            .filter_map(|(key, name)| Some(NativeType::new(key.strip_suffix(SUFFIX)?, name?)));
        Ok(types.next())
    }
}
