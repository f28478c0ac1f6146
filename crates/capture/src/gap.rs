//! The errors for changes that the source can no longer supply.

use afterimage_model::Error;

/// The log lacks changes that may belong to any table.
pub fn log_gap(cause: &str) -> Error {
    Error::gap(format!("there is a gap: {cause}")).fix(
        "load every table again with --reload, or go on without what was missed with --accept-gap",
    )
}

/// Returns the warning to log if gaps are accepted, and otherwise fails with the gap.
pub(crate) fn accept(gap: Error, accepts_gaps: bool) -> Result<String, Error> {
    if !accepts_gaps {
        return Err(gap);
    }
    Ok(format!("{}; going on, as --accept-gap allows", gap.message()))
}
