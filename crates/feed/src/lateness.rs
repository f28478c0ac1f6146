//! Notices a change that reaches its partition after a later change of its row was read from another.
//!
//! A transport delivers its partitions in order as far as it can, but it cannot wait forever for a
//! message that is delayed on its way to the broker. Most such messages do no harm. To tell which do,
//! this remembers the order of the latest change of each row, for a bounded number of rows.

use std::hash::{BuildHasher, Hash, Hasher};

use afterimage_engine::transport::{Order, Rank, topic_of};
use afterimage_model::{Cell, Change, Operation, TableName};
use foldhash::HashMap;
use foldhash::quality::RandomState;

use crate::held::Provenance;

/// Between this many rows and twice as many are remembered.
const GENERATION_ROWS: usize = 110_000;

#[derive(Default)]
pub(crate) struct Lateness {
    hashing: RandomState,
    /// By the hash of a table and a key. The newer generation is first.
    rows: [HashMap<u64, Order>; 2],
    tables: HashMap<TableName, TableOrders>,
    /// Nothing is known of the changes up to these orders: those that this run has forgotten, and by
    /// topic those of earlier runs.
    forgotten: Order,
    before_run: HashMap<String, Order>,
}

#[derive(Clone, Copy, Default)]
struct TableOrders {
    last_change: Order,
    last_clear: Order,
    /// Of a delete by a part of the key.
    last_partial_delete: Order,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Verdict {
    InOrder,
    /// It is late, and what is remembered cannot tell whether that matters.
    Unknown,
    Overtaken,
}

impl Lateness {
    /// Called with each message, before its changes are judged.
    pub fn enter(&mut self, provenance: &Provenance) {
        let topic = topic_of(&provenance.partition);
        if let Some(rank) = provenance.rank.filter(|_| !self.before_run.contains_key(topic)) {
            self.before_run.insert(topic.to_owned(), rank.newest);
        }
    }

    pub fn judge(&mut self, change: &Change, partition: &str, rank: Rank) -> Verdict {
        let name = &change.table.name;
        let mut table = self.tables.get(name).copied().unwrap_or_default();
        let is_before_run =
            rank.is_late() && self.before_run.get(topic_of(partition)) > Some(&rank.order);
        let rows = [Change::old_cell, Change::new_cell]
            .map(|cell| self.hash_row(change, cell, usize::MAX));
        // A delete by the start of a key is remembered as a row that has only those columns.
        let may_be_deleted = rank.is_late() && table.last_partial_delete > rank.order;
        let widths = (1..change.table.key.len()).filter(|_| may_be_deleted);
        let starts = Vec::from_iter(widths.map(|it| self.hash_row(change, Change::new_cell, it)));
        let is_overtaken = rank.is_late()
            && if change.operation == Operation::Clear {
                is_before_run || table.last_change > rank.order
            } else {
                let known = |row| self.rows.iter().filter_map(move |rows| rows.get(row));
                let mut orders =
                    rows.iter().chain(&starts).flatten().flat_map(known).chain([&table.last_clear]);
                orders.any(|order| *order > rank.order)
            };
        if is_overtaken {
            return Verdict::Overtaken;
        }
        // Only whole keys are remembered, so nothing tells which later rows such a delete would take.
        let is_partial_delete = change.deletes_by_part_of_key();
        let may_take_later_rows = is_partial_delete && table.last_change > rank.order;
        if is_partial_delete {
            table.last_partial_delete = table.last_partial_delete.max(rank.order);
        }
        table.last_change = table.last_change.max(rank.order);
        if change.operation == Operation::Clear {
            table.last_clear = rank.order;
        }
        match self.tables.get_mut(name) {
            Some(known) => *known = table,
            None => _ = self.tables.insert(name.clone(), table),
        }
        rows.into_iter().flatten().for_each(|row| self.remember(row, rank.order));
        let is_unknown = is_before_run
            || (rank.is_late() && (self.forgotten > rank.order || may_take_later_rows));
        if is_unknown { Verdict::Unknown } else { Verdict::InOrder }
    }

    /// A row of a table with no key is named by all its cells. Those past `width` count as absent.
    fn hash_row(
        &self,
        change: &Change,
        cell: fn(&Change, usize) -> Cell,
        width: usize,
    ) -> Option<u64> {
        let (table, mut hasher) = (&change.table, self.hashing.build_hasher());
        table.name.hash(&mut hasher);
        let all = (0..table.columns.len()).filter(|_| table.key.is_empty());
        for (position, column) in all.chain(table.key.iter().copied()).enumerate() {
            cell(change, column).value().filter(|_| position < width).hash(&mut hasher);
        }
        (change.operation != Operation::Clear).then(|| hasher.finish())
    }

    fn remember(&mut self, row: u64, order: Order) {
        if self.rows[0].len() >= GENERATION_ROWS {
            self.forgotten = self.rows[1].drain().fold(self.forgotten, |most, it| most.max(it.1));
            self.rows.swap(0, 1);
        }
        self.rows[0].insert(row, order);
    }
}
