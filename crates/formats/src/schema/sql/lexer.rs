//! Splits a dump into the tokens that matter, with their lines.

use sqlparser::dialect::Dialect;
use sqlparser::tokenizer::{self, Tokenizer, Whitespace};

use super::tokens::{Kind, Token};
use super::{CONVERTED, HEADING, Parsed, SyntaxError, note};

/// The names and strings of all three databases. Only MySQL escapes with a backslash.
#[derive(Debug)]
struct Dump {
    is_mysql: bool,
}

impl Dialect for Dump {
    fn is_identifier_start(&self, character: char) -> bool {
        character.is_alphabetic() || character == '_'
    }

    fn is_identifier_part(&self, character: char) -> bool {
        character.is_alphanumeric() || matches!(character, '_' | '$' | '#' | '@')
    }

    fn supports_string_literal_backslash_escape(&self) -> bool {
        self.is_mysql
    }

    fn supports_string_escape_constant(&self) -> bool {
        true
    }
}

pub fn file(text: &str) -> Parsed<Vec<Token>> {
    if text.starts_with(HEADING) || text.starts_with(CONVERTED) {
        return fragment(text);
    }
    let upper = text.to_ascii_uppercase();
    let is_mysql = ["TABLE `", "EXISTS `", "ENGINE="].iter().any(|sign| upper.contains(sign));
    split(&only_sql(text, is_mysql), &Dump { is_mysql })
}

pub fn fragment(text: &str) -> Parsed<Vec<Token>> {
    split(text, &Dump { is_mysql: false })
}

/// Blanks the lines that are not SQL: MySQL's `#` comments, psql's commands and the rows of a
/// `COPY`.
fn only_sql(text: &str, is_mysql: bool) -> String {
    let mut sql = String::new();
    let mut in_rows = false;
    for line in text.lines() {
        if in_rows {
            in_rows = line != "\\.";
        } else if line.starts_with("COPY ") && line.ends_with("FROM stdin;") {
            in_rows = true;
        } else if !line.trim_start().starts_with(if is_mysql { '#' } else { '\\' }) {
            sql.push_str(line);
        }
        sql.push('\n');
    }
    sql
}

fn split(text: &str, dialect: &Dump) -> Parsed<Vec<Token>> {
    let tokens = Tokenizer::new(dialect, text).tokenize_with_location().map_err(|error| {
        SyntaxError { line: error.location.line as usize, message: error.message }
    })?;
    let tokens = tokens.into_iter().filter_map(|token| {
        let (kind, text) = match token.token {
            tokenizer::Token::Whitespace(Whitespace::MultiLineComment(comment)) => {
                (Kind::Note, comment.trim().strip_prefix(note::MARK)?.to_owned())
            }
            tokenizer::Token::Whitespace(_) => return None,
            tokenizer::Token::Word(word) => {
                (if word.quote_style.is_some() { Kind::QuotedName } else { Kind::Word }, word.value)
            }
            tokenizer::Token::SingleQuotedString(text)
            | tokenizer::Token::NationalStringLiteral(text)
            | tokenizer::Token::EscapedStringLiteral(text) => (Kind::Text, text),
            tokenizer::Token::HexStringLiteral(digits) => (Kind::Hex, digits),
            other => (Kind::Other, other.to_string()),
        };
        Some(Token { kind, text, line: token.span.start.line as usize })
    });
    Ok(tokens.collect())
}
