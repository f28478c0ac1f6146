//! A random workload, with kills and reloads, into a history, a table with soft deletes and a log.
//!
//! The test keeps its own copy of the table, and remembers it at each commit. The last change of each
//! transaction writes the commit's number to row 0, whose versions so say when each commit was.

use std::collections::BTreeMap;

use jiff::Timestamp;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::fixtures::{Route, assert_no_overlap, mode, on_each_route};
use crate::support::{Rows, Store};

const KEYS: u32 = 40;
const ROUNDS: u32 = 12;
const COMMITS_IN_A_ROUND: u32 = 12;

/// By key, each row's amount and the length of its note.
type Accounts = BTreeMap<u32, (u32, usize)>;

struct Commit {
    accounts: Accounts,
    /// The source's clock, after this commit and before the next.
    seen_at: Timestamp,
    is_in_gap: bool,
}

struct Workload<'a> {
    source: &'a Store,
    random: StdRng,
    accounts: Accounts,
    commits: Vec<Commit>,
}

impl Workload<'_> {
    fn commit(&mut self, is_in_gap: bool) {
        let mut sql = String::from("BEGIN;");
        for _ in 0..self.random.random_range(1..8) {
            sql += &self.change();
        }
        let number = self.commits.len() as u32 + 1;
        self.accounts.insert(0, (number, 0));
        self.source
            .execute(&format!("{sql} UPDATE account SET amount = {number} WHERE id = 0; COMMIT"));
        self.commits.push(Commit {
            accounts: self.accounts.clone(),
            seen_at: Timestamp::now(),
            is_in_gap,
        });
    }

    fn change(&mut self) -> String {
        let [id, other, amount] =
            [KEYS, KEYS, 1_000_000].map(|most| self.random.random_range(1..most));
        match (self.accounts.remove(&id), self.random.random_range(0..4)) {
            (None, choice) => {
                let note = "x".repeat(if choice == 0 { 5000 } else { 3 });
                self.accounts.insert(id, (amount, note.len()));
                format!("INSERT INTO account VALUES ({id}, {amount}, '{note}');")
            }
            (Some(_), 0) => format!("DELETE FROM account WHERE id = {id};"),
            (Some(row), 1) if !self.accounts.contains_key(&other) => {
                self.accounts.insert(other, row);
                format!("UPDATE account SET id = {other} WHERE id = {id};")
            }
            (Some((_, note)), _) => {
                self.accounts.insert(id, (amount, note));
                format!("UPDATE account SET amount = {amount} WHERE id = {id};")
            }
        }
    }
}

fn as_rows(accounts: &Accounts) -> Rows {
    let row = |(id, (amount, note)): (&u32, &(u32, usize))| {
        [id.to_string(), amount.to_string(), note.to_string()].map(Some).to_vec()
    };
    accounts.iter().map(row).collect()
}

fn run(source: Store, target: &Store, seed: u64) {
    let rules =
        ["history", "soft_delete", "log"].map(|it| mode(it) + &format!("to_table = \"{it}\"\n"));
    let route = Route::new(source, target, &rules.concat());
    let Route { source, pipeline, .. } = &route;
    source.execute("CREATE TABLE account (id int PRIMARY KEY, amount int, note text); INSERT INTO account VALUES (0, 0, '')");
    if let Store::Postgres(_) = source {
        source.execute("ALTER TABLE account ALTER note SET STORAGE EXTERNAL");
    }
    pipeline.catch_up();
    let random = StdRng::seed_from_u64(seed);
    let mut workload = Workload { source, random, accounts: Accounts::new(), commits: Vec::new() };
    for round in 0..ROUNDS {
        let mut running = pipeline.start();
        running.until_following();
        for number in 0..COMMITS_IN_A_ROUND {
            workload.commit(false);
            if round % 3 == 1 && number == 4 {
                pipeline.reload("account").run().succeeds();
            }
        }
        running.kill();
        workload.commit(false);
        if round % 5 == 3 {
            pipeline.catch_up();
            (0..3).for_each(|_| workload.commit(true));
            route.reload();
        }
    }
    pipeline.catch_up();

    let select = "SELECT id, amount, LENGTH(note) FROM";
    let as_of = |time: &str| {
        let is_current =
            format!("_valid_from <= '{time}' AND (_valid_to IS NULL OR _valid_to > '{time}')");
        target.rows(&format!("{select} history WHERE {is_current} ORDER BY id"))
    };
    let times = target.rows("SELECT amount, _valid_from FROM history WHERE id = 0");
    let times = BTreeMap::from_iter(
        times.into_iter().map(|row| (row[0].clone().unwrap(), row[1].clone().unwrap())),
    );
    for (commit, number) in workload.commits.iter().zip(1..).filter(|(commit, _)| !commit.is_in_gap)
    {
        let (expected, place) =
            (as_rows(&commit.accounts), format!("commit {number} of seed {seed}"));
        assert_eq!(as_of(&times[&number.to_string()]), expected, "{place}");
        // The other sources keep their commit times less finely.
        if let Store::Postgres(_) = source {
            let seen_at = commit.seen_at.strftime("%Y-%m-%d %H:%M:%S%.6f").to_string();
            assert_eq!(as_of(&seen_at), expected, "{place}, by the clock");
        }
    }
    assert_no_overlap(target, "history", "id");
    let last = as_rows(&workload.accounts);
    assert_eq!(
        target.rows(&format!("{select} soft_delete WHERE _deleted_at IS NULL ORDER BY id")),
        last
    );
    let logged =
        "SELECT COUNT(*), COUNT(DISTINCT amount) FROM log WHERE id = 0 AND _operation = 'update'";
    let delivered = workload.commits.iter().filter(|commit| !commit.is_in_gap).count();
    route.expect(logged, &[&format!("{delivered}|{delivered}")]);
    route.verify();
}

/// `MODE_SEEDS=20` tries that many.
#[test]
fn the_history_as_of_each_commit_is_the_source_at_that_commit() {
    let seeds = std::env::var("MODE_SEEDS").map_or(1, |count| count.parse().unwrap());
    for seed in 0..seeds {
        on_each_route(|source, target| run(source, target, seed));
    }
}
