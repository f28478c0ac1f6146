//! Input as people save it, made plain before any format sees it.
//!
//! `framer` cuts a file into messages, and `dump` takes each out of what a tool saved it in.
//! Whatever the transport, `decoder` then checks the limits, converts the text to UTF-8 and
//! recognises the format.

mod decoder;
mod dump;
mod encoding;
mod framer;
mod json_extent;
pub mod limits;
mod record;

pub use decoder::AnyDecoder;
pub use framer::FileFramer;
