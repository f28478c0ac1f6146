//! Marks the tables that a transaction writes, so that [an opposed pipeline](afterimage_engine::echo)
//! does not carry their rows back.

use std::collections::HashSet;

use afterimage_engine::Update;
use afterimage_engine::echo::Sender;
use afterimage_engine::schema::{LAST_WRITE, LAST_WRITE_LAG_MILLISECONDS};
use afterimage_model::{Event, Result, TableName};
use jiff::Timestamp;

use crate::Database;

#[derive(Default)]
pub(crate) struct Provenance {
    pub sender: Option<Sender>,
    /// The tables that the open transaction has marked.
    marked: HashSet<TableName>,
    /// What was last stored as [`LAST_WRITE`].
    last_write: i64,
}

impl Provenance {
    pub fn new(sender: Option<Sender>) -> Self {
        Self { sender, ..Self::default() }
    }

    pub fn begin_transaction(&mut self) {
        self.marked.clear();
    }

    /// The update by which `cutover` sees that the source is still being written to.
    pub fn note_write(&mut self) -> Option<Update> {
        let now = Timestamp::now().as_millisecond();
        if self.marked.is_empty() || (now - self.last_write).abs() < LAST_WRITE_LAG_MILLISECONDS {
            return None;
        }
        self.last_write = now;
        Some(LAST_WRITE.set(&now))
    }

    /// Call it before the events are applied.
    pub fn mark(&mut self, database: &mut impl Database, events: &[Event]) -> Result<()> {
        let Some(sender) = &self.sender else { return Ok(()) };
        let (mut marks, mut last) = (Vec::new(), None);
        for table in events.iter().filter_map(Event::table).map(|table| &table.name) {
            if last.replace(table) != Some(table) && !self.marked.contains(table) {
                self.marked.insert(table.clone());
                marks.push(sender.mark(table));
            }
        }
        if marks.is_empty() { Ok(()) } else { database.mark_origin(&marks) }
    }
}
