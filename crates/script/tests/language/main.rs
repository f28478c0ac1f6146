//! The language, with no server.

mod cleaning;
mod conditions;
mod conversions;
mod errors;
mod expressions;
mod fingerprint;
mod loads;
mod properties;
mod rejections;
mod statements;
mod support;
