//! How one kind of database spells the parts of a schema. No I/O.

use afterimage_model::{Error, Result, TableName, Type};
use afterimage_schema::{
    ColumnSchema, ForeignKey, Function, Identity, Index, Prerequisite, Syntax, TableSchema,
};

use super::{Part, PartKind, TableWriter};
use crate::Dialect;

/// Why the target cannot have something.
pub type Untranslatable = String;

/// A column whose type is to be chosen.
pub struct ColumnPlace<'a> {
    pub table: &'a TableSchema,
    /// The table's name at the target.
    pub name: &'a TableName,
    pub column: &'a ColumnSchema,
    /// Whether the source is of the target's engine.
    pub is_native: bool,
    /// Whether it is at either end of a foreign key.
    pub is_joined: bool,
    /// Whether it is an identity, or refers to one through foreign keys.
    pub holds_identities: bool,
    /// The type that `copy.schema=keys` gives it.
    pub usual: &'a str,
    /// The type of the column that it refers to, where that has been chosen.
    pub parent_type: Option<&'a str>,
}

#[derive(Clone)]
pub struct ChosenType {
    pub sql: String,
    /// What its values are to an expression.
    pub ty: Type,
    pub prerequisites: Vec<Prerequisite>,
    /// Whether it admits only the labels of the source's enum.
    pub has_labels: bool,
}

impl ChosenType {
    pub fn new(sql: impl Into<String>, ty: Type) -> Self {
        Self { sql: sql.into(), ty, prerequisites: Vec::new(), has_labels: false }
    }
}

pub trait SchemaDialect: Send {
    type Rows: Dialect;
    const SYNTAX: Syntax;

    /// The most bytes in the name of an index or a constraint.
    const LONGEST_NAME: usize;
    /// Whether it changes a column by making that, or its whole table, again.
    const REMAKES_TABLES: bool = false;
    /// What a transaction that builds indexes or joins whole tables starts with.
    const PRELUDE: &[&str] = &[];

    /// Whether two tables cannot each have one of this kind under one name.
    fn has_shared_names(kind: PartKind) -> bool;

    fn literal(text: &str) -> String {
        format!("'{}'", text.replace('\'', "''"))
    }

    /// A value, given in its type's one spelling.
    fn constant(ty: Type, text: &str) -> String;

    /// SQL for a column's value, where it is compared or computed with.
    fn operand(column: &str, _ty: Type) -> String {
        Self::Rows::quote(column)
    }

    /// The test that text matches a pattern of `LIKE`, in its letter case.
    fn like(text: &str, pattern: &str) -> String {
        format!("({text} LIKE {})", Self::literal(pattern))
    }

    /// `result` is the type of the column that the value is for, if it is for one.
    fn call(function: Function, arguments: &[String], result: Option<Type>) -> Option<String>;

    fn choose_type(&self, place: &ColumnPlace) -> ChosenType;

    /// Whether it has parts of this kind at all.
    fn has(kind: PartKind) -> bool;

    /// What follows `DEFAULT`, for a value in this dialect.
    fn default(value: String, _column: &ChosenType) -> String {
        value
    }

    /// What follows a generated column's type.
    fn generation(&self, expression: &str, is_stored: bool) -> String {
        format!(
            "GENERATED ALWAYS AS ({expression}) {}",
            if is_stored { "STORED" } else { "VIRTUAL" }
        )
    }

    /// The clause that has a column number the rows. The source's own is used where it can be.
    fn identity(table: &TableWriter<Self>, column: &str) -> Result<String, Untranslatable>;

    /// What follows the names of an index and its table, for one with no usable `native`.
    fn index(&self, table: &TableWriter<Self>, index: &Index) -> Result<String, Untranslatable>;

    /// What follows the parent's columns, and what of the foreign key that leaves out.
    fn foreign_key_options(key: &ForeignKey, is_native: bool) -> (String, Option<Untranslatable>);

    /// Whether [`SchemaDialect::create_table`] takes parts of this kind.
    fn is_inline(kind: PartKind) -> bool;

    /// `key` is the `PRIMARY KEY` clause, with the key's columns.
    fn create_table(name: &TableName, parts: &[Part], key: Option<(&str, &[String])>) -> String;

    /// The statements that take a table that has the parts `from` to those of `to`.
    fn alter_table(&self, table: &TableSchema, from: &[Part], to: &[Part]) -> Result<Vec<String>>;

    /// The kinds of part that a row may have broken, by the server's error, the likeliest first.
    fn broken_by(error: &Error) -> &'static [PartKind];

    /// Partitions for the rows that fit none of the table's own.
    fn spare_partitions(_table: &TableSchema) -> Vec<Part> {
        Vec::new()
    }

    /// The statements that have the column give `next` to the next row.
    fn restart(table: &TableName, identity: &Identity, next: i128) -> Vec<String>;

    /// The statement that tells the database that its rows keep a foreign key.
    fn validate(_table: &TableName, _key: &ForeignKey) -> Option<String> {
        None
    }
}
