//! Checked expressions, which rules and scripts share.
//!
//! A value is text in its type's canonical spelling, like a cell, and types are settled when the
//! expression is compiled. So reading, comparing and slicing borrow from the row and parse nothing.

mod cast;
mod compile;
mod dates;
mod evaluate;
mod fit;
mod functions;
mod like;
mod number;
mod order;

use std::borrow::Cow;

use afterimage_formats::sqdata::header::Tag;
use afterimage_model::{Cell, Change, Transaction, Type, time_cell};

pub use self::cast::{Cast, stated_type, with_leading_sign};
pub use self::compile::{Compiler, Environment, Scope, count_arguments};
pub use self::dates::{FINEST, Pattern, Pivot};
pub use self::fit::Fit;
use self::functions::Function;
use self::functions::spell_time;
pub use self::functions::{hmac_hex, unmixed};
use self::order::Order;
use crate::diagnostic::{Diagnostic, Span};
use crate::syntax::tree::{Comparison, Operator};

pub enum Expr {
    Constant(Value<'static>),
    Input(Input),
    /// What cannot be known for this table. It is an error only if it is reached.
    Unavailable(Diagnostic),
    Not(Box<Expr>),
    IsNull(Box<Expr>),
    /// `AND` ends at the first operand that is false, and `OR` at the first that is true.
    Junction {
        ends_at: bool,
        operands: Vec<Expr>,
    },
    Compare(Box<[Expr; 2]>, Comparison, Order),
    Arithmetic(Box<Expr>, Vec<(Operator, Expr)>, Span),
    Convert(Box<Expr>, Fit, Span),
    Cast(Box<Expr>, Cast, Span),
    /// Null where a value makes its operand fail.
    Try(Box<Expr>),
    Call(&'static Function, Vec<Expr>, Span),
    Concatenate(Vec<Expr>),
    Coalesce(Vec<Expr>),
    Choose(Box<[Expr; 3]>),
}

pub struct Typed {
    pub expr: Expr,
    pub ty: Type,
    pub span: Span,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Input {
    Column(usize),
    Before(usize),
    Variable(usize),
    /// A field of a description that is being mapped.
    Slot(usize),
    /// A column of the occurrence that a `NORM` is at, with how many `NORM`s are around that one.
    Occurrence(usize, usize),
    Tag(Tag),
    /// With up to this many digits in its fraction.
    CommitTime(u8),
    CommitSeconds,
    Broker(BrokerField),
    /// Only a rule reads these. A script has the vendor's functions.
    Change(ChangeField),
}

/// What a rule can ask about a change. Each is spelled as the column of a log.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ChangeField {
    Operation,
    Time,
    Transaction,
    User,
}

impl ChangeField {
    pub fn of<'a>(self, change: &Change, transaction: &'a Transaction) -> Value<'a> {
        match self {
            Self::Operation => Cell::Value(change.operation.word(transaction)).into(),
            Self::Time => (change.envelope.written_at.or(transaction.committed_at))
                .map_or(Value::Null, |time| time_cell(time).into()),
            Self::Transaction => Cell::from(transaction.id.as_deref()).into(),
            Self::User => Cell::from(transaction.user()).into(),
        }
    }
}

/// What a broker says of the message that a change came in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum BrokerField {
    Topic,
    Partition,
    Offset,
    Timestamp,
}

impl BrokerField {
    /// Null for a change that came from no broker.
    pub fn of(self, change: &Change) -> Value<'static> {
        let text = change.envelope.metadata.as_deref().and_then(|it| match self {
            Self::Topic => it.topic.as_deref().map(String::from),
            Self::Partition => it.partition.map(|number| number.to_string()),
            Self::Offset => it.offset.map(|number| number.to_string()),
            Self::Timestamp => it.timestamp.map(|time| spell_time(time) + "+00"),
        });
        text.map_or(Value::Null, Value::from)
    }
}

pub trait Inputs {
    fn get(&self, input: Input) -> Value<'_>;
}

