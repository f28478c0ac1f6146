//! What `check` and `status` ask of a MySQL source.

mod backlog;
mod status;

pub use status::status;
