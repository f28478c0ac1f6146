//! Parses `whereCriteria` into the old row's values. It is never executed.
//!
//! ```text
//! criteria = test { AND test }, with parentheses around any of them
//! test     = name = literal | name IS NULL
//! literal  = number | 'text' | x'hex' | {d 'text'} | {t 'text'} | {ts 'text'}
//! ```

use std::borrow::Cow;

use afterimage_model::{Error, Result};

use crate::names::excerpt;

pub struct Test<'a> {
    pub column: Cow<'a, str>,
    /// `None` for `IS NULL`.
    pub value: Option<Cow<'a, str>>,
    /// Whether the value was written as a number, with no quotes.
    pub is_number: bool,
}

pub fn parse(criteria: &str) -> Result<Vec<Test<'_>>> {
    let mut parser = CriteriaParser { rest: criteria };
    parser.criteria().ok_or_else(|| {
        let message = match parser.rest.trim_start() {
            _ if criteria.trim().is_empty() => "is empty, so it would match every row".to_owned(),
            "" => format!("{} is incomplete", excerpt(criteria)),
            rest => format!("is not understood from {}", excerpt(rest)),
        };
        Error::new(format!("whereCriteria {message}"))
            .fix("write it as tests of COLUMN = literal or COLUMN IS NULL, joined by AND")
    })
}

struct CriteriaParser<'a> {
    rest: &'a str,
}

impl<'a> CriteriaParser<'a> {
    /// With only `AND`, parentheses change nothing, so they are just counted.
    fn criteria(&mut self) -> Option<Vec<Test<'a>>> {
        let (mut tests, mut depth) = (Vec::new(), 0_usize);
        loop {
            while self.symbol('(').is_some() {
                depth += 1;
            }
            tests.push(self.test()?);
            while depth > 0 && self.symbol(')').is_some() {
                depth -= 1;
            }
            if self.keyword("and").is_none() {
                return (depth == 0 && self.rest.is_empty()).then_some(tests);
            }
        }
    }

    fn test(&mut self) -> Option<Test<'a>> {
        let column = self.quoted('"').or_else(|| self.bare_name().map(Cow::from))?;
        if self.keyword("is").is_some() {
            return self.keyword("null").map(|()| Test { column, value: None, is_number: false });
        }
        self.symbol('=')?;
        let number = self.number().map(Cow::from);
        let is_number = number.is_some();
        Some(Test { column, value: Some(number.or_else(|| self.literal())?), is_number })
    }

    fn literal(&mut self) -> Option<Cow<'a, str>> {
        if self.symbol('{').is_some() {
            ["d", "t", "ts"].into_iter().find_map(|kind| self.keyword(kind))?;
            let text = self.quoted('\'')?;
            self.symbol('}').map(|()| text)
        } else if self.keyword("x").is_some() {
            let is_hex = |it: &Cow<str>| {
                it.len().is_multiple_of(2) && it.bytes().all(|byte| byte.is_ascii_hexdigit())
            };
            self.quoted('\'').filter(is_hex)
        } else {
            self.quoted('\'')
        }
    }

    fn number(&mut self) -> Option<&'a str> {
        let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
        let unsigned = |text: &'a str| text.strip_prefix(['+', '-']).unwrap_or(text);
        let number = self.ahead(|c| c.is_alphanumeric() || matches!(c, '+' | '-' | '.'));
        let (digits, exponent) =
            unsigned(number).split_once(['e', 'E']).unwrap_or((unsigned(number), "0"));
        let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
        let is_number = [whole, fraction, unsigned(exponent)].into_iter().all(is_digits)
            && whole.len() + fraction.len() > 0
            && !unsigned(exponent).is_empty();
        is_number.then(|| self.take(number.len()))
    }

    fn bare_name(&mut self) -> Option<&'a str> {
        let word = self.word();
        word.starts_with(|c: char| !c.is_ascii_digit()).then(|| self.take(word.len()))
    }

    fn keyword(&mut self, keyword: &str) -> Option<()> {
        self.word().eq_ignore_ascii_case(keyword).then(|| _ = self.take(keyword.len()))
    }

    fn symbol(&mut self, symbol: char) -> Option<()> {
        self.rest = self.rest.trim_start().strip_prefix(symbol)?;
        Some(())
    }

    /// Text between two quotes, in which a doubled quote stands for one.
    fn quoted(&mut self, quote: char) -> Option<Cow<'a, str>> {
        let inside = self.rest.trim_start().strip_prefix(quote)?;
        let (mut text, mut position) = (Cow::from(""), 0);
        loop {
            let end = position + inside[position..].find(quote)?;
            let is_doubled = inside[end + 1..].starts_with(quote);
            text += &inside[position..end + usize::from(is_doubled)];
            if !is_doubled {
                self.rest = &inside[end + 1..];
                return Some(text);
            }
            position = end + 2;
        }
    }

    fn word(&mut self) -> &'a str {
        self.ahead(|c| c.is_alphanumeric() || matches!(c, '_' | '$' | '#' | '@'))
    }

    /// The run of such characters that comes next, past white space.
    fn ahead(&mut self, belongs: impl Fn(char) -> bool) -> &'a str {
        self.rest = self.rest.trim_start();
        &self.rest[..self.rest.find(|c| !belongs(c)).unwrap_or(self.rest.len())]
    }

    fn take(&mut self, length: usize) -> &'a str {
        let taken;
        (taken, self.rest) = self.rest.split_at(length);
        taken
    }
}
