//! Message formats: bytes to the model and back. No I/O.
//!
//! Each format has a module of its own. What they share lies beside them: `json` and `xml` for
//! syntax, `schema` for the types that a user supplies, and `catalogue` for what a reader has
//! learned about a feed's tables.

mod catalogue;
mod json;
mod names;
mod prepared;
mod registry;
mod schema;
mod settings;
mod unisys;
mod xml;

use std::ops::Range;

use afterimage_model::Result;
use afterimage_model::message::{Decoder, Encoder};
use afterimage_settings::Settings;

pub use schema::{Schemas, write_xsd};
pub use settings::{FORMAT, SCHEMA, SETTINGS};

/// The encoder that `--format` names.
pub fn encoder(settings: &Settings) -> Result<Box<dyn Encoder>> {
    (registry::named(settings, &FORMAT)?.encoder)(settings)
}

/// The decoder that `--from-format` names.
pub fn decoder(settings: &Settings, schemas: &Schemas) -> Result<Box<dyn Decoder>> {
    if !settings.is_given(&settings::FROM_FORMAT) {
        return (unisys::FORMAT.decoder)(settings, schemas);
    }
    (registry::named(settings, &settings::FROM_FORMAT)?.decoder)(settings, schemas)
}

/// Finds the first message in a file's text: a [`Framer`](afterimage_model::message::Framer).
///
/// A message that is cut short, and text that is no message, are framed too, for the decoder
/// to report.
pub fn frame(text: &[u8]) -> Option<Range<usize>> {
    xml::frame(text, unisys::ENVELOPE)
}
