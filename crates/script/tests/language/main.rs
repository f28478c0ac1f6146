//! The language, with no server.

mod cleaning;
mod commands;
mod conditions;
mod conversions;
mod directives;
mod errors;
mod expressions;
mod fingerprint;
mod loads;
mod mapping;
mod properties;
mod records;
mod rejections;
mod statements;
mod support;
