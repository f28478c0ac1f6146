//! Cleans the values of one column: trims, finds NULLs, decodes, and converts, in that order.

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use afterimage_model::{Cleaner, Column, Digits, Error, Misfit, Result, TableName, Type};

use super::selection::{is_text, plain};
use super::{Actions, Encoding, Trim, Usage};
use crate::expression::{Cast, FINEST, Pattern, Pivot, unmixed, with_leading_sign};

/// Spaces, and the low values with which a mainframe fills a field that was never set.
const PADDING: [char; 2] = [' ', '\0'];

pub(super) struct Context {
    pub table: TableName,
    /// Where the last rule that matches the column stands.
    pub place: String,
    pub pivot: Pivot,
    /// Whether the values are sure to be spelled as the column's type has them.
    pub is_canonical: bool,
    pub usage: Arc<Usage>,
}

pub(super) struct ColumnCleaner {
    source: Type,
    column: Column,
    trim: Trim,
    blank_as_null: bool,
    zero_as_null: bool,
    null_if: Vec<String>,
    recoding: Option<Recoding>,
    has_cast: bool,
    nulls_failures: bool,
    has_failed: AtomicBool,
    context: Context,
}

enum Recoding {
    Scale(u16),
    ReadDate(String),
    WriteDate(String),
}

pub(super) fn is_temporal(ty: Type) -> bool {
    matches!(ty, Type::Date | Type::Time(_) | Type::Timestamp(_) | Type::TimestampTz(_))
}

impl ColumnCleaner {
    /// `None` if the actions would change no value of such a column.
    pub fn new(column: &Column, actions: Actions, context: Context) -> Option<Self> {
        let source = plain(column.ty);
        let trim = actions.trim.filter(|_| is_text(source)).unwrap_or(Trim::Neither);
        let recoding = match actions.encoding {
            Some(Encoding::ImpliedScale(0)) | None => None,
            Some(Encoding::ImpliedScale(scale)) => Some(Recoding::Scale(scale)),
            Some(Encoding::DateFormat(pattern)) if !actions.cast.is_none_or(is_temporal) => {
                Some(Recoding::WriteDate(pattern))
            }
            Some(Encoding::DateFormat(_)) if is_temporal(source) && context.is_canonical => None,
            Some(Encoding::DateFormat(pattern)) => Some(Recoding::ReadDate(pattern)),
        };
        let ty = actions.cast.unwrap_or_else(|| match (&recoding, source) {
            (Some(Recoding::Scale(scale)), _) => scaled(source, *scale),
            (Some(Recoding::ReadDate(pattern)), _) if !is_temporal(source) => {
                Pattern(pattern).natural_type()
            }
            (_, Type::Char(length)) if trim != Trim::Neither => Type::Text(Some(length)),
            (_, Type::Text(_)) if trim != Trim::Neither => source,
            _ => column.ty,
        });
        let native_type = column.native_type.clone().filter(|_| ty == column.ty);
        let cleaner = Self {
            source: column.ty,
            column: Column { ty, native_type, ..column.clone() },
            trim,
            blank_as_null: actions.blank_as_null == Some(true)
                && (is_text(source) || !context.is_canonical),
            zero_as_null: actions.zero_as_null == Some(true)
                && !matches!(source, Type::Boolean | Type::Binary),
            null_if: actions.null_if.unwrap_or_default(),
            has_cast: actions.cast.is_some(),
            nulls_failures: actions.nulls_failures == Some(true)
                && (!context.is_canonical || recoding.is_some() || ty != column.ty),
            recoding,
            has_failed: AtomicBool::new(false),
            context,
        };
        let converts = cleaner.has_cast && (ty != column.ty || !cleaner.context.is_canonical);
        (trim != Trim::Neither || cleaner.makes_nulls() || cleaner.recoding.is_some() || converts)
            .then_some(cleaner)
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
            || matches!(self.recoding, Some(Recoding::WriteDate(_)))
            || (is_temporal(source) && !source.fits_in(ty) && !is_text(ty))
    }

    fn is_null(&self, text: &str) -> bool {
        let bare = text.trim_matches(PADDING);
        let is_zero = || bare.contains('0') && bare.bytes().all(|it| b"0+-.,:/ T".contains(&it));
        (self.blank_as_null && bare.is_empty())
            || (self.zero_as_null && is_zero())
            || self.null_if.iter().any(|value| value == bare)
    }

    /// The error says why the value cannot be converted.
    fn convert<'a>(&self, text: &'a str) -> Result<Cow<'a, str>, String> {
        let (from, to) = (plain(self.source), self.column.ty);
        let (recoded, from) = match &self.recoding {
            None if self.has_cast => return Cast::new(from, to).apply(text),
            None => return to.canonical(text).map_err(|misfit| misfit.explain(text, to)),
            Some(Recoding::Scale(scale)) => (with_point(text, *scale)?, Type::Decimal(None)),
            Some(Recoding::WriteDate(pattern)) => (Pattern(pattern).write(text)?, Type::Text(None)),
            Some(Recoding::ReadDate(pattern)) => {
                let pattern = Pattern(pattern);
                match pattern.read(text.trim_matches(PADDING), self.context.pivot) {
                    Ok(read) if matches!(pattern.natural_type(), Type::Time(_)) => {
                        (read, Type::Time(FINEST))
                    }
                    Ok(read) => (read, Type::Timestamp(FINEST)),
                    // A message that states the type has been decoded by its format already.
                    Err(_) if is_temporal(from) && from.canonical(text).is_ok() => {
                        (text.to_owned(), from)
                    }
                    Err(why) => return Err(why),
                }
            }
        };
        Ok(Cast::new(from, to).apply(&recoded)?.into_owned().into())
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
        matches!(self.recoding, Some(Recoding::Scale(_) | Recoding::ReadDate(_)))
    }

    fn clean<'a>(
        &self,
        cell: &'a str,
        is_key: bool,
        check: &dyn Fn(&str) -> Option<Error>,
    ) -> Result<Option<Cow<'a, str>>> {
        let text = if matches!(self.source, Type::Mixed(_)) { unmixed(cell) } else { cell };
        let text = match self.trim {
            Trim::Both => text.trim_matches(PADDING),
            Trim::Left => text.trim_start_matches(PADDING),
            Trim::Right => text.trim_end_matches(PADDING),
            Trim::Neither => text,
        };
        if !is_key && self.is_null(text) {
            return Ok(None);
        }
        let text = if matches!(self.column.ty, Type::Mixed(_)) { cell } else { text };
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
