//! The limits that a schema sets on a column's values.

use std::cmp::Ordering;
use std::fmt::{self, Display};

use afterimage_model::Type;

use super::decimal::Decimal;

#[derive(Clone, Debug, PartialEq)]
pub enum Facet {
    Length(usize),
    MinLength(usize),
    MaxLength(usize),
    TotalDigits(usize),
    FractionDigits(usize),
    MinInclusive(Bound),
    MinExclusive(Bound),
    MaxInclusive(Bound),
    MaxExclusive(Bound),
    Enumeration(Vec<String>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Bound {
    written: String,
    value: Decimal<'static>,
}

impl Bound {
    pub fn parse(text: &str) -> Option<Self> {
        Some(Self { written: text.to_owned(), value: Decimal::parse(text)?.into_owned() })
    }

    /// The bound, if it is a whole number of no great size.
    pub fn integer(&self) -> Option<i128> {
        self.written.parse().ok()
    }
}

/// Facets of numbers say nothing about `NaN` and the infinities, which XSD's decimals lack.
pub fn first_broken<'a>(facets: &'a [Facet], ty: Type, text: &str) -> Option<&'a Facet> {
    let number = if ty.is_number() && !facets.is_empty() { Decimal::parse(text) } else { None };
    let number = number.as_ref();
    let length = || if ty == Type::Binary { text.len() / 2 } else { text.chars().count() };
    let stands = |bound: &Bound, rightly: fn(Ordering) -> bool| {
        number.is_none_or(|number| rightly(number.compare(&bound.value)))
    };
    let allows = |facet: &Facet| match facet {
        Facet::Length(exact) => length() == *exact,
        Facet::MinLength(least) => *least == 0 || length() >= *least,
        Facet::MaxLength(most) => text.len() <= *most || length() <= *most,
        Facet::TotalDigits(most) => number.is_none_or(|it| it.total_digits() <= *most),
        Facet::FractionDigits(most) => number.is_none_or(|it| it.fraction_digits() <= *most),
        Facet::MinInclusive(bound) => stands(bound, Ordering::is_ge),
        Facet::MinExclusive(bound) => stands(bound, Ordering::is_gt),
        Facet::MaxInclusive(bound) => stands(bound, Ordering::is_le),
        Facet::MaxExclusive(bound) => stands(bound, Ordering::is_lt),
        Facet::Enumeration(values) => values.iter().any(|value| match number {
            Some(number) => Decimal::parse(value).is_some_and(|value| value == *number),
            None => ty.canonical(value).is_ok_and(|value| value == text),
        }),
    };
    facets.iter().find(|facet| !allows(facet))
}

impl Facet {
    /// Its name and value in XSD.
    pub fn spelling(&self) -> (&'static str, String) {
        match self {
            Facet::Length(count) => ("length", count.to_string()),
            Facet::MinLength(count) => ("minLength", count.to_string()),
            Facet::MaxLength(count) => ("maxLength", count.to_string()),
            Facet::TotalDigits(count) => ("totalDigits", count.to_string()),
            Facet::FractionDigits(count) => ("fractionDigits", count.to_string()),
            Facet::MinInclusive(bound) => ("minInclusive", bound.written.clone()),
            Facet::MinExclusive(bound) => ("minExclusive", bound.written.clone()),
            Facet::MaxInclusive(bound) => ("maxInclusive", bound.written.clone()),
            Facet::MaxExclusive(bound) => ("maxExclusive", bound.written.clone()),
            Facet::Enumeration(values) => ("enumeration", values.join(", ")),
        }
    }
}

impl Display for Facet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, value) = self.spelling();
        write!(f, "{name} {value}")
    }
}
