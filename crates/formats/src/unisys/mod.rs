//! Unisys Data Exchange: batches of transactions in XML, whose rows are JSON objects.
//!
//! ```text
//! DEKafkaMessage
//!   Header                       which batch this is, and whether it is all of it
//!   BatchUnits/BatchUnit*        one transaction, or one run of bulk rows
//!     SourceTransactionId        absent for bulk rows
//!     MessageUnits/MessageUnit*  one change
//! ```

mod hex;
mod read;
mod settings;
mod write;

use crate::format::{BrokerEncoder, Content, FileFraming, Format};
use crate::xml::Cursor;

pub const FORMAT: Format = Format {
    name: "unisys",
    settings: settings::ALL,
    content: Content::Text,
    recognises: Some(|message| {
        let text = String::from_utf8_lossy(message.body);
        Cursor::new(&text).root().is_ok_and(|root| [ENVELOPE, "MessageUnit"].contains(&root.name))
    }),
    framing: FileFraming::Documents { envelope: Some(ENVELOPE) },
    decoder: |settings, schemas| Ok(Box::new(read::UnisysDecoder::new(settings, schemas)?)),
    encoder: |settings, _| Ok(Box::new(write::UnisysEncoder::new(settings)?)),
    broker_encoder: BrokerEncoder::Same,
    folder_encoder: None,
    file_ending: "xml",
    reads_tombstones: false,
    why_keyless: Some("a Unisys message holds many rows, so it has no key"),
};

const ENVELOPE: &str = "DEKafkaMessage";
