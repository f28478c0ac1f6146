//! Records in Avro: framed with a registry's schema id, or in an object container file.
//!
//! Cells are written straight into the message, since building the library's values would
//! allocate for each one. The library reads.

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
mod spelling;

use std::sync::Arc;

use afterimage_model::message::{Encoder, SchemaRegistry};
use afterimage_model::{Result, Table};
use afterimage_settings::Settings;
use serde_json::Value;

use super::writer::Writer;
pub use blocks::Blocks;
pub use container::Container;
pub use names::column_names;
pub use read::Reader;

/// What starts a framed message, before the schema's id.
const FRAME_MAGIC: u8 = 0;
const CONTAINER_MAGIC: &[u8] = b"Obj\x01";
const OPTION: &str = "--format sqdata-avro";

pub fn recognises(body: &[u8]) -> bool {
    matches!(body, [FRAME_MAGIC, _, _, _, _, _, ..]) || body.starts_with(CONTAINER_MAGIC)
}

/// Whether `--format` names Avro.
pub fn is_avro(settings: &Settings) -> bool {
    settings.text(&crate::FORMAT) == super::AVRO.name
}

/// The encoder for a broker, whose messages name a schema that `registry` keeps.
pub fn framed_avro_encoder(
    settings: &Settings,
    registry: Arc<dyn SchemaRegistry>,
) -> Result<Box<dyn Encoder>> {
    Ok(Box::new(Writer::new(settings, framed::Framed::new(settings, registry)?)?))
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
