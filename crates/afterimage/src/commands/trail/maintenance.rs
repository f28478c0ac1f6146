//! `check` and `purge`.

use afterimage_model::{Error, Result};
use afterimage_trail::{Checked, Purged, Trail};
use jiff::tz::TimeZone;
use jiff::{Timestamp, civil};
use serde_json::json;

use crate::console::{self, columns};

pub fn check(trail: &Trail, as_json: bool) -> Result<()> {
    console::outlive_reader();
    let Checked { files, transactions, actions, problems, .. } = trail.check()?;
    if as_json {
        let report = json!({
            "files": files, "transactions": transactions, "actions": actions, "problems": problems,
        });
        console::print(&report.to_string())?;
    } else if problems.is_empty() {
        console::print(&format!(
            "the trail is sound: files {files}, transactions {transactions}, actions {actions}"
        ))?;
    } else {
        problems.iter().try_for_each(|problem| console::print(&columns::printable(problem)))?;
    }
    match problems.len() {
        0 => Ok(()),
        count => Err(Error::new(format!("the trail is damaged: problems {count}"))
            .fix("restore the files that are named from a backup")),
    }
}

pub fn purge(trail: &Trail, before: &str, is_forced: bool, as_json: bool) -> Result<()> {
    let in_utc = || before.parse::<civil::DateTime>()?.to_zoned(TimeZone::UTC).map(Into::into);
    let time = before.parse::<Timestamp>().or_else(|_| in_utc()).map_err(|_| {
        Error::usage(format!("--before cannot be {before:?}"))
            .fix("use a time such as 2026-03-09 or 2026-03-09T17:00:00Z")
    })?;
    let Purged { files, bytes, notifications, waiting_readers } = trail.purge(time, is_forced)?;
    for name in &waiting_readers {
        tracing::warn!(
            "the pipeline {name} has yet to read some old files, so they stay; run it, \
             `afterimage remove` it, or use --force"
        );
    }
    console::print(&if as_json {
        let report = json!({
            "files": files, "bytes": bytes, "notifications": notifications,
            "waiting_readers": waiting_readers,
        });
        report.to_string()
    } else {
        format!("removed: files {files}, bytes {bytes}, notifications {notifications}")
    })
}
