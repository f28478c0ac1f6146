//! Steps through the tokens of one sentence.

use afterimage_model::{Error, Result};

use crate::token::{Kind, Token};

pub struct Cursor<'a> {
    rest: &'a [Token],
    /// Where an error points when the tokens have run out.
    last: &'a Token,
}

impl<'a> Cursor<'a> {
    /// The tokens after `first`, which is a level number or a statement's verb.
    pub fn after(first: &'a Token, rest: &'a [Token]) -> Self {
        Self { rest, last: first }
    }

    pub fn peek(&self) -> Option<&'a Token> {
        self.rest.first()
    }

    pub fn last(&self) -> &'a Token {
        self.last
    }

    pub fn take_if(&mut self, is_wanted: impl FnOnce(&Token) -> bool) -> Option<&'a Token> {
        let (first, rest) = self.rest.split_first().filter(|(first, _)| is_wanted(first))?;
        (self.last, self.rest) = (first, rest);
        Some(first)
    }

    /// Takes the next token if it is one of these words.
    pub fn accept(&mut self, words: &[&str]) -> bool {
        self.take_if(|token| token.is_any(words)).is_some()
    }

    pub fn expect(&mut self, words: &[&str], example: &str) -> Result<()> {
        match self.accept(words) {
            true => Ok(()),
            false => Err(self.expected(words[0], example)),
        }
    }

    pub fn word(&mut self, what: &str, example: &str) -> Result<&'a Token> {
        self.take_if(|token| token.kind == Kind::Word).ok_or_else(|| self.expected(what, example))
    }

    pub fn expected(&self, what: &str, example: &str) -> Error {
        let fix = format!("write it as in {example}");
        match self.peek() {
            Some(token) if token.kind == Kind::UnclosedLiteral => token.place.error(
                "this literal has no closing quote",
                "close it, or continue it on a line with a hyphen in column 7",
            ),
            Some(token) if token.kind == Kind::Period => {
                token.place.error(format!("expected {what} before the period"), fix)
            }
            Some(token) => token.place.error(format!("expected {what}, found {}", token.text), fix),
            None => self.last.place.error(format!("expected {what}, but the file ends"), fix),
        }
    }
}
