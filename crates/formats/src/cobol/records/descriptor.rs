//! The four bytes that give the length of a record (an RDW) or of a block (a BDW).

use crate::cobol::settings::Rdw;

pub const WORD_BYTES: usize = 4;
/// The longest block that needs no extended BDW.
const PLAIN_BLOCK_BYTES: usize = 32_760;
const EXTENDED: u32 = 1 << 31;

type Word = [u8; WORD_BYTES];

/// Which part of a record follows an RDW. Only spanned records have any but `Whole`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Segment {
    Whole,
    First,
    Last,
    Middle,
}

impl Rdw {
    pub const ALL: [Self; 4] = [Self::Big, Self::BigExclusive, Self::Little, Self::LittleExclusive];

    /// The bytes of the word that its length counts.
    fn own_bytes(self) -> usize {
        if matches!(self, Self::Big | Self::Little) { WORD_BYTES } else { 0 }
    }

    fn is_big(self) -> bool {
        matches!(self, Self::Big | Self::BigExclusive)
    }

    /// The length of the data after an RDW.
    pub fn read_record_word(self, word: Word) -> Option<(usize, Segment)> {
        const SEGMENTS: [Segment; 4] =
            [Segment::Whole, Segment::First, Segment::Last, Segment::Middle];
        let (length, segment) = match word {
            [high, low, code @ ..=3, 0] if self == Self::Big => {
                ([high, low], SEGMENTS[usize::from(code)])
            }
            [high, low, 0, 0] if self.is_big() => ([high, low], Segment::Whole),
            // Programs on other systems write the length as a plain 32-bit integer.
            [0, 0, high, low] if self == Self::BigExclusive => ([high, low], Segment::Whole),
            // Tools disagree on which half of the word holds a little-endian length.
            [0, 0, low, high] | [low, high, 0, 0] if !self.is_big() => {
                ([high, low], Segment::Whole)
            }
            _ => return None,
        };
        Some((usize::from(u16::from_be_bytes(length)).checked_sub(self.own_bytes())?, segment))
    }

    /// The length of the records after a BDW.
    pub fn read_block_word(self, word: Word) -> Option<usize> {
        let bits = u32::from_be_bytes(word);
        let length = match self.read_record_word(word) {
            _ if self.is_big() && bits & EXTENDED != 0 => {
                ((bits - EXTENDED) as usize).checked_sub(self.own_bytes())?
            }
            Some((length, Segment::Whole)) => length,
            _ => return None,
        };
        (length >= WORD_BYTES).then_some(length)
    }

    /// `None` if the word cannot count so many bytes.
    pub fn record_word(self, length: usize) -> Option<Word> {
        let [high, low] = u16::try_from(length + self.own_bytes()).ok()?.to_be_bytes();
        Some(if self.is_big() { [high, low, 0, 0] } else { [0, 0, low, high] })
    }

    pub fn block_word(self, length: usize) -> Option<Word> {
        if self.is_big() && length + WORD_BYTES > PLAIN_BLOCK_BYTES {
            let length =
                u32::try_from(length + self.own_bytes()).ok().filter(|&it| it < EXTENDED)?;
            return Some((EXTENDED | length).to_be_bytes());
        }
        self.record_word(length)
    }
}
