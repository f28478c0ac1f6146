//! Record formats: where each record of a file or a message starts and ends.

mod descriptor;
mod reader;

use afterimage_model::{Error, Result};
use afterimage_settings::Settings;

use super::layout::Layouts;
use super::settings::{RDW, RDW_IN_COPYBOOK, RECORD_LENGTH, RECORDS, Rdw, Records};
pub use descriptor::WORD_BYTES;
pub use reader::RecordStream;

/// As for a copybook's record.
const MAX_RECORD_BYTES: usize = 16 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct RecordFormat {
    pub kind: Records,
    pub rdw: Rdw,
    /// The bytes of the RDW that count as a part of the record: all or none.
    pub described_bytes: usize,
    /// Of a fixed record, and else the most that is expected.
    pub length: usize,
    pub is_ebcdic: bool,
    /// Whether a short line has only lost its trailing spaces. One with packed or binary fields may
    /// have been cut at a byte of theirs.
    pub pads_lines: bool,
}

impl RecordFormat {
    pub fn new(settings: &Settings, layouts: &Layouts) -> Result<Self> {
        let length = match settings.is_given(&RECORD_LENGTH) {
            true => settings.count(&RECORD_LENGTH),
            false => layouts.longest().max(1),
        };
        if length > MAX_RECORD_BYTES + layouts.name_length {
            return Err(Error::usage(format!("{} cannot be {length}", RECORD_LENGTH.key))
                .fix(format!("use at most {MAX_RECORD_BYTES}")));
        }
        let format = Self {
            kind: settings.choice(&RECORDS),
            rdw: settings.choice(&RDW),
            described_bytes: 0,
            length,
            is_ebcdic: layouts.platform.code_page.is_ebcdic,
            pads_lines: layouts.is_display(),
        };
        Ok(match format.has_descriptors() && settings.switch(&RDW_IN_COPYBOOK) {
            true => Self { described_bytes: WORD_BYTES, ..format },
            false => format,
        })
    }

    pub fn has_descriptors(&self) -> bool {
        matches!(self.kind, Records::Variable | Records::Blocked)
    }

    /// The bytes that end a line. The first is the one that is written.
    pub fn line_ends(&self) -> [u8; 2] {
        if self.is_ebcdic { [0x15, 0x25] } else { [b'\n'; 2] }
    }

    /// The settings that choose it.
    pub fn settings(&self) -> String {
        let kind = format!("{}={}", RECORDS.key, Records::NAMES[self.kind as usize]);
        match self.has_descriptors() {
            true => format!("{kind} and {}={}", RDW.key, Rdw::NAMES[self.rdw as usize]),
            false => kind,
        }
    }
}
