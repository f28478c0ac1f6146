//! The shared cursor over this dialect's tokens, and the kinds of name that it can take.

use afterimage_ddl::Cursor;
use afterimage_model::TableName;

use super::lexer::Token;

pub type Tokens<'a> = Cursor<'a, Token>;

impl afterimage_ddl::Token for Token {
    fn is(&self, text: &str) -> bool {
        match self {
            Token::Word(word) => word.eq_ignore_ascii_case(text),
            Token::Symbol(symbol) => text.chars().eq([*symbol]),
            Token::QuotedName(_) | Token::Text(_) => false,
        }
    }
}

pub trait Names<'a> {
    /// Takes the next token, and returns it if it is a word, a quoted name or a string.
    fn name(&mut self) -> Option<&'a str>;

    /// Takes a table's name. One that is not qualified is in `database`, the session's default.
    fn table(&mut self, database: &str) -> Option<TableName>;

    /// Takes `CHARACTER SET x` or `COLLATE x_y` if one comes next, and returns `x`.
    fn charset(&mut self) -> Option<String>;
}

impl<'a> Names<'a> for Tokens<'a> {
    fn name(&mut self) -> Option<&'a str> {
        match self.advance()? {
            Token::Word(name) | Token::QuotedName(name) | Token::Text(name) => Some(name),
            Token::Symbol(_) => None,
        }
    }

    fn table(&mut self, database: &str) -> Option<TableName> {
        self.take(".");
        let first = self.name()?;
        let table = match self.take(".") {
            true => TableName::new(first, self.name()?),
            false => TableName::new(database, first),
        };
        if !self.take("nowait") && self.take("wait") {
            self.advance();
        }
        Some(table)
    }

    fn charset(&mut self) -> Option<String> {
        if !self.take_any(&["character set", "char set", "charset", "collate"]) {
            return None;
        }
        self.take("=");
        let name = self.name()?.to_ascii_lowercase();
        match name.split('_').next()? {
            // MariaDB's collations that suit any character set.
            "uca1400" => None,
            "utf8" => Some("utf8mb3".to_owned()),
            charset => Some(charset.to_owned()),
        }
    }
}
