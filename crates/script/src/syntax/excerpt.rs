//! The text that is parsed, and where each part of it stands in the user's file.

use crate::diagnostic::Span;

#[derive(Default)]
pub struct Excerpt {
    pub text: String,
    pieces: Vec<Piece>,
}

struct Piece {
    start: usize,
    written: Span,
    /// False for a parameter's value or an escaped string, whose offsets are not those in the file.
    is_verbatim: bool,
}

impl Excerpt {
    pub fn whole(content: &str) -> Self {
        let mut excerpt = Self::default();
        excerpt.push(content, Span { start: 0, end: content.len() }, true);
        excerpt
    }

    /// `text` is the value of a TOML string, which lies at `written` with its quotes.
    pub fn of_string(text: &str, content: &str, written: Span) -> Self {
        let mut excerpt = Self::default();
        match content[written.start..written.end].find(text) {
            Some(offset) => {
                let start = written.start + offset;
                excerpt.push(text, Span { start, end: start + text.len() }, true);
            }
            None => excerpt.push(text, written, false),
        }
        excerpt
    }

    pub(super) fn push(&mut self, text: &str, written: Span, is_verbatim: bool) {
        self.pieces.push(Piece { start: self.text.len(), written, is_verbatim });
        self.text.push_str(text);
    }

    pub fn span(&self, start: usize, end: usize) -> Span {
        let piece = |at| &self.pieces[self.pieces.partition_point(|it| it.start <= at) - 1];
        let (first, last) = (piece(start), piece(end.saturating_sub(1).max(start)));
        let within =
            |piece: &Piece, at| piece.is_verbatim.then(|| piece.written.start + at - piece.start);
        Span {
            start: within(first, start).unwrap_or(first.written.start),
            end: within(last, end).unwrap_or(last.written.end),
        }
    }
}

/// The name in the `%(NAME)` that `text` starts with.
pub(super) fn parameter_at(text: &str) -> Option<&str> {
    let rest = text.strip_prefix("%(")?;
    let (name, rest) = rest.split_at(rest.find(|it: char| !it.is_alphanumeric() && it != '_')?);
    Some(name).filter(|name| !name.is_empty() && rest.starts_with(')'))
}
