//! Extracts as a source. An extract is a file of rows, as a batch job unloads them.
//!
//! A file reaches the target in one of two ways. A [load] adds its rows, and commits as it goes, so
//! that a later run continues where it stopped. A [replacement] makes the file's rows the tables'
//! whole content, in one commit. It sends them as a reload does, and the target or its row store
//! works out which of them differ.
//!
//! | Module | Job |
//! |---|---|
//! | [`source`], [`snapshots`] | Decide which files are passed over, loaded or used as replacements |
//! | [`history`] | What the checkpoint says of files and tables |
//! | [`records`] | Reads one file, and sends its rows in bulk transactions |
//! | [`keys`], [`duplicates`] | Find two records with one key, in bounded memory |
//! | [`loss`] | Refuses a replacement that may have been cut short |

mod duplicates;
mod history;
mod keys;
mod load;
mod loss;
mod records;
mod replacement;
mod settings;
mod snapshots;
mod source;

pub use settings::SETTINGS;
pub use source::{ExtractSource, Readers};
