//! Which columns a cleaning rule is for, and which of its patterns have found any.

use std::collections::BTreeSet;
use std::mem::discriminant;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use afterimage_model::{Affinity, Column, TableName, TableSelection, Type, matches_wildcard};

use crate::diagnostic::{Checked, Span};
use crate::expression::stated_type;
use crate::names::Name;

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
            fitting.map(|(part, _)| part).partition(|&part| part <= self.columns.len());
        if named.is_empty() && !self.columns.is_empty() {
            return false;
        }
        usage.note([WHOLE_RULE].iter().chain(&named).chain(&excepted).map(|&part| (rule, part)));
        excepted.is_empty()
    }

    /// Each with its number as a part of the rule.
    fn patterns(&self) -> impl Iterator<Item = (usize, &Name)> {
        (WHOLE_RULE + 1..).zip(self.columns.iter().chain(&self.except))
    }

    /// The rule, which stands at `span`, if it has matched nothing, or else each such pattern.
    pub fn unmatched(&self, rule: usize, span: Span, usage: &Usage) -> Vec<(Span, String)> {
        let matched = usage.matched();
        if !matched.contains(&(rule, WHOLE_RULE)) {
            return vec![(span, "this [[clean]] rule".to_owned())];
        }
        let unmatched = self.patterns().filter(|(part, _)| !matched.contains(&(rule, *part)));
        unmatched.map(|(_, pattern)| (pattern.span, format!("{:?}", pattern.text))).collect()
    }
}

const WHOLE_RULE: usize = 0;

/// What the rules have done so far. The decoders and the transform of one pipeline share it.
#[derive(Default)]
pub struct Usage {
    matched: Mutex<BTreeSet<Part>>,
    has_news: AtomicBool,
    warnings: Mutex<BTreeSet<String>>,
}

/// The number of a rule, and that of one of its patterns or else `WHOLE_RULE`.
pub type Part = (usize, usize);

impl Usage {
    pub fn matched(&self) -> MutexGuard<'_, BTreeSet<Part>> {
        self.matched.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn note(&self, parts: impl IntoIterator<Item = Part>) {
        let mut matched = self.matched();
        for part in parts {
            self.has_news.fetch_or(matched.insert(part), Ordering::Relaxed);
        }
    }

    /// Whether something has matched for the first time since the last call.
    pub fn take_news(&self) -> bool {
        self.has_news.load(Ordering::Relaxed) && self.has_news.swap(false, Ordering::Relaxed)
    }

    pub fn warn_once(&self, warning: String) {
        let mut given = self.warnings.lock().unwrap_or_else(PoisonError::into_inner);
        if !given.contains(&warning) {
            tracing::warn!("{warning}");
            given.insert(warning);
        }
    }
}
