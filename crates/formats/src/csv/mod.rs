//! CSV, as RFC 4180 defines it and as spreadsheets save it. A file holds one table.

mod read;
mod settings;
mod write;

use afterimage_model::Error;

use crate::format::{BrokerEncoder, Content, FileFraming, Format};
use crate::log_files::LogEncoder;
pub use read::TargetTables;
pub use settings::OUTPUT_DELIMITER;
pub use write::is_encoder_state;

pub const FORMAT: Format = Format {
    name: "csv",
    settings: settings::ALL,
    // Its only messages are parked rows. One that says `null` or starts with `{` is a row too.
    content: Content::Binary,
    recognises: Some(read::is_parked_row),
    framing: FileFraming::Extract {
        endings: &["csv", "tsv"],
        reader: |settings, schemas, file| {
            Ok(Box::new(read::CsvReader::new(settings, schemas, file)?))
        },
    },
    decoder: |settings, schemas| Ok(Box::new(read::ParkedRowDecoder::new(settings, schemas))),
    encoder: |settings, _| Ok(Box::new(write::CsvEncoder::new(settings)?)),
    // The header would be one message among others, which most readers never see.
    broker_encoder: BrokerEncoder::Own(|_, _| {
        Err(Error::usage("CSV is written to files, and not to a broker")
            .fix("name a file or - as the target, or choose another --format"))
    }),
    folder_encoder: Some(|settings, _| {
        Ok(Box::new(LogEncoder::new(write::CsvLog::new(settings)?)))
    }),
    file_ending: "csv",
    reads_tombstones: false,
    why_keyless: Some("a CSV row has no message key"),
};
