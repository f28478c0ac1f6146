//! Orders messages that a producer sent to different partitions within one millisecond.
//!
//! Every message of such a topic comes here before it is decoded, so the number is searched for and
//! nothing is parsed. A wrong one can only misplace a message among those with the same timestamp.

use memchr::memmem;

/// Unisys's header lies within this many bytes of the start.
const HEADER_BYTES: usize = 1024;
/// Debezium's own time lies within this many bytes of the end.
const TRAILER_BYTES: usize = 512;
/// Changes are numbered apart from the load that they follow.
const AFTER_LOADS: u64 = 1 << 63;
const PART_BITS: u32 = 20;

/// The producer's own number for the message, or 0 if it gives none.
pub fn tie_break(body: &[u8]) -> u64 {
    let header = &body[..body.len().min(HEADER_BYTES)];
    if let Some(batch) = number_after(header, b"<BatchId>") {
        let is_change = number_after(header, b"<ThreadId>") == Some(0);
        let number = (batch << PART_BITS | part_number(header).unwrap_or(0)) & !AFTER_LOADS;
        return if is_change { number | AFTER_LOADS } else { number };
    }
    let trailer = &body[body.len().saturating_sub(TRAILER_BYTES)..];
    number_after(trailer, b"\"ts_ns\":").unwrap_or(0)
}

/// The last number in the message's id, such as `7-0-2`.
fn part_number(header: &[u8]) -> Option<u64> {
    let id = &header[..memmem::find(header, b"</MessageUniqueId>")?];
    number_after(id, b"-").filter(|number| *number < 1 << PART_BITS)
}

fn number_after(text: &[u8], label: &[u8]) -> Option<u64> {
    let rest = text[memmem::rfind(text, label)? + label.len()..].trim_ascii_start();
    let digits = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
    str::from_utf8(&rest[..digits]).ok()?.parse().ok()
}
