//! Debezium JSON: one message for each changed row, under the row's key.
//!
//! ```text
//! {"before":…,"after":…,"source":{…},"op":"u","ts_ms":…,"transaction":…}
//! {"schema":{…},"payload":{…the same…}}
//! ```

mod calendar;
mod decimal;
mod read;
pub mod settings;
mod write;

use crate::registry::Format;

pub const FORMAT: Format = Format {
    name: "debezium",
    recognises: read::recognises,
    encoder: |settings| Ok(Box::new(write::Writer::new(settings))),
    decoder: |settings, schemas| Ok(Box::new(read::Reader::new(settings, schemas)?)),
};

/// Stands for a value that the source did not send.
const UNAVAILABLE: &str = "__debezium_unavailable_value";
const UNAVAILABLE_BASE64: &str = "X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==";

/// Headers on the two halves of a key change, each with the other half's key.
const NEW_KEY_HEADER: &str = "__debezium.newkey";
const OLD_KEY_HEADER: &str = "__debezium.oldkey";

/// A schema parameter that names the usual type of a field which this message gives as a string.
const STANDS_FOR: &str = "afterimage.stands_for";

const DECIMAL: &str = "org.apache.kafka.connect.data.Decimal";
const VARIABLE_DECIMAL: &str = "io.debezium.data.VariableScaleDecimal";
