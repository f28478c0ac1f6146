//! Precisely SQData: one record for each change, in JSON or Avro.
//!
//! A record is the header tags, then `after_image` and `before_image`. `encoder` and `incoming`
//! deal with what a record means, `router` and `nesting` with the tables of a nested one, and `json`
//! and `avro` with its bytes.

pub(crate) mod avro;
mod clock;
mod encoder;
mod incoming;
mod json;
mod letters;
mod nesting;
mod record;
mod router;
pub mod settings;
mod tags;
mod unit;

use crate::format::{BrokerEncoder, Content, FileFraming, Format};
use encoder::SqdataEncoder;

/// The header's values, for a script that asks for them.
pub mod header {
    pub use super::clock::{TimestampForm, parse_store_clock, store_clock};
    pub use super::letters::Letters;
    pub use super::record::BLANK;
    pub use super::tags::{NAMES as TAGS, Tag};
    pub use super::unit::{Counts, continues, in_hex};
}

pub const JSON: Format = Format {
    name: "sqdata-json",
    settings: settings::ALL,
    content: Content::Text,
    recognises: Some(|message| json::recognises(message.body)),
    framing: FileFraming::Documents { envelope: None },
    decoder: |settings, schemas| Ok(Box::new(json::JsonDecoder::new(settings, schemas)?)),
    encoder: |settings, schemas| {
        Ok(Box::new(SqdataEncoder::new(settings, schemas, json::JsonSyntax::new(settings)?)?))
    },
    broker_encoder: BrokerEncoder::Same,
    folder_encoder: None,
    file_ending: "json",
    reads_tombstones: false,
    why_keyless: None,
};

pub const AVRO: Format = Format {
    name: "sqdata-avro",
    // It shares those of `JSON`, which lists them.
    settings: &[],
    content: Content::Binary,
    recognises: Some(avro::recognises),
    framing: FileFraming::Container {
        magic: avro::CONTAINER_MAGIC,
        framer: |_, _| Ok(Box::new(avro::BlockFramer::default())),
    },
    decoder: |settings, schemas| Ok(Box::new(avro::AvroDecoder::new(settings, schemas)?)),
    encoder: |settings, schemas| {
        Ok(Box::new(SqdataEncoder::new(settings, schemas, avro::Container::new(settings)?)?))
    },
    broker_encoder: BrokerEncoder::WithRegistry(|settings, schemas, registry| {
        Ok(Box::new(SqdataEncoder::new(settings, schemas, avro::Framed::new(settings, registry)?)?))
    }),
    folder_encoder: Some(|settings, schemas| {
        Ok(Box::new(SqdataEncoder::new(settings, schemas, avro::Containers::new(settings)?)?))
    }),
    file_ending: "avro",
    reads_tombstones: false,
    why_keyless: None,
};

pub(crate) const AFTER_IMAGE: &str = "after_image";
pub(crate) const BEFORE_IMAGE: &str = "before_image";
