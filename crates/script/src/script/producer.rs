//! The file of librdkafka properties that the vendor's scripts keep beside them.

use afterimage_formats::decode_text;
use afterimage_model::{Error, Result};
use afterimage_settings::Settings;

use crate::syntax::Read;

const PRODUCER_PROPERTIES: &str = "sqdata_kafka_producer.conf";

/// Returns the brokers, if the file names them.
pub(super) fn add_properties(settings: &mut Settings, read: Read) -> Result<Option<String>> {
    let content = match read(PRODUCER_PROPERTIES) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(None),
        read => {
            read.map_err(|it| Error::usage(format!("cannot read {PRODUCER_PROPERTIES}: {it}")))?
        }
    };
    let (text, mut brokers) = (decode_text(PRODUCER_PROPERTIES, &content)?, None);
    let lines = (1..).zip(text.lines().map(str::trim));
    for (number, line) in lines.filter(|(_, line)| !line.is_empty() && !line.starts_with('#')) {
        let at_line = |error: Error| error.at(format_args!("{PRODUCER_PROPERTIES}:{number}"));
        let unpaired = || at_line(Error::usage("this is no property").fix("write NAME=VALUE"));
        let (key, value) = line.split_once('=').ok_or_else(unpaired)?;
        match (key.trim(), value.trim()) {
            ("bootstrap.servers" | "metadata.broker.list", value) => {
                brokers = Some(value.to_owned())
            }
            (key, _) if settings.has(&format!("target.kafka.{key}")) => {}
            (key, _) if settings.has(&format!("kafka.{key}")) => {}
            (key, value) => settings.add(&format!("target.kafka.{key}"), value).map_err(at_line)?,
        }
    }
    Ok(brokers)
}
