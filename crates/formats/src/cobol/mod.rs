//! Records that a COBOL copybook describes.
//!
//! `records` finds where each record ends, and `field` converts one field's bytes. `layout` joins a
//! copybook's items with the tables that the `nested` plan gives them, and `read` and `write` each
//! walk that layout once for a record.

mod code_page;
mod field;
mod invalid;
mod keys;
mod layout;
mod read;
mod records;
mod settings;
mod tally;
mod write;

use crate::format::{BrokerEncoder, Content, FileFraming, Format};
use write::{CobolEncoder, Medium};

pub const FORMAT: Format = Format {
    name: "cobol",
    settings: settings::ALL,
    content: Content::Binary,
    recognises: None,
    framing: FileFraming::Extract {
        endings: &[],
        reader: |settings, schemas, file| {
            Ok(Box::new(read::CobolExtract::new(settings, schemas, file)?))
        },
    },
    decoder: |settings, schemas| Ok(Box::new(read::CobolDecoder::new(settings, schemas)?)),
    encoder: |settings, schemas| Ok(Box::new(CobolEncoder::new(settings, schemas, Medium::File)?)),
    broker_encoder: BrokerEncoder::Own(|settings, schemas| {
        Ok(Box::new(CobolEncoder::new(settings, schemas, Medium::Broker)?))
    }),
    folder_encoder: Some(|_, _| {
        Err(afterimage_model::Error::usage(
            "COBOL records are written to one file, in their order, and not to a folder",
        )
        .fix("name a file as the target, or choose another --format"))
    }),
    file_ending: "dat",
    reads_tombstones: false,
    why_keyless: None,
};
