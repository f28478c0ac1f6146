//! Finds two rows with one key, of which a target would keep only the later.
//!
//! Each key is noted as a hash, with the number of its record in the low bits. The notes are sorted
//! in runs, which go to a temporary file, and merging those brings equal hashes together.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::FileExt;

use afterimage_engine::scratch_error;
use afterimage_model::{Change, Result, Type};
use xxhash_rust::xxh3::xxh3_128;

/// That leaves 88 for the hash, so a thousand million keys have one chance in 600 million to clash.
const NUMBER_BITS: u32 = 40;
const NOTE_BYTES: usize = size_of::<u128>();
const RUN_NOTES: usize = 256 * 1024;
/// How many of a run's notes are in memory during the merge.
const PAGE_NOTES: usize = 256;

#[derive(Default)]
pub(crate) struct Duplicates {
    notes: Vec<u128>,
    /// It holds `runs` runs, each of them full.
    file: Option<File>,
    runs: usize,
    key: Vec<u8>,
}

impl Duplicates {
    pub fn note(&mut self, row: &Change, record: u64) -> Result<()> {
        if row.table.key.is_empty() {
            return Ok(());
        }
        write_key(row, &mut self.key);
        self.notes.push(xxh3_128(&self.key) << NUMBER_BITS | u128::from(record));
        if self.notes.len() == RUN_NOTES { self.spill().map_err(scratch_error) } else { Ok(()) }
    }

    fn spill(&mut self) -> io::Result<()> {
        let file = self.file.take().map_or_else(tempfile::tempfile, Ok)?;
        let mut run = BufWriter::new(&*self.file.insert(file));
        self.notes.sort_unstable();
        self.notes.drain(..).try_for_each(|note| run.write_all(&note.to_le_bytes()))?;
        self.runs += 1;
        run.flush()
    }

    /// The earliest record that repeats a key, after the one that first had it.
    pub fn find(mut self) -> Result<Option<[u64; 2]>> {
        self.notes.sort_unstable_by_key(|note| Reverse(*note));
        let mut runs = vec![SortedRun { page: self.notes, file: None, unread: 0..0 }];
        runs.extend((0..self.runs).map(|run| SortedRun {
            page: Vec::new(),
            file: self.file.as_ref(),
            unread: run * RUN_NOTES..(run + 1) * RUN_NOTES,
        }));
        merge(&mut runs).map_err(scratch_error)
    }
}

/// Two rows have the same bytes here just if they have one table and one key.
pub(crate) fn write_key(row: &Change, bytes: &mut Vec<u8>) {
    // UTF-8 has neither of these.
    const SEPARATOR: u8 = 0xFF;
    const NULL: u8 = 0xFE;
    let (table, name) = (&row.table, &row.table.name);
    bytes.clear();
    let cells = table.key.iter().map(|&column| {
        row.after.get(column).value().map(|text| significant(text, table.columns[column].ty))
    });
    for text in [Some(&*name.schema), Some(&*name.table)].into_iter().chain(cells) {
        bytes.extend(text.map_or(&[NULL][..], str::as_bytes));
        bytes.push(SEPARATOR);
    }
}

/// Leaves out what the type's comparison ignores.
fn significant(text: &str, ty: Type) -> &str {
    match ty {
        Type::Char(_) => text.trim_end_matches(' '),
        Type::Decimal(None) if text.contains('.') => {
            text.trim_end_matches('0').trim_end_matches('.')
        }
        _ => text,
    }
}

fn merge(runs: &mut [SortedRun]) -> io::Result<Option<[u64; 2]>> {
    let mut heads = BinaryHeap::new();
    for (position, run) in runs.iter_mut().enumerate() {
        heads.extend(run.next()?.map(|note| Reverse((note, position))));
    }
    let (mut previous, mut earliest) = (None, None::<[u64; 2]>);
    while let Some(Reverse((note, position))) = heads.pop() {
        let (hash, record) = (note >> NUMBER_BITS, (note & ((1 << NUMBER_BITS) - 1)) as u64);
        if let Some((other_hash, other_record)) = previous.replace((hash, record))
            && other_hash == hash
            && earliest.is_none_or(|[_, repeat]| record < repeat)
        {
            earliest = Some([other_record, record]);
        }
        heads.extend(runs[position].next()?.map(|note| Reverse((note, position))));
    }
    Ok(earliest)
}

struct SortedRun<'a> {
    /// The next notes, last first.
    page: Vec<u128>,
    file: Option<&'a File>,
    /// Positions among the file's notes.
    unread: std::ops::Range<usize>,
}

impl SortedRun<'_> {
    fn next(&mut self) -> io::Result<Option<u128>> {
        if let Some(file) = self.file.filter(|_| self.page.is_empty() && !self.unread.is_empty()) {
            let mut bytes = [0; PAGE_NOTES * NOTE_BYTES];
            file.read_exact_at(&mut bytes, (self.unread.start * NOTE_BYTES) as u64)?;
            self.page.extend(bytes.as_chunks().0.iter().rev().map(|it| u128::from_le_bytes(*it)));
            self.unread.start += PAGE_NOTES;
        }
        Ok(self.page.pop())
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use afterimage_model::{Cell, Column, Row, Table, TableName, Type};

    use super::*;

    fn first_repeat(keys: impl IntoIterator<Item = [Option<String>; 2]>) -> Option<[u64; 2]> {
        let table = Arc::new(Table::new(
            TableName::new("", "t"),
            ["a", "b"].map(|name| Column::new(name, Type::Untyped)).into(),
            vec![0, 1],
            jiff::Timestamp::UNIX_EPOCH,
        ));
        let mut duplicates = Duplicates::default();
        for (key, record) in keys.into_iter().zip(1..) {
            let cells = key.iter().map(|it| it.as_deref().map_or(Cell::Null, Cell::Value));
            duplicates.note(&Change::insert(table.clone(), Row::from_iter(cells)), record).unwrap();
        }
        duplicates.find().unwrap()
    }

    #[test]
    fn keys_that_only_run_together_alike_are_apart() {
        let keys = [[Some("ab"), Some("")], [Some("a"), Some("b")], [Some("ab"), None]];
        assert_eq!(first_repeat(keys.map(|key| key.map(|it| it.map(String::from)))), None);
    }

    #[test]
    fn the_earliest_repeat_is_found_across_runs() {
        let count = 2 * RUN_NOTES as u64 + 10;
        let numbers = (1..=count).chain([RUN_NOTES as u64 + 7, 3, count]);
        let found = first_repeat(numbers.map(|number| [Some(number.to_string()), None]));
        assert_eq!(found, Some([RUN_NOTES as u64 + 7, count + 1]));
    }
}
