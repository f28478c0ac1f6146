//! Text in any of the server's character sets, as UTF-8.
//!
//! The server is asked what each character means, once. A library's tables would differ from its
//! own here and there, and lack some of its sets.

use std::collections::{BTreeSet, HashMap};

use afterimage_model::{Error, Result, push_hex};

use crate::connection::{Connection, Flavor};
use crate::quote::identifier;

const CHARACTERS_AT_A_TIME: usize = 200;

#[derive(Default)]
pub(super) struct Charsets {
    by_collation: HashMap<u64, String>,
    learned: Vec<Learned>,
}

#[derive(Clone, Copy)]
pub(super) enum Charset {
    Utf8,
    Utf16(fn([u8; 2]) -> u16),
    Utf32,
    Learned(usize),
}

/// Whether all of some bytes had a meaning in their character set.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Decoded {
    Exactly,
    /// U+FFFD stands for those that had none.
    WithReplacements,
}

/// A character set whose characters are looked up on the server as they are met.
struct Learned {
    name: String,
    /// The length of the character that some bytes start with.
    length: fn(&[u8]) -> usize,
    single: [Option<char>; 256],
    longer: HashMap<Box<[u8]>, char>,
}

impl Charsets {
    pub fn name_of(&mut self, sql: &mut Connection, collation: u64) -> Result<String> {
        if let Some(name) = self.by_collation.get(&collation) {
            return Ok(name.clone());
        }
        let find = |view| {
            format!(
                "SELECT character_set_name FROM information_schema.{view} WHERE id = {collation}"
            )
        };
        let mut rows = sql.rows(&find("collations"))?;
        if rows.is_empty() && sql.flavor == Flavor::MariaDb {
            rows = sql.rows(&find("collation_character_set_applicability"))?;
        }
        let row = rows
            .first()
            .ok_or_else(|| Error::new(format!("the server has no collation {collation}")))?;
        Ok(self.by_collation.entry(collation).or_insert(row.text(0).to_owned()).clone())
    }

    pub fn named(&mut self, name: &str) -> Charset {
        match name {
            "utf8" | "utf8mb3" | "utf8mb4" | "binary" => Charset::Utf8,
            "ucs2" | "utf16" => Charset::Utf16(u16::from_be_bytes),
            "utf16le" => Charset::Utf16(u16::from_le_bytes),
            "utf32" => Charset::Utf32,
            _ => Charset::Learned(
                self.learned.iter().position(|set| set.name == name).unwrap_or_else(|| {
                    self.learned.push(Learned::new(name));
                    self.learned.len() - 1
                }),
            ),
        }
    }

    /// Appends `bytes` to `text`. It connects only to ask about a character that is new to it.
    #[inline]
    pub fn decode<'a>(
        &mut self,
        connect: impl FnOnce() -> Result<&'a mut Connection>,
        charset: Charset,
        bytes: &[u8],
        text: &mut String,
    ) -> Result<Decoded> {
        let is_exact = match charset {
            Charset::Utf8 => {
                let decoded = String::from_utf8_lossy(bytes);
                text.push_str(&decoded);
                matches!(decoded, std::borrow::Cow::Borrowed(_))
            }
            Charset::Utf16(unit) => {
                let units = bytes.as_chunks().0.iter().copied().map(unit);
                push_all(text, char::decode_utf16(units).map(Result::ok))
            }
            Charset::Utf32 => push_all(
                text,
                bytes.as_chunks().0.iter().map(|&unit| char::from_u32(u32::from_be_bytes(unit))),
            ),
            Charset::Learned(index) => {
                let (set, start) = (&mut self.learned[index], text.len());
                set.decode(bytes, text) || {
                    text.truncate(start);
                    set.learn(connect()?, bytes)?;
                    set.decode(bytes, text)
                }
            }
        };
        Ok(if is_exact { Decoded::Exactly } else { Decoded::WithReplacements })
    }
}

fn push_all(text: &mut String, characters: impl Iterator<Item = Option<char>>) -> bool {
    characters.fold(true, |is_whole, character| {
        text.push(character.unwrap_or(char::REPLACEMENT_CHARACTER));
        is_whole && character.is_some()
    })
}

impl Learned {
    fn new(name: &str) -> Self {
        let length: fn(&[u8]) -> usize = match name {
            "big5" | "euckr" | "gb2312" | "gbk" | "gb18030" => |bytes| match bytes {
                [0x81..=0xff, b'0'..=b'9', ..] => 4,
                [0x81..=0xff, ..] => 2,
                _ => 1,
            },
            "cp932" | "sjis" => {
                |bytes| 1 + usize::from(matches!(bytes, [0x81..=0x9f | 0xe0..=0xfc, ..]))
            }
            "eucjpms" | "ujis" => |bytes| match bytes {
                [0x8f, ..] => 3,
                [0x8e..=0xff, ..] => 2,
                _ => 1,
            },
            _ => |_| 1,
        };
        Self { name: name.to_owned(), length, single: [None; 256], longer: HashMap::new() }
    }

    fn characters<'b>(&self, mut bytes: &'b [u8]) -> impl Iterator<Item = &'b [u8]> + use<'b> {
        let length = self.length;
        std::iter::from_fn(move || bytes.split_off(..length(bytes).min(bytes.len().max(1))))
    }

    fn meaning(&self, character: &[u8]) -> Option<char> {
        match character {
            [byte] => self.single[usize::from(*byte)],
            _ => self.longer.get(character).copied(),
        }
    }

    fn decode(&self, bytes: &[u8], text: &mut String) -> bool {
        push_all(text, self.characters(bytes).map(|character| self.meaning(character)))
    }

    fn learn(&mut self, sql: &mut Connection, bytes: &[u8]) -> Result<()> {
        let unknown: BTreeSet<_> =
            self.characters(bytes).filter(|c| self.meaning(c).is_none()).collect();
        for characters in Vec::from_iter(unknown).chunks(CHARACTERS_AT_A_TIME) {
            let convert = |character: &&[u8]| {
                let mut hex = String::new();
                push_hex(&mut hex, character);
                format!("CONVERT(CONVERT(X'{hex}' USING {}) USING utf8mb4)", identifier(&self.name))
            };
            let columns: Vec<_> = characters.iter().map(convert).collect();
            let answer = sql.row(&format!("SELECT {}", columns.join(", ")))?;
            for (column, &character) in characters.iter().enumerate() {
                // The server answers with a question mark for a character that Unicode lacks.
                match (character, answer.text(column).parse::<char>()) {
                    (_, Ok('?')) if character != b"?" => {}
                    ([byte], meaning) => self.single[usize::from(*byte)] = meaning.ok(),
                    (_, meaning) => {
                        self.longer.extend(meaning.map(|meaning| (character.into(), meaning)))
                    }
                }
            }
        }
        Ok(())
    }
}
