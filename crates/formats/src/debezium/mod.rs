//! Debezium JSON: one message for each changed row, under the row's key.
//!
//! ```text
//! {"before":…,"after":…,"source":{…},"op":"u","ts_ms":…,"transaction":…}
//! {"schema":{…},"payload":{…the same…}}
//! ```
//!
//! The same messages are also read in Avro, each with the id of its schema in a registry. `write` has
//! our own spelling of them, and `compatible` has Debezium's, in JSON and in Avro.

pub(crate) mod calendar;
mod compatible;
mod decimal;
mod placeholder;
mod read;
mod settings;
mod write;

use afterimage_model::message::Encoder;
use afterimage_model::{Error, Result};
use afterimage_settings::Settings;

use crate::format::{BrokerEncoder, Content, FileFraming, Format};
use compatible::CompatibleEncoder;
use compatible::settings::{COMPATIBLE, refuse_without};
pub use read::{is_avro, is_implied};

pub const FORMAT: Format = Format {
    name: "debezium",
    settings: settings::ALL,
    content: Content::Text,
    recognises: Some(read::recognises),
    framing: FileFraming::Documents { envelope: None },
    decoder: |settings, schemas| Ok(Box::new(read::DebeziumDecoder::new(settings, schemas)?)),
    encoder: |settings, _| json_encoder(settings, CompatibleEncoder::for_files),
    broker_encoder: BrokerEncoder::Own(|settings, _| json_encoder(settings, Ok)),
    folder_encoder: None,
    file_ending: "json",
    reads_tombstones: true,
    why_keyless: None,
};

/// Its framing is that of `sqdata-avro`, so only [`is_avro`] tells the two apart.
pub const AVRO: Format = Format {
    name: "debezium-avro",
    settings: compatible::settings::ALL,
    content: Content::Binary,
    recognises: Some(read::is_framed),
    decoder: |settings, schemas| Ok(Box::new(read::DebeziumDecoder::of_avro(settings, schemas)?)),
    encoder: |_, _| {
        Err(Error::usage("debezium-avro is written only to a broker, with a schema registry")
            .fix("for a file, use --format debezium for JSON, or --format sqdata-avro for Avro"))
    },
    broker_encoder: BrokerEncoder::WithRegistry(|settings, _, registry| {
        Ok(Box::new(CompatibleEncoder::avro(settings, registry)?))
    }),
    ..FORMAT
};

/// Whether `--format` writes Debezium's own schemas, which say how each column was declared.
pub fn needs_declarations(settings: &Settings) -> bool {
    let format = settings.text(&crate::FORMAT);
    format == AVRO.name || (format == FORMAT.name && settings.switch(&COMPATIBLE))
}

fn json_encoder(
    settings: &Settings,
    fit_to_target: fn(CompatibleEncoder) -> Result<CompatibleEncoder>,
) -> Result<Box<dyn Encoder>> {
    if settings.switch(&COMPATIBLE) {
        return Ok(Box::new(fit_to_target(CompatibleEncoder::json(settings)?)?));
    }
    refuse_without(settings, compatible::settings::ALL, &format!("{}=true", COMPATIBLE.key))?;
    Ok(Box::new(write::DebeziumEncoder::new(settings)))
}

fn begun_in_another_format() -> Error {
    Error::new("this pipeline began in another format than debezium")
        .fix("keep the --format that it began with, or use another --name")
}

/// Headers on the two halves of a key change, each with the other half's key.
const NEW_KEY_HEADER: &str = "__debezium.newkey";
const OLD_KEY_HEADER: &str = "__debezium.oldkey";

/// A schema parameter that names the usual type of a field which this message gives as a string.
const STANDS_FOR: &str = "afterimage.stands_for";

const DECIMAL: &str = "org.apache.kafka.connect.data.Decimal";
const VARIABLE_DECIMAL: &str = "io.debezium.data.VariableScaleDecimal";
