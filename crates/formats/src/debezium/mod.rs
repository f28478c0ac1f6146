//! Debezium JSON: one message for each changed row, under the row's key.
//!
//! ```text
//! {"before":…,"after":…,"source":{…},"op":"u","ts_ms":…,"transaction":…}
//! {"schema":{…},"payload":{…the same…}}
//! ```
//!
//! The same messages are also read in Avro, each with the id of its schema in a registry.

pub(crate) mod calendar;
mod decimal;
mod placeholder;
mod read;
mod settings;
mod write;

use afterimage_model::Error;

use crate::format::{BrokerEncoder, Content, FileFraming, Format};
pub use read::{is_avro, is_implied};

pub const FORMAT: Format = Format {
    name: "debezium",
    settings: settings::ALL,
    content: Content::Text,
    recognises: Some(read::recognises),
    framing: FileFraming::Documents { envelope: None },
    decoder: |settings, schemas| Ok(Box::new(read::DebeziumDecoder::new(settings, schemas)?)),
    encoder: |settings, _| Ok(Box::new(write::DebeziumEncoder::new(settings))),
    broker_encoder: BrokerEncoder::Same,
    folder_encoder: None,
    file_ending: "json",
    reads_tombstones: true,
    why_keyless: None,
};

/// Its framing is that of `sqdata-avro`, so only [`is_avro`] tells the two apart.
pub const AVRO: Format = Format {
    name: "debezium-avro",
    settings: &[],
    content: Content::Binary,
    recognises: Some(read::is_framed),
    decoder: |settings, schemas| Ok(Box::new(read::DebeziumDecoder::of_avro(settings, schemas)?)),
    encoder: |_, _| {
        Err(Error::usage("debezium-avro is read, and cannot be written")
            .fix("use --format debezium for JSON, or --format sqdata-avro for Avro"))
    },
    ..FORMAT
};

/// Headers on the two halves of a key change, each with the other half's key.
const NEW_KEY_HEADER: &str = "__debezium.newkey";
const OLD_KEY_HEADER: &str = "__debezium.oldkey";

/// A schema parameter that names the usual type of a field which this message gives as a string.
const STANDS_FOR: &str = "afterimage.stands_for";

const DECIMAL: &str = "org.apache.kafka.connect.data.Decimal";
const VARIABLE_DECIMAL: &str = "io.debezium.data.VariableScaleDecimal";
