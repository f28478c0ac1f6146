//! What a catalog says. A field named `native` holds SQL that only the same engine takes.

use std::fmt::{self, Display};

use afterimage_model::{Column, Table, TableName};

use crate::{Expression, Syntax};

#[derive(Clone, Debug)]
pub struct Schema {
    pub syntax: Syntax,
    pub tables: Vec<TableSchema>,
    /// The types, sequences and extensions that the native SQL may name, in the order to make them.
    pub prerequisites: Vec<Prerequisite>,
    pub sequences: Vec<Counter>,
    /// Views, triggers, functions and whatever else is never carried.
    pub omissions: Vec<Omission>,
    /// The triggers that would fire if a pipeline wrote to these tables.
    pub triggers_on_replicas: Vec<String>,
    /// The `KEY=VALUE` that keeps the source from sending dates that are not in the calendar.
    pub invalid_date_setting: Option<&'static str>,
}

#[derive(Clone, Debug)]
pub struct TableSchema {
    pub name: TableName,
    pub columns: Vec<ColumnSchema>,
    pub primary_key: Option<Index>,
    pub indexes: Vec<Index>,
    pub foreign_keys: Vec<ForeignKey>,
    pub checks: Vec<Check>,
    pub comment: Option<String>,
    /// What follows the columns in its `CREATE TABLE`, such as `STRICT`.
    pub native_options: String,
    /// The clause that starts with `PARTITION BY`.
    pub native_partitioning: Option<String>,
    /// Where they are tables of their own, each after its parent.
    pub partitions: Vec<Partition>,
    /// The name and statement of each index and trigger, where altering a table makes it anew.
    pub attachments: Vec<(String, String)>,
}

#[derive(Clone, Debug)]
pub struct ColumnSchema {
    /// As a pipeline carries it.
    pub column: Column,
    /// False for a generated column that the log leaves out.
    pub is_carried: bool,
    /// `None` if the type cannot be made in another database.
    pub native_type: Option<String>,
    pub native_collation: Option<String>,
    pub ignores_case: bool,
    /// What the values are meant as, where the type does not tell a pipeline that.
    pub is_boolean: bool,
    pub is_json: bool,
    /// An enum's labels, in order.
    pub labels: Vec<String>,
    /// Those of one of MySQL's sets.
    pub members: Vec<String>,
    pub default: Option<Expression>,
    /// What an update that does not set the column gives it.
    pub on_update: Option<Expression>,
    pub generation: Option<Generation>,
    pub identity: Option<Identity>,
    pub comment: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Generation {
    pub expression: Expression,
    pub is_stored: bool,
}

/// How a column numbers the rows.
#[derive(Clone, Debug)]
pub struct Identity {
    /// `None` if the catalog does not tell.
    pub next: Option<i128>,
    pub step: i64,
    /// The clause that makes it, unless the column's default does that by calling `sequence`.
    pub native: Option<String>,
    /// As SQL.
    pub sequence: Option<String>,
    /// Whether the sequence is dropped with the column.
    pub owns_sequence: bool,
}

/// A sequence, by its name as SQL, and the number that it gives next.
#[derive(Clone, Debug)]
pub struct Counter {
    pub name: String,
    pub next: i128,
    pub step: i64,
}

#[derive(Clone, Debug, Default)]
pub struct Index {
    /// Empty if it has none.
    pub name: String,
    pub is_unique: bool,
    /// Whether it was made as a constraint, where a database tells the two apart.
    pub is_constraint: bool,
    pub purpose: IndexPurpose,
    pub parts: Vec<IndexPart>,
    pub condition: Option<Expression>,
    /// Every column that it reads.
    pub columns: Vec<String>,
    /// What follows the names of the index and the table.
    pub native: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum IndexPurpose {
    #[default]
    Lookup,
    FullText,
    Spatial,
    /// Something that only its own engine has, such as "an exclusion constraint".
    Special(String),
}

#[derive(Clone, Debug)]
pub struct IndexPart {
    pub key: IndexKey,
    /// How many characters or bytes of the value it holds, if not all.
    pub prefix: Option<u32>,
    pub is_descending: bool,
}

#[derive(Clone, Debug)]
pub enum IndexKey {
    Column(String),
    Expression(Expression),
}

#[derive(Clone, Debug)]
pub struct ForeignKey {
    /// Empty if it has none.
    pub name: String,
    pub columns: Vec<String>,
    pub parent: TableName,
    pub parent_columns: Vec<String>,
    /// As SQL in upper case, such as `SET NULL`. Empty is `NO ACTION`.
    pub on_delete: String,
    pub on_update: String,
    pub is_deferrable: bool,
    pub is_deferred: bool,
    pub matches_fully: bool,
    /// False if the database knows that old rows may break it.
    pub is_validated: bool,
}

#[derive(Clone, Debug)]
pub struct Check {
    /// Empty if it has none.
    pub name: String,
    pub expression: Expression,
    /// As [`ForeignKey::is_validated`].
    pub is_validated: bool,
}

#[derive(Clone, Debug)]
pub struct Partition {
    pub name: TableName,
    /// `None` if that is the table itself.
    pub parent: Option<TableName>,
    /// Its bounds, and any partitioning of its own.
    pub native: String,
}

/// Something that belongs to no table, and must be there before one can use it.
#[derive(Clone, Debug, PartialEq)]
pub struct Prerequisite {
    /// Such as "the type public.mood".
    pub label: String,
    /// A query that returns a row if the statement is not needed.
    pub probe: String,
    pub statement: String,
    /// Whether it only brings up to date what an earlier one makes.
    pub is_amendment: bool,
}

/// Something of the source's that the target does not get.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Omission {
    /// Such as "the view shop.totals".
    pub label: String,
    /// Empty if nothing of its kind is carried.
    pub reason: String,
}

impl Omission {
    pub fn new(label: impl Into<String>, reason: impl Into<String>) -> Self {
        Self { label: label.into(), reason: reason.into() }
    }
}

impl Display for Omission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let separator = if self.reason.is_empty() { "" } else { ": " };
        write!(f, "{}{separator}{}", self.label, self.reason)
    }
}

