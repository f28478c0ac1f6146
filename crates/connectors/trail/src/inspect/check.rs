//! Verifies every checksum, and that the files and the notifications agree both ways.

use std::collections::HashSet;

use afterimage_model::{Error, Result};

use crate::error::damage;
use crate::format::{Item, Segment};
use crate::index::FileEntry;
use crate::read::{Actions, OpenFiles};
use crate::{Notification, Status, Trail};

#[derive(Default)]
pub struct Checked {
    pub files: u64,
    pub transactions: u64,
    pub actions: u64,
    /// Only the first in each file, so that one error is not reported for every later transaction.
    pub problems: Vec<String>,
    damaged_files: HashSet<u64>,
}

impl Checked {
    fn note(&mut self, outcome: Result<()>, files: impl IntoIterator<Item = u64>) -> Result<()> {
        match outcome {
            Err(error) if !error.is_transient() => {
                let is_new = !self.problems.iter().any(|known| known == error.message());
                self.problems.extend(is_new.then(|| error.message().to_owned()));
                self.damaged_files.extend(files);
                Ok(())
            }
            outcome => outcome,
        }
    }
}

impl Trail {
    /// It covers what was committed when it started, and holds up no writer.
    pub fn check(&self) -> Result<Checked> {
        let mut checked = Checked::default();
        let settled = self.recover_unless_busy();
        let (entries, last) = self.index.transaction("BEGIN", || {
            Ok((self.index.files("true", [])?, self.index.counters()?.last_number))
        })?;
        for entry in &entries {
            checked.files += 1;
            checked.note(self.check_file(entry), [entry.number])?;
        }
        checked.note(settled, [])?;

        let mut files = OpenFiles::new(self);
        let followed = self.each_page(0, last, |page| {
            files.refresh();
            for transaction in page.chunk_by(Notification::is_sibling_of) {
                checked.transactions += 1;
                let numbers = transaction.iter().map(|notification| notification.file);
                if !numbers.clone().any(|file| checked.damaged_files.contains(&file)) {
                    let outcome = count_actions(&mut files, transaction, &mut checked.actions);
                    checked.note(outcome, numbers)?;
                }
            }
            Ok(())
        });
        checked.note(followed, [])?;
        Ok(checked)
    }

    fn check_file(&self, entry: &FileEntry) -> Result<()> {
        let mut file = self.file(entry.number)?;
        let purged = self.index.table(&entry.table)?.purged_number;
        let (mut offset, mut run) = (file.start, None);
        while offset < entry.length {
            let (item, end) = file.item(offset)??;
            match (item, run) {
                (Item::Run(status), _) => run = Some((offset, status)),
                (Item::Segment(segment), Some(run)) => self.check_status(&segment, run, purged)?,
                (Item::Segment(_), None) => return Err(file.damage(offset, "no run has started")),
            }
            offset = end;
        }
        Ok(())
    }

    /// Checks the status of a segment's run against the database. A crash may leave a committed run
    /// marked Prepared, which is sound if its notifications exist.
    fn check_status(&self, segment: &Segment, run: (u64, Status), purged: u64) -> Result<()> {
        let (id, place) = (&segment.stamp.id, (segment.file, segment.offset));
        let leads_here = |it: Notification| (it.file, it.offset) <= place;
        let problem = |offset, what: String| -> Result<(), Error> {
            Err(damage(&self.folder.sequence_file(segment.file), offset, what))
        };
        let is_aborted = || {
            let key = (segment.stamp.serial, segment.table_number);
            Ok::<_, Error>(
                !self.index.aborted("number = ?1 AND table_number = ?2", key)?.is_empty(),
            )
        };
        match (run.1 == Status::Aborted, is_aborted()?) {
            (true, true) => Ok(()),
            // It is the rest of a transaction that began in a purged file.
            _ if segment.notification <= purged + 1 && purged > 0 => Ok(()),
            (false, true) => problem(run.0 + 1, format!("transaction {id} is not marked Aborted")),
            (true, false) => {
                problem(run.0 + 1, format!("transaction {id} is wrongly marked Aborted"))
            }
            _ if self.index.notification(segment.notification)?.is_some_and(leads_here) => Ok(()),
            _ => problem(segment.offset, format!("transaction {id} has no notification")),
        }
    }
}

fn count_actions(
    files: &mut OpenFiles,
    transaction: &[Notification],
    count: &mut u64,
) -> Result<()> {
    let Some(mut actions) = Actions::new(files, transaction, Status::Committed)? else {
        return Ok(());
    };
    while actions.next()?.is_some() {
        *count += 1;
    }
    Ok(())
}
