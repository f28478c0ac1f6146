//! Changes that foreign keys make at the source, and that its log leaves out.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Change, Table, TableName};

/// Changes that have just been sent, whose effect on other rows the target must work out.
#[derive(Clone, Debug, PartialEq)]
pub struct Cascade {
    pub table: Arc<Table>,
    /// Deletes or one update, with whole rows.
    pub changes: Vec<Change>,
    /// Every foreign key that they may set off, directly or through others.
    pub foreign_keys: Arc<[ForeignKey]>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ForeignKey {
    pub parent: TableName,
    pub child: Arc<Table>,
    /// Each of the child's columns, with the parent's column that it refers to, by position.
    pub columns: Vec<(usize, usize)>,
    pub on_delete: Option<ReferentialAction>,
    pub on_update: Option<ReferentialAction>,
    /// How the source compares each of `columns`.
    pub matches: Vec<TextMatch>,
}

/// The default is an exact comparison, which is also that of a column with no text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TextMatch {
    pub ignores_case: bool,
    /// Whether trailing spaces make no difference.
    pub ignores_padding: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReferentialAction {
    Cascade,
    SetNull,
}
