//! A file, a folder's files in natural order, or a stream, as extracts.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use afterimage_engine::transport::{ExtractFiles, FoundExtract};
use afterimage_engine::{SourceInfo, scratch_error};
use afterimage_model::extract::ExtractFile;
use afterimage_model::{Error, Result};

use crate::sidecar::Sidecar;
use crate::{blocks, file_error, is_stream, listing};

pub(crate) struct Extracts(pub PathBuf);

impl ExtractFiles for Extracts {
    fn describe(&self) -> SourceInfo {
        listing::describe(&self.0)
    }

    fn list(&mut self) -> Result<Vec<FoundExtract>> {
        let paths = listing::list(&self.0)?;
        if paths.is_empty() {
            tracing::warn!("{} holds no files", self.0.display());
        }
        let root = if self.0.is_dir() { Some(&*self.0) } else { self.0.parent() };
        let find = |path: PathBuf| {
            let within = root.and_then(|root| path.strip_prefix(root).ok()).unwrap_or(&path);
            let within = within.to_string_lossy();
            let id = within.trim_end_matches(".gz").trim_end_matches(".zst").to_owned();
            if is_stream(&path) { keep_stream(&path, id) } else { examine_file(path, id) }
        };
        paths.into_iter().map(find).collect()
    }
}

/// The first bytes of a file. A stream shows none, and an error is left for whatever reads the file.
pub(crate) fn start_of(path: &Path) -> Vec<u8> {
    const START_BYTES: u64 = 4096;
    let mut start = Vec::new();
    if !is_stream(path) {
        let _ = blocks::open(path, u64::MAX)
            .and_then(|it| it.take(START_BYTES).read_to_end(&mut start));
    }
    start
}

struct Extract {
    name: String,
    length: u64,
    content: Content,
}

enum Content {
    /// With how much of the file is to be read.
    Path(PathBuf, u64),
    /// A copy of a stream, which has no name.
    Kept(Arc<File>),
}

impl ExtractFile for Extract {
    fn name(&self) -> &str {
        &self.name
    }

    fn length(&self) -> u64 {
        self.length
    }

    fn open(&self) -> Result<Box<dyn Read + Send>> {
        match &self.content {
            Content::Path(path, limit) => {
                blocks::open(path, *limit).map_err(|error| file_error("read", path, error))
            }
            Content::Kept(file) => Ok(Box::new(SharedFile { file: file.clone(), offset: 0 })),
        }
    }
}

fn examine_file(path: PathBuf, id: String) -> Result<FoundExtract> {
    let stamp = |path: &Path| {
        let stamp = path.metadata().and_then(|it| Ok((it.len(), it.modified()?)));
        stamp.map_err(|error| file_error("read", path, error))
    };
    let (listed, limit) = (stamp(&path)?, Sidecar::readable_length(&path)?);
    let content = blocks::open(&path, limit);
    let (length, hash) =
        content.and_then(digest).map_err(|error| file_error("read", &path, error))?;
    let name = path.display().to_string();
    let file = Arc::new(Extract { name, length, content: Content::Path(path.clone(), limit) });
    let check_unchanged = Box::new(move || {
        if stamp(&path)? == listed {
            return Ok(());
        }
        Err(Error::new(format!("{} changed while it was read", path.display())).fix(
            "run again when it is complete; a file whose name starts with a dot is left alone",
        ))
    });
    Ok(FoundExtract { file, id, hash, modified: Some(listed.1), check_unchanged })
}

/// A reader may have to look at an extract's end before its start, so a stream is saved first.
fn keep_stream(path: &Path, id: String) -> Result<FoundExtract> {
    let name = listing::describe(path).address;
    let mut copy = tempfile::tempfile().map_err(scratch_error)?;
    let copied =
        blocks::open(path, u64::MAX).and_then(|mut stream| io::copy(&mut stream, &mut copy));
    copied.map_err(|error| file_error("copy to TMPDIR", name.as_ref(), error))?;
    let copy = Arc::new(copy);
    let (length, hash) =
        digest(SharedFile { file: copy.clone(), offset: 0 }).map_err(scratch_error)?;
    let file = Arc::new(Extract { name, length, content: Content::Kept(copy) });
    Ok(FoundExtract { file, id, hash, modified: None, check_unchanged: Box::new(|| Ok(())) })
}

/// The content's length and hash.
fn digest(content: impl Read) -> io::Result<(u64, String)> {
    let mut hasher = blake3::Hasher::new();
    hasher.update_reader(content)?;
    Ok((hasher.count(), hasher.finalize().to_hex()[..32].to_owned()))
}

/// One of several readers of a file, each with its own position.
struct SharedFile {
    file: Arc<File>,
    offset: u64,
}

impl Read for SharedFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.read_at(buffer, self.offset).inspect(|count| self.offset += *count as u64)
    }
}
