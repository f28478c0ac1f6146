//! The progress bar for loads. It draws only on a terminal.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use afterimage_engine::{LoadProgress, Report};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::log::{self, PROGRESS_BARS};

const REFRESH_INTERVAL: Duration = Duration::from_millis(100);

/// Runs `work`, and meanwhile draws a bar for the table that `report` says is being loaded.
pub fn show_loads<T>(report: &Report, work: impl FnOnce() -> T) -> T {
    if PROGRESS_BARS.is_hidden() || log::is_json() {
        return work();
    }
    std::thread::scope(|scope| {
        let (_working, finished) = mpsc::channel::<()>();
        scope.spawn(move || {
            let mut shown = None;
            while finished.recv_timeout(REFRESH_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                shown = report.load().map(|load| draw(shown.take(), &load));
            }
        });
        work()
    })
}

fn draw(shown: Option<ProgressBar>, load: &LoadProgress) -> ProgressBar {
    let name = load.table.to_string();
    let bar = shown.filter(|bar| bar.message() == name).unwrap_or_else(|| {
        // A table that was never analysed has no estimate.
        let template = match load.rows_expected {
            0 => "{msg} {spinner} {human_pos} rows",
            _ => "{msg} {wide_bar} {human_pos} of about {human_len} rows, {eta} left",
        };
        let style = ProgressStyle::with_template(template).expect("the templates are valid");
        PROGRESS_BARS.add(
            ProgressBar::hidden()
                .with_style(style)
                .with_message(name)
                .with_finish(ProgressFinish::AndClear),
        )
    });
    bar.set_length(load.rows_expected.max(load.rows_read));
    bar.set_position(load.rows_read);
    bar
}
