//! What is wrong at some place in a script or rule, and how that is shown.

use std::fmt::Display;
use std::sync::Arc;

use afterimage_model::{Error, ErrorKind, Remedy};

/// Byte offsets in a file as its user wrote it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub start: usize,
    pub end: usize,
}

impl Span {
    pub fn to(self, last: Span) -> Span {
        Span { start: self.start, end: last.end.max(self.end) }
    }

    pub fn error(self, message: impl Into<String>, fix: impl Into<Remedy>) -> Diagnostic {
        self.locate(Error::new(message).fix(fix))
    }

    /// An error that is due to one row's values, so that other rows may well pass.
    pub fn rejection(self, message: impl Into<String>, fix: impl Into<Remedy>) -> Diagnostic {
        self.locate(Error::rejected(message).fix(fix))
    }

    /// Attributes an error to this place.
    pub fn locate(self, error: Error) -> Diagnostic {
        Diagnostic(Box::new((self, error)))
    }
}

/// An error and its place. It is boxed, because every step of evaluation may return one.
#[derive(Clone, Debug)]
pub struct Diagnostic(Box<(Span, Error)>);

impl Diagnostic {
    pub fn is_rejection(&self) -> bool {
        self.0.1.kind() == ErrorKind::Rejected
    }
}

pub type Checked<T> = Result<T, Diagnostic>;

/// A script or a file of rules. A setting, which has no lines, has no content.
pub struct File {
    name: String,
    pub content: String,
    /// Whether it is a setting's value, whose name says enough of where it is.
    is_setting: bool,
    /// The files that it includes, at any depth. The spans of each begin at its number.
    included: Vec<(usize, File)>,
}

/// A line longer than this is shown only around the error.
const SHOWN_CHARACTERS: usize = 100;

impl File {
    pub fn new(name: &str, content: &str) -> Arc<Self> {
        Arc::new(Self::plain(name, content))
    }

    pub fn plain(name: &str, content: &str) -> Self {
        let content = content.trim_start_matches('\u{feff}').to_owned();
        Self { name: name.to_owned(), content, is_setting: false, included: Vec::new() }
    }

    /// Returns the offset at which the spans of `other` begin.
    pub fn include(&mut self, other: File) -> usize {
        let (start, last) = self.included.last().map_or((0, &*self), |(at, file)| (*at, file));
        let start = start + last.content.len() + 1;
        self.included.push((start, other));
        start
    }

    /// The file that a span starts in, and the span within that.
    fn part(&self, span: Span) -> (&File, Span) {
        match self.included.iter().rfind(|(start, _)| *start <= span.start) {
            Some((start, file)) => {
                (file, Span { start: span.start - start, end: span.end.saturating_sub(*start) })
            }
            None => (self, span),
        }
    }

    /// The name of the file that a span starts in, and the line there.
    pub fn origin(&self, span: Span) -> (&str, usize) {
        let (file, span) = self.part(span);
        (&file.name, file.line_of(span).map_or(1, |(line, ..)| line))
    }

    pub fn of_setting(name: &str, value: &str) -> Arc<Self> {
        Arc::new(Self { is_setting: true, ..Self::plain(name, value) })
    }

    pub fn error(&self, diagnostic: Diagnostic) -> Error {
        let (span, error) = *diagnostic.0;
        self.show(span, error)
    }

    /// For a mistake that was found before any row was seen.
    pub fn usage_error(&self, diagnostic: Diagnostic) -> Error {
        self.error(diagnostic).with_kind(ErrorKind::Usage)
    }

    pub fn row_error(&self, diagnostic: Diagnostic, row: impl Display) -> Error {
        let (span, error) = *diagnostic.0;
        self.show(span, error.at(row))
    }

    fn show(&self, span: Span, error: Error) -> Error {
        let (file, within) = self.part(span);
        error.at(self.place(span)).followed_by(&file.excerpt(within))
    }

    /// `orders.sqd:12:5`
    pub fn place(&self, span: Span) -> String {
        let (file, span) = self.part(span);
        match file.line_of(span).filter(|_| !file.is_setting) {
            Some((line, before, _)) => {
                format!("{}:{line}:{}", file.name, before.chars().count() + 1)
            }
            None => file.name.clone(),
        }
    }

    /// The line's number, and its text before and from the span's start.
    fn line_of(&self, span: Span) -> Option<(usize, &str, &str)> {
        let content = Some(&self.content).filter(|content| !content.is_empty())?;
        let (before, from) = content.split_at_checked(span.start)?;
        let line = before.matches('\n').count() + 1;
        Some((line, before.rsplit('\n').next()?, from.split(['\r', '\n']).next()?))
    }

    fn excerpt(&self, span: Span) -> String {
        let Some((line, before, from)) = self.line_of(span) else { return String::new() };
        let column = before.chars().count();
        let skipped = column.saturating_sub(SHOWN_CHARACTERS);
        let marked = from.char_indices().take_while(|(at, _)| span.start + at < span.end).count();
        let shown: String = (without_logins(&[before, from].concat()).chars())
            .skip(skipped)
            .take(column - skipped + SHOWN_CHARACTERS)
            .map(|it| if it.is_control() { ' ' } else { it })
            .collect();
        let (margin, indent) = (" ".repeat(line.to_string().len()), " ".repeat(column - skipped));
        let carets = "^".repeat(marked.clamp(1, SHOWN_CHARACTERS));
        format!("\n  {line} | {shown}\n  {margin} | {indent}{carets}")
    }
}

/// Masks the `user:password` of each URL, character by character so that the carets line up.
fn without_logins(line: &str) -> String {
    let pieces = line.split("://").enumerate().map(|(number, piece)| {
        let url = piece.split(' ').next().filter(|_| number > 0).unwrap_or_default();
        let (login, rest) = piece.split_at(url.rfind('@').unwrap_or(0));
        "*".repeat(login.chars().count()) + rest
    });
    pieces.collect::<Vec<_>>().join("://")
}
