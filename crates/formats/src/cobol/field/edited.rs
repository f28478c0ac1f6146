//! Numbers as a report prints them, such as `-ZZ,ZZ9.99`.

use afterimage_copybook::Field;

use super::decimal::{NEGATIVE, Unscaled, spell};
use super::{Invalid, Platform, Unfit, zoned};
use crate::cobol::code_page::CodePage;

/// More than a copybook allows.
const LONGEST: usize = 256;
const CURRENCIES: [char; 4] = ['$', '€', '£', '¥'];
const MISPRINTED: Invalid = Invalid("it is not a number as its picture prints one");

/// Text is worked on in ASCII, with `.` as the decimal point and `$` as the currency sign.
#[derive(Clone)]
pub struct Picture {
    /// One for each byte, but for those of `credit`.
    positions: Vec<Position>,
    /// How many positions come before the decimal point, printed or not.
    whole_positions: usize,
    /// The `CR` or `DB` that ends a negative number, if any.
    credit: &'static [u8],
    /// The `+`, `-` or `$` that is printed just before the first digit.
    floating: Option<u8>,
    /// What is printed in place of a leading zero.
    fill: u8,
    digits: u16,
    scale: i16,
    currency: char,
    is_signed: bool,
    is_overpunched: bool,
    has_decimal_comma: bool,
    is_blank_when_zero: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Position {
    Digit,
    /// A digit, unless it is a leading zero.
    Suppressed,
    /// The room for the floating symbol, when no digit is suppressed.
    Floating,
    /// A `+`, `-` or `$` that stays in its place.
    Fixed(u8),
    /// A comma, a slash, a zero or a space.
    Inserted(u8),
    Point,
}

impl Picture {
    pub fn new(field: &Field, symbols: &str, digits: u16, scale: i16, has_comma: bool) -> Self {
        let credit = ["CR", "DB"].into_iter().find(|it| symbols.ends_with(it)).unwrap_or_default();
        let body = &symbols[..symbols.len() - credit.len()];
        let floating = b"+-$".iter().copied().find(|&it| body.matches(char::from(it)).count() > 1);
        let (mut positions, mut point) = (Vec::new(), None);
        for symbol in body.bytes() {
            if matches!(symbol, b'.' | b'V') {
                point = Some(positions.len());
            }
            positions.push(match symbol {
                b'S' | b'V' | b'P' => continue,
                b'9' => Position::Digit,
                b'Z' | b'*' => Position::Suppressed,
                b'.' => Position::Point,
                b'B' => Position::Inserted(b' '),
                b',' | b'/' | b'0' => Position::Inserted(symbol),
                _ if floating != Some(symbol) => Position::Fixed(symbol),
                _ if positions.contains(&Position::Floating) => Position::Suppressed,
                _ => Position::Floating,
            });
        }
        Self {
            whole_positions: point.unwrap_or(positions.len()),
            positions,
            credit: credit.as_bytes(),
            floating,
            fill: if body.contains('*') { b'*' } else { b' ' },
            digits,
            scale,
            currency: field.picture.chars().find(|it| CURRENCIES.contains(it)).unwrap_or('$'),
            is_signed: !credit.is_empty() || body.contains(['S', '+', '-']),
            is_overpunched: body.starts_with('S'),
            has_decimal_comma: has_comma,
            is_blank_when_zero: field.is_blank_when_zero,
        }
    }

    pub fn read(&self, bytes: &[u8], page: &CodePage, cell: &mut Vec<u8>) -> Result<(), Invalid> {
        let mut buffer = [0; LONGEST];
        let text = buffer.get_mut(..bytes.len()).ok_or(MISPRINTED)?;
        for (ascii, &byte) in text.iter_mut().zip(bytes) {
            *ascii = match page.character(byte) {
                Some(it) if it.is_ascii() => self.swap_marks(it as u8),
                Some(it) if CURRENCIES.contains(&it) => b'$',
                _ => b'?',
            };
        }
        if self.prints_no_zero() && text.iter().all(|it| [b' ', b'.', self.fill].contains(it)) {
            spell(false, b"", self.scale, cell);
            return Ok(());
        }
        let mut is_negative = false;
        if let (true, Some(last), Some(&byte)) =
            (self.is_overpunched, text.last_mut(), bytes.last())
            && let Some((digit, is_minus)) = zoned::unpunch(byte, page)
        {
            (*last, is_negative) = (b'0' + digit, is_minus);
        }
        let (text, credit) = text.split_at(text.len().saturating_sub(self.credit.len()));
        if credit != self.credit && credit.iter().any(|it| ![b' ', self.fill].contains(it)) {
            return Err(MISPRINTED);
        }
        is_negative |= (!credit.is_empty() && credit == self.credit) || text.contains(&b'-');
        if is_negative && !self.is_signed {
            return Err(NEGATIVE);
        }
        if text.iter().filter(|it| b"+-".contains(it)).count() > 1 {
            return Err(MISPRINTED);
        }
        let mut digits = [0; LONGEST];
        match self.digits_in_place(text, &mut digits) {
            Some(count) => spell(is_negative, &digits[..count], self.scale, cell),
            None => {
                let value = self.unaligned(text).ok_or(MISPRINTED)?;
                spell(is_negative, value.digits.as_bytes(), self.scale, cell);
            }
        }
        Ok(())
    }

