//! Which columns a cleaning rule is for, and which of its patterns have found any.

use std::mem::discriminant;

use afterimage_model::{Affinity, Column, TableName, TableSelection, Type, matches_wildcard};

use crate::diagnostic::{Checked, Span};
use crate::expression::stated_type;
use crate::names::Name;
use crate::usage::{Part, Usage};

/// An empty list of `columns` or of `types` selects all.
pub(super) struct Selection {
    pub tables: TableSelection,
    pub columns: Vec<Name>,
    pub except: Vec<Name>,
    pub types: Vec<TypePattern>,
}

pub(super) enum TypePattern {
    Text,
    Number,
    /// This type, whatever its length or digits.
    Like(Type),
    Exactly(Type),
}

impl TypePattern {
    pub fn parse(name: &Name) -> Checked<Self> {
        Ok(match name {
            _ if name.is("text") => Self::Text,
            _ if name.is("number") => Self::Number,
            _ if name.text.contains('(') => Self::Exactly(stated_type(name)?),
            _ => Self::Like(stated_type(name)?),
        })
    }

    fn matches(&self, ty: Type) -> bool {
        let ty = plain(ty);
        match *self {
            Self::Text => is_text(ty),
            Self::Number => ty.is_number(),
            Self::Like(like) => discriminant(&like) == discriminant(&ty),
            Self::Exactly(exact) => exact == ty,
        }
    }
}

/// The type that a SQLite column prefers, and any other type as it is.
pub(super) fn plain(ty: Type) -> Type {
    match ty {
        Type::Mixed(Affinity::Integer) => Type::BigInt,
        Type::Mixed(Affinity::Real) => Type::Double,
        Type::Mixed(Affinity::Numeric) => Type::Decimal(None),
        Type::Mixed(Affinity::Text) => Type::Text(None),
        Type::Mixed(Affinity::Blob) => Type::Binary,
        _ => ty,
    }
}

pub(super) fn is_text(ty: Type) -> bool {
    matches!(ty, Type::Untyped | Type::Text(_) | Type::Char(_))
}

impl Selection {
    /// `rule` is the rule's number, under which `usage` notes what has matched.
    pub fn matches(&self, table: &TableName, column: &Column, rule: usize, usage: &Usage) -> bool {
        let has_type = self.types.is_empty() || self.types.iter().any(|it| it.matches(column.ty));
        if !self.tables.includes(table) || !has_type {
            return false;
        }
        let name = column.name.to_lowercase();
        let fitting =
            self.patterns().filter(|(_, it)| matches_wildcard(&it.text.to_lowercase(), &name));
        let (named, excepted): (Vec<_>, Vec<_>) =
            fitting.map(|(at, _)| at).partition(|&at| at < self.columns.len());
        if named.is_empty() && !self.columns.is_empty() {
            return false;
        }
        usage.note(named.iter().chain(&excepted).map(|&at| Part::Pattern(rule, at)));
        usage.note(excepted.is_empty().then_some(Part::CleanRule(rule)));
        excepted.is_empty()
    }

    fn patterns(&self) -> impl Iterator<Item = (usize, &Name)> {
        self.columns.iter().chain(&self.except).enumerate()
    }

    /// The rule, which stands at `span`, if it has matched nothing, or else each such pattern.
    pub fn unmatched(&self, rule: usize, span: Span, usage: &Usage) -> Vec<(Span, String)> {
        if !usage.has_matched(Part::CleanRule(rule)) {
            return vec![(span, "this [[clean]] rule".to_owned())];
        }
        let unmatched =
            self.patterns().filter(|(at, _)| !usage.has_matched(Part::Pattern(rule, *at)));
        unmatched.map(|(_, pattern)| (pattern.span, format!("{:?}", pattern.text))).collect()
    }
}
