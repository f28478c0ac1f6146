//! A row is one buffer with offsets, so building one allocates twice however wide it is.

use std::fmt;
use std::ops::Range;

use xxhash_rust::xxh3::xxh3_64_with_seed;

/// One column of one row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cell<'a> {
    /// Not sent: an update leaves the column alone, and an insert takes its default.
    Absent,
    Null,
    /// A value, in its [`Type`](crate::Type)'s canonical spelling. Empty text is a value.
    Value(&'a str),
}

impl<'a> Cell<'a> {
    #[inline]
    pub fn is_absent(self) -> bool {
        matches!(self, Cell::Absent)
    }

    /// This cell, or `other` where this one is absent.
    #[must_use]
    pub fn or(self, other: Self) -> Self {
        if self.is_absent() { other } else { self }
    }

    #[inline]
    pub fn value(self) -> Option<&'a str> {
        match self {
            Cell::Value(text) => Some(text),
            Cell::Absent | Cell::Null => None,
        }
    }
}

impl<'a> From<Option<&'a str>> for Cell<'a> {
    fn from(value: Option<&'a str>) -> Self {
        value.map_or(Cell::Null, Cell::Value)
    }
}

/// Cells in the order of their table's columns. Those past the last one pushed are absent, so a
/// row stays valid when its table gains a column, and an empty row stands for "no image".
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Row {
    text: String,
    /// Where each cell ends in `text`, shifted left to make room for its state.
    ends: Vec<u64>,
}

const STATE_BITS: u32 = 2;
const STATE_MASK: u64 = (1 << STATE_BITS) - 1;
const VALUE: u64 = 0;
const NULL: u64 = 1;
const ABSENT: u64 = 2;

impl Row {
    pub fn with_capacity(cells: usize, text_bytes: usize) -> Self {
        Self { text: String::with_capacity(text_bytes), ends: Vec::with_capacity(cells) }
    }

    #[inline(always)]
    pub fn push(&mut self, cell: Cell<'_>) {
        match cell {
            Cell::Absent => self.end_cell(ABSENT),
            Cell::Null => self.end_cell(NULL),
            Cell::Value(text) => self.push_with(|buffer| buffer.push_str(text)),
        }
    }

    /// Adds a value that `write` appends to the buffer, for values that need respelling.
    #[inline]
    pub fn push_with<T>(&mut self, write: impl FnOnce(&mut String) -> T) -> T {
        let outcome = write(&mut self.text);
        self.end_cell(VALUE);
        outcome
    }

    /// A copy with exactly `width` cells, and room for so many more cells and bytes.
    pub fn widened(&self, width: usize, (cells, bytes): (usize, usize)) -> Self {
        let mut wide = Self::with_capacity(width + cells, self.text.len() + bytes);
        wide.ends.extend(self.ends.iter().take(width));
        let end = wide.ends.last().map_or(0, |end| (end >> STATE_BITS) as usize);
        wide.text.push_str(&self.text[..end]);
        (self.ends.len()..width).for_each(|_| wide.end_cell(ABSENT));
        wide
    }

    /// Replaces one cell, and moves those after it.
    pub fn set(&mut self, column: usize, cell: Cell<'_>) {
        while self.ends.len() <= column {
            self.end_cell(ABSENT);
        }
        let (old, text) = (self.span(column), cell.value().unwrap_or_default());
        if text.len() != old.len() {
            let (gained, lost) =
                ((text.len() as u64) << STATE_BITS, (old.len() as u64) << STATE_BITS);
            self.ends[column..].iter_mut().for_each(|end| *end = *end + gained - lost);
        }
        self.text.replace_range(old, text);
        self.ends[column] = self.ends[column] & !STATE_MASK
            | match cell {
                Cell::Absent => ABSENT,
                Cell::Null => NULL,
                Cell::Value(_) => VALUE,
            };
    }

    #[inline]
    fn span(&self, column: usize) -> Range<usize> {
        let start = if column == 0 { 0 } else { self.ends[column - 1] >> STATE_BITS };
        start as usize..(self.ends[column] >> STATE_BITS) as usize
    }

    #[inline]
    fn end_cell(&mut self, state: u64) {
        self.ends.push((self.text.len() as u64) << STATE_BITS | state);
    }

    #[inline]
    pub fn get(&self, column: usize) -> Cell<'_> {
        let Some(&end) = self.ends.get(column) else { return Cell::Absent };
        match end & STATE_MASK {
            NULL => Cell::Null,
            ABSENT => Cell::Absent,
            _ => Cell::Value(&self.text[self.span(column)]),
        }
    }

    /// The cells that were pushed, absent ones too.
    pub fn cells(&self) -> impl ExactSizeIterator<Item = Cell<'_>> {
        (0..self.ends.len()).map(|column| self.get(column))
    }

    /// Whether every cell is absent.
    pub fn is_empty(&self) -> bool {
        self.cells().all(Cell::is_absent)
    }

    /// All values run together, to test them for a character in one pass.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// A hash of the cells, which goes on from that of earlier rows. Checkpoints hold these, so the
    /// function is fixed.
    pub fn hash_after(&self, earlier: u64) -> u64 {
        const ODD: u64 = 0x9E37_79B9_7F4A_7C15;
        let mix = |hash: u64, end: &u64| (hash ^ end).wrapping_mul(ODD).rotate_left(29);
        xxh3_64_with_seed(self.text.as_bytes(), self.ends.iter().fold(earlier, mix))
    }

    pub fn heap_bytes(&self) -> usize {
        self.text.capacity() + self.ends.capacity() * size_of::<u64>()
    }
}

impl<'a> FromIterator<Cell<'a>> for Row {
    fn from_iter<I: IntoIterator<Item = Cell<'a>>>(cells: I) -> Self {
        let mut row = Row::default();
        cells.into_iter().for_each(|cell| row.push(cell));
        row
    }
}

impl fmt::Debug for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.cells()).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn absent_null_and_empty_text_stay_apart() {
        let cells = [Cell::Value("é"), Cell::Absent, Cell::Value(""), Cell::Null, Cell::Value("z")];
        let row = Row::from_iter(cells);
        assert_eq!(row.cells().collect::<Vec<_>>(), cells);
        assert_eq!(row.get(5), Cell::Absent);
        assert!(!row.is_empty());
        assert!(Row::from_iter([Cell::Absent]).is_empty());
    }

    #[test]
    fn setting_a_cell_leaves_the_others_alone() {
        let start = [Cell::Value("é"), Cell::Null, Cell::Value("long"), Cell::Absent];
        for new in [Cell::Absent, Cell::Null, Cell::Value(""), Cell::Value("über")] {
            for column in 0..start.len() {
                let (mut row, mut expected) = (Row::from_iter(start.into_iter().take(3)), start);
                row.set(column, new);
                expected[column] = new;
                assert_eq!([0, 1, 2, 3].map(|at| row.get(at)), expected);
            }
        }
    }
}
