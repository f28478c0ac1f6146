//! How large and how deep a message may be, and how many tables and columns a feed may have.

use afterimage_model::{Error, Result};
use afterimage_settings::{Kind, Setting};

pub const MAX_MESSAGE_BYTES: Setting = Setting {
    key: "max_message_bytes",
    kind: Kind::Count,
    default: "67108864",
    help: "The longest message that is read from any source, or written to a file.",
};

pub const MAX_DEPTH: usize = 100;
/// No database allows more: this is MySQL's limit, and Oracle's.
pub const MAX_COLUMNS: usize = 4096;
/// Each makes a target redefine the whole table, so the work grows with the square of their number.
const MAX_GROWTHS: usize = 1000;
const MAX_TABLES: usize = 100_000;
/// The child tables of a record that no copybook describes. Each of its changes may concern them all.
const MAX_ARRAYS: usize = 1000;
/// In all the arrays of one image.
const MAX_OCCURRENCES: usize = 1_000_000;
/// Of the rows that one image becomes. Each repeats its record's key.
const MAX_RECORD_MEBIBYTES: usize = 256;

/// `count` includes the column that is about to be added.
pub fn check_columns(count: usize) -> Result<()> {
    if count <= MAX_COLUMNS {
        return Ok(());
    }
    Err(Error::new(format!("the table has more than {MAX_COLUMNS} columns"))
        .fix("check its producer, which may be writing values as the names of columns"))
}

/// `count` is how many messages have added columns to one table.
pub fn check_growths(count: usize) -> Result<()> {
    if count <= MAX_GROWTHS {
        return Ok(());
    }
    Err(Error::new(format!("more than {MAX_GROWTHS} messages have each brought new columns"))
        .fix("check the producer, or name all of the table's columns in --schema"))
}

/// `count` includes the table that is about to be added.
pub fn check_tables(count: usize) -> Result<()> {
    if count <= MAX_TABLES {
        return Ok(());
    }
    Err(Error::new(format!("the feed has more than {MAX_TABLES} tables"))
        .fix("check its producer, or read its topics with several pipelines"))
}

/// `count` includes the array that is about to be added.
pub fn check_arrays(count: usize) -> Result<()> {
    if count <= MAX_ARRAYS {
        return Ok(());
    }
    Err(Error::new(format!("its records have more than {MAX_ARRAYS} different arrays"))
        .fix("check its producer, which may be writing values as names, or use --nested json"))
}

pub fn check_occurrences(count: usize) -> Result<()> {
    if count <= MAX_OCCURRENCES {
        return Ok(());
    }
    Err(Error::new(format!("the record's arrays have more than {MAX_OCCURRENCES} occurrences"))
        .fix("have the producer send them as records of their own"))
}

pub fn check_record_bytes(bytes: usize) -> Result<()> {
    if bytes <= MAX_RECORD_MEBIBYTES << 20 {
        return Ok(());
    }
    Err(Error::new(format!("the record's rows take more than {MAX_RECORD_MEBIBYTES} MiB"))
        .fix("have the producer send its occurrences as records of their own"))
}

pub fn check_size(bytes: usize, limit: usize) -> Result<()> {
    if bytes <= limit {
        return Ok(());
    }
    Err(Error::new(format!("the message is longer than the limit of {limit} bytes"))
        .fix("if it is sound, raise --max-message-bytes"))
}

pub fn check_depth(depth: usize) -> Result<()> {
    if depth <= MAX_DEPTH {
        return Ok(());
    }
    Err(Error::new(format!("the message is nested more than {MAX_DEPTH} levels deep"))
        .fix("check its producer: no format needs so many"))
}

pub fn check_json_depth(json: &[u8]) -> Result<()> {
    // Few messages have so many brackets at all, and counting them is far quicker.
    match memchr::memchr2_iter(b'{', b'[', json).nth(MAX_DEPTH) {
        Some(_) => check_depth(super::json_extent::depth(json)),
        None => Ok(()),
    }
}
