//! Splits a copybook's lines into words, literals and periods.

use std::ops::Range;
use std::rc::Rc;

use crate::source::{Place, SourceFile};

/// The index of column 7, which marks comments and continuations.
const INDICATOR: usize = 6;
pub const RIGHT_MARGIN: usize = 72;

/// Which columns of a line are not code.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Margins {
    /// Columns 1 to 6 hold sequence numbers or change tags.
    pub left: bool,
    /// Anything past column 72 only identifies the line.
    pub right: bool,
}

impl Margins {
    pub const FIXED: Self = Self { left: true, right: true };
    pub const VARIABLE: Self = Self { left: true, right: false };
    pub const FREE: Self = Self { left: false, right: false };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Word,
    Literal,
    UnclosedLiteral,
    Period,
    /// The `==` around pseudo-text.
    Delimiter,
}

/// A text word, as `REPLACING` sees them: each parenthesis and colon is one.
#[derive(Clone)]
pub struct Token {
    pub kind: Kind,
    /// A word is in upper case. A literal has its quotes.
    pub text: String,
    /// No space parts it from the token before.
    pub is_attached: bool,
    pub place: Place,
}

impl Token {
    pub fn is(&self, word: &str) -> bool {
        self.text == word
    }

    pub fn is_any(&self, words: &[&str]) -> bool {
        words.contains(&self.text.as_str())
    }

    /// As the file has it, since the names of members may be those of files.
    pub fn as_written(&self) -> String {
        let Place { file, line, column, width } = &self.place;
        match self.kind {
            Kind::Word => file.lines[*line].iter().skip(*column).take(*width).collect(),
            _ => self.text.trim_matches(['\'', '"']).to_owned(),
        }
    }
}

/// Makes one word of each run of attached words, such as a picture or a name with a replaced tag.
pub fn join(tokens: impl IntoIterator<Item = Token>) -> Vec<Token> {
    let mut joined: Vec<Token> = Vec::new();
    for token in tokens {
        match joined.last_mut() {
            Some(last)
                if token.is_attached && (last.kind, token.kind) == (Kind::Word, Kind::Word) =>
            {
                last.text.push_str(&token.text);
                last.place.width += token.place.width;
            }
            _ => joined.push(token),
        }
    }
    joined
}

/// A character of code, with its line and column.
type Character = (char, usize, usize);

/// Reads with these margins, until a directive in the file states others.
pub fn tokenize(file: &Rc<SourceFile>, mut margins: Margins) -> Vec<Token> {
    let mut tokens = Vec::new();
    // A line with its continuations.
    let mut code: Vec<Character> = Vec::new();
    let mut open_quote = None;
    for (number, line) in file.lines.iter().enumerate() {
        if let Some(stated) = stated_margins(line) {
            margins = stated;
            continue;
        }
        let Some((mut columns, is_continuation)) = code_columns(line, margins) else { continue };
        if !is_continuation {
            if line[columns.start] == '*' && !is_picture(&line[columns.clone()], &code) {
                continue;
            }
            split(file, &std::mem::take(&mut code), &mut tokens);
            open_quote = None;
        } else if open_quote == Some(line[columns.start]) {
            columns.start += 1;
        }
        for column in columns {
            match (line[column], open_quote) {
                ('*', None) if line.get(column + 1) == Some(&'>') => break,
                (quote @ ('\'' | '"'), None) => open_quote = Some(quote),
                (character, Some(quote)) if character == quote => open_quote = None,
                _ => {}
            }
            code.push((line[column], number, column));
        }
        while open_quote.is_none() && code.pop_if(|last| last.0 == ' ').is_some() {}
    }
    split(file, &code, &mut tokens);
    tokens
}

