//! Writes one column's value as a member of an image.

use afterimage_model::{Column, Result, Type};

use crate::json::{self, push_string_in_xml};
use crate::unisys::hex;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Numbers {
    Quoted,
    Bare,
}

pub struct ColumnEncoder {
    /// `"name":`
    label: String,
    spelling: Spelling,
    pub is_key: bool,
}

enum Spelling {
    Text,
    Number,
    Boolean,
    /// A time or timestamp, whose fraction is padded with these zeros.
    Clock(&'static str),
    RawHex,
}

impl ColumnEncoder {
    pub fn new(column: &Column, is_key: bool, is_raw: bool) -> Self {
        let mut label = String::new();
        push_string_in_xml(&mut label, &column.name);
        label.push(':');
        let spelling = match column.ty {
            _ if is_raw => Spelling::RawHex,
            Type::Boolean => Spelling::Boolean,
            Type::Time(_) => Spelling::Clock(".0000000"),
            Type::Timestamp(_) | Type::TimestampTz(_) => Spelling::Clock(".000000"),
            ty if ty.is_number() => Spelling::Number,
            _ => Spelling::Text,
        };
        Self { label, spelling, is_key }
    }

    #[inline]
    pub fn write(&self, out: &mut String, value: Option<&str>, numbers: Numbers) -> Result<()> {
        out.push_str(&self.label);
        match (value, &self.spelling) {
            (None, _) => out.push_str("null"),
            (Some(word @ ("true" | "false")), Spelling::Boolean) => out.push_str(word),
            (Some(digits), Spelling::Number)
                if numbers == Numbers::Bare && json::is_number(digits) =>
            {
                out.push_str(digits);
            }
            (Some(text), Spelling::Clock(zeros)) => push_clock(out, text, zeros),
            (Some(text), Spelling::RawHex) if !text.is_empty() => {
                json::push_characters_in_xml(out, hex::to_raw(text)?);
            }
            (Some(text), _) => push_string_in_xml(out, text),
        }
        Ok(())
    }
}

/// A zone or an era may follow the seconds, and `infinity` has none.
fn push_clock(out: &mut String, text: &str, zeros: &str) {
    let seconds_end =
        text.bytes().position(|byte| byte == b':').map(|colon| colon + ":mm:ss".len());
    let Some((seconds, rest)) = seconds_end.and_then(|end| text.split_at_checked(end)) else {
        return push_string_in_xml(out, text);
    };
    let fraction = rest.bytes().take_while(|byte| matches!(byte, b'.' | b'0'..=b'9')).count();
    out.push('"');
    out.push_str(&text[..seconds.len() + fraction]);
    out.push_str(zeros.get(fraction..).unwrap_or_default());
    out.push_str(&rest[fraction..]);
    out.push('"');
}
