//! The progress of a load, for each table and for them all.

use std::collections::{BTreeSet, HashMap};
use std::time::{Duration, Instant};

use afterimage_model::TableName;
use serde::{Deserialize, Serialize};

use crate::inspection::{LoadPhase, TableStatus};

/// A rate that was measured for less time than this says little.
const SHORTEST_MEASUREMENT: Duration = Duration::from_millis(500);

/// One table's progress.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LoadProgress {
    pub table: TableName,
    pub rows_read: u64,
    /// The source's estimate, which may be wrong or zero.
    pub rows_expected: u64,
}

/// The progress of all the tables that are loaded together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LoadTotals {
    pub tables_done: u64,
    pub tables_total: u64,
    pub rows_read: u64,
    /// Never less than `rows_read`. `None` until the size of some table is known.
    pub rows_expected: Option<u64>,
    pub seconds_left: Option<u64>,
}

/// Sums over the tables, which are kept up as each one changes.
#[derive(Clone, Copy, Debug, Default)]
struct Sums {
    tables: u64,
    done: u64,
    rows_read: u64,
    /// The unfinished tables that have no estimate, and the rows read of them.
    unsized_tables: u64,
    unsized_rows: u64,
    /// The rows of all the others. It is wide, as an estimate may be anything.
    sized_rows: u128,
}

/// A load lasts from the first report of an unfinished table until every table is done. A table
/// that is reported meanwhile joins it.
#[derive(Debug, Default)]
pub(super) struct Loads {
    tables: HashMap<TableName, TableStatus>,
    /// Those that are being read, which are about as many as there are workers.
    reading: BTreeSet<TableName>,
    /// The one that rows were last read of.
    latest: Option<TableName>,
    sums: Sums,
    /// When this attempt began to read, and how many rows it has read since.
    pace: Option<(Instant, u64)>,
    /// The tables that the last attempt left unfinished, until this one reports any table.
    interrupted: Option<BTreeSet<TableName>>,
}

impl LoadTotals {
    /// For tables whose rate is not known.
    pub fn of<'a>(tables: impl IntoIterator<Item = &'a TableStatus>) -> Self {
        let mut sums = Sums::default();
        tables.into_iter().for_each(|table| sums.add(table));
        sums.totals()
    }
}

impl Sums {
    fn of(table: &TableStatus) -> Self {
        let (rows_read, is_done) = (table.rows_read.unwrap_or(0), !table.phase.is_unfinished());
        let one = Self { tables: 1, done: is_done.into(), rows_read, ..Self::default() };
        match table.rows_expected.filter(|rows| *rows > 0) {
            _ if is_done => Self { sized_rows: rows_read.into(), ..one },
            Some(expected) => Self { sized_rows: expected.max(rows_read).into(), ..one },
            None => Self { unsized_tables: 1, unsized_rows: rows_read, ..one },
        }
    }

    fn add(&mut self, table: &TableStatus) {
        let one = Self::of(table);
        self.tables += one.tables;
        self.done += one.done;
        self.rows_read += one.rows_read;
        self.unsized_tables += one.unsized_tables;
        self.unsized_rows += one.unsized_rows;
        self.sized_rows += one.sized_rows;
    }

    fn subtract(&mut self, table: &TableStatus) {
        let one = Self::of(table);
        self.tables -= one.tables;
        self.done -= one.done;
        self.rows_read -= one.rows_read;
        self.unsized_tables -= one.unsized_tables;
        self.unsized_rows -= one.unsized_rows;
        self.sized_rows -= one.sized_rows;
    }

    /// A table with no estimate is taken to be as large as the others are on average.
    fn totals(&self) -> LoadTotals {
        let average = self.sized_rows.checked_div((self.tables - self.unsized_tables).into());
        let rows_expected = average.map(|average| {
            let guessed = (average * u128::from(self.unsized_tables)).max(self.unsized_rows.into());
            u64::try_from(self.sized_rows + guessed).unwrap_or(u64::MAX)
        });
        LoadTotals {
            tables_done: self.done,
            tables_total: self.tables,
            rows_read: self.rows_read,
            rows_expected,
            seconds_left: None,
        }
    }
}

impl Loads {
    pub fn record(&mut self, mut table: TableStatus, now: Instant) {
        if self.interrupted.take().is_some_and(|tables| !tables.contains(&table.name)) {
            *self = Self::default();
        }
        let before = self.tables.remove(&table.name);
        before.iter().for_each(|before| self.sums.subtract(before));
        let rows_before = before.as_ref().and_then(|it| it.rows_read);
        if !table.phase.is_unfinished() {
            table.rows_read = table.rows_read.or(rows_before);
        }
        // A table's first count is what an earlier run had read.
        if let Some(rows_read) = table.rows_read {
            let added = rows_read.saturating_sub(rows_before.unwrap_or(rows_read));
            self.pace.get_or_insert((now, 0)).1 += added;
            if added > 0 {
                self.latest = Some(table.name.clone());
            }
        }
        if table.phase == LoadPhase::Loading {
            self.reading.insert(table.name.clone());
        } else {
            self.reading.remove(&table.name);
        }
        self.sums.add(&table);
        self.tables.insert(table.name.clone(), table);
        if !self.is_unfinished() {
            *self = Self::default();
        }
    }

    /// Forgets the unfinished tables, which the next attempt reports again if it still loads them.
    pub fn end_attempt(&mut self) {
        let unfinished = self.tables.extract_if(|_, table| table.phase.is_unfinished());
        for (name, table) in unfinished {
            self.sums.subtract(&table);
            self.interrupted.get_or_insert_default().insert(name);
        }
        (self.reading, self.latest, self.pace) = Default::default();
    }

