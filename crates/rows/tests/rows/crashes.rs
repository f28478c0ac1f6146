//! Reloads among random changes, cut short at random, judged by a consumer that forgives nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use afterimage_engine::{Commit, CommitJob, Target};
use afterimage_model::{Event, LoadStage, Occupancy, Operation, Table};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::bench::{Bench, bulk, reconcile, stage, stream, table, text};

const KEYS: u32 = 40;

/// A source, and the commits that a capture would make of it.
struct Source {
    random: StdRng,
    table: Arc<Table>,
    /// Each row's small and large value.
    rows: BTreeMap<u32, (u32, u32)>,
    /// The keys that the reload has yet to read.
    unread: BTreeSet<u32>,
    commits: Vec<Vec<Event>>,
}

impl Source {
    /// Changes a row, and describes that as PostgreSQL would, without a large value that is kept.
    fn change(&mut self) -> String {
        let [key, other, small, large] = [(); 4].map(|()| self.random.random_range(0..KEYS));
        let Some((_, kept)) = self.rows.remove(&key) else {
            self.rows.insert(key, (small, large));
            return format!(">{key}|{small}|{large}");
        };
        let new_key = if self.rows.contains_key(&other) { key } else { other };
        match self.random.random_range(0..3) {
            0 => format!("{key}>"),
            1 => {
                self.rows.insert(new_key, (small, large));
                format!("{key}>{new_key}|{small}|{large}")
            }
            _ => {
                self.rows.insert(new_key, (small, kept));
                if self.unread.contains(&key) {
                    self.unread.insert(new_key);
                }
                format!("{key}>{new_key}|{small}|-")
            }
        }
    }

    fn commit_changes(&mut self) {
        let changes = [(); 3].map(|()| self.change());
        self.commits.push(stream(&self.table, &changes.each_ref().map(String::as_str)));
    }

    fn drift_and_reload(&mut self) {
        (0..15).for_each(|_| drop(self.change()));
        self.commits.push(reconcile(&self.table));
        self.unread = (0..KEYS).collect();
        while !self.unread.is_empty() {
            self.commit_changes();
            let keys = Vec::from_iter((0..8).filter_map(|_| self.unread.pop_first()));
            let rows = Vec::from_iter(keys.into_iter().filter_map(|key| self.row(key)));
            let rows = Vec::from_iter(rows.iter().map(String::as_str));
            self.commits.push(bulk(&self.table, Operation::Merge, &rows));
        }
        self.commits.push(stage(&self.table, LoadStage::Done));
        self.commit_changes();
    }

    fn row(&self, key: u32) -> Option<String> {
        self.rows.get(&key).map(|(small, large)| format!("{key}|{small}|{large}"))
    }
}

/// Applies each commit while the one before is still under way, until something fails.
fn run(bench: &Bench, commits: &[Vec<Event>], random: &mut StdRng) -> Option<()> {
    let (mut target, mut updates) = bench.start().unwrap();
    let checkpoint = bench.topic().checkpoint.clone();
    let done = checkpoint.entries().find(|(key, _)| *key == "done");
    let mut job: CommitJob = Box::new(|| Ok(()));
    for (number, events) in (1..).zip(commits).skip(done.map_or(0, |it| it.1.parse().unwrap())) {
        target.apply(events).unwrap();
        bench.topic().fails_commits = random.random_ratio(1, 8);
        job().ok().filter(|()| !random.random_ratio(1, 8))?;
        updates.insert("done".to_owned(), Some(number.to_string()));
        let commit = target.begin_commit(std::mem::take(&mut updates)).unwrap();
        let Commit::Begun(next) = commit else { unreachable!() };
        job = next;
    }
    bench.topic().fails_commits = false;
    job().ok()
}

#[test]
fn the_consumer_ends_with_the_sources_rows() {
    for seed in 0..12 {
        let table = table(&["id", "small", "large"], &[0]);
        let commits = vec![vec![Event::Create(table.clone(), Occupancy::MustBeEmpty)]];
        let (random, (rows, unread)) = (StdRng::seed_from_u64(seed), Default::default());
        let mut source = Source { random, table, rows, unread, commits };
        (0..10).for_each(|_| source.commit_changes());
        (0..4).for_each(|_| source.drift_and_reload());
        let bench = Bench::new();
        while run(&bench, &source.commits, &mut source.random).is_none() {}

        let mut held = BTreeMap::new();
        for event in &bench.topic().events {
            let Event::Change(change) = event else { continue };
            let [before, after] = [&change.before, &change.after].map(text);
            let key = |row: &str| row.split('|').next().unwrap().parse::<u32>().unwrap();
            if change.operation != Operation::Insert {
                assert_eq!(held.remove(&key(&before)), Some(before), "seed {seed}");
            }
            if change.operation != Operation::Delete {
                assert!(change.whole_row, "seed {seed}: {change:?}");
                assert_eq!(held.insert(key(&after), after), None, "seed {seed}");
            }
        }
        let expected = Vec::from_iter((0..KEYS).filter_map(|key| source.row(key)));
        assert_eq!(Vec::from_iter(held.into_values()), expected, "seed {seed}");
    }
}