#[derive(Clone, PartialEq, Eq)]
pub enum Value<'a> {
    /// It depends on a column that the source did not send.
    Absent,
    Null,
    Text(Cow<'a, str>),
}

impl Value<'_> {
    pub fn cell(&self) -> Cell<'_> {
        match self {
            Value::Absent => Cell::Absent,
            Value::Null => Cell::Null,
            Value::Text(text) => Cell::Value(text),
        }
    }

    /// Whether a condition is true. As in a `WHERE`, null is not. Returns `None` if it is absent.
    pub fn holds(&self) -> Option<bool> {
        (*self != Value::Absent).then(|| self.cell() == Cell::Value("true"))
    }
}

impl<'a> From<Cell<'a>> for Value<'a> {
    fn from(cell: Cell<'a>) -> Self {
        match cell {
            Cell::Absent => Value::Absent,
            Cell::Null => Value::Null,
            Cell::Value(text) => Value::Text(text.into()),
        }
    }
}

impl From<bool> for Value<'_> {
    fn from(truth: bool) -> Self {
        Value::Text(if truth { "true" } else { "false" }.into())
    }
}

impl From<String> for Value<'_> {
    fn from(text: String) -> Self {
        Value::Text(text.into())
    }
}

impl Expr {
    pub fn text(text: &str) -> Self {
        Expr::Constant(text.to_owned().into())
    }

    fn operands(&self) -> Vec<&Expr> {
        match self {
            Expr::Constant(_) | Expr::Input(_) | Expr::Unavailable(_) => Vec::new(),
            Expr::Not(only) | Expr::IsNull(only) | Expr::Try(only) => vec![only],
            Expr::Convert(only, ..) | Expr::Cast(only, ..) => vec![only],
            Expr::Compare(pair, ..) => pair.iter().collect(),
            Expr::Choose(three) => three.iter().collect(),
            Expr::Arithmetic(first, rest, _) => {
                [&**first].into_iter().chain(rest.iter().map(|(_, operand)| operand)).collect()
            }
            Expr::Junction { operands, .. }
            | Expr::Call(_, operands, _)
            | Expr::Concatenate(operands)
            | Expr::Coalesce(operands) => operands.iter().collect(),
        }
    }

    /// A feed's clock may be finer than the microseconds that most columns hold. So where this gives
    /// the commit time, that is cut to the digits of `ty`.
    fn with_commit_time_for(mut self, ty: Type) -> Self {
        if let Type::Timestamp(digits @ 6..) | Type::TimestampTz(digits @ 6..) = ty {
            self.cut_commit_time(digits);
        }
        self
    }

    fn cut_commit_time(&mut self, most: u8) {
        match self {
            Expr::Input(Input::CommitTime(digits)) => *digits = most.min(*digits),
            Expr::Convert(only, ..) | Expr::Try(only) => only.cut_commit_time(most),
            Expr::Coalesce(choices) => choices.iter_mut().for_each(|it| it.cut_commit_time(most)),
            Expr::Choose(three) => three[1..].iter_mut().for_each(|it| it.cut_commit_time(most)),
            _ => {}
        }
    }

    /// Whether it reads what is known of the change, or of its message.
    pub fn reads_metadata(&self) -> bool {
        self.reads(|input| matches!(input, Input::Broker(_) | Input::Change(_)))
    }

    pub fn reads(&self, is_wanted: fn(Input) -> bool) -> bool {
        matches!(self, Expr::Input(input) if is_wanted(*input))
            || self.operands().into_iter().any(|operand| operand.reads(is_wanted))
    }

    /// The error that evaluating it would give for any row, if there is one.
    pub fn certain_error(&self) -> Option<&Diagnostic> {
        match self {
            Expr::Unavailable(diagnostic) => Some(diagnostic),
            Expr::Junction { .. } | Expr::Coalesce(_) | Expr::Choose(_) => {
                self.operands().first()?.certain_error()
            }
            _ => self.operands().into_iter().find_map(Expr::certain_error),
        }
    }
}