    fn is_unfinished(&self) -> bool {
        self.sums.done < self.sums.tables
    }

    /// Between two tables it gives the last, so that a load of small ones is seen to be at work.
    pub fn reading(&self) -> impl Iterator<Item = LoadProgress> {
        let latest = self.latest.iter().filter(|_| self.reading.is_empty());
        self.reading.iter().chain(latest).filter_map(|name| self.tables.get(name)).map(|table| {
            LoadProgress {
                table: table.name.clone(),
                rows_read: table.rows_read.unwrap_or(0),
                rows_expected: table.rows_expected.unwrap_or(0),
            }
        })
    }

    pub fn tables(&self) -> Vec<TableStatus> {
        if self.is_unfinished() { self.tables.values().cloned().collect() } else { Vec::new() }
    }

    pub fn totals(&self, now: Instant) -> Option<LoadTotals> {
        let totals = self.is_unfinished().then(|| self.sums.totals())?;
        // Once the rows have outrun the estimates, nothing says how many more there are.
        let rows_left = totals.rows_expected.map(|it| it - totals.rows_read).filter(|it| *it > 0);
        let seconds_left = self.pace.zip(rows_left).and_then(|((began, rows), rows_left)| {
            let elapsed = now.saturating_duration_since(began);
            (rows > 0 && elapsed >= SHORTEST_MEASUREMENT)
                .then(|| (elapsed.as_secs_f64() * rows_left as f64 / rows as f64).ceil() as u64)
        });
        Some(LoadTotals { seconds_left, ..totals })
    }
}

#[cfg(test)]
mod tests {
    use super::LoadPhase::{Following, Loading, Waiting};
    use super::*;

    /// Tables done and in all, rows read and expected, and the seconds left.
    type Figures = (u64, u64, u64, Option<u64>, Option<u64>);

    struct Clocked(Loads, Instant);

    impl Clocked {
        fn new() -> Self {
            Self(Loads::default(), Instant::now())
        }

        fn record(&mut self, name: &str, phase: LoadPhase, read: u64, expected: Option<u64>) {
            let (name, rows_read) = (TableName::new("", name), Some(read));
            self.0.record(TableStatus { name, phase, rows_read, rows_expected: expected }, self.1);
        }

        fn totals(&self) -> Option<Figures> {
            let it = self.0.totals(self.1)?;
            Some((it.tables_done, it.tables_total, it.rows_read, it.rows_expected, it.seconds_left))
        }
    }

    #[test]
    fn the_time_left_goes_by_the_rows_that_this_attempt_has_read() {
        let mut load = Clocked::new();
        load.record("resumed", Waiting, 900, Some(1000));
        load.record("new", Waiting, 0, Some(500));
        load.record("resumed", Loading, 900, Some(1000));
        load.record("new", Loading, 0, Some(500));
        assert_eq!(load.totals(), Some((0, 2, 900, Some(1500), None)));
        load.1 += Duration::from_secs(10);
        load.record("resumed", Following, 950, Some(1000));
        load.record("new", Loading, 50, Some(500));
        assert_eq!(load.totals(), Some((1, 2, 1000, Some(1450), Some(45))));
        load.record("new", Loading, 0, Some(500));
        assert_eq!(load.totals(), Some((1, 2, 950, Some(1450), Some(50))));
        load.record("new", Following, 500, None);
        assert_eq!(load.totals(), None);
        load.record("new", Waiting, 0, None);
        assert_eq!(load.totals(), Some((0, 1, 0, None, None)));
    }

    #[test]
    fn a_table_that_is_read_in_one_stretch_counts_too() {
        let mut load = Clocked::new();
        ["a", "b", "c"].into_iter().for_each(|name| load.record(name, Waiting, 0, Some(10)));
        assert_eq!(load.0.reading().count(), 0);
        load.1 += Duration::from_secs(1);
        load.record("a", Following, 10, Some(10));
        assert_eq!(load.totals(), Some((1, 3, 10, Some(30), Some(2))));
        assert_eq!(load.0.reading().next().unwrap().table.table, "a");
    }

    #[test]
    fn an_estimate_may_be_absent_or_wrong() {
        let mut load = Clocked::new();
        load.record("low", Loading, 0, Some(10));
        load.1 += Duration::from_secs(1);
        load.record("low", Loading, 100, Some(10));
        assert_eq!(load.totals(), Some((0, 1, 100, Some(100), None)));
        load.record("absent", Waiting, 0, None);
        assert_eq!(load.totals(), Some((0, 2, 100, Some(200), Some(1))));
        load.record("absurd", Waiting, 0, Some(u64::MAX));
        assert_eq!(load.totals().unwrap().3, Some(u64::MAX));
    }

    #[test]
    fn the_tables_that_are_done_count_after_a_reconnection_and_not_in_a_later_load() {
        let mut load = Clocked::new();
        load.record("b", Loading, 5, Some(10));
        load.record("a", Following, 20, None);
        load.0.end_attempt();
        assert_eq!((load.totals(), load.0.reading().count()), (None, 0));
        load.record("b", Loading, 5, Some(10));
        assert_eq!(load.totals(), Some((1, 2, 25, Some(30), None)));
        load.0.end_attempt();
        load.record("c", Waiting, 0, Some(7));
        assert_eq!(load.totals(), Some((0, 1, 0, Some(7), None)));
    }
}
