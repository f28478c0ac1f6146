//! The language, with no server.

mod errors;
mod expressions;
mod properties;
mod statements;
mod support;
