//! Takes tokens, for the modules that parse commands, options, statements and expressions.

use afterimage_model::Remedy;

use super::Excerpt;
use super::excerpt::parameter_at;
use super::lexer::{Hyphens, Kind, Token, token};
use crate::diagnostic::{Checked, Diagnostic, Span};
use crate::names::{FIX_FOR_BYTES, Name, suggestion};

/// How far brackets, blocks and procedures may nest.
pub const DEEPEST: usize = 48;

pub struct Parser<'a> {
    excerpt: &'a Excerpt,
    hyphens: Hyphens,
    next: Token,
    /// Of the last token taken.
    pub(super) last: Span,
    depth: usize,
}

impl<'a> Parser<'a> {
    pub fn new(excerpt: &'a Excerpt, hyphens: Hyphens) -> Self {
        let next = token(&excerpt.text, 0, hyphens);
        Self { excerpt, hyphens, next, last: excerpt.span(0, 0), depth: 0 }
    }

    pub(super) fn kind(&self) -> Kind {
        self.next.kind
    }

    pub(super) fn text(&self) -> &'a str {
        &self.excerpt.text[self.next.start..self.next.end]
    }

    pub(super) fn span(&self) -> Span {
        match self.next.kind {
            Kind::End => Span { start: self.last.end, end: self.last.end },
            _ => self.excerpt.span(self.next.start, self.next.end),
        }
    }

    pub(super) fn advance(&mut self) {
        self.last = self.span();
        self.next = token(&self.excerpt.text, self.next.end, self.hyphens);
    }

    /// Whether this keyword or symbol is next.
    pub(super) fn sees(&self, word: &str) -> bool {
        matches!(self.kind(), Kind::Word | Kind::Symbol) && self.text().eq_ignore_ascii_case(word)
    }

    /// Whether this keyword is next, and is not a field that has its name.
    pub(super) fn sees_keyword(&self, word: &str) -> bool {
        self.sees(word) && !matches!(self.text_after_next(), "=" | "." | "@")
    }

    fn text_after_next(&self) -> &'a str {
        let Token { start, end, .. } = token(&self.excerpt.text, self.next.end, self.hyphens);
        &self.excerpt.text[start..end]
    }

    pub(super) fn takes(&mut self, word: &str) -> bool {
        let is_next = self.sees(word);
        if is_next {
            self.advance();
        }
        is_next
    }

    /// `phrase` is keywords and symbols, with spaces between them.
    pub(super) fn expect(&mut self, phrase: &str) -> Checked<()> {
        phrase.split(' ').try_for_each(|word| self.choose(&[word]).map(drop))
    }

    pub(super) fn choose<'w>(&mut self, words: &[&'w str]) -> Checked<&'w str> {
        words.iter().copied().find(|word| self.takes(word)).ok_or_else(|| match words {
            [word] => self.expected(word, format!("write {word} here")),
            _ => self.expected("a keyword", suggestion(self.text(), words.iter().copied())),
        })
    }

    /// As `choose`, where another word may be a part of the vendor's language that we lack. `what`
    /// says what kind of part.
    pub(super) fn choose_supported<'w>(
        &mut self,
        what: &str,
        words: &[&'w str],
    ) -> Checked<&'w str> {
        if self.kind() == Kind::Word && !words.iter().any(|word| self.sees(word)) {
            return Err(self.unsupported(what, suggestion(self.text(), words.iter().copied())));
        }
        self.choose(words)
    }

    /// Refuses the next token by its name.
    pub(super) fn unsupported(&self, what: &str, fix: impl Into<Remedy>) -> Diagnostic {
        self.span().error(format!("the {what} {} is not supported", self.text()), fix)
    }

    pub(super) fn expected(&self, what: &str, fix: impl Into<Remedy>) -> Diagnostic {
        if let Some(name) = parameter_at(&self.excerpt.text[self.next.start..]) {
            return unfilled(name, self.span());
        }
        if is_positional_parameter(&self.excerpt.text[self.next.start..]) {
            let message = "a positional parameter, such as %00, is not supported";
            return self.span().error(message, "write %(NAME), and give --param NAME=VALUE");
        }
        if self.kind() == Kind::Text && self.excerpt.text[..self.next.start].ends_with(['X', 'x']) {
            let message = "a hexadecimal literal, such as X'40', is not supported";
            return self.span().error(message, FIX_FOR_BYTES);
        }
        match self.kind() {
            Kind::Broken(why) => self.span().error(why, "complete it, or take it out"),
            Kind::End => self.span().error(format!("expected {what} before the end"), fix),
            _ => self.span().error(format!("expected {what}"), fix),
        }
    }

    /// Takes the next token, without its quotes if it has any.
    pub(super) fn take(&mut self) -> Checked<Name> {
        let (written, span) = (self.text(), self.span());
        let mut parameters = written.match_indices("%(").map(|(at, _)| &written[at..]);
        if let Some(name) = parameters.find_map(parameter_at) {
            return Err(unfilled(name, span));
        }
        let text = match self.kind() {
            Kind::Text | Kind::QuotedName => {
                let quote = &written[..1];
                written[1..written.len() - 1].replace(&quote.repeat(2), quote)
            }
            Kind::Inline => written[2..written.len() - 2].to_owned(),
            _ => written.to_owned(),
        };
        self.advance();
        Ok(Name { text, span })
    }

    pub(super) fn name_as_written(&mut self) -> Checked<Name> {
        match self.kind() {
            Kind::Word | Kind::QuotedName => self.take(),
            _ => Err(self.expected("a name", "write one here, in double quotes if it is odd")),
        }
    }

    /// With `_` for each hyphen of a bare word, as a COBOL field's column has.
    pub(super) fn name(&mut self) -> Checked<Name> {
        let (is_bare, name) = (self.kind() == Kind::Word, self.name_as_written()?);
        Ok(if is_bare { Name { text: name.text.replace('-', "_"), ..name } } else { name })
    }

    /// Text in quotes, or all up to the next space or the end of the command.
    pub(super) fn path(&mut self) -> Checked<Name> {
        if !matches!(self.kind(), Kind::Text | Kind::QuotedName | Kind::Broken(_))
            || !self.text().starts_with(['\'', '"'])
        {
            let (rest, start) = (&self.excerpt.text[self.next.start..], self.next.start);
            let bare = rest.split(|it: char| it.is_whitespace() || it == ';').next();
            let length = bare.unwrap_or_default().trim_end_matches(',').len();
            if length > 0 {
                self.next = Token { kind: Kind::Word, start, end: start + length };
            }
        }
        match self.kind() {
            Kind::Word | Kind::Text | Kind::QuotedName => self.take(),
            _ => Err(self.expected("a path, URL or name", "write one here")),
        }
    }

    pub(super) fn whole_number(&mut self) -> Checked<u32> {
        let number = self.text().parse();
        let number = number.map_err(|_| self.expected("a whole number", "write one here"))?;
        self.advance();
        Ok(number)
    }

    /// One or more, with commas between them.
    pub(super) fn list<T>(&mut self, item: impl Fn(&mut Self) -> Checked<T>) -> Checked<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.takes(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Every recursion passes through here.
    pub(super) fn nested<T>(&mut self, parse: fn(&mut Self) -> Checked<T>) -> Checked<T> {
        if self.depth == DEEPEST {
            let message = format!("this is nested more than {DEEPEST} deep");
            return Err(self.span().error(message, "simplify it"));
        }
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }
}

fn is_positional_parameter(text: &str) -> bool {
    matches!(text.as_bytes(), [b'%', b'0'..=b'9', b'0'..=b'9', ..])
}

fn unfilled(name: &str, span: Span) -> Diagnostic {
    span.error(format!("%({name}) has no value"), format!("add --param {name}=VALUE"))
}
