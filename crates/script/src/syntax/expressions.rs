//! Parses expressions, from the loosest operator to the tightest.

use std::sync::Arc;

use super::Parser;
use super::lexer::Kind;
use super::tree::{Comparison, Expression, FieldRef, Form, Operator};
use crate::diagnostic::{Checked, Span};
use crate::names::Name;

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
            } else if self.takes("NOT") {
                (true, self.predicate(left)?)
            } else if self.sees_predicate() {
                (false, self.predicate(left)?)
            } else {
                return Ok(left);
            };
        let test = self.since(start, form);
        Ok(if is_negated { self.since(start, Form::Not(test.into())) } else { test })
    }

    /// `LIKE` and `BETWEEN` are not reserved, so the next statement may assign to a field of that name.
    fn sees_predicate(&self) -> bool {
        self.sees("IN") || self.sees_keyword("LIKE") || self.sees_keyword("BETWEEN")
    }

    fn predicate(&mut self, left: Expression) -> Checked<Form> {
        match self.choose(&["IN", "LIKE", "BETWEEN"])? {
            "IN" => {
                self.expect("(")?;
                let choices = self.list(Self::expression)?;
                self.expect(")")?;
                Ok(one_of(&left.into(), choices))
            }
            "LIKE" => {
                let mut operands = vec![left, self.sum()?];
                if self.takes("ESCAPE") {
                    operands.push(self.sum()?);
                }
                Ok(Form::Like(operands))
            }
            _ => {
                let (left, least) = (Arc::new(left), self.sum()?);
                self.expect("AND")?;
                let bounds = [(Comparison::AtLeast, least), (Comparison::AtMost, self.sum()?)];
                Ok(Form::All(bounds.map(|(how, bound)| compared(&left, how, bound)).into()))
            }
        }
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

    pub(super) fn primary(&mut self) -> Checked<Expression> {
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
                FieldRef { owner: None, is_before: false, name, .. } if self.sees("(") => {
                    self.call(name)?
                }
                field => Form::Field(field),
            },
            _ => return Err(self.expected("a value", "write a name, a number or 'text' here")),
        };
        Ok(self.since(start, form))
    }

    /// `TRY_CAST(…)` is `TRY(CAST(…))`.
    fn call(&mut self, name: Name) -> Checked<Form> {
        if !name.is("CAST") && !name.is("TRY_CAST") {
            return Ok(Form::Call(name, self.arguments()?));
        }
        self.expect("(")?;
        let operand = self.expression()?;
        self.expect("AS")?;
        let cast = Form::Cast(operand.into(), self.type_name()?);
        self.expect(")")?;
        if name.is("CAST") {
            return Ok(cast);
        }
        let cast = self.since(name.span, cast);
        Ok(Form::Call(Name { text: "TRY".to_owned(), ..name }, vec![cast]))
    }

    /// Words, with sizes in brackets after any of them.
    pub(super) fn type_name(&mut self) -> Checked<Name> {
        if self.kind() != Kind::Word {
            return Err(self.expected("a type", "write one such as integer or numeric(9,2)"));
        }
        let (start, mut words) = (self.span(), Vec::new());
        while self.kind() == Kind::Word {
            let mut word = self.take()?.text;
            if self.takes("(") {
                let sizes = self.list(|it| Ok(it.whole_number()?.to_string()))?;
                self.expect(")")?;
                word += &format!("({})", sizes.join(","));
            }
            words.push(word);
        }
        Ok(Name { text: words.join(" "), span: start.to(self.last) })
    }

    pub(super) fn field(&mut self) -> Checked<FieldRef> {
        let mut has_hyphens = self.text().contains('-');
        let (start, mut name) = (self.span(), self.name()?);
        let (mut datastore, mut owner) = (None, None);
        while datastore.is_none() && self.takes(".") {
            has_hyphens = self.text().contains('-');
            datastore = owner.replace(std::mem::replace(&mut name, self.name()?));
        }
        if self.sees("[") {
            let fix = "go through the array with NORM, or set nested=columns and write NAME_1";
            return Err(self.span().error("a subscript is not supported", fix));
        }
        let is_before = self.takes("@");
        if is_before {
            self.expect("BEFORE")?;
        }
        Ok(FieldRef { datastore, owner, name, has_hyphens, is_before, span: start.to(self.last) })
    }

    pub(super) fn arguments(&mut self) -> Checked<Vec<Expression>> {
        self.expect("(")?;
        let arguments = if self.sees(")") { Vec::new() } else { self.list(Self::expression)? };
        self.expect(")")?;
        Ok(arguments)
    }
}

pub(super) fn one_of(subject: &Arc<Expression>, choices: Vec<Expression>) -> Form {
    Form::Any(choices.into_iter().map(|it| compared(subject, Comparison::Equal, it)).collect())
}

fn compared(subject: &Arc<Expression>, how: Comparison, other: Expression) -> Expression {
    Expression { span: other.span, form: Form::Compare(subject.clone(), how, other.into()) }
}
