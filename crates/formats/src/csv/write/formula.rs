//! Tells which text a spreadsheet would run as a formula.

/// What is put before such text. A spreadsheet then shows it, and runs nothing.
pub const ESCAPE: char = '\'';

/// Excel takes them for the ASCII ones in East Asian locales. In UTF-8 each starts with 0xEF.
const FULL_WIDTH_SIGNS: [char; 4] = ['＝', '＋', '－', '＠'];

/// The shortest telephone numbers, with their country's code, have this many digits.
const TELEPHONE_DIGITS: usize = 7;

#[inline]
pub fn is_formula(text: &str) -> bool {
    // Nearly all text is cleared by its first byte.
    matches!(text.as_bytes().first(), Some(b'=' | b'+' | b'-' | b'@' | ..=b' ' | 0xEF))
        && runs(text)
}

/// Some spreadsheets drop the white space before a formula.
fn runs(text: &str) -> bool {
    match text.trim_ascii().as_bytes() {
        [] | [_] => false,
        [b'=' | b'@', ..] => true,
        [b'-', rest @ ..] => !is_number(rest),
        [b'+', rest @ ..] => !is_number(rest) && !is_telephone_number(rest),
        _ => text.trim_ascii().strip_prefix(FULL_WIDTH_SIGNS).is_some_and(|it| !it.is_empty()),
    }
}

/// Such as `12.5`, `1 234,50`, `3%` or `1e-5`.
fn is_number(text: &[u8]) -> bool {
    let text = text.strip_suffix(b"%").unwrap_or(text);
    let length = text.iter().take_while(|it| it.is_ascii_digit() || b"., ".contains(it)).count();
    let (mantissa, rest) = text.split_at(length);
    let ends_well = match rest {
        [] => true,
        [b'e' | b'E', b'+' | b'-', digits @ ..] | [b'e' | b'E', digits @ ..] => are_digits(digits),
        _ => false,
    };
    ends_well && mantissa.iter().any(u8::is_ascii_digit)
}

/// Such as `44 (0)20 7946-0958`, perhaps with `x12` or `ext. 12` after it.
fn is_telephone_number(text: &[u8]) -> bool {
    let length = text.iter().take_while(|it| it.is_ascii_digit() || b" ()-./".contains(it)).count();
    let (number, rest) = text.split_at(length);
    let is_extension = |word: &&[u8]| {
        rest.split_at_checked(word.len()).is_some_and(|(start, digits)| {
            start.eq_ignore_ascii_case(word) && are_digits(digits.trim_ascii())
        })
    };
    number.iter().filter(|it| it.is_ascii_digit()).count() >= TELEPHONE_DIGITS
        && (rest.is_empty() || [&b"x"[..], b"ext", b"ext."].iter().any(is_extension))
}

fn are_digits(text: &[u8]) -> bool {
    !text.is_empty() && text.iter().all(u8::is_ascii_digit)
}

#[cfg(test)]
mod tests {
    use super::is_formula;

    #[test]
    fn formulas_are_told_from_numbers_and_telephone_numbers() {
        let formulas = [
            "=1+1",
            "＝1+1",
            "@SUM(A1:A2)",
            "-2+3",
            "+1-2",
            "- item",
            "\t=A1",
            "  =A1",
            "\r+A1",
            "-E1",
            "+1234567+A1",
            "+1234567 x1+cmd|' /C calc'!A0",
        ];
        let harmless = [
            "",
            "   ",
            "-",
            "a=b",
            "-12.5",
            "-1,234.50  ",
            "+1e-5",
            "-3%",
            "+44 (0)20 7946-0958",
            "+1-555-010-0199 ext. 12",
            "+1.555.010.0199x7",
        ];
        for text in formulas {
            assert!(is_formula(text), "{text:?}");
        }
        for text in harmless {
            assert!(!is_formula(text), "{text:?}");
        }
    }
}
