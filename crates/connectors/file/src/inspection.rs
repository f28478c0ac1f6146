//! What `check` and `status` ask of files.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;

use afterimage_engine::Checkpoint;
use afterimage_engine::inspection::{Finding, Findings, Status};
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
    Ok(Status {
        position: (count > 0).then(|| format!("{bytes} bytes of messages, from {count} {files}")),
        notes: vec!["the lag is not known, as only reading a file tells what is new in it".into()],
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
