//! Steps through a statement, or a part of one.

use super::{Fault, Parsed};
use crate::names::excerpt;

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
    /// A symbol, a number, or a string with its quotes.
    Other,
}

impl Token {
    /// Whether it is this keyword or symbol.
    pub fn is(&self, text: &str) -> bool {
        matches!(self.kind, Kind::Word | Kind::Other) && self.text.eq_ignore_ascii_case(text)
    }
}

#[derive(Clone, Copy)]
pub struct Tokens<'a> {
    pub rest: &'a [Token],
    /// Where the last token was, for a fault at the end.
    last_line: usize,
}

impl<'a> Tokens<'a> {
    pub fn new(rest: &'a [Token], last_line: usize) -> Self {
        Self { rest, last_line }
    }

    pub fn line(&self) -> usize {
        self.rest.first().map_or(self.last_line, |token| token.line)
    }

    pub fn advance(&mut self) -> Option<&'a Token> {
        let token = self.rest.split_off_first()?;
        self.last_line = token.line;
        Some(token)
    }

    /// Takes the keywords and symbols of `phrase`, if all of them come next.
    pub fn take(&mut self, phrase: &str) -> bool {
        let mut ahead = *self;
        let found = phrase.split(' ').all(|it| ahead.advance().is_some_and(|token| token.is(it)));
        if found {
            *self = ahead;
        }
        found
    }

    pub fn take_any<'p>(&mut self, phrases: &[&'p str]) -> Option<&'p str> {
        phrases.iter().copied().find(|phrase| self.take(phrase))
    }

    /// What follows the first `phrase`, if there is one.
    pub fn after(mut self, phrase: &str) -> Option<Self> {
        while !self.take(phrase) {
            self.advance()?;
        }
        Some(self)
    }

    pub fn name(&mut self, what: &str) -> Parsed<&'a str> {
        let is_name = |token: &&Token| matches!(token.kind, Kind::Word | Kind::QuotedName);
        let token = self.rest.first().filter(is_name).ok_or_else(|| self.expected(what))?;
        self.advance();
        Ok(&token.text)
    }

    /// A name and its schema. A database before that is dropped.
    pub fn qualified_name(&mut self, what: &str) -> Parsed<(Option<&'a str>, &'a str)> {
        let (mut schema, mut name) = (None, self.name(what)?);
        while self.take(".") {
            (schema, name) = (Some(name), self.name(what)?);
        }
        Ok((schema, name))
    }

    /// The items between a pair of parentheses.
    pub fn list(&mut self, what: &str) -> Parsed<Vec<Self>> {
        let line = self.line();
        if !self.take("(") {
            return Err(self.expected(what));
        }
        let items = self.items();
        if !self.take(")") {
            return Err(Fault { line, message: "this parenthesis is never closed".to_owned() });
        }
        Ok(items)
    }

    /// The stretches between commas, up to the end or a `)` that none of them opened.
    pub fn items(&mut self) -> Vec<Self> {
        let mut items = Vec::new();
        loop {
            let (start, mut depth) = (*self, 0_usize);
            while let Some(token) = self.rest.first() {
                if token.is("(") || token.is("[") {
                    depth += 1;
                } else if depth == 0 && (token.is(",") || token.is(")")) {
                    break;
                } else if token.is(")") || token.is("]") {
                    depth = depth.saturating_sub(1);
                }
                self.advance();
            }
            let length = start.rest.len() - self.rest.len();
            if length > 0 {
                items.push(Self { rest: &start.rest[..length], ..start });
            }
            if !self.take(",") {
                return items;
            }
        }
    }

    pub fn expected(&self, what: &str) -> Fault {
        self.fault(match self.rest.first() {
            Some(token) => format!("expected {what}, but found {}", excerpt(&token.text)),
            None => format!("expected {what}"),
        })
    }

    pub fn fault(&self, message: String) -> Fault {
        Fault { line: self.line(), message }
    }
}
