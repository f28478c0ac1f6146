//! Cleans the values of one column: trims, finds NULLs, decodes, formats and converts, in that order.

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use afterimage_model::{Affinity, Cleaner, Column, Digits, Error, Misfit, Result, TableName, Type};

use super::selection::{is_text, plain};
use super::{Actions, Encoding, Trim};
use crate::expression::{Cast, FINEST, Pattern, Pivot, unmixed, with_leading_sign};
use crate::usage::Usage;

/// Spaces, and the low values with which a mainframe fills a field that was never set.
pub(super) const PADDING: [char; 2] = [' ', '\0'];

pub(super) struct Context {
    pub table: TableName,
    /// Where the last rule that matches the column stands.
    pub place: String,
    pub pivot: Pivot,
    /// A feed's values have not been checked yet, so they may not be of their column's type.
    pub is_of_feed: bool,
    pub usage: Arc<Usage>,
}

pub(super) struct ColumnCleaner {
    source: Type,
    column: Column,
    trim: Trim,
    blank_as_null: bool,
    zero_as_null: bool,
    null_if: Vec<String>,
    encoding: Option<Encoding>,
    date_output: Option<String>,
    has_cast: bool,
    nulls_failures: bool,
    has_failed: AtomicBool,
    context: Context,
}

fn is_temporal(ty: Type) -> bool {
    matches!(ty, Type::Date | Type::Time(_) | Type::Timestamp(_) | Type::TimestampTz(_))
}

impl ColumnCleaner {
    /// `None` if the actions would change no value of such a column.
    pub fn new(column: &Column, actions: Actions, context: Context) -> Option<Self> {
        let source = plain(column.ty);
        // A column of SQLite's may hold text whatever it prefers.
        let is_mixed = matches!(column.ty, Type::Mixed(_));
        let is_unchecked = context.is_of_feed || is_mixed;
        let may_be_padded = match column.ty {
            Type::Mixed(affinity) => !matches!(affinity, Affinity::Integer | Affinity::Real),
            ty => is_text(ty) || (context.is_of_feed && ty != Type::Other),
        };
        let trim = actions.trim.filter(|_| may_be_padded).unwrap_or(Trim::Neither);
        let encoding = actions.encoding.filter(|encoding| match encoding {
            Encoding::ImpliedScale(scale) => *scale > 0,
            Encoding::DateFormat(_) => is_unchecked || !is_temporal(source),
        });
        let ty = actions.cast.unwrap_or_else(|| match (&encoding, column.ty) {
            _ if actions.date_output.is_some() => Type::Text(None),
            (Some(Encoding::ImpliedScale(scale)), _) => scaled(source, *scale),
            (Some(Encoding::DateFormat(pattern)), _) if !is_temporal(source) => {
                Pattern(pattern).natural_type()
            }
            (_, Type::Char(length)) if trim != Trim::Neither => Type::Text(Some(length)),
            (_, ty) => ty,
        });
        let converts = encoding.is_some()
            || actions.date_output.is_some()
            || (actions.cast.is_some() && (ty != column.ty || is_unchecked));
        let native_type = column.native_type.clone().filter(|_| ty == column.ty);
        let cleaner = Self {
            source: column.ty,
            column: Column { ty, native_type, ..column.clone() },
            trim,
            blank_as_null: actions.blank_as_null == Some(true) && (is_text(source) || is_unchecked),
            zero_as_null: actions.zero_as_null == Some(true)
                && !matches!(column.ty, Type::Boolean | Type::Binary | Type::Json | Type::Uuid),
            null_if: actions.null_if.unwrap_or_default(),
            encoding,
            date_output: actions.date_output,
            has_cast: actions.cast.is_some(),
            nulls_failures: actions.nulls_failures == Some(true)
                && (converts || context.is_of_feed),
            has_failed: AtomicBool::new(false),
            context,
        };
        (trim != Trim::Neither || cleaner.makes_nulls() || converts).then_some(cleaner)
    }

    pub fn makes_nulls(&self) -> bool {
        self.blank_as_null || self.zero_as_null || !self.null_if.is_empty() || self.nulls_failures
    }

    /// Whether two values that the source tells apart may come out the same.
    pub fn may_merge_values(&self) -> bool {
        let source = plain(self.source);
        let only_unpads = self.trim == Trim::Right && matches!(source, Type::Char(_));
        let ty = plain(self.column.ty);
        (self.trim != Trim::Neither && !only_unpads)
            || (is_text(source) && !is_text(ty))
            || self.date_output.is_some()
            || (is_temporal(source) && !source.fits_in(ty) && !is_text(ty))
    }

    fn is_null(&self, text: &str) -> bool {
        let bare = text.trim_matches(PADDING);
        (self.blank_as_null && bare.is_empty())
            || (self.zero_as_null && is_zero(bare))
            || self.null_if.iter().any(|value| value == bare)
    }

