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

use afterimage_model::Result;
use afterimage_model::message::Encoder;
use afterimage_settings::Settings;

use crate::Schemas;
use crate::format::{Content, FileFraming, Format};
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
    registry_encoder: None,
    reads_tombstones: false,
    why_keyless: None,
};

/// If `--format` names this format, its encoder for a broker, where a record replaces the last one
/// with its key.
pub fn broker_encoder(settings: &Settings, schemas: &Schemas) -> Result<Option<Box<dyn Encoder>>> {
    if settings.text(&crate::FORMAT) != FORMAT.name {
        return Ok(None);
    }
    Ok(Some(Box::new(CobolEncoder::new(settings, schemas, Medium::Broker)?)))
}
