//! What a `PICTURE` string says.

use afterimage_model::{Error, Result};

use crate::limits;
use crate::token::Token;

pub enum Picture {
    /// With its length in characters.
    Text(usize),
    National(usize),
    Number {
        digits: u16,
        scale: i16,
        is_signed: bool,
    },
    Edited {
        symbols: String,
        length: usize,
        digits: u16,
        scale: i16,
        has_decimal_comma: bool,
    },
}

/// An edited number is written out, so it must be short. This is IBM's limit.
const EDITED_CHARACTERS: usize = 249;
const EXAMPLES: &str = "write it as in X(10), S9(7)V99 or -ZZ,ZZ9.99";

/// A symbol, and how often it is repeated.
type Run = (char, usize);

impl Picture {
    pub fn parse(token: &Token, has_decimal_comma: bool) -> Result<Self> {
        let runs = runs(token)?;
        let has_any = |symbols: &str| runs.iter().any(|run| symbols.contains(run.0));
        let allow = |symbols: &str| match runs.iter().find(|run| !symbols.contains(run.0)) {
            Some((symbol, _)) => Err(invalid(token, &format!("cannot have {symbol} in it"))),
            None => Ok(runs.iter().map(|run| run.1).fold(0, usize::saturating_add)),
        };
        if has_any("GU") {
            let message = "double-byte and UTF-8 pictures are not supported";
            Err(token.place.error(message, "describe the same bytes as a FILLER with PIC X"))
        } else if has_any("N") {
            allow("NB0/").map(Self::National)
        } else if has_any("XA") {
            allow("XA9B0/").map(Self::Text)
        } else if has_any("E") {
            // An external floating-point number, such as +1.25E+03, is kept as its text.
            let assumed_points = runs.iter().filter(|run| run.0 == 'V').map(|run| run.1).sum();
            allow("+-9.,VE").map(|length| Self::Text(length.saturating_sub(assumed_points)))
        } else if allow("9SVPZ*+-$€£¥.,B0/CRD")? > EDITED_CHARACTERS {
            Err(too_many_digits(token))
        } else {
            let symbols: String =
                runs.iter().flat_map(|&(it, n)| std::iter::repeat_n(it, n)).collect();
            number(token, symbols.replace(['€', '£', '¥'], "$"), has_decimal_comma)
        }
    }
}

fn runs(token: &Token) -> Result<Vec<Run>> {
    let (mut runs, mut rest) = (Vec::new(), token.text.chars());
    while let Some(symbol) = rest.next() {
        let mut count = 1;
        if let Some(repeat) = rest.as_str().strip_prefix('(') {
            let (number, after) = repeat
                .split_once(')')
                .ok_or_else(|| invalid(token, "has no closing parenthesis"))?;
            let range = format!("must repeat a symbol from 1 to {} times", limits::RECORD_BYTES);
            count = (number.parse().ok().filter(|it| (1..=limits::RECORD_BYTES).contains(it)))
                .ok_or_else(|| invalid(token, &range))?;
            rest = after.chars();
        }
        runs.push((symbol, count));
    }
    Ok(runs)
}

fn number(token: &Token, mut symbols: String, has_decimal_comma: bool) -> Result<Picture> {
    let has_decimal_comma = has_decimal_comma || implies_decimal_comma(&symbols);
    if has_decimal_comma {
        let swap = |it| match it {
            '.' => ',',
            ',' => '.',
            other => other,
        };
        symbols = symbols.chars().map(swap).collect();
    }
    let unsigned = symbols.strip_prefix('S').unwrap_or(&symbols);
    let body = unsigned.strip_suffix("CR").or(unsigned.strip_suffix("DB")).unwrap_or(unsigned);
    if body.contains(['S', 'C', 'R', 'D']) {
        return Err(invalid(token, "must have S only at its start, and CR or DB only at its end"));
    }
    let from_first_digit = body.trim_start_matches(|it| !"9Z*".contains(it));
    if from_first_digit.trim_end_matches(['+', '-', 'B', '$']).contains(['+', '-']) {
        let message = format!("the picture {} has a sign among its digits", token.text);
        return Err(token.place.error(message, "describe a date or a code with hyphens as PIC X"));
    }
    let (digits, scale) = digits_and_scale(token, body)?;
    if unsigned.chars().all(|it| "9VP".contains(it)) {
        return Ok(Picture::Number { digits, scale, is_signed: symbols.starts_with('S') });
    }
    let length = symbols.chars().filter(|it| !"SVP".contains(*it)).count();
    Ok(Picture::Edited { symbols, length, digits, scale, has_decimal_comma })
}

/// `DECIMAL-POINT IS COMMA` is stated by the program and not by the copybook, but a picture such as
/// `Z.ZZ9,99` or `ZZ9,99` makes sense only with it.
fn implies_decimal_comma(symbols: &str) -> bool {
    let Some((before, after)) = symbols.split_once(',') else {
        return symbols.matches('.').count() > 1;
    };
    let places = after.matches(['9', 'Z', '*']).count();
    !after.contains(['.', ',', 'V'])
        && !before.contains('V')
        && (before.contains('.') || !matches!(places, 0 | 3) && !after.starts_with(['+', '-', '$']))
}

fn digits_and_scale(token: &Token, symbols: &str) -> Result<(u16, i16)> {
    // Each digit becomes a 9. The first of a floating `+`, `-` or `$` is no digit, but the rest are.
    let mut shape = String::new();
    for (index, symbol) in symbols.char_indices() {
        match symbol {
            '9' | 'Z' | '*' => shape.push('9'),
            '+' | '-' | '$' if symbols[..index].contains(symbol) => shape.push('9'),
            '.' | 'V' => shape.push('V'),
            'P' => shape.push('P'),
            _ => {}
        }
    }
    let (digits, zeros) = (shape.matches('9').count(), shape.matches('P').count());
    if digits == 0 {
        return Err(invalid(token, "has no digit"));
    } else if digits + zeros > limits::DIGITS {
        return Err(too_many_digits(token));
    } else if shape.matches('V').count() > 1 {
        return Err(invalid(token, "has two decimal points"));
    }
    let (nines, scaling) = ("9".repeat(digits), "P".repeat(zeros));
    let scale = if zeros == 0 {
        shape.split_once('V').map_or(0, |(_, fraction)| fraction.len() as i16)
    } else if shape.trim_start_matches('V') == format!("{scaling}{nines}") {
        (digits + zeros) as i16
    } else if shape.trim_end_matches('V') == format!("{nines}{scaling}") {
        -(zeros as i16)
    } else {
        return Err(invalid(token, "must have its Ps between its digits and its decimal point"));
    };
    Ok((digits as u16, scale))
}

fn invalid(token: &Token, fault: &str) -> Error {
    token.place.error(format!("the picture {} {fault}", token.text), EXAMPLES)
}

fn too_many_digits(token: &Token) -> Error {
    let message = format!("a number may have at most {} digits", limits::DIGITS);
    token.place.error(message, "describe the field as text, with PIC X")
}
