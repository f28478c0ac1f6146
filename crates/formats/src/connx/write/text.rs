//! Names and values, escaped for an attribute or an element.

use afterimage_model::{Error, Result};

use crate::connx::settings::Illegal;

#[derive(Clone, Copy, PartialEq)]
pub enum Within {
    Attribute,
    /// A quoted SQL string or name in an element, whose quote is doubled.
    Sql(char),
}

/// Appends `text` on one line, such that a parser's treatment of white space leaves it alone.
pub fn push(out: &mut String, text: &str, within: Within, illegal: Illegal) -> Result<()> {
    let mut copied = 0;
    for (offset, character) in text.char_indices() {
        let escaped = match character {
            '&' => "&amp;",
            '<' => "&lt;",
            '>' => "&gt;",
            '"' if within == Within::Attribute => "&quot;",
            '"' if within == Within::Sql('"') => "\"\"",
            '\'' if within == Within::Sql('\'') => "''",
            '\t' => "&#9;",
            '\n' => "&#10;",
            '\r' => "&#13;",
            ..' ' | '\u{fffe}' | '\u{ffff}' if illegal == Illegal::Replace => "\u{fffd}",
            ..' ' | '\u{fffe}' | '\u{ffff}' => {
                return Err(Error::rejected(format!(
                    "XML cannot carry U+{:04X}",
                    u32::from(character)
                )));
            }
            _ => continue,
        };
        out.extend([&text[copied..offset], escaped]);
        copied = offset + character.len_utf8();
    }
    out.push_str(&text[copied..]);
    Ok(())
}
