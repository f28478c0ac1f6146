//! Cleaning rules: the `[[clean]]` of a settings file, which repair the values of many columns at
//! once.
//!
//! A feed's decoder applies them, through [`Cleaning`], since they must come before the check of a
//! value's type. For any other source they are the first step of the table's plan.

mod column;
mod read;
mod selection;

use std::fmt::{self, Debug};
use std::sync::Arc;

use afterimage_model::{Cleaner, Cleaning, Column, Result, Table, TableName, TableSelection, Type};

use self::column::{ColumnCleaner, Context};
use self::selection::Selection;
use crate::diagnostic::{File, Span};
use crate::expression::{Pattern, Pivot};
use crate::mapping::{Derivation, Draft, Mapping};
use crate::usage::Usage;

pub struct CleanRule {
    file: Arc<File>,
    span: Span,
    /// Its keys and values as text, for the recipe's fingerprint.
    pub wording: String,
    selection: Selection,
    actions: Actions,
}

/// What a rule says to do. `None` leaves it to the earlier rules that match the column.
#[derive(Clone, Default, PartialEq)]
struct Actions {
    trim: Option<Trim>,
    blank_as_null: Option<bool>,
    zero_as_null: Option<bool>,
    null_if: Option<Vec<String>>,
    encoding: Option<Encoding>,
    pivot: Option<Pivot>,
    date_output: Option<String>,
    cast: Option<Type>,
    nulls_failures: Option<bool>,
}

#[derive(Clone, Copy, PartialEq)]
enum Trim {
    Both,
    Left,
    Right,
    Neither,
}

/// How the source spells a number or a date.
#[derive(Clone, PartialEq)]
enum Encoding {
    ImpliedScale(u16),
    DateFormat(String),
}

impl Actions {
    fn overridden_by(self, later: &Self) -> Self {
        let later = later.clone();
        Self {
            trim: later.trim.or(self.trim),
            blank_as_null: later.blank_as_null.or(self.blank_as_null),
            zero_as_null: later.zero_as_null.or(self.zero_as_null),
            null_if: later.null_if.or(self.null_if),
            encoding: later.encoding.or(self.encoding),
            pivot: later.pivot.or(self.pivot),
            date_output: later.date_output.or(self.date_output),
            cast: later.cast.or(self.cast),
            nulls_failures: later.nulls_failures.or(self.nulls_failures),
        }
    }
}

pub struct CleanRules {
    rules: Vec<CleanRule>,
    pivot: Pivot,
    usage: Arc<Usage>,
}

impl CleanRules {
    pub fn new(rules: Vec<CleanRule>, pivot: Pivot, usage: Arc<Usage>) -> Self {
        Self { rules, pivot, usage }
    }

    pub fn is_empty(&self) -> bool {
        self.rules.is_empty()
    }

    /// Whether the setting's pivot decides the century of any date.
    pub fn needs_pivot(&self) -> bool {
        self.rules.iter().any(|rule| match &rule.actions.encoding {
            Some(Encoding::DateFormat(pattern)) => {
                rule.actions.pivot.is_none() && Pattern(pattern).needs_pivot()
            }
            _ => false,
        })
    }

    /// The place and the text of each rule or pattern that has matched no column.
    pub fn unmatched(&self) -> impl Iterator<Item = (String, String)> {
        self.rules.iter().enumerate().flat_map(|(number, rule)| {
            let parts = rule.selection.unmatched(number, rule.span, &self.usage);
            parts.into_iter().map(|(span, what)| (rule.file.place(span), what))
        })
    }

    fn for_column(
        &self,
        table: &TableName,
        column: &Column,
        is_of_feed: bool,
    ) -> Option<ColumnCleaner> {
        let (mut actions, mut last) = (Actions::default(), None);
        for (number, rule) in self.rules.iter().enumerate() {
            if rule.selection.matches(table, column, number, &self.usage) {
                (actions, last) = (actions.overridden_by(&rule.actions), Some(rule));
            }
        }
        let place = last.map(|rule| rule.file.place(rule.span))?;
        let (pivot, usage) = (actions.pivot.unwrap_or(self.pivot), self.usage.clone());
        let context = Context { table: table.clone(), place, pivot, is_of_feed, usage };
        ColumnCleaner::new(column, actions, context)
    }

    /// The step that cleans a table of a source other than a feed, if any column needs it.
    pub fn bind(&self, table: &Arc<Table>) -> Result<Option<Mapping>> {
        let (mut draft, mut is_needed) = (Draft::of(table), false);
        for (position, field) in draft.fields.iter_mut().enumerate() {
            let Some(cleaner) = self.for_column(&table.name, &field.column, false) else {
                continue;
            };
            let is_key = table.key.contains(&position);
            if is_key && cleaner.may_merge_values() {
                self.usage.warn_once(format!(
                    "{}.{} is cleaned and is in the key; rows whose keys become alike overwrite each other",
                    table.name, field.column.name
                ));
            }
            let nullable = field.column.nullable || (!is_key && cleaner.makes_nulls());
            field.column = Column { nullable, ..cleaner.column().clone() };
            field.derivation =
                Derivation::Cleaned { from: position, is_key, cleaner: Arc::new(cleaner) };
            is_needed = true;
        }
        // Each cleaner's errors name its own rule.
        let file = File::new("[[clean]]", "");
        let step = is_needed.then(|| draft.finish(table, &file, Span::default()));
        step.transpose().map_err(|diagnostic| file.usage_error(diagnostic))
    }
}

/// A decoder reads every table of its feed, and a value in one that is not carried must not stop it.
#[derive(Debug)]
pub struct FeedCleaning {
    pub rules: Arc<CleanRules>,
    pub tables: TableSelection,
}

impl Cleaning for FeedCleaning {
    fn cleaner(&self, table: &TableName, column: &Column) -> Result<Option<Arc<dyn Cleaner>>> {
        let cleaner =
            self.tables.includes(table).then(|| self.rules.for_column(table, column, true));
        Ok(cleaner.flatten().map(|cleaner| Arc::new(cleaner) as _))
    }
}

impl Debug for CleanRules {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.rules.iter().map(|rule| &rule.wording)).finish()
    }
}
