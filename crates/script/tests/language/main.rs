//! The language, with no server.

mod expressions;
mod properties;
mod refusals;
mod statements;
mod support;