impl Schema {
    pub fn new(syntax: Syntax) -> Self {
        let (tables, prerequisites, sequences, omissions, triggers_on_replicas) =
            Default::default();
        Self {
            syntax,
            tables,
            prerequisites,
            sequences,
            omissions,
            triggers_on_replicas,
            invalid_date_setting: None,
        }
    }

    pub fn table(&self, name: &TableName) -> Option<&TableSchema> {
        self.tables.iter().find(|table| table.name == *name)
    }
}

impl TableSchema {
    pub fn new(name: TableName) -> Self {
        Self {
            name,
            columns: Vec::new(),
            primary_key: None,
            indexes: Vec::new(),
            foreign_keys: Vec::new(),
            checks: Vec::new(),
            comment: None,
            native_options: String::new(),
            native_partitioning: None,
            partitions: Vec::new(),
            attachments: Vec::new(),
        }
    }

    pub fn column(&self, name: &str) -> Option<&ColumnSchema> {
        self.columns.iter().find(|it| it.column.name == name)
    }

    pub fn key(&self) -> &[String] {
        self.primary_key.as_ref().map_or(&[], |key| &key.columns)
    }

    /// The table as a pipeline carries it.
    pub fn carried(&self) -> Table {
        let columns = self.columns.iter().filter(|it| it.is_carried).map(|it| it.column.clone());
        let table =
            Table::new(self.name.clone(), columns.collect(), Vec::new(), Default::default());
        let key = self.key().iter().map(|name| table.position_of(name));
        Table { key: key.collect::<Option<_>>().unwrap_or_default(), ..table }
    }
}

impl ColumnSchema {
    pub fn new(column: Column) -> Self {
        Self {
            column,
            is_carried: true,
            native_type: None,
            native_collation: None,
            ignores_case: false,
            is_boolean: false,
            is_json: false,
            labels: Vec::new(),
            members: Vec::new(),
            default: None,
            on_update: None,
            generation: None,
            identity: None,
            comment: None,
        }
    }
}

impl Default for Identity {
    fn default() -> Self {
        Self { next: None, step: 1, native: None, sequence: None, owns_sequence: false }
    }
}

impl ForeignKey {
    /// ` ON DELETE CASCADE`, and so on.
    pub fn actions(&self) -> String {
        let actions = [("DELETE", &self.on_delete), ("UPDATE", &self.on_update)];
        let actions = actions.into_iter().filter(|(_, action)| !action.is_empty());
        String::from_iter(actions.map(|(event, action)| format!(" ON {event} {action}")))
    }

    /// ` DEFERRABLE`, and so on.
    pub fn timing(&self) -> &'static str {
        match (self.is_deferrable, self.is_deferred) {
            (_, true) => " DEFERRABLE INITIALLY DEFERRED",
            (true, false) => " DEFERRABLE",
            (false, false) => "",
        }
    }
}

impl Index {
    /// On whole columns, in ascending order.
    pub fn on(columns: &[String]) -> Self {
        let part = |name: &String| IndexPart {
            key: IndexKey::Column(name.clone()),
            prefix: None,
            is_descending: false,
        };
        Self {
            parts: columns.iter().map(part).collect(),
            columns: columns.into(),
            ..Self::default()
        }
    }

    /// Whether it is as [`Index::on`] makes one, and covers every row.
    pub fn is_plain(&self) -> bool {
        let is_plain = |it: &IndexPart| {
            matches!(it.key, IndexKey::Column(_)) && it.prefix.is_none() && !it.is_descending
        };
        self.condition.is_none() && self.parts.iter().all(is_plain)
    }
}
