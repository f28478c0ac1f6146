//! What `check` and `status` ask of files.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;

use afterimage_engine::inspection::{Finding, Findings, LoadPhase, Status, TableStatus};
use afterimage_engine::{Checkpoint, EXTRACTED, Extracted};
use afterimage_model::Result;

use crate::applied::FILES;
use crate::sidecar::Sidecar;
use crate::target::RESTORE;

pub fn source_status(checkpoint: Option<&Checkpoint>) -> Result<Status> {
    let mut lengths = BTreeMap::<_, u64>::new();
    let records = checkpoint.map(|it| it.read_all(&FILES)).transpose()?;
    for (id, extent) in records.into_iter().flatten() {
        let longest = lengths.entry(id.rsplit_once('/').map(|(file, _)| file)).or_default();
        *longest = extent.length.max(*longest);
    }
    let (bytes, count) = (lengths.values().sum::<u64>(), lengths.len());
    let files = if count == 1 { "file" } else { "files" };
    let mut notes =
        vec!["the lag is not known, as only reading a file tells what is new in it".to_owned()];
    let extracted = checkpoint.map(|it| it.read(&EXTRACTED)).transpose()?.flatten();
    let Extracted { tables, unfinished, .. } = extracted.unwrap_or_default();
    notes.extend(unfinished.iter().map(|file| format!("the extract {file} is only partly loaded")));
    let phase = if unfinished.is_empty() { LoadPhase::Copied } else { LoadPhase::Loading };
    let status = |name| TableStatus { name, phase, rows_read: None, rows_expected: None };
    Ok(Status {
        position: (count > 0).then(|| format!("{bytes} bytes of messages, from {count} {files}")),
        tables: tables.into_iter().filter(|_| count == 0).map(status).collect(),
        notes,
        ..Status::default()
    })
}

/// Whether the file is new, or still the pipeline's own.
pub fn check_target(path: &Path, findings: &mut Findings) -> Result<()> {
    let (name, length) = (path.to_string_lossy(), path.metadata().map_or(0, |file| file.len()));
    match Sidecar::read(path)? {
        None if length > 0 && path.is_file() => {
            let finding = Finding::new(format!("{name} exists, and this pipeline did not make it"));
            let moved = finding.shell(&["mv", "-n", "--", &name, &format!("{name}.old")]);
            findings.problem(moved.advice("or write to another file"));
        }
        Some(sidecar)
            if sidecar.length > 0 && !File::open(path).is_ok_and(|it| sidecar.describes(&it)) =>
        {
            let finding = Finding::new(format!("{name} no longer holds what this pipeline wrote"));
            findings.problem(finding.advice(RESTORE));
        }
        _ => {}
    }
    Ok(())
}
