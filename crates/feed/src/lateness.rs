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
}

#[derive(Debug, PartialEq)]
pub(crate) enum Verdict {
    InOrder,
    /// It is late, by more than is remembered.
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
        let rows = [Change::old_cell, Change::new_cell].map(|cell| self.hash_row(change, cell));
        let is_overtaken = rank.is_late()
            && if change.operation == Operation::Clear {
                is_before_run || table.last_change > rank.order
            } else {
                let known = |row| self.rows.iter().filter_map(move |rows| rows.get(row));
                let mut orders = rows.iter().flatten().flat_map(known).chain([&table.last_clear]);
                orders.any(|order| *order > rank.order)
            };
        if is_overtaken {
            return Verdict::Overtaken;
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
        let is_unknown = is_before_run || (rank.is_late() && self.forgotten > rank.order);
        if is_unknown { Verdict::Unknown } else { Verdict::InOrder }
    }

    /// A row of a table with no key is named by all its cells.
    fn hash_row(&self, change: &Change, cell: fn(&Change, usize) -> Cell) -> Option<u64> {
        let (table, mut hasher) = (&change.table, self.hashing.build_hasher());
        table.name.hash(&mut hasher);
        let all = (0..table.columns.len()).filter(|_| table.key.is_empty());
        all.chain(table.key.iter().copied())
            .for_each(|it| cell(change, it).value().hash(&mut hasher));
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