    /// Copies the digits of text that is laid out as the picture says, and counts them.
    fn digits_in_place(&self, text: &[u8], digits: &mut [u8]) -> Option<usize> {
        let mut count = 0;
        for (index, (&position, &ascii)) in self.positions.iter().zip(text).enumerate() {
            let is_symbol = b" *+-$".contains(&ascii);
            match position {
                Position::Digit | Position::Suppressed if ascii.is_ascii_digit() => {
                    digits[count] = ascii;
                    count += 1;
                }
                Position::Inserted(wanted) if ascii == wanted => {}
                Position::Point if ascii == b'.' => {}
                Position::Fixed(_) | Position::Floating if is_symbol => {}
                _ if is_symbol && count == 0 && index < self.whole_positions => {}
                _ => return None,
            }
        }
        (count > 0).then_some(count)
    }

    /// Programs also move text such as `789.09` to the left of such a field. Its value is certain if
    /// it has a point, or if the picture has no fraction.
    fn unaligned(&self, text: &[u8]) -> Option<Unscaled> {
        let text = str::from_utf8(text).ok()?.trim_matches([' ', '+', '-']);
        let is_plain = text.bytes().all(|it| it.is_ascii_digit() || it == b'.');
        let is_certain = is_plain && (self.scale == 0 || text.contains('.'));
        Unscaled::new(text, self.scale).ok().filter(|_| is_certain)?.within(self.digits, true).ok()
    }

    pub fn write(&self, cell: &str, platform: &Platform, bytes: &mut [u8]) -> Result<(), Unfit> {
        let value = Unscaled::new(cell, self.scale)?.within(self.digits, self.is_signed)?;
        let text = match value.digits.is_empty() && self.prints_no_zero() {
            true => self.zero(),
            false => self.print(&value),
        };
        for (byte, &ascii) in bytes.iter_mut().zip(&text) {
            let character =
                if ascii == b'$' { self.currency } else { self.swap_marks(ascii).into() };
            *byte = platform.code_page.byte(character).ok_or(Unfit::Character(character))?;
        }
        if let (true, Some(last), Some(digit @ b'0'..=b'9')) =
            (self.is_overpunched, bytes.last_mut(), text.last())
        {
            *last = zoned::punch(digit - b'0', value.is_negative, platform);
        }
        Ok(())
    }

    fn print(&self, value: &Unscaled) -> Vec<u8> {
        let symbol = |symbol| match (symbol, value.is_negative) {
            (b'+' | b'-', true) => b'-',
            (b'-', false) => b' ',
            _ => symbol,
        };
        let mut digits = Vec::from_iter(value.backwards().take(self.digits.into()));
        let (mut text, mut is_suppressing, mut is_significant) = (Vec::new(), false, false);
        for (index, &position) in self.positions.iter().enumerate() {
            let is_digit = matches!(position, Position::Digit | Position::Suppressed);
            let digit = if is_digit { digits.pop().unwrap_or_default() } else { 0 };
            if !is_significant
                && (digit > 0 || position == Position::Digit || index >= self.whole_positions)
            {
                is_significant = true;
                if let (Some(floating), Some(last)) = (self.floating, text.last_mut()) {
                    *last = symbol(floating);
                }
            }
            is_suppressing |= matches!(position, Position::Suppressed | Position::Floating);
            text.push(match position {
                Position::Fixed(fixed) => symbol(fixed),
                _ if is_suppressing && !is_significant => self.fill,
                Position::Digit | Position::Suppressed => b'0' + digit,
                Position::Inserted(inserted) => inserted,
                Position::Point => b'.',
                Position::Floating => self.floating.map_or(b' ', symbol),
            });
        }
        text.extend(
            self.credit.iter().map(|&letter| if value.is_negative { letter } else { b' ' }),
        );
        text
    }

    /// Whether zero is printed with no digit.
    fn prints_no_zero(&self) -> bool {
        self.is_blank_when_zero || !self.positions.contains(&Position::Digit)
    }

    fn zero(&self) -> Vec<u8> {
        let fill = if self.is_blank_when_zero { b' ' } else { self.fill };
        let print =
            |it: &Position| if *it == Position::Point && fill == b'*' { b'.' } else { fill };
        self.positions.iter().map(print).chain(self.credit.iter().map(|_| fill)).collect()
    }

    fn swap_marks(&self, ascii: u8) -> u8 {
        match ascii {
            b'.' if self.has_decimal_comma => b',',
            b',' if self.has_decimal_comma => b'.',
            _ => ascii,
        }
    }
}
