//! Recovery commits or aborts what the last holder of the write lock left Prepared.
//!
//! A rollback is handled here too, so the path that follows a crash is one that runs every day.

use std::fs::File;
use std::os::unix::fs::FileExt;

use afterimage_model::{Error, Result};

use super::{Step, reached};
use crate::Trail;
use crate::error::{damage, file_error};
use crate::folder;
use crate::format::{Item, Segment, SequenceFile, Status};
use crate::index::{Counters, FileEntry, Notification};

#[derive(PartialEq)]
enum Recovery {
    NothingToAbort,
    Aborted,
}

impl Trail {
    /// Starts a write transaction, after recovering whatever the last writer left.
    pub(crate) fn lock(&self) -> Result<()> {
        loop {
            self.index.run("BEGIN IMMEDIATE", [])?;
            // What recovery finds is committed apart, since the caller may roll back.
            let recovered = self.recover().and_then(|recovery| match recovery {
                Recovery::Aborted => self.index.script("COMMIT"),
                Recovery::NothingToAbort => Ok(()),
            });
            recovered.inspect_err(|_| _ = self.index.roll_back())?;
            if self.index.in_transaction() {
                return Ok(());
            }
        }
    }

    /// Recovers if the lock is free. If it is not, its holder has already recovered.
    pub(crate) fn recover_unless_busy(&self) -> Result<()> {
        if self.is_read_only() {
            return Ok(());
        }
        let settle = || self.index.transaction("BEGIN IMMEDIATE", || self.recover());
        match self.index.without_waiting(settle) {
            Err(error) if !error.is_transient() => Err(error),
            _ => Ok(()),
        }
    }

    pub(super) fn mark(&self, file: u64, run: u64, status: Status) -> Result<()> {
        self.change_file(file, |file| file.write_all_at(&[status as u8], run + 1))
    }

    fn change_file(&self, number: u64, act: impl Fn(&File) -> std::io::Result<()>) -> Result<()> {
        let path = self.folder.sequence_file(number);
        let done = File::options().write(true).open(&path).and_then(|file| act(&file));
        done.map_err(|error| file_error("write", &path, error))
    }

    /// Marks the runs that the database says were committed. Whatever lies past a file's recorded
    /// length, its *tail*, or in a file that was never recorded, is aborted.
    fn recover(&self) -> Result<Recovery> {
        for entry in self.index.files("unmarked_run IS NOT NULL", [])? {
            self.has_tail(&entry)?;
            entry
                .unmarked_run
                .map_or(Ok(()), |at| self.mark(entry.number, at, Status::Committed))?;
            self.index.save_file(&FileEntry { unmarked_run: None, ..entry })?;
        }
        let (mut counters, mut recovery) = (self.index.counters()?, Recovery::NothingToAbort);
        for entry in self.index.active_files()? {
            if self.has_tail(&entry)? {
                self.abort_tail(self.file(entry.number)?, entry, &mut counters)?;
                recovery = Recovery::Aborted;
            }
        }
        while let Some(file) = self.unknown_file(counters.last_file + 1)? {
            counters.last_file += 1;
            let entry = FileEntry::new(counters.last_file, file.table.name.clone(), file.start);
            self.abort_tail(file, entry, &mut counters)?;
            recovery = Recovery::Aborted;
        }
        if recovery == Recovery::Aborted {
            self.index.save_counters(counters)?;
        }
        Ok(recovery)
    }

    fn has_tail(&self, entry: &FileEntry) -> Result<bool> {
        let path = self.folder.sequence_file(entry.number);
        let length = path.metadata().map_err(|error| file_error("read", &path, error))?.len();
        if length < entry.length {
            let what = format!("it is cut short of the {} bytes that were committed", entry.length);
            return Err(damage(&path, length, what));
        }
        Ok(length > entry.length)
    }

    /// A file that no commit has recorded. Only the last of those can have a torn header.
    fn unknown_file(&self, number: u64) -> Result<Option<SequenceFile>> {
        let [path, next] = [number, number + 1].map(|number| self.folder.sequence_file(number));
        if !path.exists() {
            return Ok(None);
        }
        match SequenceFile::try_open(&self.folder, &self.id, number)? {
            Err(_) if !next.exists() => folder::remove(&path).map(|()| None),
            file => file.map(Some),
        }
    }

    /// Keeps the whole segments past the recorded length as Aborted, and cuts off a torn one.
    fn abort_tail(
        &self,
        mut file: SequenceFile,
        mut entry: FileEntry,
        counters: &mut Counters,
    ) -> Result<()> {
        let (run, mut offset) = (entry.length, entry.length);
        while let Ok((item, end)) = file.item(offset)? {
            match item {
                Item::Run(Status::Committed) => return Err(self.restored(entry.number, offset)),
                Item::Run(_) if offset == run => {}
                Item::Segment(segment) if offset > run => {
                    self.record_abort(&segment)?;
                    counters.last_serial = counters.last_serial.max(segment.stamp.serial);
                    let time = segment.stamp.time.as_microsecond();
                    (entry.length, entry.latest_time) = (end, entry.latest_time.max(Some(time)));
                }
                _ => break,
            }
            offset = end;
        }
        if entry.length > run {
            self.mark(entry.number, run, Status::Aborted)?;
        }
        self.change_file(entry.number, |file| file.set_len(entry.length).and(file.sync_data()))?;
        reached(Step::TailMarked);
        self.index.save_file(&entry)
    }

    /// Files and segments are met in order, so the first of a table's is the one that stays.
    fn record_abort(&self, segment: &Segment) -> Result<()> {
        let it = Notification::of(segment);
        let sql = "INSERT OR IGNORE INTO afterimage_trail_aborted VALUES (?,?,?,?,?,?,?,?,?,?)";
        let row = (
            segment.stamp.serial,
            it.transaction_id,
            it.table.schema,
            it.table.table,
            it.table_number,
            it.session,
            it.user,
            it.commit_time,
            it.file,
            it.offset,
        );
        self.index.run(sql, row).map(drop)
    }

    fn restored(&self, file: u64, offset: u64) -> Error {
        Error::new(format!(
            "{} has a commit at offset {offset} that has no notification, so the database is older \
             than the trail",
            self.folder.sequence_file(file).display()
        ))
        .fix("restore the two from one moment; docs/trail.md says how to start a new trail")
    }
}
