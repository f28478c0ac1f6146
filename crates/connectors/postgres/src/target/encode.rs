//! Parameters in the three forms that the server reads: alone, in `COPY` rows and in arrays.

use std::borrow::Cow;

use afterimage_sql::Parameter;

#[inline]
pub(super) fn text<'a>(parameter: &'a Parameter) -> Option<Cow<'a, str>> {
    Some(match parameter {
        Parameter::Null => return None,
        Parameter::Text(text) => Cow::Borrowed(text.as_ref()),
        Parameter::Hex(hex) => format!("\\x{hex}").into(),
        Parameter::Integer(number) => number.to_string().into(),
        Parameter::Real(number) => number.to_string().into(),
    })
}

pub(super) fn copy_row(row: &[Parameter], out: &mut String) {
    for parameter in row {
        match text(parameter) {
            None => out.push_str("\\N"),
            Some(text) => escape(&text, out, |byte| match byte {
                b'\\' => Some("\\\\"),
                b'\t' => Some("\\t"),
                b'\n' => Some("\\n"),
                b'\r' => Some("\\r"),
                _ => None,
            }),
        }
        out.push('\t');
    }
    out.pop();
    out.push('\n');
}

pub(super) fn array<'a>(elements: impl Iterator<Item = &'a Parameter<'a>>) -> String {
    let mut out = String::from("{");
    for (index, parameter) in elements.enumerate() {
        if index > 0 {
            out.push(',');
        }
        let Some(text) = text(parameter) else {
            out.push_str("NULL");
            continue;
        };
        out.push('"');
        escape(&text, &mut out, |byte| match byte {
            b'\\' => Some("\\\\"),
            b'"' => Some("\\\""),
            _ => None,
        });
        out.push('"');
    }
    out + "}"
}

/// `replacement` answers only for controls, `"` and `\`, so the text is cut between characters.
#[inline]
fn escape(text: &str, out: &mut String, replacement: impl Fn(u8) -> Option<&'static str>) {
    // With no early exit, the compiler tests many bytes at a time.
    if !text
        .bytes()
        .fold(false, |found, byte| found | (byte < b'#') & (byte != b' ') | (byte == b'\\'))
    {
        return out.push_str(text);
    }
    let mut copied = 0;
    for (index, byte) in text.bytes().enumerate() {
        if let Some(replacement) = replacement(byte) {
            out.push_str(&text[copied..index]);
            out.push_str(replacement);
            copied = index + 1;
        }
    }
    out.push_str(&text[copied..]);
}
