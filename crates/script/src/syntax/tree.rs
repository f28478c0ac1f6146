//! What a script says, with its names not yet resolved.

use std::sync::Arc;

use crate::diagnostic::Span;
use crate::names::Name;

pub struct Expression {
    pub form: Form,
    pub span: Span,
}

pub enum Form {
    Null,
    Boolean(bool),
    Number(String),
    Text(String),
    Field(FieldRef),
    Call(Name, Vec<Expression>),
    /// With the type as it is written.
    Cast(Box<Expression>, Name),
    Not(Box<Expression>),
    IsNull(Box<Expression>),
    All(Vec<Expression>),
    Any(Vec<Expression>),
    /// The text, the pattern, and perhaps its escape.
    Like(Vec<Expression>),
    /// `IN`, `BETWEEN` and `CASE` compare one left side with many.
    Compare(Arc<Expression>, Comparison, Box<Expression>),
    Arithmetic(Box<Expression>, Vec<(Operator, Expression)>),
}

/// `[[datastore.]description.]name[@BEFORE]`
#[derive(Clone)]
pub struct FieldRef {
    pub datastore: Option<Name>,
    pub owner: Option<Name>,
    pub name: Name,
    /// Whether the name was written as COBOL spells it. It now has `_` for each hyphen.
    pub has_hyphens: bool,
    pub is_before: bool,
    pub span: Span,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Comparison {
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
}

pub enum Statement {
    Assign(Box<FieldRef>, Expression),
    Call(Name, Vec<Expression>),
    /// The first arm whose condition holds, or else the last block.
    Branch(Vec<(Expression, Block)>, Block),
}

pub type Block = Vec<Statement>;

#[derive(Default)]
pub struct Commands {
    pub job_name: Option<Name>,
    pub report_every: Option<u64>,
    /// The settings that `OPTIONS` stands for.
    pub settings: Vec<(&'static str, Name)>,
    /// What was accepted and has no effect.
    pub idle: Vec<Name>,
    pub variables: Vec<Variable>,
    pub initial_values: Vec<(FieldRef, Expression)>,
    pub invalid: Vec<Invalid>,
    pub retypings: Vec<Retyping>,
    pub groups: Vec<Name>,
    pub descriptions: Vec<Description>,
    pub datastores: Vec<Datastore>,
    pub procedures: Vec<Procedure>,
    pub process: Option<Process>,
}

pub struct Variable {
    pub name: Name,
    pub length: u32,
    pub initial: Option<Name>,
}

/// What becomes of a field's invalid data.
pub struct Invalid {
    /// A field, or `ALLNUM` or `ALLCHAR` after a datastore.
    pub field: FieldRef,
    /// As `cobol.invalid` spells it.
    pub action: String,
}

/// A `RETYPE` or an `EXTTYPE`.
pub struct Retyping {
    pub field: FieldRef,
    pub ty: Name,
    /// For a date or a timestamp, as `strftime` spells it.
    pub pattern: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Language {
    Sql,
    Db2Sql,
    Cobol,
    Dbd,
}

pub enum Text {
    InFile(Name),
    Inline(Name),
}

pub struct Description {
    pub language: Language,
    pub text: Text,
    /// As it was written, with any hyphens.
    pub alias: Name,
    pub segment: Option<Name>,
    pub database: Option<Name>,
    pub group: Option<usize>,
    pub key: Vec<Name>,
    pub topic: Option<Name>,
    pub subject: Option<Name>,
}

pub struct Datastore {
    pub url: Name,
    pub kind: DatastoreKind,
    pub name: Name,
    pub groups: Vec<Name>,
    pub descriptions: Vec<Name>,
    pub is_for_insert: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DatastoreKind {
    Changes,
    Json,
    Avro,
    Relational,
    Binary,
    Delimited,
}

pub struct Procedure {
    pub name: Name,
    pub body: Block,
    pub source: Name,
}

pub struct Process {
    pub targets: Vec<Name>,
    pub body: Block,
    pub source: Name,
}

impl Expression {
    /// A bare or quoted word, as names a tag, a datastore or an image.
    pub fn word(&self) -> Option<Name> {
        match &self.form {
            Form::Field(FieldRef { owner: None, is_before: false, name, .. }) => Some(name.clone()),
            Form::Text(text) => Some(Name { text: text.clone(), span: self.span }),
            _ => None,
        }
    }
}
