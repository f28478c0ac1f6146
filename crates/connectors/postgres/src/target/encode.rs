//! Parameters in the three forms that the server reads: alone, in `COPY` rows and in arrays.

use std::borrow::Cow;

use afterimage_sql::Parameter;

#[inline(always)]
pub(super) fn text<'a>(parameter: &'a Parameter) -> Option<Cow<'a, str>> {
    Some(match parameter {
        Parameter::Null => return None,
        Parameter::Text(text) => Cow::Borrowed(text.as_ref()),
        Parameter::Hex(hex) => format!("\\x{hex}").into(),
        Parameter::Integer(number) => number.to_string().into(),
        Parameter::Real(number) => number.to_string().into(),
    })
}

/// Few rows need an escape, and one test of the whole line is far faster than one of each value.
pub(super) fn copy_row(row: &[Parameter], out: &mut String) {
    let start = out.len();
    let marks = write_line(row, out, |text, out| out.push_str(text));
    // Counting in bytes, a part at a time, lets the compiler test many at once.
    let count = |part: &[u8]| part.iter().map(|&it| u8::from(it < b' ' || it == b'\\')).sum::<u8>();
    let found = out.as_bytes()[start..].chunks(224).map(|part| usize::from(count(part)));
    if found.sum::<usize>() != marks {
        out.truncate(start);
        write_line(row, out, |text, out| {
            escape(text, out, |byte| match byte {
                b'\\' => Some("\\\\"),
                b'\t' => Some("\\t"),
                b'\n' => Some("\\n"),
                b'\r' => Some("\\r"),
                _ => None,
            })
        });
    }
}

/// Returns how many controls and backslashes it wrote that are no part of a value.
#[inline]
fn write_line(row: &[Parameter], out: &mut String, write: impl Fn(&str, &mut String)) -> usize {
    let mut marks = row.len();
    for parameter in row {
        match text(parameter) {
            Some(text) => write(&text, out),
            None => {
                out.push_str("\\N");
                marks += 1;
            }
        }
        out.push('\t');
    }
    out.pop();
    out.push('\n');
    marks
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_is_escaped_wherever_its_one_odd_character_lies() {
        for (odd, escaped) in [("\t", "\\t"), ("\n", "\\n"), ("\\N", "\\\\N"), ("\u{1}", "\u{1}")] {
            for length in [0, 223, 224, 1000] {
                let (plain, mut out) = ("é".repeat(length), "before\n".to_owned());
                let text = Parameter::Text(format!("{plain}{odd}").into());
                copy_row(&[Parameter::Null, text, Parameter::Integer(7)], &mut out);
                assert_eq!(out, format!("before\n\\N\t{plain}{escaped}\t7\n"));
            }
        }
    }
}
