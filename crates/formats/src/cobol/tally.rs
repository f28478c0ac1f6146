//! Counts the values that are not carried exactly, and reports them.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::layout::Layouts;
use super::settings::{FLOATS, INVALID, NULL, OCCURS};

/// A number is that of a field.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Note {
    ReadAsNull(usize),
    Replaced(usize),
    LeftAligned(usize),
    Rounded(usize),
    Unnormalised(usize),
    NullWritten(usize),
    ShortRecord,
    DataPastEnd,
    LongRecord,
    SkippedWithParent,
}

/// What it has not reported yet, it reports when it is dropped.
pub struct Tally {
    layouts: Arc<Layouts>,
    /// The file that is read, for the start of each line.
    prefix: String,
    counts: BTreeMap<Note, Count>,
}

#[derive(Default)]
struct Count {
    all: u64,
    reported: u64,
}

impl Tally {
    pub fn new(layouts: &Arc<Layouts>, file: Option<&str>) -> Self {
        let prefix = file.map(|name| format!("{name}: ")).unwrap_or_default();
        Self { layouts: layouts.clone(), prefix, counts: BTreeMap::new() }
    }

    pub fn add(&mut self, note: Note) {
        self.counts.entry(note).or_default().all += 1;
    }

    /// Forgets its counts, and tells whether any was of an invalid value.
    pub fn discard(&mut self) -> bool {
        let counts = std::mem::take(&mut self.counts);
        counts.keys().any(|note| matches!(note, Note::ReadAsNull(_) | Note::Replaced(_)))
    }

    pub fn report(&mut self) {
        self.report_where(|count| count.all > count.reported);
    }

    /// For a feed, which has no end: reports the first of each, and each tenfold growth.
    pub fn report_growth(&mut self) {
        self.report_where(|count| count.all >= 10 * count.reported);
    }

    fn report_where(&mut self, is_due: impl Fn(&Count) -> bool) {
        for (note, count) in self.counts.iter_mut().filter(|(_, count)| is_due(count)) {
            count.reported = count.all;
            tracing::warn!(
                "{}{}",
                self.prefix,
                note.describe(count.all, &self.layouts.field_names)
            );
        }
    }
}

impl Drop for Tally {
    fn drop(&mut self) {
        self.report();
    }
}

impl Note {
    fn describe(self, count: u64, names: &[String]) -> String {
        let some = |noun: &str| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
        let (invalid, values) = (INVALID.key, some("invalid value"));
        match self {
            Self::ReadAsNull(it) => format!("{}: {invalid} read {values} as NULL", names[it]),
            Self::Replaced(it) => format!("{}: {invalid} replaced {values}", names[it]),
            Self::LeftAligned(it) => format!(
                "{}: read {} without the padding after the digits; {invalid}={}=stop refuses them",
                names[it],
                some("left-aligned number"),
                names[it]
            ),
            Self::Rounded(it) => format!(
                "{}: rounded {} to the 53 bits of a double precision",
                names[it],
                some("hexadecimal float")
            ),
            Self::Unnormalised(it) => format!(
                "{}: met {} that no hexadecimal float has; if the field holds IEEE floats, its \
                 other values are wrong too, so set {}=ieee",
                names[it],
                some("value"),
                FLOATS.key
            ),
            Self::NullWritten(it) => format!(
                "{}: filled in {}, which a record cannot hold; {} says how",
                names[it],
                some("NULL"),
                NULL.key
            ),
            Self::ShortRecord => {
                format!("{} ended before the last field, and the rest is NULL", some("record"))
            }
            Self::LongRecord => format!(
                "{} had data after the last field, which is left out; check the layout and the \
                 counts of arrays",
                some("record")
            ),
            Self::SkippedWithParent => {
                format!("left out {} with an ancestor that SKIP WHEN leaves out", some("record"))
            }
            Self::DataPastEnd => format!(
                "{} had data after the last field; if arrays keep room for every occurrence, set \
                 {}=padded",
                some("record"),
                OCCURS.key
            ),
        }
    }
}
