//! One transaction's actions, merged from its tables' files into their original order.

use std::cmp::Reverse;
use std::collections::hash_map::Entry;
use std::collections::{BinaryHeap, HashMap};
use std::sync::Arc;

use afterimage_model::{Result, Table, TableName};

use crate::error::damage;
use crate::format::{Action, Item, Segment, SequenceFile, Status, TransactionStamp};
use crate::{Notification, Trail};

const MOST_OPEN_FILES: usize = 128;

/// The files that a reader has open.
pub(crate) struct OpenFiles<'t> {
    trail: &'t Trail,
    open: HashMap<u64, SequenceFile>,
    /// Targets prepare for each definition once, so files with the same definition share one `Arc`.
    definitions: HashMap<TableName, Arc<Table>>,
}

impl<'t> OpenFiles<'t> {
    pub fn new(trail: &'t Trail) -> Self {
        Self { trail, open: HashMap::new(), definitions: HashMap::new() }
    }

    /// Call it after reading new notifications, since what was read ahead may be stale. It also
    /// closes files that were purged.
    pub fn refresh(&mut self) {
        self.open.clear();
    }

    fn get(&mut self, number: u64) -> Result<&mut SequenceFile> {
        if self.open.len() >= MOST_OPEN_FILES && !self.open.contains_key(&number) {
            self.open.clear();
        }
        Ok(match self.open.entry(number) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let mut file = self.trail.file(number)?;
                match self.definitions.get(&file.table.name) {
                    Some(known) if *known == file.table => file.table = known.clone(),
                    _ => _ = self.definitions.insert(file.table.name.clone(), file.table.clone()),
                }
                entry.insert(file)
            }
        })
    }

    /// The segment that `segment` links to. An aborted transaction may stop before it.
    fn successor(&mut self, segment: &Segment, status: Status) -> Result<Option<Segment>> {
        let Some(link) = segment.link else { return Ok(None) };
        let may_stop = status == Status::Aborted;
        if may_stop && !self.trail.folder.sequence_file(link).exists() {
            return Ok(None);
        }
        let file = self.get(link)?;
        let offset = if link == segment.file { segment.end() } else { file.start + 2 };
        if may_stop && file.ends_at(offset)? {
            return Ok(None);
        }
        match file.item(offset)??.0 {
            Item::Segment(next)
                if next.stamp == segment.stamp && next.table_number == segment.table_number =>
            {
                Ok(Some(next))
            }
            _ if may_stop => Ok(None),
            _ => Err(file.damage(offset, format!("transaction {} should go on", segment.stamp.id))),
        }
    }
}

/// It holds one segment of each table, however large the transaction is.
pub(crate) struct Actions<'f, 't> {
    files: &'f mut OpenFiles<'t>,
    status: Status,
    pub stamp: TransactionStamp,
    /// For each table, where it has got to and its next action.
    tables: Vec<(Segment, Option<Action>)>,
    next: BinaryHeap<Reverse<(u64, usize)>>,
}

impl<'f, 't> Actions<'f, 't> {
    /// `notifications` are of one transaction. `None` if there are none.
    pub fn new<'n>(
        files: &'f mut OpenFiles<'t>,
        notifications: impl IntoIterator<Item = &'n Notification>,
        status: Status,
    ) -> Result<Option<Self>> {
        let mut tables = Vec::new();
        for notification in notifications {
            let file = files.get(notification.file)?;
            let segment = file.segment(notification.offset)?;
            let mut expected = Notification::of(&segment);
            if status == Status::Aborted {
                expected.number = segment.stamp.serial;
            }
            if expected != *notification {
                let what = format!("it disagrees with notification {}", notification.number);
                return Err(file.damage(notification.offset, what));
            }
            tables.push((segment, None));
        }
        let Some(stamp) = tables.first().map(|(first, _)| first.stamp.clone()) else {
            return Ok(None);
        };
        let mut actions = Self { files, status, stamp, tables, next: BinaryHeap::new() };
        (0..actions.tables.len()).try_for_each(|table| actions.advance(table))?;
        Ok(Some(actions))
    }

    pub fn next(&mut self) -> Result<Option<Action>> {
        let Some(Reverse((_, table))) = self.next.pop() else { return Ok(None) };
        let action = self.tables[table].1.take();
        self.advance(table)?;
        Ok(action)
    }

    fn advance(&mut self, table: usize) -> Result<()> {
        let (segment, action) = &mut self.tables[table];
        while !segment.has_more() {
            let Some(next) = self.files.successor(segment, self.status)? else { return Ok(()) };
            *segment = next;
        }
        let (file, offset) = (segment.file, segment.offset);
        let (number, event) = segment.take_action().ok_or_else(|| {
            damage(&self.files.trail.folder.sequence_file(file), offset, "an action is malformed")
        })?;
        *action = Some(Action { number, event, file, offset });
        self.next.push(Reverse((number, table)));
        Ok(())
    }
}
