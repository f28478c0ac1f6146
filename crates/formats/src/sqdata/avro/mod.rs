//! Records in Avro: framed with a registry's schema id, or in an object container file.
//!
//! Cells are written straight into the message, since building the library's values would
//! allocate for each one. Reading is done by the library.

mod blocks;
mod container;
mod containers;
pub(crate) mod datum;
mod description;
mod evolution;
mod framed;
mod kind;
mod layout;
mod names;
mod nested;
mod read;
mod specimen;
mod value;

use std::sync::Arc;

use afterimage_model::message::Message;
use afterimage_model::{Result, Table};
use afterimage_settings::Settings;
use serde_json::Value;

use super::nesting::Nesting;
use crate::Schemas;
pub use blocks::BlockFramer;
pub use container::Container;
pub use containers::Containers;
pub use framed::Framed;
pub use names::{column_names, compatible};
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
    Schemas::default().to_avro(settings, tables)
}

impl Schemas {
    /// As [`write_avro_schema`], but the tables of a copybook's arrays are a part of their record's.
    pub fn to_avro(&self, settings: &Settings, tables: &[Arc<Table>]) -> Result<String> {
        let (options, nesting) = (layout::Options::new(settings)?, Nesting::new(settings, self));
        let schemas = tables.iter().filter_map(|table| {
            let form = match nesting.as_ref().and_then(|it| it.form_of(&table.name.table)) {
                Some((_, false)) => return None,
                found => found.map(|(form, _)| form),
            };
            Some(layout::Layout::new(table, form, &options, &[]).map(|layout| layout.schema))
        });
        let schema = match <[Value; 1]>::try_from(schemas.collect::<Result<Vec<_>>>()?) {
            Ok([only]) => only,
            Err(several) => several.into(),
        };
        Ok(format!("{schema:#}"))
    }
}
