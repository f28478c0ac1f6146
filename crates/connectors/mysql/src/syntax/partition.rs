//! Partitioning, as `CREATE TABLE` and `ALTER TABLE` write it.

use serde::{Deserialize, Serialize};

use super::lexer::Token;
use super::tokens::{Names, Tokens};

/// `RANGE` or `LIST` partitioning by one column.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Partitioning {
    pub column: String,
    /// The function of the column that the bounds are compared with, in lower case.
    pub function: Option<String>,
    pub partitions: Vec<Partition>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Partition {
    pub name: String,
    pub bound: Bound,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Bound {
    /// `None` is `MAXVALUE`.
    LessThan(Option<Constant>),
    /// `None` is NULL.
    In(Vec<Option<Constant>>),
    /// MariaDB's, for the values that no list has.
    Default,
}

/// A number or a string, perhaps as the argument of a function.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Constant {
    pub text: String,
    pub function: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum PartitionChange {
    Add(Vec<Partition>),
    Drop(Vec<String>),
    /// With no names, all of them.
    Truncate(Vec<String>),
    /// The rows of the named ones go into the new ones.
    Reorganize(Vec<String>, Vec<Partition>),
    /// It gets the rows of another table, in exchange for its own.
    Exchange(String),
    /// It is new, and has the rows of another table.
    Attach(Partition),
    /// The table is partitioned anew, or no longer, and keeps its rows.
    Replace(Option<Partitioning>),
}

impl Partitioning {
    /// `tokens` follow `PARTITION BY`. It is `None` for any other kind of partitioning.
    pub(super) fn parse(mut tokens: Tokens) -> Option<Self> {
        tokens.take_any(&["range", "list"]).then(|| tokens.take("columns"))?;
        let mut expression = tokens.parentheses()?;
        let (first, argument) = (expression.name()?, expression.parentheses());
        let (column, function) = match argument {
            Some(mut it) => (it.name().filter(|_| it.is_empty())?, Some(first.to_lowercase())),
            None => (first, None),
        };
        if !expression.is_empty() || tokens.starts_with("subpartition") {
            return None;
        }
        Some(Self { column: column.to_owned(), function, partitions: partitions(tokens)? })
    }
}

/// Reads `(PARTITION a VALUES …, …)`.
pub(super) fn partitions(mut tokens: Tokens) -> Option<Vec<Partition>> {
    tokens.parentheses()?.items().into_iter().map(partition).collect()
}

pub(super) fn partition(mut tokens: Tokens) -> Option<Partition> {
    tokens.take("partition");
    let name = tokens.name()?.to_lowercase();
    let bound = if tokens.take("values less than") {
        let mut value = tokens.parentheses().unwrap_or(tokens);
        Bound::LessThan(if value.take("maxvalue") { None } else { Some(constant(value)?) })
    } else if tokens.take("default") || tokens.take("values in ( default") {
        Bound::Default
    } else if tokens.take("values in") {
        let value =
            |mut it: Tokens| if it.take("null") { Some(None) } else { constant(it).map(Some) };
        Bound::In(tokens.parentheses()?.items().into_iter().map(value).collect::<Option<_>>()?)
    } else {
        return None;
    };
    Some(Partition { name, bound })
}

fn constant(mut tokens: Tokens) -> Option<Constant> {
    let sign = if tokens.take("-") { "-" } else { "" };
    let constant = match (tokens.advance()?, tokens.parentheses().map(|it| it.rest())) {
        (Token::Word(function), Some([Token::Text(text)])) if sign.is_empty() => {
            Constant { text: text.clone(), function: Some(function.to_lowercase()) }
        }
        (Token::Word(text) | Token::Text(text), None) => {
            Constant { text: format!("{sign}{text}"), function: None }
        }
        _ => return None,
    };
    tokens.is_empty().then_some(constant)
}

/// Takes a list of names, which runs on past the commas that part a statement's clauses.
pub(super) fn names(tokens: &mut Tokens) -> Option<Vec<String>> {
    tokens.take("if exists");
    let mut names = vec![tokens.name()?.to_lowercase()];
    while tokens.take(",") {
        names.push(tokens.name()?.to_lowercase());
    }
    Some(names)
}
