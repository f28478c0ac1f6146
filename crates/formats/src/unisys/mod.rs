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
pub mod settings;
mod write;

use crate::registry::Format;

pub const FORMAT: Format = Format {
    name: "unisys",
    recognises: |message| {
        let text = String::from_utf8_lossy(message.body);
        let root = crate::xml::Cursor::new(&text).root();
        root.is_ok_and(|root| [ENVELOPE, "MessageUnit"].contains(&root.name))
    },
    encoder: |settings| Ok(Box::new(write::Writer::new(settings)?)),
    decoder: |settings, schemas| Ok(Box::new(read::Reader::new(settings, schemas)?)),
};

pub const ENVELOPE: &str = "DEKafkaMessage";
