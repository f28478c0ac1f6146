//! The columns and constraints of one table.

use super::data_type::{DataType, UserTypes};
use super::tokens::{Expect, Kind, Tokens};
use super::{Parsed, default, note};
use crate::names;
use crate::schema::{ColumnSchema, TableSchema};

const CONSTRAINTS: [&str; 6] =
    ["constraint", "not null", "primary key", "foreign key", "unique", "check"];
/// Each of these starts a constraint in one database, and may be a column's name in another.
const MAYBE_CONSTRAINTS: [&str; 7] =
    ["key", "index", "fulltext", "spatial", "exclude", "period", "partition"];

/// Adds a column, or passes over a constraint. The key that it declares is returned, as that
/// may name columns that are yet to come.
pub fn add_element<'a>(
    table: &mut TableSchema,
    element: Tokens<'a>,
    user_types: &UserTypes,
) -> Parsed<Option<Vec<Tokens<'a>>>> {
    let starts_with = |phrases: &[&str]| { element }.take_any(phrases);
    let primary_key = element.after("primary key");
    if starts_with(&CONSTRAINTS) {
        let Some(mut key) = primary_key else { return Ok(None) };
        key.take_any(&["using btree", "using hash"]);
        return key.list("the key's columns").map(Some);
    } else if starts_with(&["like"]) {
        return Err(element.error("LIKE is not read; list the table's columns"));
    }
    let new = match column(element, user_types) {
        Err(_) if starts_with(&MAYBE_CONSTRAINTS) => return Ok(None),
        parsed => parsed?,
    };
    let name = &new.column.name;
    if table.columns.iter().any(|earlier| earlier.column.name == *name) {
        return Err(element.error(format!("column {name} is defined twice")));
    }
    table.columns.push(new);
    Ok(primary_key.map(|_| vec![element]))
}

pub fn column(mut tokens: Tokens, user_types: &UserTypes) -> Parsed<ColumnSchema> {
    let name = tokens.name("a column's name")?;
    let attributes = tokens;
    let DataType { ty, postgres_type } = match tokens.rest().iter().find(|it| it.kind == Kind::Note)
    {
        None => DataType::parse(&mut tokens, user_types)?,
        Some(token) => note::parse(&token.text)
            .ok_or_else(|| tokens.error(format!("the comment on {name} names no type")))?,
    };
    let mut column = ColumnSchema::new(name, ty, postgres_type, Vec::new());
    let spelled = &attributes.rest()[..attributes.rest().len() - tokens.rest().len()];
    column.sql_type = Vec::from_iter(spelled.iter().map(|it| it.text.to_lowercase())).join(" ");
    default::find(&mut column, attributes);
    Ok(column)
}

pub fn set_key(table: &mut TableSchema, columns: Vec<Tokens>) -> Parsed<()> {
    table.key.clear();
    for mut column in columns {
        let position = position(table, &mut column)?;
        if !table.key.contains(&position) {
            table.key.push(position);
        }
    }
    Ok(())
}

/// Takes a column's name, and finds the column.
pub fn position(table: &TableSchema, tokens: &mut Tokens) -> Parsed<usize> {
    let start = *tokens;
    let name = tokens.name("a column's name")?;
    let found = names::position(name, table.columns.iter().map(|it| it.column.name.as_str()));
    found.ok_or_else(|| start.error(format!("{} has no column {name}", table.table)))
}
