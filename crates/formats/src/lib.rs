//! Message formats: bytes to the model and back. No I/O.
//!
//! Each format has a module of its own. What they share lies beside them: `json` and `xml` for
//! syntax, `schema` for the types that a user supplies, and `catalogue` for what a reader has
//! learned about a feed's tables.

mod catalogue;
mod json;
mod names;
mod prepared;
mod schema;
mod settings;
mod unisys;
mod xml;

use std::ops::Range;

use afterimage_model::message::{Decoder, Encoder};
use afterimage_model::{Error, Result};
use afterimage_settings::Settings;

pub use schema::{Schemas, write_xsd};
pub use settings::{FORMAT, SCHEMA, SETTINGS};

/// The encoder that `--format` names.
pub fn encoder(settings: &Settings) -> Result<Box<dyn Encoder>> {
    match settings.text(&FORMAT) {
        "unisys" => Ok(Box::new(unisys::Writer::new(settings)?)),
        other => Err(Error::usage(format!("this version writes only unisys, not {other}"))
            .fix("pass --format unisys")),
    }
}

/// The decoder that `--from-format` names.
pub fn decoder(settings: &Settings, schemas: &Schemas) -> Result<Box<dyn Decoder>> {
    match settings.text(&settings::FROM_FORMAT) {
        "" | "unisys" => Ok(Box::new(unisys::Reader::new(settings, schemas)?)),
        other => Err(Error::usage(format!("this version reads only unisys, not {other}"))
            .fix("pass --from-format unisys, or leave the option out")),
    }
}

/// Finds the first message in a file's text: a [`Framer`](afterimage_model::message::Framer).
///
/// A message that is cut short, and text that is no message, are framed too, for the decoder
/// to report.
pub fn frame(text: &[u8]) -> Option<Range<usize>> {
    xml::frame(text, unisys::ENVELOPE)
}
