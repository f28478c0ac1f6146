//! Errors on a connection, and the kind of each.
//!
//! An error that has a code came from the server, which refused a statement. After any other, the
//! connection is of no further use.

use std::fmt::{self, Display};
use std::io;

use afterimage_model::{Error, ErrorKind, Remedy, Result};

use super::BytesReader;

pub const INSUFFICIENT_PRIVILEGE: &str = "42501";
pub const UNDEFINED_OBJECT: &str = "42704";
const PROTOCOL_VIOLATION: &str = "08P01";

#[derive(Debug, Default)]
pub struct ServerError {
    /// The SQLSTATE.
    pub code: String,
    pub message: String,
    pub detail: String,
    pub hint: Option<Remedy>,
    /// The schema, table and column at fault. They are empty unless the server names them.
    pub schema: String,
    pub table: String,
    pub column: String,
    /// PostgreSQL always names the function that raised the error, and a pooler never does.
    names_routine: bool,
}

impl ServerError {
    pub fn parse(body: &[u8]) -> Result<Self> {
        let (mut error, mut fields) = (Self::default(), BytesReader(body));
        while let kind @ 1.. = fields.u8()? {
            // Before the login ends, text comes in the server's own encoding.
            let text = String::from_utf8_lossy(fields.terminated()?).into_owned();
            match kind {
                b'C' => error.code = text,
                b'M' => error.message = text,
                b'D' => error.detail = text,
                b'H' => error.hint = Some(text.into()),
                b's' => error.schema = text,
                b't' => error.table = text,
                b'c' => error.column = text,
                b'R' => error.names_routine = true,
                _ => {}
            }
        }
        Ok(error)
    }

    /// PgBouncer has one code for all of its own errors, so only their text tells them apart. Most
    /// say that the server behind it is away.
    pub(super) fn pooler_kind(&self) -> Option<ErrorKind> {
        let says = |words: &[&str]| words.iter().any(|it| self.message.contains(it));
        (self.code == PROTOCOL_VIOLATION && !self.names_routine).then(|| match () {
            () if says(&["authentication failed", "no such user"]) => ErrorKind::Denied,
            () if says(&["unsupported startup parameter", "no such database"]) => ErrorKind::Fatal,
            () => ErrorKind::Transient,
        })
    }

    fn kind(&self) -> ErrorKind {
        const TRANSIENT: &[&str] = &[
            "0800",  // connection exceptions
            "25P03", // idle in a transaction for too long
            "40001", // serialization failure
            "40P01", // deadlock
            "53100", // disk full
            "53300", // too many connections
            "55006", // object in use, such as the slot of a process that has just died
            "55P03", // lock not available
            "57014", // cancelled
            "57P0",  // shutting down, or starting up
        ];
        match self.code.as_str() {
            code if TRANSIENT.iter().any(|prefix| code.starts_with(prefix)) => ErrorKind::Transient,
            "28000" | "28P01" | INSUFFICIENT_PRIVILEGE => ErrorKind::Denied,
            _ => self.pooler_kind().unwrap_or(ErrorKind::Fatal),
        }
    }
}

impl Display for ServerError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PostgreSQL says: {}", self.message)?;
        match self.detail.as_str() {
            "" => Ok(()),
            detail => write!(f, " ({})", detail.trim_end_matches('.')),
        }
    }
}

impl std::error::Error for ServerError {}

impl From<ServerError> for Error {
    fn from(server: ServerError) -> Self {
        let error = Error::new(server.to_string()).with_kind(server.kind()).with_code(&server.code);
        server.hint.clone().into_iter().fold(error, Error::fix).with_cause(server)
    }
}

pub(super) fn io_error(error: io::Error) -> Error {
    let converted = match error.kind() {
        // This is how the message builders refuse a NUL or an oversized value.
        io::ErrorKind::InvalidInput => Error::new(format!("cannot send to PostgreSQL: {error}")),
        _ => Error::transient(format!("lost the connection to PostgreSQL: {error}")),
    };
    converted.with_cause(error)
}
