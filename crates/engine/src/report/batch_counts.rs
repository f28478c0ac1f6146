//! The counts of one uncommitted batch.

use std::collections::HashMap;
use std::sync::Arc;

use afterimage_model::{Event, Operation, Table};
use jiff::Timestamp;

use super::Counts;

#[derive(Default)]
pub(crate) struct BatchCounts {
    /// By the definition's address, which is cheaper to hash than its name.
    pub(super) tables: HashMap<usize, (Arc<Table>, Counts)>,
    pub(super) transactions: u64,
    /// When the source committed the last of them.
    pub newest: Option<Timestamp>,
    in_bulk: bool,
}

impl BatchCounts {
    /// Whether it has met a transaction, or a run of loaded rows.
    pub fn has_begun(&self) -> bool {
        self.transactions > 0 || self.in_bulk
    }

    pub fn count(&mut self, events: &[Event]) {
        for event in events {
            match event {
                Event::Create(table, _) => _ = self.counts(table),
                Event::Begin(transaction) => {
                    (self.in_bulk, self.newest) = (transaction.bulk, transaction.committed_at);
                    self.transactions += u64::from(!transaction.bulk);
                }
                Event::Change(change) => {
                    let in_bulk = self.in_bulk;
                    let counts = self.counts(&change.table);
                    *match change.operation {
                        Operation::Insert | Operation::Merge if in_bulk => &mut counts.loaded,
                        Operation::Insert => &mut counts.inserted,
                        Operation::Update | Operation::Merge => &mut counts.updated,
                        Operation::Delete => &mut counts.deleted,
                        Operation::Clear => &mut counts.cleared,
                    } += 1;
                }
                Event::Alter(_)
                | Event::Drop(_)
                | Event::Load(..)
                | Event::Cascade(_)
                | Event::End => {}
            }
        }
    }

    fn counts(&mut self, table: &Arc<Table>) -> &mut Counts {
        let entry = self.tables.entry(Arc::as_ptr(table).addr());
        &mut entry.or_insert_with(|| (table.clone(), Counts::default())).1
    }
}
