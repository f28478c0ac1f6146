//! What is wrong at some place in a script or rule, and how that is shown.

use std::fmt::Display;
use std::sync::Arc;

use afterimage_model::Error;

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

    pub fn fault(self, message: impl Into<String>, fix: impl Into<String>) -> Fault {
        Fault(Box::new((self, message.into(), fix.into())))
    }
}

/// Boxed, because every step of evaluation may return one.
#[derive(Clone, Debug)]
pub struct Fault(Box<(Span, String, String)>);

pub type Checked<T> = Result<T, Fault>;

/// A script or a file of rules. A setting, which has no lines, has no content.
pub struct File {
    name: String,
    pub content: String,
}

/// A line longer than this is shown only around the fault.
const SHOWN_CHARACTERS: usize = 100;

impl File {
    pub fn new(name: &str, content: &str) -> Arc<Self> {
        let content = content.trim_start_matches('\u{feff}').to_owned();
        Arc::new(Self { name: name.to_owned(), content })
    }

    /// For a fault that was found before any row was seen.
    pub fn refusal(&self, fault: Fault) -> Error {
        let (span, message, fix) = *fault.0;
        Error::usage(format!("{}: {message}{}", self.place(span), self.excerpt(span))).fix(fix)
    }

    pub fn failure(&self, fault: Fault, row: impl Display) -> Error {
        let (span, message, fix) = *fault.0;
        Error::new(format!("{}: {row}: {message}{}", self.place(span), self.excerpt(span))).fix(fix)
    }

    /// `orders.sqd:12:5`
    pub fn place(&self, span: Span) -> String {
        match self.locate(span) {
            Some((line, before, _)) => {
                format!("{}:{line}:{}", self.name, before.chars().count() + 1)
            }
            None => self.name.clone(),
        }
    }

    /// The line's number, and its text before and from the span's start.
    fn locate(&self, span: Span) -> Option<(usize, &str, &str)> {
        let content = Some(&self.content).filter(|content| !content.is_empty())?;
        let (before, from) = content.split_at_checked(span.start)?;
        let line = before.matches('\n').count() + 1;
        Some((line, before.rsplit('\n').next()?, from.split(['\r', '\n']).next()?))
    }

    fn excerpt(&self, span: Span) -> String {
        let Some((line, before, from)) = self.locate(span) else { return String::new() };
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

/// Stars for the `user:password` of each URL, one for each character so that carets stay true.
fn without_logins(line: &str) -> String {
    let pieces = line.split("://").enumerate().map(|(number, piece)| {
        let url = piece.split(' ').next().filter(|_| number > 0).unwrap_or_default();
        let (login, rest) = piece.split_at(url.rfind('@').unwrap_or(0));
        "*".repeat(login.chars().count()) + rest
    });
    pieces.collect::<Vec<_>>().join("://")
}
