//! Character sets of one byte for each character.

mod tables;

use afterimage_model::{Error, Result};

use super::settings::CODE_PAGE;

/// Stands in [`CodePage::ascii`] for any other character.
const NOT_ASCII: u8 = 0x80;

pub struct CodePage {
    /// As `cobol.code_page` takes it.
    pub name: String,
    pub is_ebcdic: bool,
    characters: [Option<char>; 256],
    ascii: [u8; 256],
    /// The byte of each character up to U+00FF.
    latin_bytes: [Option<u8>; 256],
}

impl CodePage {
    /// `name` may be spelled as `37`, `cp037` or `IBM-037`.
    pub fn named(name: &str) -> Result<Self> {
        let plain = name.to_ascii_lowercase().replace(['-', '_', ' '], "");
        let prefixes = ["ebcdic", "ibm", "ccsid", "cp"];
        let bare = prefixes.iter().fold(&*plain, |rest, it| rest.strip_prefix(it).unwrap_or(rest));
        let first = |last: u8| (0..=last).map(char::from);
        let number = match bare {
            "ascii" | "usascii" => return Ok(Self::new("ascii".into(), false, first(0x7F))),
            "latin1" | "iso88591" | "819" => {
                return Ok(Self::new("latin1".into(), false, first(0xFF)));
            }
            _ if plain == "ebcdic" => Some(37),
            _ => bare.parse().ok(),
        };
        let Some((number, page)) = tables::PAGES.iter().find(|it| Some(it.0) == number) else {
            let known = Vec::from_iter(tables::PAGES.iter().map(|it| format!("{:03}", it.0)));
            return Err(Error::usage(format!("{} cannot be {name:?}", CODE_PAGE.key))
                .fix(format!("use one of {}, ascii, latin1", known.join(", "))));
        };
        Ok(Self::new(format!("{number:03}"), true, tables::CONTROLS.chars().chain(page.chars())))
    }

    fn new(name: String, is_ebcdic: bool, characters: impl Iterator<Item = char>) -> Self {
        let mut page = Self {
            name,
            is_ebcdic,
            characters: [None; 256],
            ascii: [NOT_ASCII; 256],
            latin_bytes: [None; 256],
        };
        let defined =
            (0..=u8::MAX).zip(characters).filter(|it| it.1 != char::REPLACEMENT_CHARACTER);
        for (byte, character) in defined {
            page.characters[usize::from(byte)] = Some(character);
            if let Ok(latin) = u8::try_from(character) {
                page.latin_bytes[usize::from(latin)] = Some(byte);
                page.ascii[usize::from(byte)] = latin.min(NOT_ASCII);
            }
        }
        page
    }

    #[inline]
    pub fn space(&self) -> u8 {
        if self.is_ebcdic { 0x40 } else { b' ' }
    }

    /// Whether the bytes are only spaces and low-values.
    pub fn is_blank(&self, bytes: &[u8]) -> bool {
        bytes.iter().all(|&byte| byte == 0 || byte == self.space())
    }

    pub fn character(&self, byte: u8) -> Option<char> {
        self.characters[usize::from(byte)]
    }

    pub fn byte(&self, character: char) -> Option<u8> {
        match u8::try_from(character) {
            Ok(latin) => self.latin_bytes[usize::from(latin)],
            Err(_) => (0..=u8::MAX).find(|&byte| self.character(byte) == Some(character)),
        }
    }

    /// Appends the bytes' text in UTF-8. Returns `None` if one of them is no character.
    #[inline]
    pub fn decode(&self, bytes: &[u8], text: &mut Vec<u8>) -> Option<()> {
        let (start, mut all_bits) = (text.len(), 0);
        text.extend(bytes.iter().map(|&byte| {
            let ascii = self.ascii[usize::from(byte)];
            all_bits |= ascii;
            ascii
        }));
        if all_bits < NOT_ASCII {
            return Some(());
        }
        text.truncate(start);
        for &byte in bytes {
            match self.ascii[usize::from(byte)] {
                NOT_ASCII => text.extend(self.character(byte)?.encode_utf8(&mut [0; 4]).bytes()),
                ascii => text.push(ascii),
            }
        }
        Some(())
    }

    /// The bytes' text, for a message.
    pub fn show(&self, bytes: &[u8]) -> String {
        bytes.iter().map(|&it| self.character(it).unwrap_or(char::REPLACEMENT_CHARACTER)).collect()
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::process::{Command, Stdio};

    use super::*;

    /// Leaves out what it cannot convert.
    fn iconv(from: &str, to: &str, input: &[u8]) -> Vec<u8> {
        let mut command = Command::new("iconv");
        command.args(["-c", "-f", from, "-t", to]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.spawn().unwrap();
        child.stdin.take().unwrap().write_all(input).unwrap();
        child.wait_with_output().unwrap().stdout
    }

    #[test]
    fn iconv_agrees_on_every_byte_of_every_page_both_ways() {
        let ebcdic = tables::PAGES.iter().map(|(number, _)| format!("IBM{number:03}"));
        for name in ebcdic.chain(["ASCII".into(), "LATIN1".into()]) {
            let page = CodePage::named(&name).unwrap();
            let separator = iconv("UTF-8", &name, b"AND");
            let input = (0..=u8::MAX).flat_map(|byte| [&[byte], &*separator].concat());
            let output = String::from_utf8(iconv(&name, "UTF-8", &Vec::from_iter(input))).unwrap();
            let theirs = Vec::from_iter(output.split_terminator("AND").map(|it| it.chars().next()));
            let entry = String::from_iter(theirs[64..].iter().map(|it| it.unwrap_or('\u{FFFD}')));
            assert_eq!(page.characters[..], theirs, "{name} should be {entry:?}");

            let text = String::from_iter(theirs.into_iter().flatten());
            let bytes = Vec::from_iter(text.chars().map(|it| page.byte(it).unwrap()));
            assert_eq!(bytes, iconv("UTF-8", &name, text.as_bytes()), "{name}");
            let mut decoded = Vec::new();
            page.decode(&bytes, &mut decoded).unwrap();
            assert_eq!(decoded, text.as_bytes(), "{name}");
        }
    }

    #[test]
    fn a_page_has_its_usual_spellings() {
        for name in ["37", "037", "cp037", "IBM-037", "ibm037", "CCSID 37", "ebcdic"] {
            assert_eq!(CodePage::named(name).unwrap().name, "037");
        }
        assert!(CodePage::named("930").is_err());
    }
}
