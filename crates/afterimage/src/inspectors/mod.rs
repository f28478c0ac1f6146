//! What `check` and `status` ask of each kind of endpoint.

mod check;
mod status;

pub use check::{Report, Sample, check};
pub use status::status;
