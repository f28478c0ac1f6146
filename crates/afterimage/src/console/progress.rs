//! The progress of a load, in words and as bars. The bars are drawn only on a terminal.

use std::collections::BTreeMap;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use afterimage_engine::{LoadProgress, LoadTotals, Report};
use afterimage_model::TableName;
use indicatif::{HumanCount, ProgressBar, ProgressFinish, ProgressStyle};

use super::columns::printable;
use super::log::{self, PROGRESS_BARS};

const REFRESH_INTERVAL: Duration = Duration::from_millis(100);
/// There may be more workers than a terminal has lines.
const MOST_TABLE_BARS: usize = 8;

/// Runs `work`, and meanwhile draws a bar for the whole load and one for each table that is read.
pub fn show_loads<T>(report: &Report, work: impl FnOnce() -> T) -> T {
    if PROGRESS_BARS.is_hidden() || log::is_json() {
        return work();
    }
    std::thread::scope(|scope| {
        let (_working, finished) = mpsc::channel::<()>();
        scope.spawn(move || {
            let mut shown = None;
            while finished.recv_timeout(REFRESH_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                match report.load_totals() {
                    Some(totals) => {
                        shown.get_or_insert_with(Bars::new).draw(&totals, report.loads())
                    }
                    None => shown = None,
                }
            }
        });
        work()
    })
}

struct Bars {
    whole: ProgressBar,
    tables: BTreeMap<TableName, ProgressBar>,
}

impl Bars {
    fn new() -> Self {
        Self { whole: add_bar(), tables: BTreeMap::new() }
    }

    fn draw(&mut self, totals: &LoadTotals, mut loads: Vec<LoadProgress>) {
        set(&self.whole, describe(totals), totals.rows_read, totals.rows_expected.unwrap_or(0));
        loads.truncate(MOST_TABLE_BARS);
        self.tables.retain(|name, bar| {
            let is_read = loads.iter().any(|load| load.table == *name);
            if !is_read {
                bar.finish_and_clear();
                PROGRESS_BARS.remove(bar);
            }
            is_read
        });
        for LoadProgress { table, rows_read, rows_expected } in loads {
            let (name, rows) =
                (printable(&table.to_string()), rows(rows_read, Some(rows_expected)));
            let bar = self.tables.entry(table).or_insert_with(add_bar);
            set(bar, format!("{name}: {rows}"), rows_read, rows_expected);
        }
    }
}

fn add_bar() -> ProgressBar {
    let style = ProgressStyle::with_template("{bar:20} {wide_msg}").expect("the template is valid");
    PROGRESS_BARS.add(ProgressBar::hidden().with_style(style).with_finish(ProgressFinish::AndClear))
}

/// With no estimate, as for a table that was never analysed, the bar stays empty.
fn set(bar: &ProgressBar, text: String, read: u64, expected: u64) {
    bar.update(|state| {
        state.set_len(expected.max(read).max(1));
        state.set_pos(if expected == 0 { 0 } else { read });
    });
    bar.set_message(text);
}

/// Such as "2 of 5 tables, 1,200 of about 9,000 rows, 1 min 5 s left".
pub fn describe(totals: &LoadTotals) -> String {
    let LoadTotals { tables_done: done, tables_total: total, .. } = *totals;
    let (noun, rows) =
        (if total == 1 { "table" } else { "tables" }, rows(totals.rows_read, totals.rows_expected));
    let left = totals.seconds_left.map(|seconds| format!(", {} left", whole_duration(seconds)));
    format!(
        "{} of {} {noun}, {rows}{}",
        HumanCount(done),
        HumanCount(total),
        left.unwrap_or_default()
    )
}

/// An estimate that the rows have outrun is left out.
pub fn rows(read: u64, expected: Option<u64>) -> String {
    match expected.filter(|expected| *expected > read) {
        Some(expected) => format!("{} of about {} rows", HumanCount(read), HumanCount(expected)),
        None => format!("{} row{}", HumanCount(read), if read == 1 { "" } else { "s" }),
    }
}

pub fn whole_duration(seconds: u64) -> String {
    match seconds {
        ..60 => format!("{seconds} s"),
        60..3600 => format!("{} min {} s", seconds / 60, seconds % 60),
        3600.. => format!("{} h {} min", seconds / 3600, seconds % 3600 / 60),
    }
}
