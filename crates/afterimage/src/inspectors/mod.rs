//! What `check` and `status` ask of each kind of endpoint.

mod status;

pub use status::status;
