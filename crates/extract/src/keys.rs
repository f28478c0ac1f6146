//! Refuses an extract in which two rows of a table have one key, and names them.

use afterimage_engine::transport::FoundExtract;
use afterimage_model::{Change, Error, Result};

use crate::duplicates::{Duplicates, write_key};
use crate::records::{Attempt, Records};
use crate::settings::{EXTRACT, Mode};

/// The keys of some files, whose records are counted together.
pub(crate) struct Keys<'f> {
    /// `None` where a later row is meant to replace an earlier one.
    duplicates: Option<Duplicates>,
    records: u64,
    /// Each with how many records came before its own, in this count and in its tables.
    files: Vec<(&'f FoundExtract, u64, u64)>,
}

impl<'f> Keys<'f> {
    pub fn new(mode: Mode) -> Self {
        let duplicates = (mode != Mode::Merge).then(Duplicates::default);
        Self { duplicates, records: 0, files: Vec::new() }
    }

    pub fn begin_file(&mut self, records: &Records<'f>) {
        self.files.push((records.found, self.records, records.records_before));
    }

    pub fn note_record(&mut self, rows: &[Change]) -> Result<()> {
        self.records += 1;
        let Some(duplicates) = &mut self.duplicates else { return Ok(()) };
        rows.iter().try_for_each(|row| duplicates.note(row, self.records))
    }

    /// Fails if two rows of a table had one key.
    pub fn check(mut self, attempt: &mut Attempt) -> Result<()> {
        let found = self.duplicates.take().map(Duplicates::find).transpose()?.flatten();
        let Some([first, second]) = found else { return Ok(()) };
        let (first, second) = (self.read_again(first, attempt)?, self.read_again(second, attempt)?);
        let key = |row: &Change| {
            let mut bytes = Vec::new();
            write_key(row, &mut bytes);
            bytes
        };
        let mut keyed = second.rows.iter().filter(|row| !row.table.key.is_empty());
        let row = keyed.find(|row| first.rows.iter().any(|other| key(other) == key(row)));
        let row = row.map_or_else(|| "its row".to_owned(), Change::describe);
        let (earlier, flag) = (&first.location, EXTRACT.label());
        let fix = match first.found.id == second.found.id {
            true => "name a key that is unique with --key".to_owned(),
            false => format!("pass {flag} snapshot if each file is the table's whole state"),
        };
        Err(Error::new(format!("{row} has the same key as {earlier}"))
            .at(&second.location)
            .fix(format!("{fix}; or {flag} merge keeps the later row")))
    }

    /// Only hashes were kept, so the record is read again to name it.
    fn read_again(&self, record: u64, attempt: &mut Attempt) -> Result<Records<'f>> {
        let position = self.files.partition_point(|(_, before, _)| *before < record) - 1;
        let (found, counted_before, numbered_after) = self.files[position];
        let mut records = attempt.open(found)?;
        records.number_after(numbered_after);
        records.advance_to(record - counted_before).map(|_| records)
    }
}
