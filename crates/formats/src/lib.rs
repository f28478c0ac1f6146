//! Message formats: bytes to the model and back. No I/O.
//!
//! Each format has a module of its own. What they share lies beside them: `json` and `xml` for
//! syntax, `schema` for the types that a user supplies, and `catalogue` for what a reader has
//! learned about a feed's tables. All that is read passes through `input` first.

mod catalogue;
mod connx;
mod debezium;
mod input;
mod json;
mod names;
mod prepared;
mod registry;
mod schema;
mod settings;
mod sqdata;
mod unisys;
mod xml;

use afterimage_model::Result;
use afterimage_model::message::{Decoder, Encoder, Framers};
use afterimage_settings::Settings;

pub use input::limits::MAX_MESSAGE_BYTES;
pub use schema::{Schemas, decode_text, write_sql, write_xsd};
pub use settings::{FORMAT, SCHEMA, SETTINGS};
pub use sqdata::avro::{framed_avro_encoder, is_avro, write_avro_schema};
pub use sqdata::{header as sqdata_header, settings as sqdata_settings};

/// The encoder that `--format` names.
pub fn encoder(settings: &Settings) -> Result<Box<dyn Encoder>> {
    (registry::named(settings, &FORMAT)?.encoder)(settings)
}

/// The decoder that `--from-format` names, or else that of the first message's format.
pub fn decoder(settings: &Settings, schemas: &Schemas) -> Result<Box<dyn Decoder>> {
    Ok(Box::new(input::AnyDecoder::new(settings, schemas)?))
}

/// What finds the messages in files, whatever their format.
pub fn framers(settings: &Settings) -> Framers {
    let size_limit = settings.count(&MAX_MESSAGE_BYTES);
    Box::new(move || Box::new(input::FileFramer::new(size_limit)))
}

/// The dialect of the native types that schema files and Debezium's messages name.
const POSTGRES: &str = "postgres";

fn postgres_type(name: Option<String>) -> Option<afterimage_model::NativeType> {
    name.map(|name| afterimage_model::NativeType::new(POSTGRES, name))
}
