//! What becomes of the log's changes to a table that is being loaded.

use afterimage_model::{Change, Event, Operation, Result, Row, Table};

use super::stretch::Stretch;
use super::window::MOST_STRETCH_BYTES;
use super::{Cursor, Mode, Progress};
use crate::key::key_of;
use crate::{Capture, RowKey, SourceTable};

/// Asks the source whether the first key of a table sorts no later than the second. Neither need
/// be the key of any row.
pub type KeyComparison<'a, T> = dyn FnMut(&T, &RowKey, &RowKey) -> Result<bool> + 'a;

/// Where a row is.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    /// At the target.
    Loaded,
    /// In the open window.
    Held,
    /// Only at the source, where a later window will find it as it is by then.
    Unread,
}

/// Applies a change to the table's load, and returns what the target is to be sent of it.
pub(crate) fn admit<T: SourceTable>(
    change: Change,
    capture: &mut Capture<T>,
    is_at_most: &mut KeyComparison<T>,
) -> Result<Option<Change>> {
    let name = &change.table.clone().name;
    let (Some(state), Some(load)) = (capture.tables.get(name), capture.tables.load(name)) else {
        return Ok(Some(change));
    };
    if load.cursor == Cursor::Void {
        return Ok((load.mode != Mode::Insert).then_some(change));
    }
    if change.operation == Operation::Clear {
        // Both ends are empty now, so nothing is left to load.
        capture.windows.discard(name);
        if let Some(load) = capture.tables.edit_load(name) {
            load.cursor = Cursor::End;
            load.missing.clear();
        }
        return Ok(Some(change));
    }
    let stretch = capture.windows.open.as_mut().and_then(|it| it.stretches.get_mut(name));
    let mut meeting = Meeting::new(&change, load, stretch);
    let sent = match load.mode {
        Mode::Insert => meeting.filter(change, &mut |key, bound| is_at_most(state, key, bound))?,
        Mode::Fill | Mode::Reconcile | Mode::Resend => Some(meeting.pass(change)),
    };
    // A table that cannot be read in ranges was sent ahead of the log, so the target may have this
    // row under its new key already.
    let may_collide = load.mode == Mode::Resend && !state.has_ordered_key() && meeting.moves_row();
    let Meeting { missing, stretch, .. } = meeting;
    if stretch.is_some_and(|stretch| stretch.bytes_received > MOST_STRETCH_BYTES) {
        capture.windows.discard(name);
    }
    if let Some(key) = missing
        && let Some(load) = capture.tables.edit_load(name)
    {
        load.note_missing(key);
    }
    Ok(match sent {
        Some(Change { table, before, after, whole_row: true, .. }) if may_collide => {
            let delete =
                Change::new(table.clone(), Operation::Delete, before, Row::default(), false);
            capture.push(Event::Change(delete));
            Some(Change::insert(table, after))
        }
        sent => sent,
    })
}

/// One change, and the load that it meets.
struct Meeting<'a> {
    load: &'a Progress,
    stretch: Option<&'a mut Stretch>,
    /// The row's key before the change and after it, where it has one.
    old: Option<RowKey>,
    new: Option<RowKey>,
    /// A key that the load must now read again.
    missing: Option<RowKey>,
}

type Comparison<'a> = dyn FnMut(&RowKey, &RowKey) -> Result<bool> + 'a;

impl<'a> Meeting<'a> {
    fn new(change: &Change, load: &'a Progress, stretch: Option<&'a mut Stretch>) -> Self {
        let (table, operation) = (&change.table, change.operation);
        let old = (operation != Operation::Insert).then(|| key_of(table, |at| change.old_cell(at)));
        let new = (operation != Operation::Delete).then(|| key_of(table, |at| change.new_cell(at)));
        Self { load, stretch, old, new, missing: None }
    }

    fn moves_row(&self) -> bool {
        self.old.as_ref().zip(self.new.as_ref()).is_some_and(|(old, new)| old != new)
    }

    /// For a target that takes any change during a load. A row that comes or goes is the target's
    /// from then on, so the window forgets it.
    fn pass(&mut self, change: Change) -> Change {
        if let Some(stretch) = &mut self.stretch {
            match &self.new {
                Some(key) if self.old == self.new => stretch.update(key, &change.after),
                _ => self.old.iter().chain(&self.new).for_each(|key| stretch.remove(key)),
            }
        }
        let is_loaded = |key| self.load.cursor == Cursor::End && !self.load.missing.contains(key);
        if let (Some(old), Some(new)) = (&self.old, &self.new)
            && old != new
            && !change.whole_row
            && !is_loaded(old)
        {
            self.stretch.iter_mut().for_each(|stretch| _ = stretch.requested.remove(new));
            self.missing = Some(new.clone());
        }
        change
    }

    /// For a target that is to hold exactly the rows that are loaded.
    fn filter(&mut self, change: Change, is_at_most: &mut Comparison) -> Result<Option<Change>> {
        let (old, new) = (self.old.take(), self.new.take());
        let from =
            old.as_ref().map(|key| self.place(key, &change.table, is_at_most)).transpose()?;
        let to = match &new {
            Some(key) if old != new => Some(self.place(key, &change.table, is_at_most)?),
            Some(_) => from,
            None => None,
        };
        if let Some(stretch) = &mut self.stretch {
            if let Some(key) = old.as_ref().filter(|_| from == Some(Place::Held) && old != new) {
                stretch.remove(key);
            }
            match new.as_ref().filter(|_| to == Some(Place::Held)) {
                Some(key) if old == new => stretch.update(key, &change.after),
                Some(key) => stretch.receive(key, change.whole_row.then_some(&change.after)),
                None => {}
            }
        }
        let (table, no_image) = (change.table.clone(), Row::default());
        Ok(match (from == Some(Place::Loaded), to == Some(Place::Loaded)) {
            (true, true) => Some(change),
            (true, false) if to.is_none() => Some(change),
            (true, false) => {
                Some(Change::new(table, Operation::Delete, change.before, no_image, false))
            }
            (false, true) if change.whole_row => Some(Change::insert(table, change.after)),
            (false, true) => {
                self.missing = new;
                None
            }
            (false, false) => None,
        })
    }

    fn place(&mut self, key: &RowKey, table: &Table, ask: &mut Comparison) -> Result<Place> {
        let mut is_within = |cursor: &Cursor| match cursor {
            Cursor::Void | Cursor::Start => Ok(false),
            Cursor::End => Ok(true),
            Cursor::After(bound) => match (integers(table, key), integers(table, bound)) {
                (Some(key), Some(bound)) => Ok(key <= bound),
                _ => ask(key, bound),
            },
        };
        let mut stretch = self.stretch.as_deref_mut();
        Ok(if self.load.missing.contains(key) {
            let is_held = stretch.is_some_and(|stretch| stretch.requested.contains(key));
            if is_held { Place::Held } else { Place::Unread }
        } else if stretch.as_mut().is_some_and(|stretch| stretch.contains(key)) {
            Place::Held
        } else if is_within(&self.load.cursor)? {
            Place::Loaded
        } else if stretch.map_or(Ok(false), |stretch| is_within(&stretch.end))? {
            Place::Held
        } else {
            Place::Unread
        })
    }
}

/// Integers sort alike in every database, which saves asking it.
fn integers(table: &Table, key: &RowKey) -> Option<Vec<i64>> {
    let values = table.key.iter().map(|&column| table.columns[column].ty).zip(key);
    values.map(|(ty, value)| value.parse().ok().filter(|_| ty.is_integer())).collect()
}