/// Reads `>>SOURCE FORMAT IS FREE`, and Micro Focus's `$SET SOURCEFORMAT"FREE"`.
fn stated_margins(line: &[char]) -> Option<Margins> {
    let start = line.iter().position(|it| !it.is_ascii_digit() && *it != ' ')?;
    let directive = line[start..].starts_with(&['>', '>']) || line[start] == '$';
    let text = directive.then(|| String::from_iter(&line[start..]).to_uppercase())?;
    let (_, format) = text.split_once("SOURCE")?;
    [("FIXED", Margins::FIXED), ("VARIABLE", Margins::VARIABLE), ("FREE", Margins::FREE)]
        .into_iter()
        .find_map(|(name, margins)| format.contains(name).then_some(margins))
}

/// Where a line's code is, and whether it continues the line before. A comment has none.
fn code_columns(line: &[char], margins: Margins) -> Option<(Range<usize>, bool)> {
    let line = if margins.right { &line[..line.len().min(RIGHT_MARGIN)] } else { line };
    let first = line.iter().position(|&it| it != ' ')?;
    let at = |column: usize| line.get(column).copied().unwrap_or(' ');
    let mut start = first;
    let mut is_continuation = false;
    if margins.left || first >= INDICATOR {
        match at(INDICATOR) {
            '*' | '/' => return None,
            // A debugging line is compiled only on request.
            'D' | 'd' if at(INDICATOR + 1) == ' ' => return None,
            '-' => (start, is_continuation) = (INDICATOR + 1, true),
            // All of `01 A.` fits in the sequence area.
            ' ' if line
                .iter()
                .rposition(|&it| it != ' ')
                .is_some_and(|last| last < INDICATOR && at(last) == '.' && at(first) != '*') => {}
            ' ' => start = INDICATOR,
            _ => {}
        }
    }
    let start = (start..line.len()).find(|&column| line[column] != ' ')?;
    Some((start..line.len(), is_continuation))
}

/// Whether code that starts with an asterisk is a picture such as `**9.99`, and not a stray comment.
fn is_picture(text: &[char], line_before: &[Character]) -> bool {
    let before = line_before.iter().rev().map(|it| it.0);
    let word = Vec::from_iter(before.take_while(|it| *it != ' ').take("PICTURE".len() + 1));
    let word = String::from_iter(word.iter().rev()).to_uppercase();
    matches!(&*word, "PIC" | "PICTURE" | "IS")
        && text.get(1).is_some_and(|it| "*9(,.V".contains(*it))
}

fn split(file: &Rc<SourceFile>, code: &[Character], tokens: &mut Vec<Token>) {
    let at = |index: usize| code.get(index).map_or(' ', |it| it.0);
    let is_delimiter = |index: usize| at(index) == '=' && at(index + 1) == '=';
    let is_separator = |index: usize| {
        matches!(at(index), '.' | ',' | ';') && (at(index + 1) == ' ' || is_delimiter(index + 1))
    };
    let ends_word = |index: usize| {
        matches!(at(index), ' ' | '(' | ')' | ':' | '\'' | '"')
            || is_separator(index)
            || is_delimiter(index)
    };
    let (mut start, mut is_attached) = (0, false);
    while let Some(&(first, line, column)) = code.get(start) {
        let (kind, end) = match first {
            '.' if is_separator(start) => (Kind::Period, start + 1),
            _ if first == ' ' || is_separator(start) => {
                (start, is_attached) = (start + 1, false);
                continue;
            }
            '=' if is_delimiter(start) => (Kind::Delimiter, start + 2),
            '(' | ')' | ':' => (Kind::Word, start + 1),
            '\'' | '"' => match (start + 1..code.len()).find(|&index| at(index) == first) {
                Some(last) => (Kind::Literal, last + 1),
                None => (Kind::UnclosedLiteral, code.len()),
            },
            _ => (
                Kind::Word,
                (start + 1..code.len()).find(|&it| ends_word(it)).unwrap_or(code.len()),
            ),
        };
        let text: String = code[start..end].iter().map(|it| it.0).collect();
        let text = if kind == Kind::Word { text.to_uppercase() } else { text };
        let place = Place { file: file.clone(), line, column, width: end - start };
        tokens.push(Token { kind, text, is_attached, place });
        (start, is_attached) = (end, true);
    }
}
