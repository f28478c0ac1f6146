//! The parts of a table's definition, each of which can be made and removed by itself.

use afterimage_model::TableName;
use afterimage_schema::{TableSchema, Term};
use serde::{Deserialize, Serialize};

/// The SQL of a type that a migration may have changed.
pub const UNKNOWN_TYPE: &str = "?";

/// In the order in which they are made. Those up to `Comment` belong to a column, and have its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PartKind {
    Type,
    Generation,
    NotNull,
    Default,
    Identity,
    /// The sequence that is dropped with the column.
    Sequence,
    OnUpdate,
    Comment,
    TableComment,
    /// What follows the columns in a `CREATE TABLE`.
    Options,
    /// The clause that lists all of the partitions, where they are no tables of their own.
    Partitioning,
    Partition,
    Check,
    Unique,
    Index,
    ForeignKey,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Part {
    pub kind: PartKind,
    pub name: String,
    /// Its definition, in the target's SQL.
    pub sql: String,
    /// The columns that it depends on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub columns: Vec<String>,
    /// What a foreign key refers to, or what a partition is a part of if not the table itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<(TableName, Vec<String>)>,
}

impl PartKind {
    pub fn is_of_column(self) -> bool {
        self <= Self::Comment
    }

    /// Whether it is made before the load. The rest would slow that down.
    pub fn is_early(self) -> bool {
        self <= Self::Partition && !matches!(self, Self::OnUpdate | Self::TableComment)
    }

    /// Whether it changes rows, or depends on their order, unless the session writes as a replica.
    pub fn is_active(self) -> bool {
        matches!(self, Self::OnUpdate | Self::ForeignKey)
    }

    fn noun(self) -> &'static str {
        match self {
            Self::Type => "type",
            Self::Generation => "expression",
            Self::NotNull => "NOT NULL",
            Self::Default => "default",
            Self::Identity | Self::Sequence => "identity",
            Self::OnUpdate => "ON UPDATE",
            Self::Comment | Self::TableComment => "comment",
            Self::Options => "options",
            Self::Partitioning => "partitioning",
            Self::Partition => "partition",
            Self::Check => "check",
            Self::Unique => "unique index",
            Self::Index => "index",
            Self::ForeignKey => "foreign key",
        }
    }

    /// Such as "the index by_name", where the table goes without saying.
    pub(crate) fn name_alone(self, name: &str) -> String {
        let of = if self.is_of_column() { " of" } else { "" };
        format!("the {}{of} {name}", self.noun()).trim_end().to_owned()
    }

    /// Such as "the default of shop.item.price".
    pub(crate) fn label(self, table: &TableName, name: &str) -> String {
        let noun = self.noun();
        match name {
            "" => format!("the {noun} of {table}"),
            _ if self.is_of_column() => format!("the {noun} of {table}.{name}"),
            _ => format!("the {noun} {name} of {table}"),
        }
    }
}

impl Part {
    pub fn new(kind: PartKind, name: &str, sql: impl Into<String>) -> Self {
        let columns = Vec::from_iter(kind.is_of_column().then(|| name.to_owned()));
        Self { kind, name: name.to_owned(), sql: sql.into(), columns, parent: None }
    }

    /// Whether the two are versions of one part.
    pub(crate) fn is(&self, other: &Self) -> bool {
        (self.kind, &self.name) == (other.kind, &other.name)
    }

    /// Whether the table has some version of it.
    pub(crate) fn is_in(
        &self,
        table: &TableSchema,
        partition_name: fn(&TableName) -> String,
    ) -> bool {
        let (name, column) = (&self.name, table.column(&self.name));
        match self.kind {
            PartKind::Type => column.is_some(),
            PartKind::Generation => column.is_some_and(|it| it.generation.is_some()),
            PartKind::NotNull => column.is_some_and(|it| !it.column.nullable),
            PartKind::Default => column
                .and_then(|it| it.default.as_ref())
                .is_some_and(|it| it.term != Some(Term::Null)),
            PartKind::Identity | PartKind::Sequence => {
                column.is_some_and(|it| it.identity.is_some())
            }
            PartKind::OnUpdate => column.is_some_and(|it| it.on_update.is_some()),
            PartKind::Comment => column.is_some_and(|it| it.comment.is_some()),
            PartKind::TableComment => table.comment.is_some(),
            PartKind::Options => {
                table.native_partitioning.is_some() || !table.native_options.is_empty()
            }
            PartKind::Partitioning => table.native_partitioning.is_some(),
            PartKind::Partition => {
                table.partitions.iter().any(|it| partition_name(&it.name) == *name)
            }
            PartKind::Check => table.checks.iter().any(|it| it.name == *name),
            PartKind::Unique | PartKind::Index => table.indexes.iter().any(|it| it.name == *name),
            PartKind::ForeignKey => table.foreign_keys.iter().any(|it| it.name == *name),
        }
    }
}

/// The SQL of a column's part of this kind, if it has one.
pub fn column_part<'a>(parts: &'a [Part], kind: PartKind, column: &str) -> Option<&'a str> {
    parts.iter().find(|it| it.kind == kind && it.name == column).map(|it| it.sql.as_str())
}

/// The names of the columns that have a type among the parts, in order.
pub fn typed_columns(parts: &[Part]) -> impl Iterator<Item = &str> {
    parts.iter().filter(|it| it.kind == PartKind::Type).map(|it| it.name.as_str())
}

/// What it takes to get from one set of parts to another. A part that changes is in both lists.
pub struct Difference<'a> {
    /// In the order in which to remove them.
    pub removed: Vec<&'a Part>,
    pub added: Vec<&'a Part>,
}

impl<'a> Difference<'a> {
    pub fn between(from: &'a [Part], to: &'a [Part]) -> Self {
        let only_in = |these: &'a [Part], others: &[Part]| {
            let mut parts = Vec::from_iter(these.iter().filter(|it| !others.contains(it)));
            parts.sort_by_key(|it| it.kind);
            parts
        };
        let mut removed = only_in(from, to);
        removed.reverse();
        Self { removed, added: only_in(to, from) }
    }

    pub fn is_empty(&self) -> bool {
        self.removed.is_empty() && self.added.is_empty()
    }

    pub fn all(&self) -> impl Iterator<Item = &'a Part> {
        self.removed.iter().chain(&self.added).copied()
    }

    /// The columns that any of it is about.
    pub fn columns(&self) -> Vec<&'a str> {
        let mut names = Vec::new();
        for part in self.all().filter(|it| it.kind.is_of_column()) {
            names.extend((!names.contains(&&*part.name)).then_some(&*part.name));
        }
        names
    }

    /// Whether the column is a generated one that is to go altogether. No other is ever dropped.
    pub fn drops(&self, column: &str) -> bool {
        let has =
            |parts: &[&Part], kind| parts.iter().any(|it| it.kind == kind && it.name == column);
        has(&self.removed, PartKind::Generation)
            && has(&self.removed, PartKind::Type)
            && !has(&self.added, PartKind::Type)
    }
}
