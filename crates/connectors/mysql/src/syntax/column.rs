//! A column's definition in an `ALTER TABLE`.

use super::data_type::data_type;
use super::lexer::{SqlMode, Token};
use super::tokens::{Names, Tokens};
use crate::kind::Kind;

const CHARSET_WORDS: [(&str, &str); 3] =
    [("byte", "binary"), ("ascii", "latin1"), ("unicode", "ucs2")];

#[derive(Clone, Debug, PartialEq)]
pub struct ColumnSpec {
    pub name: String,
    pub kind: Kind,
    pub charset: Option<String>,
    /// Whether it names a collation that tells `a` from `A`.
    /// `None` where it says neither `NULL` nor `NOT NULL`.
    pub nullable: Option<bool>,
    pub default: Option<Fill>,
    pub generated: Option<Generated>,
    pub auto_increment: bool,
    pub primary_key: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Fill {
    Null,
    Text(String),
    Number(String),
    /// `b'101'`, in decimal.
    Bits(String),
    /// `CURRENT_TIMESTAMP`, to the second.
    Now,
    /// Only the server knows its value.
    Expression,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Generated {
    Virtual,
    Stored,
}

impl ColumnSpec {
    pub(super) fn parse(mut tokens: Tokens, mode: SqlMode) -> Option<Self> {
        let name = tokens.name()?.to_owned();
        let is_national = { tokens }.take_any(&["national", "nchar", "nvarchar"]);
        let mut column = Self {
            name,
            kind: data_type(&mut tokens, mode)?,
            charset: is_national.then(|| "utf8mb3".to_owned()),
            nullable: None,
            default: None,
            generated: None,
            auto_increment: false,
            primary_key: false,
        };
        while !tokens.is_empty() && !tokens.take_any(&["first", "after", "references"]) {
            column.take_attribute(&mut tokens);
        }
        // The binary character set turns a text type into a binary type, which is not followed.
        (column.charset.as_deref() != Some("binary")).then_some(column)
    }

    fn take_attribute(&mut self, tokens: &mut Tokens) {
        if let Some(charset) = tokens.charset() {
            self.charset = Some(charset);
        } else if let Some((_, charset)) = CHARSET_WORDS.iter().find(|(word, _)| tokens.take(word))
        {
            self.charset = Some((*charset).to_owned());
        } else if tokens.take("not null") {
            self.nullable = Some(false);
        } else if tokens.take("null") {
            self.nullable = Some(true);
        } else if tokens.take_any(&["auto_increment", "serial default value"]) {
            self.auto_increment = true;
        } else if tokens.take("default") {
            self.default = Some(fill(tokens));
        } else if tokens.take("as") {
            self.generated = Some(Generated::Virtual);
        } else if tokens.take_any(&["stored", "persistent"]) {
            self.generated = Some(Generated::Stored);
        } else if tokens.take_any(&["primary key", "key"]) {
            self.primary_key = true;
        } else if !tokens.take("unique key") {
            tokens.skip();
        }
    }
}

fn fill(tokens: &mut Tokens) -> Fill {
    if let Some(mut inside) = tokens.parentheses() {
        // This is a loop because parentheses may nest deeply enough to overflow the stack.
        while let Some(inner) = inside.parentheses() {
            if !inside.is_empty() {
                return Fill::Expression;
            }
            inside = inner;
        }
        let fill = fill(&mut inside);
        return if inside.is_empty() { fill } else { Fill::Expression };
    }
    let fill = literal(tokens).unwrap_or(Fill::Expression);
    // MariaDB needs no brackets around an expression.
    match tokens.peek() {
        Some(Token::Symbol(_) | Token::Text(_)) => Fill::Expression,
        _ => fill,
    }
}

fn literal(tokens: &mut Tokens) -> Option<Fill> {
    let sign = if tokens.take("-") { "-" } else { "" };
    let starts_with_point = tokens.take(".");
    let word = match tokens.advance()? {
        Token::Text(text) if sign.is_empty() => return Some(Fill::Text(text.clone())),
        Token::Word(word) => word.to_ascii_lowercase(),
        _ => return None,
    };
    let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    let number = match word.as_str() {
        "null" => return Some(Fill::Null),
        "current_timestamp" | "now" | "localtime" | "localtimestamp" => {
            return tokens
                .parentheses()
                .is_none_or(|digits| digits.is_empty())
                .then_some(Fill::Now);
        }
        "true" => "1".to_owned(),
        "false" => "0".to_owned(),
        "b" => u64::from_str_radix(tokens.name()?, 2).ok()?.to_string(),
        _ if !is_digits(&word) => return None,
        _ if starts_with_point => format!("0.{word}"),
        _ if tokens.take(".") => {
            format!("{word}.{}", tokens.name().filter(|t| is_digits(t))?)
        }
        _ => word.clone(),
    };
    Some(if word == "b" { Fill::Bits(number) } else { Fill::Number(format!("{sign}{number}")) })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::syntax::lexer::Lexer;

    fn read(sql: &str) -> Fill {
        fill(&mut Tokens::new(&Vec::from_iter(Lexer::new(sql, SqlMode::default()))))
    }

    #[test]
    fn brackets_around_a_default_take_no_stack() {
        let sql = format!("{}7{}", "(".repeat(2000), ")".repeat(2000));
        let small = std::thread::Builder::new().stack_size(64 * 1024);
        let fill = small.spawn(move || read(&sql)).unwrap().join().unwrap();
        assert_eq!(fill, Fill::Number("7".to_owned()));
        assert_eq!(read("((7) + 1)"), Fill::Expression);
    }
}
