//! Text that is carried as it is written, though whatever wrote it probably meant something else.

use super::value::looks_shortened;
use crate::csv::settings::FORMULAS;
use crate::csv::write::{ESCAPE, is_formula};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Oddity {
    ShortenedNumber,
    EscapedFormula,
    TextAsFormula,
    QuotesAfterSpace,
    NullMarker,
    ByteOrderMark,
}

impl Oddity {
    #[inline]
    pub fn of(text: &str) -> Option<Self> {
        match text.as_bytes() {
            [b'1'..=b'9', ..] => looks_shortened(text).then_some(Self::ShortenedNumber),
            [b'=', b'"', .., b'"'] => Some(Self::TextAsFormula),
            [b' ', b'"', .., b'"'] => Some(Self::QuotesAfterSpace),
            b"\\N" => Some(Self::NullMarker),
            _ if text.starts_with('\u{feff}') => Some(Self::ByteOrderMark),
            _ => text.strip_prefix(ESCAPE).is_some_and(is_formula).then_some(Self::EscapedFormula),
        }
    }

    pub fn explanation(self) -> String {
        match self {
            Self::ShortenedNumber => {
                "if it was a long number, a spreadsheet has dropped its digits".into()
            }
            Self::EscapedFormula => format!(
                "it has an apostrophe before a formula, which {}=keep would not have written",
                FORMULAS.key
            ),
            Self::TextAsFormula => {
                "if the = and the quotes were only meant for Excel, export it without them".into()
            }
            Self::QuotesAfterSpace => "quotes that follow a space are a part of the value".into(),
            Self::NullMarker => "if it stands for NULL, add a [[clean]] rule with null_if".into(),
            Self::ByteOrderMark => {
                "it starts with a byte-order mark; if files were joined, load a folder of them"
                    .into()
            }
        }
    }
}
