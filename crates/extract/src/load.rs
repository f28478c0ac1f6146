//! Adds the rows of some files to their tables, committing as it goes.

use std::collections::HashSet;

use afterimage_engine::transport::FoundExtract;
use afterimage_model::extract::Reading;
use afterimage_model::{Error, Occupancy, Operation, Result, TableName};
use tracing::{info, warn};

use crate::history::{FileEntry, TableEntry};
use crate::keys::Keys;
use crate::records::{Attempt, Records};
use crate::settings::{EXTRACT, Mode};

/// The files are the parts of one extract, so no key may come twice in them. That is known only
/// after the last, and until then the last stays unfinished.
pub(crate) struct Load<'f> {
    keys: Keys<'f>,
    /// The files that earlier runs loaded, whose keys are not among those yet.
    earlier_parts: Vec<&'f FoundExtract>,
    /// The tables that some part has been read for.
    tables: HashSet<TableName>,
    last: Option<Records<'f>>,
}

impl<'f> Load<'f> {
    pub fn new(earlier_parts: Vec<&'f FoundExtract>, mode: Mode) -> Self {
        Self { keys: Keys::new(mode), earlier_parts, tables: HashSet::new(), last: None }
    }

    /// If the run is asked to stop, it returns with the file unfinished.
    pub fn add(&mut self, mut records: Records<'f>, attempt: &mut Attempt) -> Result<()> {
        let (found, tables) = (records.found, records.table_names());
        self.finish_file(attempt);
        if attempt.mode == Mode::Load && attempt.history.has_copy(found, &tables) {
            let name = found.file.name();
            warn!("{name}: passing over it, since a file with the same content was loaded before");
            return Ok(());
        }
        self.note_earlier_keys(&tables, attempt)?;
        match continued_entry(found, &tables, attempt)? {
            Some(entry) => {
                let (name, count) = (found.file.name(), entry.prefix.records);
                info!("{name}: passing over the records that were loaded before: {count}");
                self.pass_over(&mut records, &entry, attempt)?;
            }
            None => self.begin(&mut records, attempt)?,
        }
        let mut counted = Vec::from_iter(records.tables.iter().map(|it| it.rows));
        while !attempt.outlet.stopping() {
            let reading = records.send(Operation::Insert, &mut self.keys, attempt)?;
            record_progress(&records, &mut counted, attempt);
            if reading == Reading::End {
                self.last = Some(records);
                break;
            }
            attempt.mark();
        }
        Ok(())
    }

    pub fn finish(mut self, attempt: &mut Attempt) -> Result<()> {
        self.finish_file(attempt);
        self.keys.check(attempt)?;
        attempt.mark();
        Ok(())
    }

    fn finish_file(&mut self, attempt: &mut Attempt) {
        if let Some(records) = self.last.take() {
            attempt.history.record_file(records.found, records.entry(true));
        }
    }

    fn note_earlier_keys(&mut self, tables: &[TableName], attempt: &mut Attempt) -> Result<()> {
        for found in std::mem::take(&mut self.earlier_parts) {
            match attempt.history.applied(found).filter(|it| it.shares_any(tables)).cloned() {
                Some(entry) => self.pass_over(&mut attempt.open(found)?, &entry, attempt)?,
                None => self.earlier_parts.push(found),
            }
        }
        Ok(())
    }

    fn pass_over(
        &mut self,
        records: &mut Records<'f>,
        entry: &FileEntry,
        attempt: &mut Attempt,
    ) -> Result<()> {
        self.tables.extend(entry.tables.iter().cloned());
        records.number_after(entry.records_before);
        self.keys.begin_file(records);
        if records.pass_over(entry.prefix, &mut self.keys, attempt)? {
            return Ok(());
        }
        Err(Error::gap("it was loaded with settings or rules that made other rows of it")
            .at(records.found.file.name())
            .fix("go back to those, or load its tables again with --reload"))
    }

    fn begin(&mut self, records: &mut Records<'f>, attempt: &mut Attempt) -> Result<()> {
        let (file, flag) = (records.found.file.name(), EXTRACT.label());
        let tables = records.table_names();
        if let Some(unfinished) = attempt.history.unfinished_for(&tables) {
            if !attempt.start.options.accept_gap && attempt.mode != Mode::Merge {
                let message = "was partly loaded, and this file does not start with those rows";
                return Err(Error::gap(format!("{unfinished} {message}")).at(file).fix(
                    "--reload replaces them with this file's rows, and --accept-gap keeps them",
                ));
            }
            attempt.history.forget_files(|it| !it.is_finished && it.shares_any(&tables));
        }
        let (mut records_before, mut may_replace) = (0, attempt.mode == Mode::Merge);
        for table in records.selected().map(|it| &it.table) {
            let (name, known) = (&table.name, attempt.history.table(&table.name));
            let is_new_to_load = self.tables.insert(name.clone());
            if is_new_to_load && known.is_some_and(|it| it.rows > 0) && attempt.mode == Mode::Load {
                may_replace = true;
                warn!(
                    "{file}: {name} keeps the rows of earlier files, but for those whose keys come \
                     again; if this file is its whole new state, run with {flag} snapshot"
                );
            }
            records_before = records_before.max(known.map_or(0, |it| it.records));
            let may_have_rows = known.is_some() || attempt.mode == Mode::Merge;
            let occupancy = if may_have_rows { Occupancy::Any } else { Occupancy::MustBeEmpty };
            attempt.announce(table, occupancy)?;
        }
        if may_replace && records.selected().count() > 1 {
            warn!(
                "{file}: only {flag} snapshot deletes rows, so an array that is shorter keeps its end"
            );
        }
        records.number_after(records_before);
        self.keys.begin_file(records);
        Ok(())
    }
}

/// The entry of the file's name, if the file starts with the records that were sent under that.
fn continued_entry(
    found: &FoundExtract,
    tables: &[TableName],
    attempt: &mut Attempt,
) -> Result<Option<FileEntry>> {
    let entry = attempt.history.namesake(found).filter(|it| it.tables == tables).cloned();
    let Some(other) = entry.as_ref().filter(|it| it.hash != found.hash) else { return Ok(entry) };
    let mut trial = attempt.open(found)?;
    trial.number_after(other.records_before);
    let starts_alike = trial.advance_to(other.prefix.records)? == other.prefix;
    Ok(entry.filter(|_| starts_alike))
}

/// `counted` is how many of each table's rows the history has been told of.
fn record_progress(records: &Records, counted: &mut [u64], attempt: &mut Attempt) {
    let history = &mut attempt.history;
    for (read, counted) in records.tables.iter().zip(counted).filter(|(it, _)| it.is_selected) {
        let known = history.table(&read.table.name);
        let records_before = known.map_or(0, |it| it.records);
        history.record_table(TableEntry {
            name: read.table.name.clone(),
            hash: records.found.hash.clone(),
            rows: known.map_or(0, |it| it.rows) + read.rows - std::mem::replace(counted, read.rows),
            records: records_before.max(records.records_before + records.prefix.records),
            is_of_one_file: records.records_before == 0 && attempt.mode != Mode::Merge,
        });
    }
    history.record_file(records.found, records.entry(false));
}
