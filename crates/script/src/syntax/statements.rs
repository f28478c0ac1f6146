//! Parses the statements of a procedure or of `PROCESS`.

use std::sync::Arc;

use super::Parser;
use super::expressions::{RESERVED, one_of};
use super::lexer::Kind;
use super::tree::{Block, Expression, FieldRef, Statement};
use crate::diagnostic::Checked;
use crate::names::Name;

/// Words that start a part of the vendor's language, unless they name a field.
const UNSUPPORTED: [&str; 10] =
    ["FOR", "FOREACH", "WHILE", "LOOP", "BREAK", "RETURN", "OPEN", "CLOSE", "FETCH", "DECLARE"];

impl Parser<'_> {
    /// The body, and the datastore that it reads.
    pub(super) fn select(&mut self) -> Checked<(Block, Name)> {
        self.expect("SELECT")?;
        if self.sees("*") {
            return Err(self.span().error("SELECT * is not supported", "write REPLICATE(target)"));
        }
        let body = self.statements_until("FROM")?;
        Ok((body, self.name()?))
    }

    fn statements_until(&mut self, end: &str) -> Checked<Block> {
        let mut block = Vec::new();
        while !self.takes(end) {
            if self.kind() == Kind::End || self.sees("FROM") {
                self.expect(end)?;
            }
            block.extend(self.block()?);
        }
        Ok(block)
    }

    /// Statements in braces or in `DO … END`, or one alone.
    fn block(&mut self) -> Checked<Block> {
        let block = self.nested(|it| {
            if it.takes("{") {
                it.statements_until("}")
            } else if it.sees_keyword("DO") {
                it.advance();
                it.statements_until("END")
            } else {
                Ok(vec![it.statement()?])
            }
        });
        self.takes(";");
        block
    }

    fn statement(&mut self) -> Checked<Statement> {
        if self.takes("IF") {
            return self.conditional();
        } else if self.takes("CASE") {
            return self.case();
        }
        if UNSUPPORTED.iter().any(|word| self.sees_keyword(word)) {
            return Err(self.unsupported("statement", "docs/scripts.md lists the statements"));
        }
        let is_name = matches!(self.kind(), Kind::Word | Kind::QuotedName);
        if !is_name || RESERVED.iter().any(|word| self.sees(word)) {
            return Err(self.expected("a statement", "write an assignment, IF, CASE or a call"));
        }
        match self.field()? {
            FieldRef { owner: None, is_before: false, name, .. } if self.sees("(") => {
                Ok(Statement::Call(name, self.arguments()?))
            }
            field => {
                self.expect("=")?;
                Ok(Statement::Assign(field.into(), self.expression()?))
            }
        }
    }

    fn conditional(&mut self) -> Checked<Statement> {
        let mut arms = Vec::new();
        loop {
            arms.push((self.expression()?, self.block()?));
            if !self.takes("ELSE") {
                return Ok(Statement::Branch(arms, Vec::new()));
            } else if !self.takes("IF") {
                return Ok(Statement::Branch(arms, self.block()?));
            }
        }
    }

    fn case(&mut self) -> Checked<Statement> {
        let subject = if self.sees("WHEN") { None } else { Some(Arc::new(self.expression()?)) };
        let mut arms = Vec::new();
        self.expect("WHEN")?;
        while arms.is_empty() || self.takes("WHEN") {
            let condition = match &subject {
                Some(subject) => {
                    let form = one_of(subject, self.list(Self::expression)?);
                    Expression { form, span: subject.span }
                }
                None => self.expression()?,
            };
            arms.push((condition, self.block()?));
        }
        let otherwise = if self.takes("OTHERWISE") { self.block()? } else { Vec::new() };
        Ok(Statement::Branch(arms, otherwise))
    }
}
