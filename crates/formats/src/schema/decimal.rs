//! Compares decimals of any length by their digits, without allocating for a plain number.

use std::borrow::Cow;
use std::cmp::Ordering;

use afterimage_model::Type;

/// A finite number, with no zero at either end.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Decimal<'a> {
    negative: bool,
    whole: Cow<'a, str>,
    fraction: Cow<'a, str>,
}

impl<'a> Decimal<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        Self::plain(text).or_else(|| {
            Decimal::plain(&Type::Decimal(None).canonical(text).ok()?).map(Decimal::into_owned)
        })
    }

    fn plain(text: &'a str) -> Option<Self> {
        let unsigned = text.strip_prefix('-').unwrap_or(text);
        let digits = unsigned.bytes().take_while(u8::is_ascii_digit).count();
        let (whole, rest) = unsigned.split_at(digits);
        let fraction = if rest.is_empty() { rest } else { rest.strip_prefix('.')? };
        if whole.is_empty() || !fraction.bytes().all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        let (whole, fraction) = (whole.trim_start_matches('0'), fraction.trim_end_matches('0'));
        let negative = text.starts_with('-') && !(whole.is_empty() && fraction.is_empty());
        Some(Self { negative, whole: whole.into(), fraction: fraction.into() })
    }

    pub fn into_owned(self) -> Decimal<'static> {
        let (whole, fraction) = (self.whole.into_owned().into(), self.fraction.into_owned().into());
        Decimal { negative: self.negative, whole, fraction }
    }

    pub fn total_digits(&self) -> usize {
        self.whole.len() + self.fraction.len()
    }

    pub fn fraction_digits(&self) -> usize {
        self.fraction.len()
    }

    pub fn compare(&self, other: &Decimal) -> Ordering {
        let magnitude = || {
            (self.whole.len().cmp(&other.whole.len()))
                .then_with(|| self.whole.as_ref().cmp(&other.whole))
                .then_with(|| self.fraction.as_ref().cmp(&other.fraction))
        };
        match (self.negative, other.negative) {
            (false, false) => magnitude(),
            (true, true) => magnitude().reverse(),
            (true, false) => Ordering::Less,
            (false, true) => Ordering::Greater,
        }
    }
}
