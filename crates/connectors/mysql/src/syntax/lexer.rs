//! Splits a statement into tokens, as the session that ran it did.
//!
//! `sqlparser`'s tokenizer cannot stand in for this one. The meaning of quotes and backslashes
//! depends on the session's `sql_mode`, and MariaDB executes `/*M! … */` comments.

/// The bits of a session's `sql_mode`, which both products number alike.
#[derive(Clone, Copy, Default)]
pub struct SqlMode(pub u64);

impl SqlMode {
    pub const REAL_AS_FLOAT: u64 = 1;
    pub const ANSI_QUOTES: u64 = 1 << 2;
    pub const ORACLE: u64 = 1 << 9;
    pub const NO_AUTO_VALUE_ON_ZERO: u64 = 1 << 19;
    pub const NO_BACKSLASH_ESCAPES: u64 = 1 << 20;
    pub const STRICT: u64 = 1 << 21 | 1 << 22;

    pub fn has(self, bits: u64) -> bool {
        self.0 & bits != 0
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Token {
    /// A keyword, a bare name, or digits.
    Word(String),
    QuotedName(String),
    Text(String),
    Symbol(char),
}

pub struct Lexer<'a> {
    rest: &'a str,
    mode: SqlMode,
    in_executable_comment: bool,
}

impl<'a> Lexer<'a> {
    pub fn new(sql: &'a str, mode: SqlMode) -> Self {
        Self { rest: sql, mode, in_executable_comment: false }
    }

    /// Skips white space and comments, but not the code in a versioned comment (`/*!50100 … */`).
    /// The server blanks the `!` of one that it did not run, so any that is left was run.
    fn skip_comments(&mut self) {
        loop {
            let rest = self.rest.trim_start_matches(|c: char| c.is_ascii_whitespace());
            let after = |end| rest.split_once(end).map_or("", |(_, after)| after);
            let is_dashed =
                rest.strip_prefix("--").is_some_and(|rest| !rest.starts_with(|c| c > ' '));
            self.rest = if let Some(code) = rest.strip_prefix("/*!").or(rest.strip_prefix("/*M!")) {
                self.in_executable_comment = true;
                code.trim_start_matches(|c: char| c.is_ascii_digit())
            } else if let Some(comment) = rest.strip_prefix("/*") {
                comment.split_once("*/").map_or("", |(_, after)| after)
            } else if self.in_executable_comment && rest.starts_with("*/") {
                self.in_executable_comment = false;
                after("*/")
            } else if is_dashed || rest.starts_with('#') {
                after("\n")
            } else {
                self.rest = rest;
                return;
            };
        }
    }

    fn quoted(&mut self, quote: char, has_escapes: bool) -> String {
        let (mut text, mut characters) = (String::new(), self.rest[1..].chars());
        while let Some(character) = characters.next() {
            match character {
                '\\' if has_escapes => match characters.next().unwrap_or('\\') {
                    '0' => text.push('\0'),
                    'b' => text.push('\x08'),
                    'n' => text.push('\n'),
                    'r' => text.push('\r'),
                    't' => text.push('\t'),
                    'Z' => text.push('\x1a'),
                    wildcard @ ('%' | '_') => text.extend(['\\', wildcard]),
                    other => text.push(other),
                },
                _ if character != quote => text.push(character),
                _ if characters.as_str().starts_with(quote) => text.extend(characters.next()),
                _ => break,
            }
        }
        self.rest = characters.as_str();
        text
    }
}

/// Each token as it is written, for a session in the default mode.
pub fn spellings(sql: &str) -> Vec<&str> {
    let mut lexer = Lexer::new(sql, SqlMode::default());
    let next = || {
        lexer.skip_comments();
        let start = lexer.rest;
        lexer.next().map(|_| &start[..start.len() - lexer.rest.len()])
    };
    std::iter::from_fn(next).collect()
}

/// The name or the text that one of [`spellings`] stands for.
pub fn unquoted(token: &str) -> String {
    match Lexer::new(token, SqlMode::default()).next() {
        Some(Token::QuotedName(text) | Token::Text(text)) => text,
        _ => token.to_owned(),
    }
}

impl Iterator for Lexer<'_> {
    type Item = Token;

    fn next(&mut self) -> Option<Token> {
        self.skip_comments();
        let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '$' || !c.is_ascii();
        Some(match self.rest.chars().next()? {
            '`' => Token::QuotedName(self.quoted('`', false)),
            '"' if self.mode.has(SqlMode::ANSI_QUOTES) => {
                Token::QuotedName(self.quoted('"', false))
            }
            quote @ ('\'' | '"') => {
                Token::Text(self.quoted(quote, !self.mode.has(SqlMode::NO_BACKSLASH_ESCAPES)))
            }
            first if is_word(first) => {
                let end = self.rest.find(|c| !is_word(c)).unwrap_or(self.rest.len());
                let (word, rest) = self.rest.split_at(end);
                self.rest = rest;
                Token::Word(word.to_owned())
            }
            symbol => {
                self.rest = &self.rest[1..];
                Token::Symbol(symbol)
            }
        })
    }
}
