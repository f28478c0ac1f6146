//! A cursor over tokens.

use afterimage_model::TableName;

use super::lexer::Token;

#[derive(Clone, Copy)]
pub struct Tokens<'a>(pub &'a [Token]);

impl<'a> Tokens<'a> {
    pub fn next(&mut self) -> Option<&'a Token> {
        self.0.split_off_first()
    }

    /// Takes the keywords of `phrase`, which is in lower case, if they come next.
    pub fn take(&mut self, phrase: &str) -> bool {
        let mut ahead = *self;
        let is_next = |keyword: &str| matches!(ahead.next(), Some(Token::Word(word)) if word.eq_ignore_ascii_case(keyword));
        let matches = phrase.split(' ').all(is_next);
        if matches {
            *self = ahead;
        }
        matches
    }

    pub fn take_any(&mut self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.take(phrase))
    }

    pub fn take_symbol(&mut self, symbol: char) -> bool {
        self.0.first() == Some(&Token::Symbol(symbol)) && self.next().is_some()
    }

    /// What follows the first `phrase` that is outside all brackets.
    pub fn after(mut self, phrase: &str) -> Option<Self> {
        while !self.take(phrase) {
            self.skip()?;
        }
        Some(self)
    }

    /// Passes over a token, or a whole bracket.
    pub fn skip(&mut self) -> Option<()> {
        self.bracket().map(drop).or_else(|| self.next().map(drop))
    }

    /// Takes a bracket if one comes next, and returns what is inside.
    pub fn bracket(&mut self) -> Option<Self> {
        let inside = self.0.strip_prefix(&[Token::Symbol('(')])?;
        let mut depth = 1;
        let end = inside.iter().position(|token| {
            depth +=
                i32::from(*token == Token::Symbol('(')) - i32::from(*token == Token::Symbol(')'));
            depth == 0
        })?;
        self.0 = &inside[end + 1..];
        Some(Self(&inside[..end]))
    }

    /// The pieces between the commas that are outside all brackets.
    pub fn list(mut self) -> Vec<Self> {
        let mut items = Vec::new();
        while !self.0.is_empty() {
            let start = self.0;
            while self.0.first().is_some_and(|token| *token != Token::Symbol(',')) {
                self.skip();
            }
            items.push(Self(&start[..start.len() - self.0.len()]));
            self.next();
        }
        items
    }

    pub fn name(&mut self) -> Option<&'a str> {
        match self.next()? {
            Token::Word(name) | Token::QuotedName(name) | Token::Text(name) => Some(name),
            Token::Symbol(_) => None,
        }
    }

    /// `database` is the session's, for a name that has none.
    pub fn table(&mut self, database: &str) -> Option<TableName> {
        self.take_symbol('.');
        let first = self.name()?;
        let table = match self.take_symbol('.') {
            true => TableName::new(first, self.name()?),
            false => TableName::new(database, first),
        };
        if !self.take("nowait") && self.take("wait") {
            self.next();
        }
        Some(table)
    }

    /// Takes `CHARACTER SET x` or `COLLATE x_y` if one comes next, and returns `x`.
    pub fn charset(&mut self) -> Option<String> {
        if !self.take_any(&["character set", "char set", "charset", "collate"]) {
            return None;
        }
        self.take_symbol('=');
        let name = self.name()?.to_ascii_lowercase();
        match name.split('_').next()? {
            // MariaDB's collations that suit any character set.
            "uca1400" => None,
            "utf8" => Some("utf8mb3".to_owned()),
            charset => Some(charset.to_owned()),
        }
    }
}
