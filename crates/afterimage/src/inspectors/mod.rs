//! The work of `check` and `status`, which change nothing.

mod check;
mod status;

pub use check::check;
pub use check::report::{Report, Sample};
pub use status::{full_status, status};
