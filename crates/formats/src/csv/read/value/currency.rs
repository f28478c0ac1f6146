//! Amounts in a spreadsheet's currency and accounting formats: `$1,234.50`, `($20.25)`, `5,00 €`.

use afterimage_model::{Error, Result};

const SIGNS: [char; 7] = ['$', '€', '£', '¥', '₹', '₩', '₽'];

/// The currency's sign and the rest, if there is a sign before or after the number.
pub fn split(text: &str) -> Option<(char, String)> {
    let (at, sign) = text.char_indices().find(|(_, it)| SIGNS.contains(it))?;
    let (before, after) = (text[..at].trim_end(), text[at + sign.len_utf8()..].trim_start());
    let has_no_digits = |part: &str| !part.contains(|it: char| it.is_ascii_digit());
    let number = [before, after].concat();
    // The accounting format shows zero as a dash.
    let number = if number == "-" { "0".to_owned() } else { number };
    (has_no_digits(before) || has_no_digits(after)).then_some((sign, number))
}

/// The first two signs that a column has, each with its line.
#[derive(Default)]
pub struct Currencies(Vec<(char, u64)>);

impl Currencies {
    pub fn observe(&mut self, sign: char, line: u64) {
        if self.0.len() < 2 && self.0.iter().all(|(known, _)| *known != sign) {
            self.0.push((sign, line));
        }
    }

    /// A sign is left out, which loses nothing only if the column has no other.
    pub fn check_single(&self, column: &str) -> Result<()> {
        let [(one, first_line), (other, line)] = self.0[..] else { return Ok(()) };
        Err(Error::new(format!("the amount is in {other}, and that on line {first_line} in {one}"))
            .at(format_args!("line {line}: column {column}"))
            .fix("give the currency a column of its own"))
    }
}
