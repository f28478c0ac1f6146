//! Message formats: bytes to the model and back. No I/O.
//!
//! Each format has a module of its own, which exports one [`Format`] for the list in `format`.
//! What they share lies beside them: `json` and `xml` for syntax, `encoding` for character sets,
//! `schema` for the types that a user supplies, and `catalog` for what a decoder has learned about
//! a feed's tables. `input` chooses the format of what is read, and enforces the limits.

mod catalog;
mod cobol;
mod connx;
pub mod csv;
mod debezium;
mod decimal;
mod encoding;
#[cfg(test)]
mod example;
mod format;
mod input;
mod json;
mod log_files;
pub mod names;
pub mod nested;
pub mod parquet;
mod prepared;
mod schema;
mod settings;
pub mod sqdata;
mod tie_break;
mod unisys;
mod xml;

use std::sync::Arc;

use afterimage_model::Result;
use afterimage_model::message::{Decoder, Encoder, Framers, SchemaRegistry};
use afterimage_settings::Settings;

pub use debezium::needs_declarations;
pub use encoding::decode_file as decode_text;
pub use format::{BrokerEncoder, Content, FileFraming, Format};
pub use input::extract::{extract_reader, is_extract};
pub use input::limits::MAX_MESSAGE_BYTES;
pub use schema::{Schemas, write_sql, write_xsd};
pub use settings::{FORMAT, SCHEMA, SETTINGS};
pub use sqdata::avro::write_avro_schema;
pub use tie_break::tie_break;

/// The encoder that `--format` names.
pub fn encoder(settings: &Settings, schemas: &Schemas) -> Result<Box<dyn Encoder>> {
    (Format::of_target(settings)?.encoder)(settings, schemas)
}

/// The encoder that `--format` names, for a folder of files.
pub fn folder_encoder(settings: &Settings, schemas: &Schemas) -> Result<Box<dyn Encoder>> {
    let format = Format::of_target(settings)?;
    format.folder_encoder.unwrap_or(format.encoder)(settings, schemas)
}

/// Whether the format that `--format` names needs a schema registry to write to a broker.
pub fn needs_registry(settings: &Settings) -> bool {
    Format::of_target(settings)
        .is_ok_and(|format| matches!(format.broker_encoder, BrokerEncoder::WithRegistry(_)))
}

/// Whether a feed could be in a format that needs a schema registry, given `--from-format`.
pub fn may_read_with_registry(settings: &Settings) -> bool {
    !matches!(Format::of_source(settings), Ok(Some(format)) if format.content == Content::Text)
}

/// The encoder that `--format` names, for a broker. `registry` is called if the format needs one.
pub fn broker_encoder(
    settings: &Settings,
    schemas: &Schemas,
    registry: impl FnOnce() -> Result<Arc<dyn SchemaRegistry>>,
) -> Result<Box<dyn Encoder>> {
    match Format::of_target(settings)?.broker_encoder {
        BrokerEncoder::Same => encoder(settings, schemas),
        BrokerEncoder::Own(encoder) => encoder(settings, schemas),
        BrokerEncoder::WithRegistry(encoder) => encoder(settings, schemas, registry()?),
    }
}

/// The decoder that `--from-format` names, or else that of the first message's format.
pub fn decoder(settings: &Settings, schemas: &Schemas) -> Result<Box<dyn Decoder>> {
    Ok(Box::new(input::AnyDecoder::new(settings, schemas)?))
}

/// Makes a framer for each file, which cuts it as its format requires.
pub fn framers(settings: &Settings, schemas: &Schemas) -> Framers {
    let (settings, schemas) = (settings.clone(), schemas.clone());
    Box::new(move || Box::new(input::AnyFramer::new(&settings, &schemas)))
}
