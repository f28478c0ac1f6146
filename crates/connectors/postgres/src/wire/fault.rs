//! Failures on a connection, and which of them are passing.

use std::io;

use afterimage_model::{Error, Remedy, Result};

use super::BytesReader;

#[derive(Debug)]
pub enum Fault {
    /// The server refused a statement.
    Server(Box<ServerError>),
    /// Anything else. The connection is of no further use.
    Client(Error),
}

#[derive(Debug, Default)]
pub struct ServerError {
    /// The SQLSTATE.
    pub code: String,
    pub message: String,
    pub detail: String,
    pub hint: Option<Remedy>,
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
                _ => {}
            }
        }
        Ok(error)
    }

    pub fn is_transient(&self) -> bool {
        const PASSING: &[&str] = &[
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
        PASSING.iter().any(|prefix| self.code.starts_with(prefix))
    }
}

impl Fault {
    /// The SQLSTATE, if the server gave one.
    pub fn code(&self) -> &str {
        match self {
            Fault::Server(error) => &error.code,
            Fault::Client(_) => "",
        }
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        let server = match fault {
            Fault::Server(server) => server,
            Fault::Client(error) => return error,
        };
        let mut text = format!("PostgreSQL says: {}", server.message);
        if !server.detail.is_empty() {
            text = format!("{text} ({})", server.detail.trim_end_matches('.'));
        }
        let error = if server.is_transient() { Error::transient(text) } else { Error::new(text) };
        server.hint.into_iter().fold(error.with_code(server.code), Error::fix)
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Fault::Client(error)
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        Fault::Client(match error.kind() {
            // How the message builders refuse a NUL or an oversized value.
            io::ErrorKind::InvalidInput => {
                Error::new(format!("cannot send to PostgreSQL: {error}"))
            }
            _ => Error::transient(format!("lost the connection to PostgreSQL: {error}")),
        })
    }
}
