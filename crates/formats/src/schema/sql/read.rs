//! Finds the statements that define tables, and passes over the rest.

use afterimage_model::{Error, Result};

use super::data_type::{DataType, UserTypes};
use super::tokens::{Expect, Token, Tokens};
use super::{HEADING, Parsed, SyntaxError, default, lexer, table};
use crate::names::same_but_for_case;
use crate::schema::TableSchema;

pub fn read(file: &str, text: &str) -> Result<Vec<TableSchema>> {
    let has_exact_names = text.starts_with(HEADING);
    let reader = SchemaFile { file, has_exact_names, tables: Vec::new(), types: UserTypes::new() };
    reader.read(text).map_err(|SyntaxError { line, message }| {
        Error::new(message)
            .at(format_args!("{file}:{line}"))
            .fix("correct the file; --schema takes XSD or CREATE TABLE statements")
    })
}

struct SchemaFile<'a> {
    file: &'a str,
    has_exact_names: bool,
    tables: Vec<TableSchema>,
    types: UserTypes,
}

impl SchemaFile<'_> {
    fn read(mut self, text: &str) -> Parsed<Vec<TableSchema>> {
        for statement in statements(&lexer::file(text)?) {
            self.statement(statement)?;
        }
        if self.tables.is_empty() {
            return Err(SyntaxError {
                line: 1,
                message: "nothing here defines a table".to_owned(),
            });
        }
        Ok(self.tables)
    }

    fn statement(&mut self, mut tokens: Tokens) -> Parsed<()> {
        tokens.take(";");
        if tokens.take("alter table") {
            return self.alter_table(tokens);
        } else if !tokens.take("create") {
            return Ok(());
        }
        while tokens.take_any(&["or replace", "unlogged", "distinct"]) {}
        if tokens.take("table") {
            return self.create_table(tokens);
        } else if tokens.take_any(&["domain", "type"]) {
            let (_, name) = tokens.qualified_name("the type's name")?;
            tokens.take("as");
            // An enum, a composite or a range is text, as it is from a live database.
            let base = DataType::parse(&mut tokens, &self.types).unwrap_or(DataType::TEXT);
            self.types.insert(name.to_lowercase(), base);
        }
        Ok(())
    }

    fn create_table(&mut self, mut tokens: Tokens) -> Parsed<()> {
        let line = tokens.line();
        tokens.take("if not exists");
        let (schema, name) = tokens.qualified_name("the table's name")?;
        let mut new = TableSchema {
            file: self.file.to_owned(),
            line,
            // Db2 pads a schema's name to eight characters.
            schema: schema.map(|it| if self.has_exact_names { it } else { it.trim_end() }.into()),
            table: name.to_owned(),
            columns: Vec::new(),
            key: Vec::new(),
            has_exact_names: self.has_exact_names,
            is_planned: false,
        };
        if tokens.take("partition of") {
            new.columns = self.inherited(tokens)?.columns.clone();
            self.tables.push(new);
            return Ok(());
        }
        let mut key = None;
        for element in tokens.list("a list of columns")? {
            key = table::add_element(&mut new, element, &self.types)?.or(key);
        }
        if tokens.take("inherits") {
            for parent in tokens.list("a list of tables")?.into_iter().rev() {
                let mut columns = self.inherited(parent)?.columns.clone();
                new.columns
                    .retain(|own| columns.iter().all(|it| it.column.name != own.column.name));
                columns.append(&mut new.columns);
                new.columns = columns;
            }
        }
        table::set_key(&mut new, key.unwrap_or_default())?;
        self.tables.push(new);
        Ok(())
    }

    fn inherited(&self, mut name: Tokens) -> Parsed<&TableSchema> {
        Ok(&self.tables[self.position(&mut name)?])
    }

    fn alter_table(&mut self, mut tokens: Tokens) -> Parsed<()> {
        while tokens.take_any(&["if exists", "only"]) {}
        let position = match self.position(&mut tokens) {
            Ok(position) => position,
            Err(error) if mentions_primary_key(tokens) => return Err(error),
            // pg_dump alters views and sequences with this statement too.
            Err(_) => return Ok(()),
        };
        let altered = &mut self.tables[position];
        for mut action in tokens.items() {
            if action.take_any(&["add column if not exists", "add column", "add"]) {
                if !action.take_any(&["restrict on drop", "versioning"])
                    && let Some(key) = table::add_element(altered, action, &self.types)?
                {
                    table::set_key(altered, key)?;
                }
            } else if action.take_any(&["modify column", "modify"]) {
                let position = table::position(altered, &mut { action })?;
                altered.columns[position] = table::column(action, &self.types)?;
            } else if reshapes_a_column(action) {
                let message = "this ALTER TABLE is not read; put its outcome in the CREATE TABLE";
                return Err(action.error(message));
            } else if action.take_any(&["alter column", "alter"]) {
                alter_default(altered, action)?;
            }
        }
        Ok(())
    }

    /// Takes a table's name, and finds its latest definition.
    fn position(&self, tokens: &mut Tokens) -> Parsed<usize> {
        let start = *tokens;
        let (schema, name) = tokens.qualified_name("a table's name")?;
        let find = |same: fn(&str, &str) -> bool| {
            self.tables.iter().rposition(|it| {
                let schemas = it.schema.as_deref().zip(schema);
                same(&it.table, name) && schemas.is_none_or(|(a, b)| same(a, b.trim_end()))
            })
        };
        let missing = || start.error(format!("no CREATE TABLE {name} comes before this"));
        find(|a, b| a == b).or_else(|| find(same_but_for_case)).ok_or_else(missing)
    }
}

/// `action` starts at the column's name.
fn alter_default(altered: &mut TableSchema, mut action: Tokens) -> Parsed<()> {
    let mut name = action;
    action.advance();
    if action.take_any(&["set default", "set with default"]) {
        let position = table::position(altered, &mut name)?;
        default::set(&mut altered.columns[position], action);
    } else if action.take("drop default") {
        let position = table::position(altered, &mut name)?;
        default::remove(&mut altered.columns[position]);
    }
    Ok(())
}

fn mentions_primary_key(tokens: Tokens) -> bool {
    tokens.rest().windows(2).any(|pair| Tokens::new(pair).starts_with("primary key"))
}

fn reshapes_a_column(mut action: Tokens) -> bool {
    if action.take_any(&["alter column", "alter"]) {
        action.advance();
        return action.take_any(&["type", "set data type"]);
    }
    action.take_any(&["drop column", "drop primary key", "rename", "change"])
}

/// Scripts choose their own terminators, so a statement also ends where the next one begins.
fn statements(tokens: &[Token]) -> Vec<Tokens<'_>> {
    let mut statements = Vec::new();
    let mut start = 0;
    for end in 1..=tokens.len() {
        let mut next = Tokens::new(&tokens[end..]);
        if next.is_empty() || next.take_any(&[";", "create", "alter table"]) {
            statements.push(Tokens::new(&tokens[start..end]));
            start = end;
        }
    }
    statements
}
