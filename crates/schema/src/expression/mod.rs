//! The expressions of defaults, checks, indexes and generated columns.

mod read;

/// The engine whose SQL something is written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    Postgres,
    MySql,
    Sqlite,
}

#[derive(Clone, Debug)]
pub struct Expression {
    /// As the source spells it.
    pub text: String,
    /// Whether another database of the same engine can take `text` as it is.
    pub is_verbatim: bool,
    /// `None` if it uses something whose meaning differs between engines.
    pub term: Option<Term>,
    /// The columns that it may read.
    pub columns: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Term {
    Column(String),
    Null,
    Boolean(bool),
    Number(String),
    Text(String),
    /// In hex.
    Bytes(String),
    Infix(Box<Term>, Operator, Box<Term>),
    Not(Box<Term>),
    IsNull(Box<Term>),
    In(Box<Term>, Vec<Term>),
    /// With a pattern that has no backslash, and whose letter case counts.
    Like(Box<Term>, String),
    /// Each condition with its result, and the result where none holds.
    Case(Vec<(Term, Term)>, Box<Term>),
    Call(Function, Vec<Term>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operator {
    /// `+`, `-`, `*` or `/`.
    Arithmetic(&'static str),
    /// `=`, `<>`, `<`, `<=`, `>` or `>=`.
    Comparison(&'static str),
    /// `AND` or `OR`.
    Logical(&'static str),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Function {
    /// One that has this name and one meaning in every engine, such as `lower`.
    Common(&'static str),
    CharacterLength,
    ByteLength,
    /// NULL if any argument is.
    Concatenation,
    IsJson,
    Now,
    Today,
    TimeOfDay,
    RandomUuid,
}

impl Expression {
    /// `columns` has the names of the table's columns.
    pub fn read(text: &str, syntax: Syntax, columns: &[String]) -> Self {
        let (term, columns) = read::read(text, syntax, columns);
        Self { text: text.to_owned(), is_verbatim: true, term, columns }
    }
}

impl Term {
    /// Whether its value is true or false.
    pub fn is_condition(&self) -> bool {
        matches!(
            self,
            Term::Boolean(_)
                | Term::Infix(_, Operator::Comparison(_) | Operator::Logical(_), _)
                | Term::Not(_)
                | Term::IsNull(_)
                | Term::In(..)
                | Term::Like(..)
                | Term::Call(Function::IsJson, _)
        )
    }

    pub fn rename_columns(&mut self, rename: &impl Fn(&mut String)) {
        let inner: Vec<&mut Term> = match self {
            Term::Column(name) => return rename(name),
            Term::Null | Term::Boolean(_) | Term::Number(_) | Term::Text(_) | Term::Bytes(_) => {
                return;
            }
            Term::Infix(left, _, right) => vec![left, right],
            Term::Not(term) | Term::IsNull(term) | Term::Like(term, _) => vec![term],
            Term::In(term, list) => list.iter_mut().chain([&mut **term]).collect(),
            Term::Case(cases, other) => {
                cases.iter_mut().flat_map(|(a, b)| [a, b]).chain([&mut **other]).collect()
            }
            Term::Call(_, arguments) => arguments.iter_mut().collect(),
        };
        inner.into_iter().for_each(|term| term.rename_columns(rename));
    }
}
