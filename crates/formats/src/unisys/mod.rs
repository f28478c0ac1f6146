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

pub use read::Reader;
pub use write::Writer;

pub const ENVELOPE: &str = "DEKafkaMessage";
