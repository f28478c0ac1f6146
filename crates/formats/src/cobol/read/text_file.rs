//! Signs that an editor or another program has saved a file of records as text of its own kind.

use afterimage_model::Error;

use crate::cobol::records::RecordFormat;
use crate::cobol::settings::{CODE_PAGE, Records};

/// Fewer pairs of bytes that are valid in UTF-8 may be EBCDIC's letters or a number's digits.
const CONVINCING_CHARACTERS: usize = 4;

/// A field is counted in bytes, so a character that takes several moves all the fields after it.
pub fn unicode(sample: &[u8], is_plain_text: bool) -> Option<Error> {
    let encoding = match sample {
        [0xFF, 0xFE, 1..=0xFF, 0, 1..=0xFF, 0, ..] | [0xFE, 0xFF, 0, 1..=0xFF, 0, 1..=0xFF, ..] => {
            "UTF-16"
        }
        _ if is_utf8(sample, is_plain_text) => "UTF-8",
        _ => return None,
    };
    let looks = format!("it looks as if it was saved as {encoding}");
    Some(Error::new(format!("{looks}, in which a character may take several bytes")).fix(format!(
        "transfer it again in binary; or, if it is only text, convert it with iconv -f {encoding} \
         -t LATIN1 and set {}=latin1",
        CODE_PAGE.key
    )))
}

fn is_utf8(sample: &[u8], is_plain_text: bool) -> bool {
    let valid = sample.utf8_chunks().next().map_or("", |chunk| chunk.valid());
    // The sample may end within a character.
    let is_valid = str::from_utf8(sample).err().is_none_or(|it| it.error_len().is_none());
    let wide = valid.trim_start_matches('\u{FEFF}').chars().filter(|it| !it.is_ascii()).count();
    is_valid && wide >= if is_plain_text { 1 } else { CONVINCING_CHARACTERS }
}

pub fn bare_carriage_returns(sample: &[u8], format: RecordFormat) -> Option<Error> {
    let has_them = format.kind == Records::Lines
        && format.pads_lines
        && !sample.iter().any(|it| format.line_ends().contains(it))
        && sample.split_last().is_some_and(|(_, rest)| rest.contains(&b'\r'));
    has_them.then(|| {
        Error::new("it looks as if its lines end with a carriage return alone")
            .fix("save it with LF or CR LF at the end of each line")
    })
}

/// What a file's last bytes are, if they are what an editor or DOS puts at the end of a text.
pub fn ending(bytes: &[u8]) -> Option<&'static str> {
    match bytes {
        b"\n" | b"\r\n" | b"\x15" | b"\x25" => Some("a line end"),
        b"\x1A" | b"\n\x1A" | b"\r\n\x1A" => Some("a Ctrl-Z"),
        _ => None,
    }
}
