//! A cursor over SQL tokens, shared by the DDL readers: that of schema files, that of the
//! statements in MySQL's log, and that of SQLite's index definitions.
//!
//! Each of them picks a few clauses out of a statement and skips the rest, which a full parser
//! cannot do. Each brings its own tokens, because quoting and comments differ between dialects.

pub trait Token {
    /// Whether it is this keyword, in any letter case, or this symbol. A quoted token is neither.
    fn is(&self, text: &str) -> bool;
}

/// A token as it was written, with its quotes if it has any.
impl Token for &str {
    fn is(&self, text: &str) -> bool {
        self.eq_ignore_ascii_case(text)
    }
}

/// A position in a statement, or in a part of one. Copy it to look ahead.
///
/// A *phrase* is one or more keywords or symbols with a space between them, such as `not null`.
pub struct Cursor<'a, T> {
    rest: &'a [T],
    previous: Option<&'a T>,
}

impl<T> Copy for Cursor<'_, T> {}

impl<T> Clone for Cursor<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<'a, T: Token> Cursor<'a, T> {
    pub fn new(tokens: &'a [T]) -> Self {
        Self { rest: tokens, previous: None }
    }

    pub fn rest(&self) -> &'a [T] {
        self.rest
    }

    pub fn is_empty(&self) -> bool {
        self.rest.is_empty()
    }

    pub fn peek(&self) -> Option<&'a T> {
        self.rest.first()
    }

    /// The token before the cursor, which locates an error at the end of a statement.
    pub fn previous(&self) -> Option<&'a T> {
        self.previous
    }

    pub fn advance(&mut self) -> Option<&'a T> {
        self.previous = Some(self.rest.split_off_first()?);
        self.previous
    }

    pub fn starts_with(mut self, phrase: &str) -> bool {
        self.take(phrase)
    }

    /// Moves past `phrase` if all of it comes next, and says whether it did.
    pub fn take(&mut self, phrase: &str) -> bool {
        let mut ahead = *self;
        let is_next = phrase.split(' ').all(|it| ahead.advance().is_some_and(|token| token.is(it)));
        if is_next {
            *self = ahead;
        }
        is_next
    }

    /// Takes the first of `phrases` that comes next.
    pub fn take_any(&mut self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.take(phrase))
    }

    /// What follows the first `phrase` that is outside all brackets.
    pub fn after(mut self, phrase: &str) -> Option<Self> {
        while !self.take(phrase) {
            self.peek()?;
            self.skip();
        }
        Some(self)
    }

    /// Moves past one token, or past a whole bracket. An unclosed bracket runs to the end.
    pub fn skip(&mut self) {
        let length = match self.peek() {
            Some(token) if token.is("(") || token.is("[") => self.bracket_length(),
            token => token.and(Some(1)),
        };
        self.split_off(length.unwrap_or(self.rest.len()));
    }

    /// Takes a pair of parentheses if one comes next, and returns what is between them.
    pub fn parentheses(&mut self) -> Option<Self> {
        let opening = self.peek().filter(|token| token.is("("))?;
        let length = self.bracket_length()?;
        Some(Self { rest: &self.split_off(length).rest[1..length - 1], previous: Some(opening) })
    }

    /// The parts between the commas that are outside all brackets. Empty ones are left out.
    pub fn items(mut self) -> Vec<Self> {
        let mut items = Vec::new();
        while !self.is_empty() {
            let mut end = self;
            while end.peek().is_some_and(|token| !token.is(",")) {
                end.skip();
            }
            let item = self.split_off(self.rest.len() - end.rest.len());
            items.extend((!item.is_empty()).then_some(item));
            self.advance();
        }
        items
    }

    /// The number of tokens in the bracket that opens here, with both of its ends.
    fn bracket_length(&self) -> Option<usize> {
        let (mut depth, is_square) = (0_usize, self.peek()?.is("["));
        let last = self.rest.iter().position(|token| {
            if token.is("(") || token.is("[") {
                depth += 1;
            } else if token.is(")") || token.is("]") && (is_square || depth > 1) {
                depth -= 1;
            }
            depth == 0
        });
        Some(last? + 1)
    }

    fn split_off(&mut self, length: usize) -> Self {
        let (taken, rest) = self.rest.split_at(length);
        let part = Self { rest: taken, ..*self };
        *self = Self { rest, previous: taken.last().or(self.previous) };
        part
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tokens(sql: &str) -> Vec<&str> {
        sql.split(' ').collect()
    }

    fn text(cursor: Cursor<&str>) -> String {
        cursor.rest().join(" ")
    }

    #[test]
    fn a_phrase_is_taken_whole_or_not_at_all() {
        let tokens = tokens("NOT Null x");
        let mut cursor = Cursor::new(&tokens);
        assert!(!cursor.take("not in"));
        assert!(cursor.take_any(&["null", "not null"]));
        assert_eq!((cursor.previous(), cursor.peek()), (Some(&"Null"), Some(&"x")));
    }

    #[test]
    fn brackets_hide_commas_and_phrases() {
        let tokens = tokens("( a ( 1 , key ) , , b [ 2 , 3 ] key c ) d");
        let mut cursor = Cursor::new(&tokens);
        let inside = cursor.parentheses().unwrap();
        let items: Vec<_> = inside.items().into_iter().map(text).collect();
        assert_eq!(items, ["a ( 1 , key )", "b [ 2 , 3 ] key c"]);
        assert_eq!(inside.after("key").map(text).as_deref(), Some("c"));
        assert_eq!(text(cursor), "d");
    }

    #[test]
    fn an_unclosed_bracket_is_not_taken_for_a_closed_one() {
        for sql in ["( a", "( a [ , b )", "( a ]"] {
            assert!(Cursor::new(&tokens(sql)).parentheses().is_none(), "{sql}");
        }
    }
}
