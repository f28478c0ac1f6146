//! A bank whose transfers keep its total, and the checks of a copy of it.

use std::sync::Arc;

use afterimage_memory::{Database, Server, Tables};
use afterimage_model::{
    Cell, Change, Column, Event, Occupancy, Operation, Row, Table, TableName, Type,
};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

pub const ACCOUNTS: usize = 6;
const OPENING_BALANCE: i64 = 100;
/// Two accounts fill a chunk of a load, so the target commits inside the table.
const NOTE_BYTES: usize = 70 * 1024;

pub struct Bank {
    pub server: Server<Database>,
    random: StdRng,
    last_id: i64,
    note: String,
}

impl Bank {
    pub fn open(seed: u64) -> Self {
        Self::with_note(seed, "x".repeat(NOTE_BYTES))
    }

    /// Every account holds `note`.
    pub fn with_note(seed: u64, note: String) -> Self {
        let (server, random) = (Server::new("bank"), StdRng::seed_from_u64(seed));
        let mut bank = Self { server, random, last_id: 0, note: note.clone() };
        let accounts =
            (0..ACCOUNTS).map(|_| insert("account", bank.new_id(), OPENING_BALANCE, &note));
        let mut events: Vec<_> = accounts.collect();
        events.push(Event::Create(table("journal"), Occupancy::Any));
        bank.commit(events);
        bank
    }

    /// Debits one account, adds a row to the journal, and credits another account. One transfer in
    /// three also gives the first account a new key.
    pub fn transfer(&mut self) {
        let accounts = rows(&self.server.state().data.tables, "account");
        let first = self.random.random_range(0..ACCOUNTS);
        let (from, to) =
            (accounts[first], accounts[(first + self.random.random_range(1..ACCOUNTS)) % ACCOUNTS]);
        let amount = self.random.random_range(1..50);
        let from_id = if self.random.random_ratio(1, 3) { self.new_id() } else { from.0 };
        let entry = insert("journal", self.new_id(), amount, "transfer");
        self.commit(vec![
            update(from, (from_id, from.1 - amount), &self.note),
            entry,
            update(to, (to.0, to.1 + amount), &self.note),
        ]);
    }

    /// Adds a row to a table, and creates the table if it is new.
    pub fn add_row(&mut self, table: &str) {
        let row = insert(table, self.new_id(), 0, "added");
        self.commit(vec![row]);
    }

    fn new_id(&mut self) -> i64 {
        self.last_id += 1;
        self.last_id
    }

    fn commit(&self, events: Vec<Event>) {
        self.server.state().data.commit(events).unwrap();
    }
}

fn table(name: &str) -> Arc<Table> {
    let columns = [("id", Type::BigInt), ("amount", Type::BigInt), ("note", Type::Text(None))];
    Arc::new(Table::new(
        TableName::new("bank", name),
        columns.map(|(name, ty)| Column::new(name, ty)).into(),
        vec![0],
        Default::default(),
    ))
}

fn row((id, amount): (i64, i64), note: &str) -> Row {
    [Cell::Value(&id.to_string()), Cell::Value(&amount.to_string()), Cell::Value(note)]
        .into_iter()
        .collect()
}

fn insert(name: &str, id: i64, amount: i64, note: &str) -> Event {
    Event::Change(Change::insert(table(name), row((id, amount), note)))
}

fn update(old: (i64, i64), new: (i64, i64), note: &str) -> Event {
    let (before, after) = (row(old, note), row(new, note));
    Event::Change(Change::new(table("account"), Operation::Update, before, after, true))
}

/// The id and the amount of each row.
pub fn rows(tables: &Tables, name: &str) -> Vec<(i64, i64)> {
    let number = |row: &Row, column| row.get(column).value().unwrap().parse().unwrap();
    tables.rows(&TableName::new("bank", name)).map(|row| (number(row, 0), number(row, 1))).collect()
}

#[track_caller]
pub fn assert_equal(bank: &Server<Database>, copy: &Server<Database>, tables: &[&str]) {
    let (bank, copy) = (bank.state().data.tables.clone(), copy.state().data.tables.clone());
    for &table in tables {
        assert_eq!(rows(&copy, table), rows(&bank, table), "{table}");
        let name = TableName::new("bank", table);
        let differing = copy.rows(&name).zip(bank.rows(&name)).find(|(a, b)| a != b);
        assert!(differing.is_none(), "{table}: {:.300}", format!("{differing:?}"));
    }
}

/// Replays the copy's commits. None that has a streamed change may end inside a transfer.
#[track_caller]
pub fn assert_transfers_were_whole(copy: &Server<Database>) {
    let mut tables = Tables::default();
    for commit in &copy.state().data.log {
        commit.iter().for_each(|event| tables.apply(event).unwrap());
        let last_begin = commit.iter().rev().find_map(|event| match event {
            Event::Begin(transaction) => Some(transaction),
            _ => None,
        });
        let accounts = rows(&tables, "account");
        if last_begin.is_some_and(|it| !it.bulk) && accounts.len() == ACCOUNTS {
            let total: i64 = accounts.iter().map(|(_, amount)| amount).sum();
            assert_eq!(total, OPENING_BALANCE * ACCOUNTS as i64);
        }
    }
}

/// How many times the copy has had one of its tables cleared.
pub fn clears(copy: &Server<Database>, table: &str) -> usize {
    let is_clear = |event: &&Event| matches!(event, Event::Change(it) if it.operation == Operation::Clear && it.table.name.table == table);
    copy.state().data.log.iter().flatten().filter(is_clear).count()
}
