//! Remembers which columns hold values that MySQL compares as no target would.
//!
//! A dropped partition and a cascade remove rows that the log does not list, so the target must
//! find them by their values. It would find other rows than MySQL did where a collation takes `é`
//! for `e`, or where a date such as `2024-05-00` lies in an unexpected partition. Every value that
//! is sent passes through a [`CellWriter`](super::cells::CellWriter), which notes such values here.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde::{Deserialize, Serialize};

/// Whether all of it is printable ASCII. Some collations ignore control characters.
#[inline]
pub(super) fn is_plain(text: &str) -> bool {
    // With no early exit, the compiler tests many bytes at once.
    text.bytes().fold(true, |is_plain, byte| is_plain & matches!(byte, b' '..=b'~'))
}

/// Whether a column has held text that is not [plain](is_plain), or a date outside the calendar
/// other than `0000-00-00`. Its clones share the answer, so a load's readers give it to the table's
/// state, which is committed with their rows.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(from = "bool", into = "bool")]
pub(super) struct UnusualValues(Arc<AtomicBool>);

impl UnusualValues {
    pub fn note(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    #[inline]
    pub fn note_text(&self, text: &str) {
        if !self.were_seen() && !is_plain(text) {
            self.note();
        }
    }

    #[inline]
    pub fn were_seen(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    pub fn were_not_seen(&self) -> bool {
        !self.were_seen()
    }
}

/// Only clones are equal, so that a decoder is made again for a table that is described again.
impl PartialEq for UnusualValues {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl From<bool> for UnusualValues {
    fn from(were_seen: bool) -> Self {
        Self(Arc::new(were_seen.into()))
    }
}

impl From<UnusualValues> for bool {
    fn from(values: UnusualValues) -> Self {
        values.were_seen()
    }
}
