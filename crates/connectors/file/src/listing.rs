//! The files of a source, in natural order.

use std::path::{Path, PathBuf};
use std::{fs, io};

use afterimage_engine::{FILES_IDENTITY, SourceInfo};
use afterimage_model::Result;

use crate::folder::Store;
use crate::sidecar::Sidecar;
use crate::{file_error, is_stream};

pub(crate) fn describe(path: &Path) -> SourceInfo {
    let address = if path == "-" { "standard input".into() } else { path.display().to_string() };
    SourceInfo { address, identity: FILES_IDENTITY.to_owned(), replayable: !is_stream(path) }
}

/// The file itself, or those in a folder and its subfolders.
pub(crate) fn list(path: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    collect(path, &mut files).map_err(|error| file_error("read", path, error))?;
    Ok(files)
}

/// Hidden files, sidecars, manifests and the lock files of an open spreadsheet are left out.
fn collect(path: &Path, files: &mut Vec<PathBuf>) -> io::Result<()> {
    if !path.is_dir() {
        files.push(path.into());
        return Ok(());
    }
    let mut names =
        fs::read_dir(path)?.map(|entry| Ok(entry?.file_name())).collect::<io::Result<Vec<_>>>()?;
    names.retain(|name| {
        !matches!(name.as_encoded_bytes(), [b'.', ..] | [b'~', b'$', ..])
            && !Sidecar::is_one(name.as_ref())
            && !Store::has_manifests(&path.join(name))
    });
    names.sort_by_cached_key(|name| (natural_key(&name.to_string_lossy()), name.clone()));
    names.iter().try_for_each(|name| collect(&path.join(name), files))
}

/// Pads each run of digits, so that `part-9` sorts before `part-10` and after `part-08`.
fn natural_key(name: &str) -> Vec<u8> {
    const WIDTH: usize = 40;
    let runs = name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit());
    let padding =
        |run: &[u8]| if run[0].is_ascii_digit() { WIDTH.saturating_sub(run.len()) } else { 0 };
    runs.flat_map(|run| std::iter::repeat_n(b'0', padding(run)).chain(run.iter().copied()))
        .collect()
}
