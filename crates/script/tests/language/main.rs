//! The language, with no server.

mod errors;
mod expressions;
mod fingerprint;
mod properties;
mod statements;
mod support;
