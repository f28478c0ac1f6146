//! Removes old files with their notifications.
//!
//! A file's rows leave the database before the file is deleted. So a crash leaves at worst a file
//! that nothing refers to, and the next purge deletes it.

use std::collections::HashSet;

use afterimage_model::Result;
use jiff::Timestamp;

use crate::index::FileEntry;
use crate::{Trail, folder};

#[derive(Default)]
pub struct Purged {
    pub files: u64,
    pub bytes: u64,
    pub notifications: u64,
    /// The pipelines that still need a file that is old enough.
    pub waiting_readers: Vec<String>,
}

impl Trail {
    /// Each table loses its oldest files only, so what is left of it has no hole.
    pub fn purge(&self, before: Timestamp, is_forced: bool) -> Result<Purged> {
        let readers = if is_forced { Vec::new() } else { self.folder.readers()? };
        let (entries, active) = self.index.transaction("BEGIN", || {
            Ok((self.index.files("true", [])?, self.index.active_files()?))
        })?;
        let active: HashSet<_> = active.iter().map(|file| file.number).collect();
        let (mut purged, mut finished) = (Purged::default(), HashSet::new());
        for entry in entries {
            let is_old = entry.latest_time < Some(before.as_microsecond());
            if finished.contains(&entry.table) || !is_old || active.contains(&entry.number) {
                finished.insert(entry.table);
                continue;
            }
            let behind = readers.iter().filter(|(_, it)| Some(it.position) < entry.last_number);
            let behind: Vec<_> = behind.map(|(name, _)| name.clone()).collect();
            if behind.is_empty() {
                let removed = self.index.transaction("BEGIN IMMEDIATE", || self.forget(&entry))?;
                folder::remove(&self.folder.sequence_file(entry.number))?;
                purged.notifications += removed as u64;
                purged.files += 1;
                purged.bytes += entry.length;
            } else {
                purged.waiting_readers.extend(behind);
                finished.insert(entry.table);
            }
        }
        purged.waiting_readers.sort();
        purged.waiting_readers.dedup();
        self.remove_forgotten_files()?;
        Ok(purged)
    }

    fn forget(&self, file: &FileEntry) -> Result<usize> {
        let mut table = self.index.table(&file.table)?;
        if let Some(last) = file.last_number {
            table.purged_number = table.purged_number.max(last);
            table.purged_time = table.purged_time.max(file.latest_time);
            self.index.save_table(&table)?;
        }
        self.index.run("DELETE FROM afterimage_trail_files WHERE file = ?1", [file.number])?;
        self.index.run("DELETE FROM afterimage_trail_aborted WHERE file = ?1", [file.number])?;
        self.index.run(
            "DELETE FROM transaction_notifications WHERE number BETWEEN ?1 AND ?2 AND file = ?3",
            (file.first_number, file.last_number, file.number),
        )
    }

    fn remove_forgotten_files(&self) -> Result<()> {
        let last = self.index.counters()?.last_file;
        for number in self.folder.sequence_files()? {
            if number <= last && self.index.files("file = ?1", [number])?.is_empty() {
                folder::remove(&self.folder.sequence_file(number))?;
            }
        }
        Ok(())
    }
}
