//! CONNX Event Replicator: one XML document for each event.
//!
//! ```text
//! CONNXdocument
//!   method           insert, update, delete, create or drop
//!   tableName
//!   whereCriteria    SQL that identifies the old row
//!   fields/field*    the new row, or the columns of a new table
//! ```

mod read;
mod settings;
mod sizes;
mod write;

use crate::format::{BrokerEncoder, Content, FileFraming, Format};
use crate::xml::Cursor;

pub const FORMAT: Format = Format {
    name: "connx",
    settings: settings::ALL,
    content: Content::Text,
    recognises: Some(|message| {
        let text = message.body.utf8_chunks().next().map_or("", |chunk| chunk.valid());
        Cursor::new(text).root().is_ok_and(|root| root.name == ROOT)
    }),
    framing: FileFraming::Documents { envelope: None },
    decoder: |settings, schemas| Ok(Box::new(read::ConnxDecoder::new(settings, schemas))),
    encoder: |settings, _| Ok(Box::new(write::ConnxEncoder::new(settings))),
    broker_encoder: BrokerEncoder::Same,
    folder_encoder: None,
    file_ending: "xml",
    reads_tombstones: false,
    why_keyless: None,
};

const ROOT: &str = "CONNXdocument";
/// How the root's `committed` attribute spells a time.
const COMMITTED: &str = "%Y/%m/%d-%H:%M:%S";
