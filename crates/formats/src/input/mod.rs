//! Chooses the format of what is read, and hands it over in the form that the format asks for.
//!
//! `framer` chooses how a file is cut into messages. Files of JSON and XML are cut by `documents`,
//! and `dump` takes each message out of what one of Kafka's tools printed around it. Whatever the
//! transport, `decoder` then checks the limits, chooses the format, and converts text to UTF-8.

mod decoder;
mod documents;
mod dump;
pub mod extract;
mod framer;
mod json_extent;
pub mod limits;
mod record;

pub use decoder::AnyDecoder;
pub use framer::AnyFramer;
