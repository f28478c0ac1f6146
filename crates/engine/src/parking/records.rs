//! A local copy of the parked records, with their pieces joined, which can be read while the
//! target's connection does other work. It is plain text with random access, so it is no spool.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom, Write};

use afterimage_model::{Error, Result};
use tempfile::SpooledTempFile;

use super::line::damaged;
use super::{Heading, Line, ParkingLot, PieceKey, lot_of};
use crate::Target;
use crate::scratch::scratch_error;

const MEMORY_BYTES: usize = 8 * 1024 * 1024;

pub struct Records {
    file: SpooledTempFile,
    extents: BTreeMap<u64, Extent>,
}

/// Where a record lies in the file.
#[derive(Clone, Copy)]
struct Extent {
    start: u64,
    length: u64,
    pieces: u64,
}

impl Records {
    /// It takes no lease, so it does not disturb a running pipeline.
    pub fn of(target: &mut dyn Target, pipeline_name: &str) -> Result<Self> {
        Self::check_pipeline(target, pipeline_name)?;
        Self::read(lot_of(target)?)
    }

    pub(super) fn check_pipeline(target: &mut dyn Target, name: &str) -> Result<()> {
        if target.read_checkpoint()?.identity()?.is_some() {
            return Ok(());
        }
        Err(Error::new(format!("{} has no pipeline named {name}", target.describe().address))
            .fix("give the pipeline's target and its --name"))
    }

    pub(super) fn read(lot: &mut dyn ParkingLot) -> Result<Self> {
        let (mut file, mut extents) = (SpooledTempFile::new(MEMORY_BYTES), BTreeMap::new());
        let mut end = 0;
        lot.read(&mut |key, text| {
            let Some(text) = text else {
                extents.remove(&key.record);
                return Ok(());
            };
            let extent =
                extents.entry(key.record).or_insert(Extent { start: end, length: 0, pieces: 0 });
            end += text.len() as u64;
            (extent.length, extent.pieces) = (end - extent.start, extent.pieces + 1);
            file.write_all(text.as_bytes()).map_err(scratch_error)
        })?;
        Ok(Self { file, extents })
    }

    pub fn numbers(&self) -> Vec<u64> {
        self.extents.keys().copied().collect()
    }

    /// These numbers in the order that they were parked, or all if none is given.
    pub fn select(&self, wanted: &[u64]) -> Result<Vec<u64>> {
        wanted.iter().try_for_each(|number| self.extent(*number).map(drop))?;
        let mut numbers = self.numbers();
        numbers.retain(|number| wanted.is_empty() || wanted.contains(number));
        Ok(numbers)
    }

    pub fn heading(&mut self, number: u64) -> Result<Heading> {
        match self.lines(number)?.next().transpose()? {
            Some(Line::Parked(heading)) => Ok(heading),
            _ => Err(damaged(format_args!("number {number} has no heading"))),
        }
    }

    /// The record's lines of JSON.
    pub fn text(&mut self, number: u64) -> Result<impl Iterator<Item = Result<String>>> {
        let Extent { start, length, .. } = self.extent(number)?;
        self.file.seek(SeekFrom::Start(start)).map_err(scratch_error)?;
        let lines = BufReader::new((&mut self.file).take(length)).lines();
        Ok(lines.map(|line| line.map_err(scratch_error)))
    }

    pub(super) fn lines(&mut self, number: u64) -> Result<impl Iterator<Item = Result<Line>>> {
        Ok(self.text(number)?.map(|text| serde_json::from_str(&text?).map_err(damaged)))
    }

    /// Removes the record from the lot, in its open transaction.
    pub(super) fn remove(&self, number: u64, lot: &mut dyn ParkingLot) -> Result<()> {
        (0..self.extent(number)?.pieces)
            .try_for_each(|piece| lot.put(PieceKey { record: number, piece }, None))
    }

    fn extent(&self, number: u64) -> Result<Extent> {
        self.extents.get(&number).copied().ok_or_else(|| {
            Error::new(format!("nothing is parked as number {number}"))
                .fix("`afterimage parked list` shows what is")
        })
    }
}
