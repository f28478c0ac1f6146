//! What `check` and `status` ask of a trail.

use std::path::Path;

use afterimage_engine::inspection::{DryRun, Finding, Findings, Status, TableLoad, is_locked};
use afterimage_engine::{Checkpoint, Options};
use afterimage_model::{Event, Occupancy, Result, TableName};
use jiff::Timestamp;

use crate::Trail;
use crate::read::POSITION;

/// Each file that has actions after a notification: their table, the first one's number and time,
/// the bytes from there on, and all of the file's bytes.
const UNREAD: &str = r#"
    SELECT schema, "table", first, commit_time, max(length - offset, 0), length
    FROM (SELECT file, min(number) AS first, commit_time, offset FROM transaction_notifications
          WHERE number > ?1 GROUP BY file)
    JOIN afterimage_trail_files USING (file) ORDER BY first"#;

pub fn source_status(
    folder: &Path,
    options: &Options,
    checkpoint: Option<&Checkpoint>,
) -> Result<Status> {
    let trail = Trail::open(folder)?;
    // A reader of a read-only trail takes no lease there.
    let is_running = is_locked(&trail.folder.reader_lock_path(&options.name));
    let mut status = Status {
        is_running: is_running.filter(|it| *it || !trail.is_read_only()),
        ..Status::default()
    };
    let position = checkpoint.map(|it| it.read(&POSITION)).transpose()?.flatten();
    let Some(number) = position.map(|it| it.number) else { return Ok(status) };
    status.position = Some(format!("notification {number}"));

    let (last, tables, files) = trail.index.transaction("BEGIN", || {
        let files: Vec<(String, String, u64, String, u64, u64)> =
            trail.index.rows(UNREAD, [number], |row| row.try_into())?;
        Ok((trail.index.counters()?.last_number, trail.select(&options.tables)?, files))
    })?;
    if number > last || tables.iter().any(|table| table.purged_number > number) {
        let gap = format!("there is a gap: the trail has lost what follows notification {number}");
        return Ok(Status { gap: Some(gap), ..status });
    }
    let (mut oldest, mut lag_bytes, mut retained_bytes) = (None, 0, 0);
    for (schema, table, _, commit_time, unread, length) in files {
        retained_bytes += length;
        if options.tables.includes(&TableName { schema, table }) {
            oldest.get_or_insert(commit_time.parse().unwrap_or_default());
            lag_bytes += unread;
        }
    }
    (status.lag_bytes, status.retained_bytes) = (Some(lag_bytes), Some(retained_bytes));
    status.set_backlog(oldest, Timestamp::now());
    Ok(status)
}

/// A trail holds any value, so only rows from before the pipeline can be a problem.
pub struct TrailDryRun(pub Option<Trail>);

impl DryRun for TrailDryRun {
    fn take(
        &mut self,
        event: &Event,
        load: Option<&TableLoad>,
        findings: &mut Findings,
    ) -> Result<()> {
        if let (Some(trail), Event::Create(table, Occupancy::MustBeEmpty)) = (&self.0, event)
            && trail.index.table(&table.name)?.has_rows
        {
            findings.problem(Finding::occupied(&table.name, load));
        }
        Ok(())
    }
}
