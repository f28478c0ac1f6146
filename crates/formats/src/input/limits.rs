//! How large and how deep a message may be.

use afterimage_model::{Error, Result};
use afterimage_settings::{Kind, Setting};

pub const MAX_MESSAGE_BYTES: Setting = Setting {
    key: "max_message_bytes",
    kind: Kind::Count,
    default: "67108864",
    help: "The longest message that is read from any source, or written to a file.",
};

const MAX_DEPTH: usize = 100;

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
