//! Tells the first and last rows of a load, for a target that asks where each change lies.

use afterimage_model::Result;
use afterimage_model::place::{LoadRank, LogPlace, SourcePlace};

use super::scan::Scan;
use crate::RangeReader;

pub(super) struct Ranking {
    snapshot: Option<LogPlace>,
    /// The position of the last scan that has rows.
    last_scan: usize,
    is_last_scan: bool,
    is_load_begun: bool,
    is_table_begun: bool,
}

impl Ranking {
    /// It also keeps the scans from ending in an empty range, which would hide their last rows.
    pub fn new<T>(
        snapshot: Option<LogPlace>,
        reader: &mut dyn RangeReader<T>,
        scans: &mut [Scan<T>],
    ) -> Result<Self> {
        scans.iter_mut().for_each(|scan| scan.ends_in_rows = true);
        let mut last_scan = scans.len().saturating_sub(1);
        while last_scan > 0 && !reader.has_rows(&scans[last_scan].table)? {
            last_scan -= 1;
        }
        Ok(Self {
            snapshot,
            last_scan,
            is_last_scan: false,
            is_load_begun: false,
            is_table_begun: false,
        })
    }

    pub fn begin_scan(&mut self, at: usize) {
        (self.is_last_scan, self.is_table_begun) = (at == self.last_scan, false);
    }

    pub fn next(&mut self, is_last_of_table: bool) -> Box<SourcePlace> {
        let rank = match () {
            () if is_last_of_table && self.is_last_scan => LoadRank::Last,
            () if !self.is_load_begun => LoadRank::First,
            () if is_last_of_table => LoadRank::LastOfTable,
            () if self.is_table_begun => LoadRank::Middle,
            () => LoadRank::FirstOfTable,
        };
        (self.is_load_begun, self.is_table_begun) = (true, true);
        Box::new(SourcePlace { log: self.snapshot.clone(), rank: Some(rank) })
    }
}
