//! Brings a value from the way that a person or a spreadsheet wrote it to one that the model reads.
//!
//! Nothing here checks a value against its type. Text that it does not understand goes on as it is,
//! to the cleaning rules and then to that check.

mod convention;
mod currency;
mod date;
mod number;

use std::borrow::Cow;

use afterimage_model::{Digits, Error, Result, Type};
use afterimage_settings::{Choice, Settings};
use serde::{Deserialize, Serialize};

use crate::csv::settings::{DATE_ORDER, DECIMAL_MARK, DateOrder, DecimalMark};
use crate::names::{excerpt, same_but_for_case};
use convention::{Convention, Evidence};
use currency::Currencies;
pub use number::looks_shortened;

const TRUE: &[&str] = &[
    "yes",
    "y",
    "on",
    "wahr",
    "ja",
    "vrai",
    "oui",
    "verdadero",
    "verdadeiro",
    "vero",
    "sí",
    "waar",
];
const FALSE: &[&str] =
    &["no", "n", "off", "falsch", "nein", "faux", "non", "falso", "onwaar", "nee"];

/// How a column or a file spells its values, as far as that is known.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Conventions {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decimal_mark: Option<DecimalMark>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub date_order: Option<DateOrder>,
}

/// What the values of one column show of its conventions.
#[derive(Default)]
pub struct Clues {
    decimal_mark: Evidence<DecimalMark>,
    date_order: Evidence<DateOrder>,
    currencies: Currencies,
}

impl Conventions {
    pub fn given(settings: &Settings) -> Self {
        Self {
            decimal_mark: DecimalMark::named(settings.text(&DECIMAL_MARK)),
            date_order: DateOrder::named(settings.text(&DATE_ORDER)),
        }
    }

    /// The setting that gives a column of this type its convention.
    pub fn assignment_for(self, ty: Type) -> Option<String> {
        if ty.is_number() {
            self.decimal_mark.map(Convention::assignment)
        } else {
            self.date_order.map(Convention::assignment)
        }
    }

    #[must_use]
    pub fn or(self, other: Self) -> Self {
        Self {
            decimal_mark: self.decimal_mark.or(other.decimal_mark),
            date_order: self.date_order.or(other.date_order),
        }
    }
}

impl Clues {
    pub fn observe(&mut self, ty: Type, text: &str, line: u64) {
        if ty.is_number() {
            let Some((sign, number)) = amount(text) else {
                return self.decimal_mark.observe(text.trim(), line);
            };
            self.currencies.observe(sign, line);
            self.decimal_mark.observe(&number, line);
        } else if holds_dates(ty) {
            self.date_order.observe(text.trim(), line);
        }
    }

    /// Whether a number such as `1,234` could be read in both ways.
    pub fn has_doubtful_comma(&self) -> bool {
        self.decimal_mark.has_doubtful_comma()
    }

    /// Whether no number shows the decimal mark, though some depend on it.
    pub fn has_only_doubtful_numbers(&self) -> bool {
        self.decimal_mark.has_only_doubts()
    }

    /// What all of a file's columns agree on.
    pub fn agreement(columns: &[Self]) -> Conventions {
        Conventions {
            decimal_mark: Evidence::agreement(columns.iter().map(|it| &it.decimal_mark)),
            date_order: Evidence::agreement(columns.iter().map(|it| &it.date_order)),
        }
    }

    /// `given` comes before the clues, and `fallback` after them.
    pub fn settle(
        &self,
        given: Conventions,
        fallback: Conventions,
        column: &str,
    ) -> Result<Conventions> {
        self.currencies.check_single(column)?;
        Ok(Conventions {
            decimal_mark: match given.decimal_mark {
                None => self.decimal_mark.settle(fallback.decimal_mark, column)?,
                given => given,
            },
            date_order: match given.date_order {
                None => self.date_order.settle(fallback.date_order, column)?,
                given => given,
            },
        })
    }
}

/// Blank text is NULL in a type that has no blank value, as where a program quotes every field.
pub fn is_null(ty: Type, text: &str) -> bool {
    let has_blank_value = matches!(
        ty,
        Type::Untyped | Type::Text(_) | Type::Char(_) | Type::Binary | Type::Other | Type::Mixed(_)
    );
    !has_blank_value && text.trim_start().is_empty()
}

pub fn respell(ty: Type, text: &str, conventions: Conventions) -> Result<Cow<'_, str>> {
    Ok(match ty {
        _ if ty.is_number() => {
            let mark = conventions.decimal_mark;
            let number = match amount(text) {
                Some((_, number)) => convention::respell(&number, mark)?.into_owned().into(),
                None => convention::respell(text.trim(), mark)?,
            };
            number::check_not_shortened(ty, &number, text)?;
            number
        }
        _ if holds_dates(ty) => convention::respell(text.trim(), conventions.date_order)?,
        Type::Time(_) => date::time(text.trim()).map_or(text.into(), Cow::Owned),
        Type::Boolean => boolean(text.trim()).into(),
        Type::Binary => text.strip_prefix("\\x").or(text.strip_prefix("0x")).unwrap_or(text).into(),
        _ => text.into(),
    })
}

/// Gives a better error than the type's own for a value that a spreadsheet has spoilt.
pub fn check_known_damage(ty: Type, text: &str) -> Result<()> {
    let problem = if ty.is_number() && text.ends_with('%') {
        "is a percentage, which may stand for that number or for a hundredth of it"
    } else if (ty.is_number() || holds_dates(ty)) && text.starts_with("###") {
        "is what a spreadsheet shows for a value that it cannot fit or format"
    } else if (matches!(ty, Type::Time(_)) || holds_dates(ty)) && date::lacks_hours(text) {
        "is only minutes and seconds, as Excel saves a time that has a fraction"
    } else {
        return if holds_dates(ty) { date::check_known_damage(text) } else { Ok(()) };
    };
    Err(Error::new(format!("{} {problem}", excerpt(text)))
        .fix("give the column another format in the spreadsheet, and export it again"))
}

/// The sign and the number, if the text is a number with a currency's sign.
fn amount(text: &str) -> Option<(char, String)> {
    currency::split(text.trim()).filter(|(_, number)| is_number(number))
}

fn is_number(text: &str) -> bool {
    DecimalMark::BOTH.iter().any(|mark| mark.read(text).is_some())
}

pub fn looks_like_number_or_date(text: &str) -> bool {
    is_number(text.trim_end_matches('%').trim())
        || amount(text).is_some()
        || (text.starts_with(|it: char| it.is_ascii_digit())
            && DateOrder::BOTH.iter().any(|order| order.read(text).is_some()))
}

pub fn holds_whole_numbers(ty: Type) -> bool {
    ty.is_integer() || matches!(ty, Type::Decimal(Some(Digits { scale: 0, .. })))
}

fn holds_dates(ty: Type) -> bool {
    matches!(ty, Type::Date | Type::Timestamp(_) | Type::TimestampTz(_))
}

fn boolean(text: &str) -> &str {
    let is_among = |words: &[&str]| words.iter().any(|word| same_but_for_case(word, text));
    match text {
        "true" | "false" => text,
        _ if is_among(TRUE) => "true",
        _ if is_among(FALSE) => "false",
        _ => text,
    }
}
