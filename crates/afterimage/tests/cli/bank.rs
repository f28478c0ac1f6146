//! A workload whose every transaction can be told from every other.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;
use std::time::Duration;

use afterimage_testbed::Database;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

pub const TABLES: [&str; 4] = ["account", "branch", "statement", "transfer"];
const ACCOUNTS: u32 = 10_000;

pub fn open_bank() -> Database {
    let bank = Database::create();
    bank.execute(&format!(
        "CREATE TABLE branch (id int PRIMARY KEY, name text NOT NULL, opened date);
         CREATE TABLE account (id int PRIMARY KEY, branch int REFERENCES branch, balance numeric(14,2));
         CREATE TABLE statement (account int, month int, body text, PRIMARY KEY (account, month));
         CREATE TABLE transfer (id bigint PRIMARY KEY, payer int, payee int, made timestamptz);
         INSERT INTO branch SELECT i, 'Zürich <' || i || '> & co', date '1990-01-01' + i FROM generate_series(0, 9) i;
         INSERT INTO account SELECT i, i % 10, 1000 FROM generate_series(1, {ACCOUNTS}) i;
         INSERT INTO statement SELECT id, m, repeat(md5(id || '/' || m), 4) FROM account, generate_series(1, 5) m"
    ));
    bank
}

/// Makes transfers, numbered in commit order, until it is dropped. Some are rolled back, some
/// move or delete other rows, and some are too large for one message.
pub struct Teller {
    is_done: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Teller {
    pub fn start(bank: &Database, seed: u64) -> Self {
        let (mut client, is_done) = (bank.client(), Arc::new(AtomicBool::new(false)));
        let (mut random, must_stop) = (StdRng::seed_from_u64(seed), is_done.clone());
        let thread = std::thread::spawn(move || {
            for id in (1..).take_while(|_| !must_stop.load(Ordering::Relaxed)) {
                let [payer, payee] = [(); 2].map(|()| random.random_range(1..=ACCOUNTS));
                let besides = match random.random_range(0..100) {
                    0 => format!(
                        "UPDATE statement SET body = md5(body) WHERE account BETWEEN {payer} AND {payer} + 60"
                    ),
                    1..10 => {
                        format!("UPDATE statement SET month = month + 100 WHERE account = {payer}")
                    }
                    10..20 => format!("DELETE FROM statement WHERE account = {payee}"),
                    _ => String::new(),
                };
                let end = if random.random_ratio(1, 10) { "ROLLBACK" } else { "COMMIT" };
                let transfer = format!(
                    "BEGIN;
                     UPDATE account SET balance = balance - 12.34 WHERE id = {payer};
                     INSERT INTO transfer VALUES ({id}, {payer}, {payee}, now());
                     UPDATE account SET balance = balance + 12.34 WHERE id = {payee};
                     {besides}; {end}"
                );
                client.batch_execute(&transfer).unwrap();
                std::thread::sleep(Duration::from_millis(10));
            }
        });
        Self { is_done, thread: Some(thread) }
    }
}

impl Drop for Teller {
    fn drop(&mut self) {
        self.is_done.store(true, Ordering::Relaxed);
        let outcome = self.thread.take().map(JoinHandle::join);
        assert!(std::thread::panicking() || matches!(outcome, Some(Ok(()))), "the teller failed");
    }
}
