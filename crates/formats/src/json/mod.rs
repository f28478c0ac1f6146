//! Rows as flat JSON objects. A number keeps its digits, and never passes through a float.

mod read;
mod write;

pub use read::{
    Members, Text, escape_raw_controls, for_each_member, members, members_of_bytes, string,
    try_each_item, try_each_member,
};
pub use write::{is_number, push_characters_in_xml, push_string, push_string_in_xml};
