//! The language, with no server.

mod errors;
mod expressions;
mod fingerprint;
mod loads;
mod properties;
mod statements;
mod support;
