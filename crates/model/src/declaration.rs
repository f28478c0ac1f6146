//! What a source's catalog says of a table, beyond its rows' layout.
//!
//! A source gives it only to a target that [asks](crate::message::SourceDetail), because it must
//! describe the table in the source's own terms.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::Type;

/// It says how a table or a column was declared and not what it holds, so any two are equal.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Declared<T>(Option<Arc<T>>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum System {
    Postgres,
    MySql,
    MariaDb,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TableDeclaration {
    pub system: System,
    pub database: String,
    /// The columns of a declared key that comes before [`Table::key`](crate::Table::key), if any does.
    pub key: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ColumnDeclaration {
    /// The column's type at the source. If a rule has given it another, this no longer applies.
    pub ty: Type,
    /// Without its modifiers, as in `varbit` or `bigint unsigned`. For a domain or an array this and
    /// the next three are those of the type that it is made of.
    pub type_name: String,
    pub element_type: Type,
    /// The first modifier, of a type for which [`Type`] does not tell it: the 1 of `bit(1)`.
    pub length: Option<u32>,
    /// Those of an enum or a set, in their order.
    pub labels: Option<Vec<String>>,
    pub is_array: bool,
    pub is_domain: bool,
    pub is_user_defined: bool,
    pub is_required: bool,
    /// As SQL.
    pub default: Option<String>,
}

impl<T> Declared<T> {
    pub fn new(declaration: T) -> Self {
        Self(Some(Arc::new(declaration)))
    }

    pub fn get(&self) -> Option<&T> {
        self.0.as_deref()
    }

    pub fn is_unknown(&self) -> bool {
        self.0.is_none()
    }
}

impl<T> Default for Declared<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T> PartialEq for Declared<T> {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl<T> Eq for Declared<T> {}

impl ColumnDeclaration {
    /// A nullable column of a built-in type.
    pub fn new(ty: Type, type_name: impl Into<String>) -> Self {
        Self {
            ty,
            type_name: type_name.into(),
            element_type: ty,
            length: None,
            labels: None,
            is_array: false,
            is_domain: false,
            is_user_defined: false,
            is_required: false,
            default: None,
        }
    }
}
