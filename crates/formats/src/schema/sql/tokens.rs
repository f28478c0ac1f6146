//! The shared cursor over a schema file's tokens, with errors that say what was expected.

use afterimage_ddl::Cursor;

use super::{Parsed, SyntaxError};
use crate::names::excerpt;

pub type Tokens<'a> = Cursor<'a, Token>;

pub struct Token {
    pub kind: Kind,
    pub text: String,
    pub line: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Word,
    QuotedName,
    Note,
    /// A string, without its quotes and escapes.
    Text,
    /// The digits of `X'AF03'`.
    Hex,
    /// A symbol or a number.
    Other,
}

impl afterimage_ddl::Token for Token {
    fn is(&self, text: &str) -> bool {
        matches!(self.kind, Kind::Word | Kind::Other) && self.text.eq_ignore_ascii_case(text)
    }
}

/// In each method, `what` describes the thing that is expected, for the error.
pub trait Expect<'a>: Sized {
    fn name(&mut self, what: &str) -> Parsed<&'a str>;

    /// Takes a name and returns it after its schema. A database before the schema is dropped.
    fn qualified_name(&mut self, what: &str) -> Parsed<(Option<&'a str>, &'a str)>;

    /// Takes a pair of parentheses, and returns the items between them.
    fn list(&mut self, what: &str) -> Parsed<Vec<Self>>;

    fn expected(&self, what: &str) -> SyntaxError;

    fn line(&self) -> usize;

    fn error(&self, message: impl Into<String>) -> SyntaxError {
        SyntaxError { line: self.line(), message: message.into() }
    }
}

impl<'a> Expect<'a> for Tokens<'a> {
    fn name(&mut self, what: &str) -> Parsed<&'a str> {
        let is_name = |token: &&Token| matches!(token.kind, Kind::Word | Kind::QuotedName);
        let token = self.peek().filter(is_name).ok_or_else(|| self.expected(what))?;
        self.advance();
        Ok(&token.text)
    }

    fn qualified_name(&mut self, what: &str) -> Parsed<(Option<&'a str>, &'a str)> {
        let (mut schema, mut name) = (None, self.name(what)?);
        while self.take(".") {
            (schema, name) = (Some(name), self.name(what)?);
        }
        Ok((schema, name))
    }

    fn list(&mut self, what: &str) -> Parsed<Vec<Self>> {
        match self.parentheses() {
            Some(inside) => Ok(inside.items()),
            None if self.starts_with("(") => Err(self.error("this parenthesis is never closed")),
            None => Err(self.expected(what)),
        }
    }

    fn expected(&self, what: &str) -> SyntaxError {
        self.error(match self.peek() {
            Some(token) => format!("expected {what}, but found {}", excerpt(&token.text)),
            None => format!("expected {what}"),
        })
    }

    fn line(&self) -> usize {
        self.peek().or(self.previous()).map_or(1, |token| token.line)
    }
}
