//! Walks through one document, element by element, borrowing all that it can.

use std::borrow::Cow;

use afterimage_model::{Error, Result};
use memchr::memchr;

use super::attributes::Attributes;
use super::markup::{Section, StartTag, end_tag, padding, starts_name};
use super::text::unescape;
use crate::input::limits::check_depth;
use crate::names::excerpt;

pub const REPAIR: &str = "repair the message, or have its producer send it again";

/// Each element that it yields must be read to its end before the next is asked for: by
/// [`Cursor::child`] until there is none, or by one of the methods that take it whole.
pub struct Cursor<'a> {
    rest: &'a str,
}

#[derive(Clone, Copy)]
pub struct Element<'a> {
    /// With no namespace prefix.
    pub name: &'a str,
    tag: &'a str,
    attributes: &'a str,
    closes_itself: bool,
}

impl<'a> Cursor<'a> {
    pub fn new(document: &'a str) -> Self {
        Self { rest: document }
    }

    /// What comes next, past white space, declarations and comments.
    #[inline]
    pub fn peek(&mut self) -> &'a str {
        self.advance(padding(self.rest.as_bytes()));
        self.rest
    }

    pub fn root(&mut self) -> Result<Element<'a>> {
        if self.peek().starts_with("<!DOCTYPE") {
            return Err(has_dtd());
        }
        self.start_tag().ok_or_else(|| self.unexpected("the document"))
    }

    /// Checks that the root was the last thing in the document.
    pub fn finish(&mut self) -> Result<()> {
        match self.peek() {
            "" => Ok(()),
            rest => Err(Error::new(format!("{} follows the end of the message", excerpt(rest)))
                .fix("send each document as a message of its own")),
        }
    }

    /// The next element in `parent`, or `None` once past its end tag.
    #[inline]
    pub fn child(&mut self, parent: Element<'a>) -> Result<Option<Element<'a>>> {
        if parent.closes_itself {
            return Ok(None);
        }
        if let Some(length) = end_tag(self.peek().as_bytes(), parent.tag.as_bytes()) {
            self.advance(length);
            return Ok(None);
        }
        self.start_tag().map(Some).ok_or_else(|| self.unexpected(parent.name))
    }

    /// The trimmed text of an element that holds no others.
    #[inline]
    pub fn text(&mut self, element: Element<'a>) -> Result<Cow<'a, str>> {
        self.content(element, false).map(unescape)
    }

    /// As [`Cursor::text`], for an element whose producer may have left a `<` unescaped.
    pub fn lenient_text(&mut self, element: Element<'a>) -> Result<Cow<'a, str>> {
        self.content(element, true).map(unescape)
    }

    /// Passes over an element and those in it. Their tags must match, or one left open could
    /// swallow the rows after it.
    pub fn skip(&mut self, element: Element<'a>) -> Result<()> {
        let (mut current, mut ancestors) = (element, Vec::new());
        loop {
            if !current.closes_itself {
                self.advance_to_tag(current)?;
            }
            if let Some(child) = self.child(current)? {
                ancestors.push(std::mem::replace(&mut current, child));
                check_depth(ancestors.len())?;
            } else if let Some(parent) = ancestors.pop() {
                current = parent;
            } else {
                return Ok(());
            }
        }
    }

    #[inline]
    fn content(&mut self, element: Element<'a>, is_lenient: bool) -> Result<&'a str> {
        if element.closes_itself {
            return Ok("");
        }
        let content = self.rest;
        loop {
            self.advance_to_tag(element)?;
            let rest = self.rest.as_bytes();
            if let Some(length) = end_tag(rest, element.tag.as_bytes()) {
                self.advance(length);
                return Ok(&content[..content.len() - rest.len()]);
            } else if !is_lenient {
                return Err(self.unexpected(element.name));
            }
            self.advance(1);
        }
    }

    /// Moves to the next `<` that is not part of a comment or CDATA.
    #[inline]
    fn advance_to_tag(&mut self, inside: Element<'a>) -> Result<()> {
        loop {
            let markup = memchr(b'<', self.rest.as_bytes());
            self.advance(markup.ok_or_else(|| cut_short(inside.name))?);
            let rest = self.rest.as_bytes();
            let Some(section) = Section::at(rest) else { return Ok(()) };
            self.advance(section.length(rest).ok_or_else(|| cut_short(inside.name))?);
        }
    }

    #[inline]
    fn start_tag(&mut self) -> Option<Element<'a>> {
        let text = self.rest.as_bytes();
        if !matches!(text, [b'<', first, ..] if starts_name(*first)) {
            return None;
        }
        let StartTag::Whole { name_length, length, closes_itself } = StartTag::at(text) else {
            return None;
        };
        let tag = &self.rest[1..=name_length];
        let name = tag.bytes().position(|byte| byte == b':').map_or(tag, |colon| &tag[colon + 1..]);
        let attributes = &self.rest[1 + name_length..length - 1 - usize::from(closes_itself)];
        self.advance(length);
        Some(Element { name, tag, attributes, closes_itself })
    }

    #[inline]
    fn advance(&mut self, bytes: usize) {
        self.rest = &self.rest[bytes..];
    }

    #[cold]
    fn unexpected(&self, inside: &str) -> Error {
        let rest = self.rest.as_bytes();
        let open_section = Section::at(rest).is_some_and(|section| section.length(rest).is_none());
        if open_section || !rest.contains(&b'>') {
            return cut_short(inside);
        }
        Error::new(format!("unexpected {} in {inside}", excerpt(self.rest))).fix(REPAIR)
    }
}

impl<'a> Element<'a> {
    pub fn attributes(self) -> Attributes<'a> {
        Attributes(self.attributes)
    }

    /// The error for an element that has no place in `parent`.
    #[cold]
    pub fn misplaced(self, parent: Element<'_>) -> Error {
        Error::new(format!("unexpected element {} in {}", self.name, parent.name)).fix(REPAIR)
    }
}

#[cold]
pub fn has_dtd() -> Error {
    Error::new("the message has a DTD, which is never read")
        .fix("remove the <!DOCTYPE>, and write out any entity that it defines")
}

#[cold]
fn cut_short(inside: &str) -> Error {
    Error::new(format!("the message is cut short, inside {inside}"))
        .fix("complete the message, or have its producer send it again; none of it was applied")
}
