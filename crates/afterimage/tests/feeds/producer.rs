//! Plays a Unisys producer, and keeps the tables that its messages describe.

use std::collections::BTreeMap;

use afterimage_testbed::Topic;
use rand::rngs::StdRng;
use rand::seq::IteratorRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Map, Value, json};

use crate::fixtures::load_part;
use crate::support::Rows;
use crate::support::unisys::{message, transaction, unit};

pub const COLUMNS: [&str; 3] = ["NAME", "CITY", "NOTE"];
const LOAD_THREADS: u32 = 3;

pub struct Producer<'a> {
    topic: &'a Topic,
    partitions: i32,
    random: StdRng,
    /// By the table's number, and then by `ID`.
    tables: Vec<BTreeMap<u32, [String; 3]>>,
    last_id: u32,
    /// The messages of each batch of changes.
    batches: Vec<Vec<String>>,
    pub resent_messages: usize,
}

impl<'a> Producer<'a> {
    pub fn new(topic: &'a Topic, tables: usize, seed: u64) -> Self {
        Self {
            topic,
            partitions: topic.partitions(),
            random: StdRng::seed_from_u64(seed),
            tables: vec![BTreeMap::new(); tables],
            last_id: 0,
            batches: Vec::new(),
            resent_messages: 0,
        }
    }

    pub fn table_name(number: usize) -> String {
        format!("T{number:02}")
    }

    /// `ID` and then [`COLUMNS`], in the order of `ID`.
    pub fn rows(&self, table: usize) -> Rows {
        let row = |(id, values): (&u32, &[String; 3])| {
            [id.to_string()].into_iter().chain(values.clone()).map(Some).collect()
        };
        self.tables[table].iter().map(row).collect()
    }

    /// Each thread sends every table as a split batch to its own partition, in turn with the others.
    pub fn load(&mut self, rows_in_message: usize) {
        let parts = [("BeginBatch", 1), ("BatchContent", 2), ("EndBatch", 3)];
        for tables in Vec::from_iter(0..self.tables.len()).chunks(5) {
            for thread in 1..=LOAD_THREADS {
                let mut messages = Vec::new();
                for (&table, (kind, number)) in
                    tables.iter().flat_map(|it| parts.map(|part| (it, part)))
                {
                    let units = Vec::from_iter((0..rows_in_message).map(|_| self.insert(table)));
                    messages.push(load_part(kind, thread, table as u32 + 1, number, &units));
                }
                self.topic.produce(thread as i32 % self.partitions, &messages);
            }
        }
    }

    /// Each batch goes to any partition. Some are split, and after some the last few come again.
    pub fn change(&mut self, batches: usize) {
        for _ in 0..batches {
            let batch = self.batches.len() as u32 + 1;
            let kinds: &[_] = match self.random.random_bool(0.2) {
                true => &["BeginBatch", "BatchContent", "EndBatch"],
                false => &["WholeBatch"],
            };
            let messages = kinds.iter().zip(1..).map(|(kind, number)| {
                let units = Vec::from_iter((0..6).map(|_| self.any_change()));
                message(kind, batch, number, &[transaction(&format!("t{batch}"), &units)])
            });
            let messages = messages.collect();
            self.batches.push(messages);
            self.send(self.batches.len() - 1);
            if self.random.random_bool(0.15) {
                let first = self.batches.len().saturating_sub(self.random.random_range(1..=4));
                let last = self.random.random_range(first..self.batches.len());
                for batch in first..=last {
                    self.resent_messages += self.batches[batch].len();
                    self.send(batch);
                }
            }
        }
    }

    pub fn add_partition(&mut self) {
        self.partitions += 1;
        self.topic.grow(self.partitions);
    }

    fn send(&mut self, batch: usize) {
        self.topic.produce(self.random.random_range(0..self.partitions), &self.batches[batch]);
    }

    /// It keeps to a table's first few rows, so that any two batches are likely to meet.
    fn any_change(&mut self) -> String {
        let table = self.random.random_range(0..self.tables.len());
        let id = self.tables[table].keys().take(2).copied().choose(&mut self.random);
        let Some((id, choice @ 2..)) = id.zip(Some(self.random.random_range(0..10))) else {
            return self.insert(table);
        };
        let (key, mut after) = (json!({ "ID": id.to_string() }), Map::new());
        let mut row = self.tables[table].remove(&id).unwrap();
        if choice == 2 {
            return Self::unit(table, "Delete", &key.to_string(), "");
        }
        let (column, id) = (choice % COLUMNS.len(), if choice == 3 { self.new_id() } else { id });
        if choice == 3 {
            after.insert("ID".into(), id.to_string().into());
        }
        row[column] = self.word();
        after.insert(COLUMNS[column].into(), row[column].clone().into());
        self.tables[table].insert(id, row);
        Self::unit(table, "Update", &key.to_string(), &Value::from(after).to_string())
    }

    fn insert(&mut self, table: usize) -> String {
        let (id, row) = (self.new_id(), COLUMNS.map(|_| self.word()));
        let after = json!({ "ID": id.to_string(), "NAME": row[0], "CITY": row[1], "NOTE": row[2] });
        self.tables[table].insert(id, row);
        Self::unit(table, "Insert", "", &after.to_string())
    }

    fn new_id(&mut self) -> u32 {
        self.last_id += 1;
        self.last_id
    }

    /// It begins with `a` or `b`.
    fn word(&mut self) -> String {
        format!("{:x}", self.random.random_range(0xa0000..0xc0000))
    }

    fn unit(table: usize, operation: &str, before: &str, after: &str) -> String {
        unit(operation, before, after).replace(">ITEM<", &format!(">{}<", Self::table_name(table)))
    }
}