    /// The error says why the value cannot be converted.
    fn convert<'a>(&self, text: &'a str) -> Result<Cow<'a, str>, String> {
        let (from, to) = (plain(self.source), self.column.ty);
        let (decoded, from) = match &self.encoding {
            None if self.date_output.is_some() => (text.to_owned(), from),
            None if self.has_cast => return Cast::new(from, to).apply(text),
            None => return to.canonical(text).map_err(|misfit| misfit.explain(text, to)),
            Some(Encoding::ImpliedScale(scale)) => (with_point(text, *scale)?, Type::Decimal(None)),
            Some(Encoding::DateFormat(pattern)) => self.read_date(Pattern(pattern), text)?,
        };
        let (text, from) = match &self.date_output {
            Some(pattern) => (Pattern(pattern).write(&decoded)?, Type::Text(None)),
            None => (decoded, from),
        };
        Ok(Cast::new(from, to).apply(&text)?.into_owned().into())
    }

    /// Returns a cell and its type.
    fn read_date(&self, pattern: Pattern, text: &str) -> Result<(String, Type), String> {
        let ty = match pattern.natural_type() {
            Type::Time(_) => Type::Time(FINEST),
            Type::Timestamp(_) => Type::Timestamp(FINEST),
            Type::TimestampTz(_) => Type::TimestampTz(FINEST),
            date => date,
        };
        match pattern.read_strictly(text.trim_matches(PADDING), self.context.pivot) {
            Ok(iso) => Ok((ty.canonical(&iso).map_err(|it| it.explain(text, ty))?.into(), ty)),
            // A message that states the type has been decoded by its format already.
            Err(why) => match self.source.canonical(text) {
                Ok(cell) if is_temporal(self.source) => Ok((cell.into(), self.source)),
                _ => Err(why),
            },
        }
    }

    fn warn_of_failure(&self) {
        let (Context { table, place, usage, .. }, Column { name, ty, .. }) =
            (&self.context, &self.column);
        if !self.has_failed.swap(true, Ordering::Relaxed) {
            usage.warn_once(format!(
                "{place}: {table}.{name} has values that are no valid {ty}, and on_error makes them NULL"
            ));
        }
    }
}

impl Cleaner for ColumnCleaner {
    fn column(&self) -> &Column {
        &self.column
    }

    fn decodes(&self) -> bool {
        self.encoding.is_some()
    }

    fn clean<'a>(
        &self,
        cell: &'a str,
        is_key: bool,
        check: &dyn Fn(&str) -> Option<Error>,
    ) -> Result<Option<Cow<'a, str>>> {
        let whole = if matches!(self.source, Type::Mixed(_)) { unmixed(cell) } else { cell };
        let text = match self.trim {
            Trim::Both => whole.trim_matches(PADDING),
            Trim::Left => whole.trim_start_matches(PADDING),
            Trim::Right => whole.trim_end_matches(PADDING),
            Trim::Neither => whole,
        };
        if !is_key && self.is_null(text) {
            return Ok(None);
        }
        if let Type::Mixed(affinity) = self.column.ty {
            return Ok(Some(if text == whole { cell.into() } else { mixed_text(affinity, text) }));
        }
        let converted = self.convert(text).map_err(Error::new);
        match converted.and_then(|value| check(&value).map_or(Ok(value), Err)) {
            Ok(value) => Ok(Some(value)),
            Err(_) if self.nulls_failures && !is_key => {
                self.warn_of_failure();
                Ok(None)
            }
            Err(error) => {
                let escape = if is_key {
                    "a key never becomes NULL"
                } else {
                    "on_error = \"null\" sends NULL"
                };
                let place = &self.context.place;
                Err(Error::rejected(error.message()).fix(format!(
                    "correct the value, the column's type or the rule at {place}; {escape}"
                )))
            }
        }
    }
}

/// Zeros as a number, a date or a time would lay them out.
fn is_zero(text: &str) -> bool {
    let parts = text.split_once('T').map_or([text, "0"], |(date, time)| [date, time]);
    parts.iter().all(|it| it.contains('0') && it.bytes().all(|byte| b"0+-.,:/ ".contains(&byte)))
}

/// Text as a cell of a [`Type::Mixed`] column, in quotes if it would pass for another value.
fn mixed_text(affinity: Affinity, text: &str) -> Cow<'_, str> {
    let is_number = text.parse::<i64>().is_ok_and(|it| it.to_string() == text)
        || text.parse::<f64>().is_ok_and(|it| it.is_finite() && format!("{it:?}") == text)
        || matches!(text, "Infinity" | "-Infinity");
    let is_blob = text.strip_prefix('X').is_some_and(|rest| unmixed(rest) != rest);
    if unmixed(text) != text || is_blob || (is_number && affinity != Affinity::Text) {
        format!("'{text}'").into()
    } else {
        text.into()
    }
}

/// The type of a column's numbers once they have their point. One with a scale describes them so.
fn scaled(ty: Type, scale: u16) -> Type {
    let precision: u16 = match ty {
        Type::Decimal(Some(Digits { precision, scale: 0 })) => precision,
        Type::Decimal(Some(_)) => return ty,
        Type::SmallInt => 5,
        Type::Integer => 10,
        Type::BigInt => 19,
        _ => return Type::Decimal(None),
    };
    Type::Decimal(Some(Digits { precision: precision.max(scale), scale }))
}

/// `-0012550` with a scale of 2 is `-125.50`.
fn with_point(text: &str, scale: u16) -> Result<String, String> {
    let number = with_leading_sign(text.trim_matches(PADDING));
    let digits = number.strip_prefix(['-', '+']).unwrap_or(&number);
    let malformed = || Misfit::Malformed.explain(text, "whole number, which implied_scale needs");
    if digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return Err(malformed());
    }
    let shifted = format!("{number}e-{scale}");
    Ok(Type::Decimal(None).canonical(&shifted).map_err(|_| malformed())?.into_owned())
}
