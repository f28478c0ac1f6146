//! What the store knows of one table, and its stored rows.

use std::sync::Arc;

use afterimage_model::{Change, Envelope, Operation, Result, Row, Slice, Table, Topic};
use serde::{Deserialize, Serialize};

use crate::layout::{Layout, SentRow, encode};
use crate::output::{Manner, Output};
use crate::store::{Paired, Space, Store};

#[derive(Serialize, Deserialize)]
pub struct TableState {
    pub layout: Layout,
    /// `None` until it has a row.
    rows: Option<Space>,
    /// The consumers hold no row that the store lacks. That is so of a table that was empty when it
    /// was first seen, and of one that has been cleared or reloaded since.
    pub is_complete: bool,
    /// A load was announced under another definition than the rows were sent in.
    pub is_redefined: bool,
    pub load: Option<Load>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Load {
    /// In a reload, how many copies of each row the source has been seen to have.
    pub seen: Option<Space>,
    /// The only rows that the reload concerns, if it is not of the whole table.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub slice: Option<Slice>,
    /// The consumers hold an earlier copy of the table, which the store knows.
    pub sends_differences: bool,
    /// If the load began with a clear, the script's topics that have had one of their own.
    pub cleared_topics: Option<Vec<Topic>>,
    /// The store has forgotten rows since it began that the consumers still hold.
    pub has_lost_track: bool,
}

/// A key, and what the store has under it.
pub struct Entry {
    key: Vec<u8>,
    stored: Option<Vec<u8>>,
    pub row: Option<SentRow>,
}

impl Entry {
    pub fn has_key_of(&self, other: &[u8]) -> bool {
        self.key == other
    }
}

impl TableState {
    pub fn new(table: &Arc<Table>, is_complete: bool) -> Self {
        Self {
            layout: Layout::new(table),
            rows: None,
            is_complete,
            is_redefined: false,
            load: None,
        }
    }

    /// Whether it has had any since they were last forgotten.
    pub fn has_rows(&self) -> bool {
        self.rows.is_some()
    }

    pub fn find(&self, store: &Store, key: Vec<u8>) -> Result<Entry> {
        let stored = self.rows.map(|rows| store.get(rows, &key)).transpose()?.flatten();
        let row = stored.as_deref().map(|bytes| decode(store, bytes)).transpose()?;
        Ok(Entry { key, stored, row })
    }

    pub fn write(&mut self, store: &mut Store, entry: &Entry, row: Option<&SentRow>) -> Result<()> {
        let rows = match self.rows {
            Some(rows) => rows,
            None if row.is_none() => return Ok(()),
            None => *self.rows.insert(store.new_space()?),
        };
        let new = row.map(SentRow::encode);
        store.replace(rows, &entry.key, entry.stored.as_deref(), new.as_deref())
    }

    /// In a reload, changes how many copies of a row have been seen, and returns the new count.
    pub fn count_seen(
        &self,
        store: &Store,
        entry: &Entry,
        change: impl FnOnce(u64) -> u64,
    ) -> Result<Option<u64>> {
        let Some(seen) = self.load.as_ref().and_then(|load| load.seen) else { return Ok(None) };
        let old = store.get(seen, &entry.key)?;
        let count = change(decode_count(store, old.as_deref())?);
        let new = (count > 0).then(|| encode(&count));
        store.replace(seen, &entry.key, old.as_deref(), new.as_deref()).map(|()| Some(count))
    }

    /// The store lets go of the rows. `is_complete` says whether the consumers have too.
    pub fn forget_rows(&mut self, store: &mut Store, is_complete: bool) -> Result<()> {
        self.is_complete = is_complete;
        self.load.iter_mut().for_each(|load| load.has_lost_track = !is_complete);
        self.rows.take().map_or(Ok(()), |rows| store.discard(rows))?;
        if let Some(seen) = self.load.as_mut().and_then(|load| load.seen.as_mut()) {
            let old = std::mem::replace(seen, store.new_space()?);
            store.discard(old)?;
        }
        Ok(())
    }

    /// Ends the load that is open, if one is, and returns it.
    pub fn end_load(&mut self, store: &Store) -> Result<Option<Load>> {
        let load = self.load.take();
        load.iter().filter_map(|load| load.seen).try_for_each(|seen| store.discard(seen))?;
        Ok(load)
    }

    /// Sends a delete for each row of `slice`, or of the table, that is not in `seen`. It returns
    /// how many there were.
    pub fn delete_unseen(
        &self,
        store: &Store,
        seen: Option<Space>,
        slice: Option<&Slice>,
        output: &mut Output,
    ) -> Result<u64> {
        let Some(rows) = self.rows else { return Ok(0) };
        let (mut after, mut deleted) = (Vec::new(), 0);
        loop {
            let page = store.page(rows, &after, seen, self.layout.is_keyed())?;
            let Some(last) = page.last() else { return Ok(deleted) };
            after.clone_from(&last.key);
            for Paired { key, value, partner } in page {
                let mut row = decode(store, &value)?;
                if slice.is_some_and(|slice| !self.lies_in(slice, &row)) {
                    continue;
                }
                let kept = row.copies.min(decode_count(store, partner.as_deref())?);
                for _ in kept..row.copies {
                    output.change(self.deletion(&row), Manner::AsDifference)?;
                    deleted += 1;
                }
                row.copies = kept;
                let new = (kept > 0).then(|| row.encode());
                store.replace(rows, &key, Some(&value), new.as_deref())?;
            }
            output.end_own();
        }
    }

    fn lies_in(&self, slice: &Slice, row: &SentRow) -> bool {
        let table = &self.layout.table;
        table.position_of(&slice.column).is_some_and(|at| {
            slice.contains(table.columns[at].ty, self.layout.columns_of(row).get(at))
        })
    }

    pub fn deletion(&self, row: &SentRow) -> Change {
        let (table, before) = (self.layout.table.clone(), self.layout.columns_of(row));
        Change {
            envelope: Envelope { address: row.address.clone(), ..Envelope::default() },
            ..Change::new(table, Operation::Delete, before, Row::default(), false)
        }
    }
}

fn decode(store: &Store, bytes: &[u8]) -> Result<SentRow> {
    SentRow::decode(bytes).ok_or_else(|| store.damaged("a row cannot be read"))
}

fn decode_count(store: &Store, bytes: Option<&[u8]>) -> Result<u64> {
    bytes.map_or(Ok(0), |bytes| postcard::from_bytes(bytes).map_err(|error| store.damaged(error)))
}
