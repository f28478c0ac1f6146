//! Precisely SQData: one flat record for each change, in JSON or Avro.
//!
//! A record is the header tags, then `after_image` and `before_image`. `writer` and `reader` deal
//! with what a record means, and `json` and `avro` with its bytes.

pub mod avro;
mod clock;
mod json;
mod letters;
mod reader;
mod record;
pub mod settings;
mod tags;
mod unit;
mod writer;

use crate::registry::Format;
use writer::Writer;

/// The header's values, for a script that asks for them.
pub mod header {
    pub use super::clock::{TimestampForm, parse_store_clock, store_clock};
    pub use super::letters::Letters;
    pub use super::record::BLANK;
    pub use super::tags::{NAMES as TAGS, Tag};
    pub use super::unit::in_hex;
}

pub const JSON: Format = Format {
    name: "sqdata-json",
    recognises: |message| json::recognises(message.body),
    encoder: |settings| Ok(Box::new(Writer::new(settings, json::Writer::new(settings)?)?)),
    decoder: |settings, schemas| Ok(Box::new(json::Reader::new(settings, schemas)?)),
};

pub const AVRO: Format = Format {
    name: "sqdata-avro",
    recognises: |message| avro::recognises(message.body),
    encoder: |settings| Ok(Box::new(Writer::new(settings, avro::Container::new(settings)?)?)),
    decoder: |settings, schemas| Ok(Box::new(avro::Reader::new(settings, schemas)?)),
};

const AFTER_IMAGE: &str = "after_image";
const BEFORE_IMAGE: &str = "before_image";
