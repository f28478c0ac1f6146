//! The one error type: what went wrong, where, and what to do about it.
//!
//! The message is for people. Code decides by the [kind](ErrorKind), the server's
//! [code](Error::code) or the [remedy](Remedy), and never by the words.

use std::fmt::{self, Display};
use std::sync::Arc;

use crate::TableName;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The command line or a setting is wrong.
    Usage,
    /// Reconnecting and resuming from the target's checkpoint may succeed.
    Transient,
    /// Another copy of the pipeline has taken over the target.
    Fenced,
    /// The source cannot supply every change since the checkpoint.
    Gap,
    /// The target refuses a row or a message, for what it holds.
    Rejected,
    /// A login failed, or the account lacks a privilege.
    Denied,
    /// The reader of standard output has gone. It ends a run, but is no failure.
    OutputClosed,
    /// Anything else that a retry would meet again.
    Fatal,
}

/// It is boxed, so that a `Result` stays small on the hot path.
#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    kind: ErrorKind,
    message: String,
    code: Option<String>,
    cause: Option<Arc<dyn std::error::Error + Send + Sync>>,
    remedy: Option<Remedy>,
}

/// What the user can do about an error. `check` lists statements and settings apart from advice.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Remedy {
    Advice(String),
    /// Statements that work as they stand, each with its semicolon, and what to do besides.
    Sql {
        statements: Vec<String>,
        advice: Option<String>,
    },
    /// A value for `--set`, and the rest of a sentence that says what it does.
    Setting {
        key: &'static str,
        value: &'static str,
        effect: &'static str,
    },
}

/// The cause of the error for a `--tables` pattern that matches nothing.
#[derive(Debug)]
pub struct UnmatchedPattern;

impl Display for UnmatchedPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a pattern matches no table")
    }
}

impl std::error::Error for UnmatchedPattern {}

/// The cause of a transient error from a target that takes no writes, as during a switchover.
#[derive(Debug)]
pub struct ReadOnly;

impl Display for ReadOnly {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the target is read-only")
    }
}

impl std::error::Error for ReadOnly {}

/// The cause of an error that a reload of this table of the source's may get past.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum OutOfStep {
    Certain(TableName),
    /// Only if the source finds that the table has changed outside its log.
    Possible(TableName),
}

impl Display for OutOfStep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Certain(table) | Self::Possible(table)) = self;
        write!(f, "{table} is out of step with the source")
    }
}

impl std::error::Error for OutOfStep {}

impl Error {
    /// A fatal error.
    pub fn new(message: impl Into<String>) -> Self {
        let (kind, message) = (ErrorKind::Fatal, message.into());
        Self(Box::new(Details { kind, message, code: None, cause: None, remedy: None }))
    }

    pub fn usage(message: impl Into<String>) -> Self {
        Self::new(message).with_kind(ErrorKind::Usage)
    }

    pub fn transient(message: impl Into<String>) -> Self {
        Self::new(message).with_kind(ErrorKind::Transient)
    }

    pub fn gap(message: impl Into<String>) -> Self {
        Self::new(message).with_kind(ErrorKind::Gap)
    }

    pub fn rejected(message: impl Into<String>) -> Self {
        Self::new(message).with_kind(ErrorKind::Rejected)
    }

    pub fn denied(message: impl Into<String>) -> Self {
        Self::new(message).with_kind(ErrorKind::Denied)
    }

    pub fn fenced() -> Self {
        Self::new("another copy of this pipeline has taken over")
            .with_kind(ErrorKind::Fenced)
            .fix("run one copy, or give each pipeline its own --name")
    }

    /// One error for several servers that were tried in turn. It is transient if any of theirs is,
    /// since that server may yet turn out to be the right one.
    pub fn of_alternatives(mut failures: Vec<Self>) -> Self {
        failures.sort_by_key(|error| !error.is_transient());
        let join = |all: Self, next: Self| all.followed_by(&format!("; {}", next.message()));
        failures.into_iter().reduce(join).unwrap_or_else(|| Self::new("no server was tried"))
    }

