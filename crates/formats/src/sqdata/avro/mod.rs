//! Records in Avro: framed with a registry's schema id, or in an object container file.
//!
//! Cells are written straight into the message, since building the library's values would
//! allocate for each one. Reading is done by the library.

mod blocks;
mod container;
mod datum;
mod description;
mod evolution;
mod framed;
mod kind;
mod layout;
mod names;
mod read;
mod specimen;
mod value;

use std::sync::Arc;

use afterimage_model::message::Message;
use afterimage_model::{Result, Table};
use afterimage_settings::Settings;
use serde_json::Value;

pub use blocks::BlockFramer;
pub use container::Container;
pub use framed::Framed;
pub use names::column_names;
pub use read::AvroDecoder;

/// What starts a framed message, before the schema's id.
const FRAME_MAGIC: u8 = 0;
pub const CONTAINER_MAGIC: &[u8] = b"Obj\x01";
const OPTION: &str = "--format sqdata-avro";

/// Text in big-endian UTF-16 also starts with a zero. Read as a schema's id, its first characters
/// would be above 150 million.
pub fn recognises(Message { body, .. }: Message) -> bool {
    matches!(body, [FRAME_MAGIC, _, _, _, _, _, ..] if crate::encoding::utf16(body).is_none())
        || body.starts_with(CONTAINER_MAGIC)
}

/// The schema of one table's records, or the union of those of several.
pub fn write_avro_schema(settings: &Settings, tables: &[Arc<Table>]) -> Result<String> {
    let options = layout::Options::new(settings)?;
    let schemas = tables.iter().map(|table| Ok(layout::Layout::new(table, &options, &[])?.schema));
    let schema = match <[Value; 1]>::try_from(schemas.collect::<Result<Vec<_>>>()?) {
        Ok([only]) => only,
        Err(several) => several.into(),
    };
    Ok(format!("{schema:#}"))
}
