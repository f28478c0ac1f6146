//! What `check` and `status` ask of a MySQL source.

mod backlog;
mod check;
mod status;

pub use check::{check, explain_refusal};
pub use status::status;