    pub fn output_closed() -> Self {
        Self::new("standard output is closed").with_kind(ErrorKind::OutputClosed)
    }

    #[must_use]
    pub fn with_kind(mut self, kind: ErrorKind) -> Self {
        self.0.kind = kind;
        self
    }

    /// Records the server's own code, such as a SQLSTATE or an error number.
    #[must_use]
    pub fn with_code(mut self, code: impl Display) -> Self {
        self.0.code = Some(code.to_string());
        self
    }

    /// Keeps the library's or the system's error, which [`Error::cause_as`] gives back.
    #[must_use]
    pub fn with_cause(mut self, cause: impl std::error::Error + Send + Sync + 'static) -> Self {
        self.0.cause = Some(Arc::new(cause));
        self
    }

    /// Says what the user should do, replacing any earlier remedy.
    #[must_use]
    pub fn fix(mut self, remedy: impl Into<Remedy>) -> Self {
        self.0.remedy = Some(remedy.into());
        self
    }

    /// Says where it happened: a file and line, a table and key.
    #[must_use]
    pub fn at(mut self, place: impl Display) -> Self {
        self.0.message = format!("{place}: {}", self.0.message);
        self
    }

    /// Adds to the remedy that the feed's message at this place can be dropped.
    #[must_use]
    pub fn offering_skip(self, place: impl Display) -> Self {
        let skip =
            format!("--skip '{}' drops the message", place.to_string().replace('\'', r"'\''"));
        let advice =
            self.remedy().map_or_else(|| skip.clone(), |remedy| format!("{remedy}; or {skip}"));
        self.fix(advice)
    }

    /// Adds to the end of the message, such as an excerpt of the file at fault.
    #[must_use]
    pub fn followed_by(mut self, text: &str) -> Self {
        self.0.message.push_str(text);
        self
    }

    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    pub fn is_transient(&self) -> bool {
        self.0.kind == ErrorKind::Transient
    }

    /// Whether the same work would fail in the same way, though the command line is right.
    pub fn is_fatal(&self) -> bool {
        !matches!(self.0.kind, ErrorKind::Usage | ErrorKind::Transient | ErrorKind::Fenced)
    }

    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The message and the remedy, for a warning in the log.
    pub fn on_one_line(&self) -> String {
        let fix = self.remedy().map(|remedy| format!(" (fix: {remedy})"));
        format!("{}{}", self.message(), fix.unwrap_or_default())
    }

    pub fn code(&self) -> Option<&str> {
        self.0.code.as_deref()
    }

    pub fn cause_as<E: std::error::Error + 'static>(&self) -> Option<&E> {
        self.0.cause.as_deref()?.downcast_ref()
    }

    pub fn remedy(&self) -> Option<&Remedy> {
        self.0.remedy.as_ref()
    }
}

/// Causes cannot be compared, and the message already tells of them.
impl PartialEq for Error {
    fn eq(&self, other: &Self) -> bool {
        (self.kind(), self.message(), self.code(), self.remedy())
            == (other.kind(), other.message(), other.code(), other.remedy())
    }
}

impl Eq for Error {}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.message())?;
        self.remedy().map_or(Ok(()), |remedy| write!(f, "\n  fix: {remedy}"))
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(self.0.cause.as_deref()?)
    }
}

impl Remedy {
    pub fn sql(statement: impl Into<String>) -> Self {
        Self::Sql { statements: vec![statement.into()], advice: None }
    }

    pub fn sql_and(statement: impl Into<String>, advice: impl Into<String>) -> Self {
        Self::Sql { statements: vec![statement.into()], advice: Some(advice.into()) }
    }
}

impl<T: Into<String>> From<T> for Remedy {
    fn from(advice: T) -> Self {
        Self::Advice(advice.into())
    }
}

impl Display for Remedy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Advice(advice) => f.write_str(advice),
            Self::Sql { statements, advice } => {
                f.write_str(&statements.join(" "))?;
                advice.iter().try_for_each(|advice| write!(f, " {advice}"))
            }
            Self::Setting { key, value, effect } => write!(f, "--set {key}={value} {effect}"),
        }
    }
}
