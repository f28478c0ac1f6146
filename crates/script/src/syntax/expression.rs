//! Expressions, from the loosest operator to the tightest.

use std::sync::Arc;

use super::Parser;
use super::lexer::Kind;
use super::tree::{Comparison, Expression, Field, Form, Operator};
use crate::fault::{Checked, Span};

const COMPARISONS: [(&str, Comparison); 7] = [
    ("=", Comparison::Equal),
    ("<>", Comparison::Unequal),
    ("!=", Comparison::Unequal),
    ("<", Comparison::Less),
    ("<=", Comparison::AtMost),
    (">", Comparison::Greater),
    (">=", Comparison::AtLeast),
];
pub(super) const RESERVED: [&str; 8] =
    ["AND", "OR", "IF", "ELSE", "CASE", "WHEN", "OTHERWISE", "FROM"];

type Parse<'a> = fn(&mut Parser<'a>) -> Checked<Expression>;

impl<'a> Parser<'a> {
    /// An expression with nothing after it, as in a rule.
    pub fn whole_expression(mut self) -> Checked<Expression> {
        let expression = self.expression()?;
        if self.kind() != Kind::End {
            return Err(self.expected("an operator", "join the parts with AND or OR"));
        }
        Ok(expression)
    }

    pub(super) fn expression(&mut self) -> Checked<Expression> {
        self.nested(|it| {
            it.joined("OR", Form::Any, |it| it.joined("AND", Form::All, Self::negation))
        })
    }

    fn since(&self, start: Span, form: Form) -> Expression {
        Expression { form, span: start.to(self.last) }
    }

    fn joined(
        &mut self,
        word: &str,
        join: fn(Vec<Expression>) -> Form,
        operand: Parse<'a>,
    ) -> Checked<Expression> {
        let first = operand(self)?;
        if !self.sees(word) {
            return Ok(first);
        }
        let (start, mut operands) = (first.span, vec![first]);
        while self.takes(word) {
            operands.push(operand(self)?);
        }
        Ok(self.since(start, join(operands)))
    }

    fn negation(&mut self) -> Checked<Expression> {
        let start = self.span();
        if !self.takes("NOT") {
            return self.comparison();
        }
        let operand = self.nested(Self::negation)?;
        Ok(self.since(start, Form::Not(operand.into())))
    }

    fn comparison(&mut self) -> Checked<Expression> {
        let (start, left) = (self.span(), self.sum()?);
        let (is_negated, form) =
            if let Some(&(_, comparison)) = COMPARISONS.iter().find(|(it, _)| self.takes(it)) {
                (false, Form::Compare(left.into(), comparison, self.sum()?.into()))
            } else if self.takes("IS") {
                let is_negated = self.takes("NOT");
                self.expect("NULL")?;
                (is_negated, Form::IsNull(left.into()))
            } else if self.sees("IN") || self.sees("NOT") {
                let is_negated = self.takes("NOT");
                self.expect("IN (")?;
                let choices = self.list(Self::expression)?;
                self.expect(")")?;
                (is_negated, one_of(&left.into(), choices))
            } else {
                return Ok(left);
            };
        let test = self.since(start, form);
        Ok(if is_negated { self.since(start, Form::Not(test.into())) } else { test })
    }

    fn sum(&mut self) -> Checked<Expression> {
        self.chain([("+", Operator::Add), ("-", Operator::Subtract)], |it| {
            it.chain([("*", Operator::Multiply), ("/", Operator::Divide)], Self::primary)
        })
    }

    fn chain(&mut self, signs: [(&str, Operator); 2], operand: Parse<'a>) -> Checked<Expression> {
        let (first, mut rest) = (operand(self)?, Vec::new());
        while let Some(&(_, operator)) = signs.iter().find(|(sign, _)| self.takes(sign)) {
            rest.push((operator, operand(self)?));
        }
        if rest.is_empty() {
            return Ok(first);
        }
        Ok(self.since(first.span, Form::Arithmetic(first.into(), rest)))
    }

    fn primary(&mut self) -> Checked<Expression> {
        let start = self.span();
        let is_reserved = RESERVED.iter().any(|word| self.sees(word));
        let form = match self.kind() {
            Kind::Number => Form::Number(self.take()?.text),
            Kind::Text => Form::Text(self.take()?.text),
            _ if self.takes("NULL") => Form::Null,
            _ if self.takes("TRUE") => Form::Boolean(true),
            _ if self.takes("FALSE") => Form::Boolean(false),
            _ if self.takes("(") => {
                let inner = self.expression()?;
                self.expect(")")?;
                inner.form
            }
            _ if self.takes("-") => {
                let zero = self.since(start, Form::Number("0".to_owned()));
                let operand = self.nested(Self::primary)?;
                Form::Arithmetic(zero.into(), vec![(Operator::Subtract, operand)])
            }
            Kind::Word | Kind::QuotedName if !is_reserved => match self.field()? {
                Field { owner: None, is_before: false, name, .. } if self.sees("(") => {
                    Form::Call(name, self.arguments()?)
                }
                field => Form::Field(field),
            },
            _ => return Err(self.expected("a value", "write a name, a number or 'text' here")),
        };
        Ok(self.since(start, form))
    }

    pub(super) fn field(&mut self) -> Checked<Field> {
        let (start, mut name) = (self.span(), self.name()?);
        let (mut datastore, mut owner) = (None, None);
        while datastore.is_none() && self.takes(".") {
            datastore = owner.replace(std::mem::replace(&mut name, self.name()?));
        }
        let is_before = self.takes("@");
        if is_before {
            self.expect("BEFORE")?;
        }
        Ok(Field { datastore, owner, name, is_before, span: start.to(self.last) })
    }

    pub(super) fn arguments(&mut self) -> Checked<Vec<Expression>> {
        self.expect("(")?;
        let arguments = if self.sees(")") { Vec::new() } else { self.list(Self::expression)? };
        self.expect(")")?;
        Ok(arguments)
    }
}

pub(super) fn one_of(subject: &Arc<Expression>, choices: Vec<Expression>) -> Form {
    let equals = |choice: Expression| Expression {
        span: choice.span,
        form: Form::Compare(subject.clone(), Comparison::Equal, choice.into()),
    };
    Form::Any(choices.into_iter().map(equals).collect())
}
