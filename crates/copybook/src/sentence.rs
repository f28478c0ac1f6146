//! Finds the data description entries among whatever else a copybook or a program holds.

use crate::token::{Kind, Token};

/// Each has its period, unless the file ends first.
pub enum Sentence<'a> {
    /// What should be a data description entry.
    Entry(&'a [Token]),
    /// `COPY` or `REPLACE`.
    Directive(&'a [Token]),
    /// A section's header, a file description or embedded SQL, none of which takes space.
    Heading,
}

fn position_of(tokens: &[Token], words: &[&str]) -> Option<usize> {
    tokens.windows(words.len()).position(|it| it.iter().zip(words).all(|(it, word)| it.is(word)))
}

/// All that precedes a program's `PROCEDURE DIVISION`.
pub fn declarations(tokens: &[Token]) -> &[Token] {
    &tokens[..position_of(tokens, &["PROCEDURE", "DIVISION"]).unwrap_or(tokens.len())]
}

/// A program's `DATA DIVISION`, or all of a copybook.
pub fn data_division(tokens: &[Token]) -> &[Token] {
    let tokens = declarations(tokens);
    &tokens[position_of(tokens, &["DATA", "DIVISION", "."]).unwrap_or(0)..]
}

pub fn has_decimal_comma(tokens: &[Token]) -> bool {
    position_of(tokens, &["DECIMAL-POINT", "IS", "COMMA"]).is_some()
        || position_of(tokens, &["DECIMAL-POINT", "COMMA"]).is_some()
}

/// The tokens up to and with the first period outside pseudo-text.
pub fn first_sentence(tokens: &[Token]) -> &[Token] {
    let mut in_pseudo_text = false;
    let period = tokens.iter().position(|token| {
        in_pseudo_text ^= token.kind == Kind::Delimiter;
        token.kind == Kind::Period && !in_pseudo_text
    });
    period.map_or(tokens, |period| &tokens[..=period])
}

/// Whether a word only spaces the compiler's listing.
pub fn is_listing_control(token: &Token) -> bool {
    token.is_any(&["EJECT", "SKIP1", "SKIP2", "SKIP3"])
}

pub fn sentences(mut tokens: &[Token]) -> impl Iterator<Item = Sentence<'_>> {
    std::iter::from_fn(move || {
        loop {
            tokens = match tokens {
                [first, rest @ ..] if first.kind == Kind::Period || is_listing_control(first) => {
                    rest
                }
                [title, text, rest @ ..] if title.is("TITLE") && text.kind == Kind::Literal => rest,
                _ => break,
            };
        }
        if tokens.first()?.is("EXEC")
            && let Some(end) = tokens[1..].iter().position(|it| it.is_any(&["EXEC", "END-EXEC"]))
            && tokens[end + 1].is("END-EXEC")
        {
            tokens = &tokens[end + 2..];
            return Some(Sentence::Heading);
        }
        let sentence = first_sentence(tokens);
        // `01 ACCOUNT COPY ACCTREC.` has no period of its own before the statement.
        let is_directive =
            sentence[0].is("REPLACE") || sentence.iter().take(3).any(|it| it.is("COPY"));
        tokens = &tokens[sentence.len()..];
        Some(match sentence {
            _ if is_heading(sentence) => Sentence::Heading,
            [_, _, _, ..] if is_directive && is_plain_directive(sentence) => {
                Sentence::Directive(sentence)
            }
            _ => Sentence::Entry(sentence),
        })
    })
}

/// Whether it starts as a directive does, and not with a sequence number or a picture.
fn is_plain_directive(sentence: &[Token]) -> bool {
    let is_level = sentence[0].text.len() <= 2 && sentence[2].is("COPY");
    (is_level || sentence[0].is_any(&["COPY", "REPLACE"]))
        && sentence.last().is_some_and(|last| last.kind == Kind::Period)
}

fn is_heading(sentence: &[Token]) -> bool {
    let has_picture = || sentence.iter().any(|it| it.is_any(&["PIC", "PICTURE"]));
    match sentence {
        [name, kind, _] if kind.is_any(&["SECTION", "DIVISION"]) => name.text.len() > 2,
        [first, ..] => {
            first.is_any(&["FD", "SD", "SPECIAL-NAMES", "DECIMAL-POINT"]) && !has_picture()
        }
        [] => false,
    }
}
