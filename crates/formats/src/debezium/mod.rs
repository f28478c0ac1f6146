//! Debezium JSON: one message for each changed row, under the row's key.
//!
//! ```text
//! {"before":…,"after":…,"source":{…},"op":"u","ts_ms":…,"transaction":…}
//! {"schema":{…},"payload":{…the same…}}
//! ```

mod calendar;
mod decimal;
mod placeholder;
mod read;
mod settings;
mod write;

use crate::format::{Content, FileFraming, Format};

pub const FORMAT: Format = Format {
    name: "debezium",
    settings: settings::ALL,
    content: Content::Text,
    recognises: Some(read::recognises),
    framing: FileFraming::Documents { envelope: None },
    decoder: |settings, schemas| Ok(Box::new(read::DebeziumDecoder::new(settings, schemas)?)),
    encoder: |settings| Ok(Box::new(write::DebeziumEncoder::new(settings))),
    registry_encoder: None,
    why_keyless: None,
};

/// Headers on the two halves of a key change, each with the other half's key.
const NEW_KEY_HEADER: &str = "__debezium.newkey";
const OLD_KEY_HEADER: &str = "__debezium.oldkey";

/// A schema parameter that names the usual type of a field which this message gives as a string.
const STANDS_FOR: &str = "afterimage.stands_for";

const DECIMAL: &str = "org.apache.kafka.connect.data.Decimal";
const VARIABLE_DECIMAL: &str = "io.debezium.data.VariableScaleDecimal";
