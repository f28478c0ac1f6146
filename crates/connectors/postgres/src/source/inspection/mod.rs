//! What `check` and `status` ask of a PostgreSQL source.

mod backlog;
mod status;

pub use status::status;
