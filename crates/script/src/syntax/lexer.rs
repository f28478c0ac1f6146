//! Cuts one token at a time, because only the parser knows where a bare path or URL stands.

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Word,
    /// `"Order No"`
    QuotedName,
    Text,
    Number,
    /// A description between `/+` and `+/`.
    Inline,
    Symbol,
    End,
    /// With what is wrong. It is an error only if the parser comes to take it.
    Broken(&'static str),
}

#[derive(Clone, Copy)]
pub(super) struct Token {
    pub kind: Kind,
    pub start: usize,
    pub end: usize,
}

/// What a hyphen between two words is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Hyphens {
    Subtract,
    /// As in COBOL, `A-B` is a name and `A - B` a difference.
    InNames,
}

const PAIRS: [&str; 4] = ["<>", "!=", "<=", ">="];

/// The first token at or after `start`.
pub(super) fn token(text: &str, mut start: usize, hyphens: Hyphens) -> Token {
    loop {
        let rest = text[start..].trim_start();
        start = text.len() - rest.len();
        if rest.starts_with("--") {
            start += rest.find(['\r', '\n']).unwrap_or(rest.len());
        } else if let Some(length) = rest.strip_prefix("/*").and_then(|rest| rest.find("*/")) {
            start += length + "/**/".len();
        } else {
            let name = (hyphens == Hyphens::InNames).then(|| cobol_word(rest)).flatten();
            let (kind, length) = name.map_or_else(|| measure(rest), |length| (Kind::Word, length));
            return Token { kind, start, end: start + length };
        }
    }
}

/// The tokens of a text that is not being parsed. It takes a bare URL as one symbol, so that `/*` in
/// it starts no comment.
pub(super) fn skim(text: &str) -> impl Iterator<Item = Token> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let mut next = token(text, at, Hyphens::InNames);
        let rest = &text[next.end..];
        if next.kind == Kind::Word && rest.starts_with("://") {
            next.kind = Kind::Symbol;
            next.end += rest.find(|it: char| it.is_whitespace() || it == ';').unwrap_or(rest.len());
        }
        // Nothing can follow a comment that has no end.
        let is_last = next.kind == Kind::End || text[next.start..].starts_with("/*");
        at = next.end;
        (!is_last).then_some(next)
    })
}

impl Hyphens {
    /// They are in names if the script describes a record in COBOL.
    pub fn of_script(text: &str) -> Self {
        let mut last = "";
        let is_cobol = skim(text).any(|Token { start, end, .. }| {
            let word = &text[start..end];
            std::mem::replace(&mut last, word).eq_ignore_ascii_case("DESCRIPTION")
                && word.eq_ignore_ascii_case("COBOL")
        });
        if is_cobol { Self::InNames } else { Self::Subtract }
    }
}

/// SQL with all but its quoted parts in upper case, as Db2 reads it.
pub fn fold_unquoted(sql: &str) -> String {
    let (mut folded, mut done) = (String::new(), 0);
    for Token { kind, start, end } in skim(sql) {
        if !matches!(kind, Kind::Text | Kind::QuotedName) {
            folded.extend([&sql[done..start], &sql[start..end].to_uppercase()]);
            done = end;
        }
    }
    folded + &sql[done..]
}

fn measure(rest: &str) -> (Kind, usize) {
    let run = |from: usize, test: fn(char) -> bool| {
        rest[from..].find(|it| !test(it)).map_or(rest.len(), |length| from + length)
    };
    let is_digit = |it: char| it.is_ascii_digit();
    match rest.chars().next() {
        None => (Kind::End, 0),
        Some('\'') => quoted(rest, b'\'', Kind::Text),
        Some('"') => quoted(rest, b'"', Kind::QuotedName),
        _ if rest.starts_with("/*") => (Kind::Broken("this comment has no end"), 2),
        _ if rest.starts_with("/+") => match rest[2..].find("+/") {
            Some(length) => (Kind::Inline, length + "/++/".len()),
            None => (Kind::Broken("this description has no +/ at its end"), rest.len()),
        },
        _ if rest.strip_prefix('.').unwrap_or(rest).starts_with(is_digit) => {
            let whole = run(0, is_digit);
            let end = if rest[whole..].starts_with('.') { run(whole + 1, is_digit) } else { whole };
            if rest[end..].starts_with(is_in_word) {
                (Kind::Broken("this is neither a number nor a name"), run(end, is_in_word))
            } else {
                (Kind::Number, end)
            }
        }
        Some(first) if is_in_word(first) => (Kind::Word, run(0, is_in_word)),
        _ if PAIRS.iter().any(|pair| rest.starts_with(pair)) => (Kind::Symbol, 2),
        Some(first) => (Kind::Symbol, first.len_utf8()),
    }
}

/// The length of a word that may have single hyphens in it and digits first, but has a letter.
fn cobol_word(rest: &str) -> Option<usize> {
    // Without this bound, each term of `1-1-1-…` would be searched to the end.
    const LONGEST_COBOL_WORD: usize = 63;
    let mut start =
        rest.chars().take(LONGEST_COBOL_WORD).take_while(|&it| it == '-' || is_in_word(it));
    start.find(|it| it.is_alphabetic())?;
    let is_past = |&(at, it): &(usize, char)| match it {
        '-' => at == 0 || !rest[at + 1..].starts_with(is_in_word),
        _ => !is_in_word(it),
    };
    let length = rest.char_indices().find(is_past).map_or(rest.len(), |(at, _)| at);
    rest[..length].contains(char::is_alphabetic).then_some(length)
}

fn is_in_word(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '#' | '$')
}

/// A quote is doubled to stand for itself.
fn quoted(rest: &str, quote: u8, kind: Kind) -> (Kind, usize) {
    let (bytes, mut at) = (rest.as_bytes(), 1);
    loop {
        match bytes.get(at) {
            None | Some(b'\r' | b'\n') => {
                return (Kind::Broken("this quote is not closed on its line"), at);
            }
            Some(&byte) if byte != quote => at += 1,
            _ if bytes.get(at + 1) == Some(&quote) => at += 2,
            _ => return (kind, at + 1),
        }
    }
}
