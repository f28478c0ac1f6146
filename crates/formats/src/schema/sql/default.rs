//! A column's `DEFAULT` clause, which gives the value of an insert that leaves the column out.

use afterimage_model::Type;

use super::tokens::{Kind, Tokens};
use crate::schema::ColumnSchema;

/// What may follow a default among a column's attributes.
const ATTRIBUTES: &str = "not null constraint primary unique check references collate comment on \
    generated auto_increment invisible implicitly for ccsid inline compress fieldproc enable";

enum DefaultValue {
    Null,
    Literal(String),
    /// An expression, or a value such as `CURRENT_DATE`.
    Computed,
}

/// Looks for the clause among the attributes that follow a column's name.
pub fn find(column: &mut ColumnSchema, mut attributes: Tokens) {
    while !attributes.is_empty() {
        // These belong to an identity column and to a foreign key.
        if attributes.take_any(&["by default", "set default"]) {
            continue;
        } else if attributes.take("default") {
            return set(column, attributes);
        }
        attributes.skip();
    }
}

/// `clause` starts after the word `DEFAULT`.
pub fn set(column: &mut ColumnSchema, clause: Tokens) {
    let ty = column.column.ty;
    let is_bare = is_at_end(clause) && !clause.starts_with("null");
    remove(column);
    match if is_bare { of_type(ty) } else { expression(clause, ty) } {
        DefaultValue::Null => {}
        DefaultValue::Computed => column.has_computed_default = true,
        // Only its database knows what it makes of a literal such as 'now' or '0000-00-00'.
        DefaultValue::Literal(text) => match ty.canonical(&text) {
            Ok(value) => column.default = Some(value.into_owned()),
            Err(_) => column.has_computed_default = true,
        },
    }
}

pub fn remove(column: &mut ColumnSchema) {
    (column.default, column.has_computed_default) = (None, false);
}

/// What Db2 means by `WITH DEFAULT` and no value.
fn of_type(ty: Type) -> DefaultValue {
    match ty {
        _ if ty.is_number() || ty == Type::Boolean => DefaultValue::Literal("0".to_owned()),
        Type::Char(length) => padded(String::new(), length),
        Type::Text(_) => DefaultValue::Literal(String::new()),
        _ => DefaultValue::Computed,
    }
}

fn padded(mut text: String, length: u32) -> DefaultValue {
    // No database has a longer fixed width that it fills in, and a file may state any.
    const LONGEST: usize = 32_767;
    let lacking = (length as usize).min(LONGEST).saturating_sub(text.chars().count());
    text.extend(std::iter::repeat_n(' ', lacking));
    DefaultValue::Literal(text)
}

fn expression(mut tokens: Tokens, ty: Type) -> DefaultValue {
    let mut depth = 0;
    while tokens.take("(") {
        depth += 1;
    }
    let value = literal(&mut tokens, ty);
    loop {
        if tokens.take("::") {
            skip_type(&mut tokens);
        } else if depth > 0 && tokens.take(")") {
            depth -= 1;
        } else {
            break;
        }
    }
    match (value.filter(|_| depth == 0 && is_at_end(tokens)), ty) {
        (Some(DefaultValue::Literal(text)), Type::Char(length)) => padded(text, length),
        (value, _) => value.unwrap_or(DefaultValue::Computed),
    }
}

fn literal(tokens: &mut Tokens, ty: Type) -> Option<DefaultValue> {
    if tokens.take("null") {
        return Some(DefaultValue::Null);
    }
    tokens.take_any(&["date", "time", "timestamp", "_utf8mb4", "_utf8", "_latin1"]);
    let sign = if tokens.take("-") { "-" } else { "" };
    tokens.take("+");
    let token = tokens.advance()?;
    let text = &token.text;
    Some(DefaultValue::Literal(match (token.kind, ty) {
        (Kind::Hex, Type::Binary) => text.clone(),
        (Kind::Text, Type::Binary) => match text.strip_prefix("\\x") {
            Some(digits) => digits.to_owned(),
            None if text.contains('\\') => return None,
            None => afterimage_model::in_hex(text.as_bytes()),
        },
        (_, Type::Binary) => return None,
        (Kind::Text, _) if sign.is_empty() => text.clone(),
        (Kind::Word, _) if ["true", "false"].contains(&&*text.to_lowercase()) => {
            let is_true = text.eq_ignore_ascii_case("true");
            if ty.is_number() { u8::from(is_true).to_string() } else { is_true.to_string() }
        }
        (Kind::Other, _) if text.starts_with(|c: char| c.is_ascii_digit() || c == '.') => {
            format!("{sign}{text}")
        }
        _ => return None,
    }))
}

/// Passes over the type of a cast, such as `character varying(3)[]`.
fn skip_type(tokens: &mut Tokens) {
    while let Some(token) = tokens.peek().filter(|_| !is_at_end(*tokens)) {
        let is_name = matches!(token.kind, Kind::Word | Kind::QuotedName);
        if !is_name && !{ *tokens }.take_any(&["(", "[", "."]) {
            break;
        }
        tokens.skip();
    }
}

fn is_at_end(mut tokens: Tokens) -> bool {
    tokens.peek().is_none_or(|token| token.kind == Kind::Note)
        || ATTRIBUTES.split_whitespace().any(|word| tokens.take(word))
}
