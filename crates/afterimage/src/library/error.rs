use std::fmt::{self, Display};

/// What went wrong, and what to do about it.
#[derive(Debug)]
pub struct Error(pub(super) afterimage_model::Error);

impl Error {
    /// Whether another connection held the database for too long, so that trying again may succeed.
    pub fn is_busy(&self) -> bool {
        self.0.is_transient()
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl std::error::Error for Error {}
