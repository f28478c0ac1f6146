//! Reads COBOL copybooks and IMS database descriptions (DBDs). No I/O.

mod dbd;
mod item;

use afterimage_model::{Error, Result};

pub use dbd::{Dbd, Segment, SequenceField};
pub use item::{Class, Content, Field, Item, Number, Occurs, Sign, Usage};

/// Gives the name and the text of the member that a `COPY` statement names.
pub type Library<'a> = &'a dyn Fn(&str) -> Result<(String, String)>;

/// The records of a copybook: its 01 and 77 levels, or else one named after the file.
pub fn read_copybook(file_name: &str, _text: &str, _library: Library) -> Result<Vec<Item>> {
    Err(Error::usage("copybooks cannot be read yet").at(file_name))
}

pub fn read_dbd(file_name: &str, _text: &str) -> Result<Dbd> {
    Err(Error::usage("DBDs cannot be read yet").at(file_name))
}
