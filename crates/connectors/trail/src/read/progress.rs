//! How far a pipeline has read, and whether it can go on from there without a gap.

use afterimage_engine::{Bound, Key, KeyOwner, Start, TableFilter, Updates};
use afterimage_model::{Error, Result, TableSelection};
use serde::{Deserialize, Serialize};

use crate::index::TableEntry;
use crate::{Notification, Trail};

const OWNER: KeyOwner = KeyOwner { name: "the trail source", version: 1 };
pub(crate) const POSITION: Key<TrailPosition> = Key::new(OWNER, "position");

#[derive(Serialize, Deserialize)]
pub(crate) struct TrailPosition {
    /// The last notification that was delivered.
    pub number: u64,
    /// Its time, which tells when a restored trail has used the number again.
    commit_time: Option<String>,
}

pub(super) struct ReadProgress<'a> {
    trail: &'a Trail,
    selection: &'a TableSelection,
    filter: TableFilter,
    position: u64,
    /// How far the trail had been purged at the last check for a gap.
    purged: u64,
}

impl<'a> ReadProgress<'a> {
    /// Also returns what the first commit must record. The caller holds a snapshot.
    pub fn resume(trail: &'a Trail, start: &'a Start) -> Result<(Self, Updates)> {
        let (options, mut updates) = (&start.options, Updates::new());
        let gap = |error| if options.accept_gap { Ok(()) } else { Err(error) };
        let mut progress = Self {
            trail,
            selection: &options.tables,
            filter: TableFilter::new(start, &mut updates)?,
            position: 0,
            purged: trail.index.purged_number()?,
        };
        let stored = start.checkpoint.read(&POSITION)?;
        let last = trail.index.counters()?.last_number;
        progress.position = match &stored {
            Some(stored) => stored.number.min(last),
            None => trail.index.position_from(&options.from)?,
        };
        if let Some(TrailPosition { number, commit_time }) = &stored {
            let found = trail.index.notification(*number)?.map(|it| it.commit_time);
            if *number > last || found.zip(commit_time.as_ref()).is_some_and(|(a, b)| a != *b) {
                gap(Error::gap(format!(
                    "there is a gap: the trail has lost notification {number}, which the target \
                     holds, so it was restored from a backup"
                ))
                .fix("read it again into an empty target, or go on with --accept-gap"))?;
            }
        }

        let from = stored.is_none().then_some(&options.from);
        if let Some(table) = progress.purged_ahead(from)? {
            if from == Some(&Bound::Earliest) {
                let name = &table.name;
                tracing::warn!(
                    "the start of {name} was purged, so the target gets only what follows it, of \
                     every table; --tables without {name} reads the others from their start"
                );
            } else {
                gap(purged(&table))?;
            }
            progress.position = progress.position.max(table.purged_number);
        }
        let commit_time = trail.index.notification(progress.position)?.map(|it| it.commit_time);
        let position = TrailPosition { number: progress.position, commit_time };
        updates.extend([POSITION.set(&position)]);
        Ok((progress, updates))
    }

    /// Whole transactions that start before `end`, or none for now. The caller holds a snapshot.
    pub fn next_page(&mut self, end: u64) -> Result<Vec<Notification>> {
        if self.position >= end.min(self.trail.index.counters()?.last_number) {
            return Ok(Vec::new());
        }
        let purged_number = self.trail.index.purged_number()?;
        if std::mem::replace(&mut self.purged, purged_number) != purged_number
            && let Some(table) = self.purged_ahead(None)?
        {
            return Err(purged(&table));
        }
        let mut after = self.position;
        loop {
            let mut page = self.trail.index.page_after(after)?;
            let Some(last) = page.last() else { return Ok(page) };
            after = last.number;
            // A start after a purge may fall inside a transaction, whose rest is not a whole one.
            page.retain(|it| (self.position..end).contains(&it.start()));
            if !page.is_empty() || after >= end {
                return Ok(page);
            }
        }
    }

    /// Moves past a transaction, and returns its notifications for the selected tables.
    pub fn take<'n>(
        &mut self,
        transaction: &'n [Notification],
        updates: &mut Updates,
    ) -> Vec<&'n Notification> {
        if let Some(Notification { number, commit_time, .. }) = transaction.last() {
            self.position = *number;
            let position =
                TrailPosition { number: *number, commit_time: Some(commit_time.clone()) };
            updates.extend([POSITION.set(&position)]);
        }
        transaction.iter().filter(|it| self.filter.includes(&it.table, updates)).collect()
    }

    /// The selected table that has lost the most of what lies ahead, if any has.
    fn purged_ahead(&self, from: Option<&Bound>) -> Result<Option<TableEntry>> {
        let has_lost = |table: &TableEntry| {
            table.purged_number > self.position
                || matches!(from, Some(Bound::Time(time)) if table.purged_time >= Some(time.as_microsecond()))
        };
        let tables = self.trail.index.tables()?.into_iter();
        let selected = tables.filter(|table| self.selection.includes(&table.name));
        Ok(selected.filter(has_lost).max_by_key(|table| table.purged_number))
    }
}

fn purged(table: &TableEntry) -> Error {
    Error::gap(format!(
        "there is a gap: changes to {} were purged, up to notification {}",
        table.name, table.purged_number
    ))
    .fix(
        "--accept-gap skips every table's changes up to there; then --reload what writes the trail",
    )
}
