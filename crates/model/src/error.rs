//! The one error type: what went wrong, where, and what to do about it.

use std::fmt::{self, Display};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Errors are sorted by whether a replay would meet them again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The command line or a setting is wrong.
    Usage,
    /// A replay would fail in the same way.
    Final,
    /// Reconnecting and resuming from the target's checkpoint may succeed.
    Passing,
    /// Another copy of the pipeline has taken over the target.
    Fenced,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    fix: Option<String>,
    is_output_closed: bool,
}

impl Error {
    /// A final error.
    pub fn new(message: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Final, message: message.into(), fix: None, is_output_closed: false }
    }

    pub fn usage(message: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Usage, ..Self::new(message) }
    }

    pub fn passing(message: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Passing, ..Self::new(message) }
    }

    pub fn fenced() -> Self {
        Self {
            kind: ErrorKind::Fenced,
            ..Self::new("another copy of this pipeline has taken over")
        }
        .fix("run one copy, or give each pipeline its own --name")
    }

    /// The reader of standard output has gone. It ends a run like any final error, but is no failure.
    pub fn output_closed() -> Self {
        Self { is_output_closed: true, ..Self::new("standard output is closed") }
    }

    pub fn is_output_closed(&self) -> bool {
        self.is_output_closed
    }

    /// Says what the user should do, replacing any earlier advice.
    #[must_use]
    pub fn fix(mut self, fix: impl Into<String>) -> Self {
        self.fix = Some(fix.into());
        self
    }

    /// Says where it happened: a file and line, a table and key.
    #[must_use]
    pub fn at(mut self, place: impl Display) -> Self {
        self.message = format!("{place}: {}", self.message);
        self
    }

    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub fn message(&self) -> &str {
        &self.message
    }

    pub fn remedy(&self) -> Option<&str> {
        self.fix.as_deref()
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        match &self.fix {
            Some(fix) => write!(f, "\n  fix: {fix}"),
            None => Ok(()),
        }
    }
}

impl std::error::Error for Error {}
