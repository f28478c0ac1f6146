//! Gives records their descriptor words or line ends, and gathers them into blocks.

use afterimage_model::message::Route;
use afterimage_model::{Error, Result};
use afterimage_settings::Settings;

use crate::cobol::records::{RecordFormat, WORD_BYTES};
use crate::cobol::settings::{BLOCK_SIZE, RECORDS, Records};

pub struct Framing {
    format: RecordFormat,
    block_size: usize,
    /// The records that have not been taken, without their BDW.
    held: Vec<u8>,
    /// Where those go.
    pub route: Option<Route>,
}

impl Framing {
    pub fn new(format: RecordFormat, settings: &Settings) -> Self {
        // No BDW counts more.
        let longest =
            if format.rdw.block_word(1 << 16).is_some() { 1 << 30 } else { u16::MAX.into() };
        let block_size = settings.count(&BLOCK_SIZE).min(longest);
        Self { format, block_size, held: Vec::new(), route: None }
    }

    pub fn is_blocked(&self) -> bool {
        self.format.kind == Records::Blocked
    }

    /// Holds a record. It returns the block before it, if that has no room for it.
    pub fn add(&mut self, record: &[u8]) -> Result<Option<Vec<u8>>> {
        let record = record.get(self.format.described_bytes..).unwrap_or_default();
        let (length, mut full) = (record.len(), None);
        if self.format.has_descriptors() {
            let word = self.format.rdw.record_word(length).ok_or_else(|| {
                Error::rejected(format!("it has {length} bytes, which is more than an RDW counts"))
                    .fix(format!("set {}=fixed", RECORDS.key))
            })?;
            let needed = 2 * WORD_BYTES + length;
            if self.is_blocked() && needed > self.block_size {
                return Err(Error::rejected(format!("it needs a block of {needed} bytes")).fix(
                    format!("raise {}, since spanned records are not written", BLOCK_SIZE.key),
                ));
            }
            if self.is_blocked() && self.held.len() + needed > self.block_size {
                full = Some(self.take());
            }
            self.held.extend(word);
        }
        let ends = self.format.line_ends();
        let is_lines = self.format.kind == Records::Lines;
        if is_lines && (record.iter().any(|it| ends.contains(it)) || record.ends_with(b"\r")) {
            return Err(Error::rejected("one of its bytes would be read as the end of its line")
                .fix(format!("set {} to fixed or variable", RECORDS.key)));
        }
        self.held.extend(record);
        self.held.extend(is_lines.then_some(ends[0]));
        Ok(full)
    }

    /// What it holds, as it is written.
    pub fn take(&mut self) -> Vec<u8> {
        let held = std::mem::take(&mut self.held);
        match self.format.rdw.block_word(held.len()) {
            Some(word) if self.is_blocked() && !held.is_empty() => [&word[..], &held].concat(),
            _ => held,
        }
    }
}
