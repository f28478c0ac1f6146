//! What `check` and `status` ask of a SQLite source.

mod check;
mod status;

pub use check::check;
pub use status::status;
