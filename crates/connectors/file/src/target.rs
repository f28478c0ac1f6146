//! A file as a target, one message a line.
//!
//! A commit makes the data durable and then records its length in the sidecar. Whatever lies past
//! that length was never committed, and the next writer cuts it off. A lock on the file keeps out
//! a second writer for as long as the first lives, so there is no epoch to check.

use std::fs::{self, File, TryLockError};
use std::io::{self, Seek, SeekFrom, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use afterimage_engine::parking::{ParkingLot, PieceKey, Visitor};
use afterimage_engine::transport::MessageTarget;
use afterimage_engine::{Checkpoint, Commit, CommitJob, Lease, TargetInfo, Updates};
use afterimage_model::message::{Message, MessageSink, Route};
use afterimage_model::{Error, Result, TableName};
use rustix::fs::{Advice, fadvise};

use crate::file_error;
use crate::parked::ParkedFile;
use crate::sidecar::{Sidecar, tail_hash};

pub(crate) const RESTORE: &str =
    "put the file back, or start afresh after `afterimage remove SOURCE TARGET`";
const BUFFER_BYTES: usize = 256 * 1024;
const WRITE_BEHIND_BYTES: u64 = 2 * 1024 * 1024;

pub(crate) struct FileTarget {
    path: PathBuf,
    route: Route,
    /// `None` until it is locked.
    file: Option<File>,
    made_the_file: bool,
    is_claimed: bool,
    sidecar: Sidecar,
    parked: ParkedFile,
    buffer: Vec<u8>,
    written: u64,
    /// How much of that the kernel has been asked to write back.
    written_back: u64,
}

impl FileTarget {
    pub fn new(path: &Path, pipeline_name: &str, route: Route) -> Result<Self> {
        let path = std::path::absolute(path).map_err(|error| file_error("find", path, error))?;
        Ok(Self {
            parked: ParkedFile::beside(&path),
            path,
            route,
            file: None,
            made_the_file: false,
            is_claimed: false,
            sidecar: Sidecar {
                pipeline: pipeline_name.to_owned(),
                length: 0,
                tail_hash: String::new(),
                parked_length: 0,
                checkpoint: Checkpoint::default(),
            },
            buffer: Vec::new(),
            written: 0,
            written_back: 0,
        })
    }

    fn with_file<T>(&self, act: impl FnOnce(&File) -> io::Result<T>) -> Result<T> {
        let file = self.file.as_ref().ok_or_else(|| io::Error::other("it is not locked"));
        file.and_then(act).map_err(|error| file_error("write", &self.path, error))
    }

    fn write_buffer(&mut self) -> Result<()> {
        self.with_file(|mut file| file.write_all(&self.buffer))?;
        self.written += self.buffer.len() as u64;
        self.buffer.clear();
        Ok(())
    }

    /// Starts the write-back of what is written, so that the commit has little to wait for.
    fn write_behind(&mut self) {
        let waiting = self.written.saturating_sub(self.written_back);
        if let Some(file) = self.file.as_ref().filter(|_| waiting >= WRITE_BEHIND_BYTES) {
            // Linux starts to write the dirty pages and frees the clean ones, so a backlog also
            // pushes nothing else out of the cache. It is only advice.
            let start = self.written_back.saturating_sub(4 * WRITE_BEHIND_BYTES);
            let _ = fadvise(file, start, None, Advice::DontNeed);
            self.written_back = self.written;
        }
    }

    /// Returns a job that commits all that has been sent so far, whatever is written meanwhile.
    fn seal(&mut self, updates: Updates) -> Result<CommitJob> {
        self.write_buffer()?;
        self.parked.make_durable()?;
        let (file, path) = (self.with_file(File::try_clone)?, self.path.clone());
        let (inode, has_grown) =
            (self.with_file(File::metadata)?.ino(), self.written > self.sidecar.length);
        self.sidecar.tail_hash = self.with_file(|file| tail_hash(file, self.written))?;
        (self.sidecar.length, self.sidecar.parked_length) = (self.written, self.parked.length);
        self.sidecar.checkpoint.update(updates);
        self.written_back = self.written;
        let sidecar = self.sidecar.clone();
        Ok(Box::new(move || {
            let failed = |error| file_error("write", &path, error);
            if has_grown {
                file.sync_data().map_err(failed)?;
            }
            if !path.metadata().is_ok_and(|named| named.ino() == inode) {
                return Err(
                    Error::new(format!("{} was deleted or moved", path.display())).fix(RESTORE)
                );
            }
            sidecar.write(&path).map_err(failed)
        }))
    }

    fn stored_sidecar(&self) -> Result<Option<Sidecar>> {
        match Sidecar::read(&self.path)? {
            Some(Sidecar { pipeline, .. }) if pipeline != self.sidecar.pipeline => Err(Error::new(
                format!("{} belongs to the pipeline {pipeline}", self.path.display()),
            )
            .fix(format!("write to another file, or pass --name {pipeline}"))),
            sidecar => Ok(sidecar),
        }
    }
}

impl MessageSink for FileTarget {
    fn route(&mut self, _table: &TableName) -> Result<Route> {
        Ok(self.route)
    }

    fn send(&mut self, _route: Route, Message { body, is_binary, .. }: Message) -> Result<()> {
        if body.is_empty() {
            return Ok(()); // A tombstone means nothing outside a compacted topic.
        }
        self.buffer.extend_from_slice(body);
        if !is_binary {
            self.buffer.push(b'\n');
        }
        if self.buffer.len() >= BUFFER_BYTES {
            self.write_buffer()?;
            self.write_behind();
        }
        Ok(())
    }
}

impl ParkingLot for FileTarget {
    fn prepare(&mut self) -> Result<()> {
        Ok(())
    }

    fn put(&mut self, key: PieceKey, text: Option<&str>) -> Result<()> {
        self.parked.put(key, text)
    }

    fn read(&mut self, visit: &mut Visitor) -> Result<()> {
        self.parked.read(self.stored_sidecar()?.map_or(0, |sidecar| sidecar.parked_length), visit)
    }
}

impl MessageTarget for FileTarget {
    fn describe(&self) -> TargetInfo {
        TargetInfo { address: self.path.display().to_string(), ..TargetInfo::default() }
    }

    fn read_checkpoint(&mut self) -> Result<Checkpoint> {
        Ok(self.stored_sidecar()?.map(|sidecar| sidecar.checkpoint).unwrap_or_default())
    }

    fn lease(&mut self) -> Result<Lease> {
        let existed = self.path.exists();
        let opened =
            File::options().read(true).write(true).create(true).truncate(false).open(&self.path);
        let file = opened.map_err(|error| file_error("write", &self.path, error))?;
        match file.try_lock() {
            Ok(()) => (self.file, self.made_the_file) = (Some(file), !existed),
            Err(TryLockError::WouldBlock) => return Ok(Lease::Busy),
            Err(TryLockError::Error(error)) => return Err(file_error("lock", &self.path, error)),
        }
        Ok(Lease::Held)
    }

    fn claim(&mut self) -> Result<Checkpoint> {
        let (path, length) = (self.path.display(), self.with_file(File::metadata)?.len());
        match self.stored_sidecar()? {
            Some(sidecar) if length < sidecar.length => {
                return Err(Error::new(format!(
                    "{path} has {length} bytes, of {} committed",
                    sidecar.length
                ))
                .fix(RESTORE));
            }
            Some(sidecar) if !self.with_file(|file| Ok(sidecar.describes(file)))? => {
                return Err(Error::new(format!("{path} no longer holds what this pipeline wrote"))
                    .fix(RESTORE));
            }
            Some(sidecar) => self.sidecar = sidecar,
            None if length > 0 => {
                return Err(Error::new(format!(
                    "{path} exists, and this pipeline did not make it"
                ))
                .fix("write to another file, or delete this one"));
            }
            None => self.commit(Updates::new())?,
        }
        (self.written, self.is_claimed) = (self.sidecar.length, true);
        self.written_back = self.written;
        self.parked.length = self.sidecar.parked_length;
        self.with_file(|mut file| {
            file.set_len(self.written).and(file.seek(SeekFrom::Start(self.written)))
        })?;
        Ok(self.sidecar.checkpoint.clone())
    }

    fn commit(&mut self, updates: Updates) -> Result<()> {
        self.seal(updates)?()
    }

    fn begin_commit(&mut self, updates: Updates) -> Result<Commit> {
        self.seal(updates).map(Commit::Begun)
    }

    fn flush(&mut self) -> Result<()> {
        self.write_buffer()
    }

    fn parking_lot(&mut self) -> Option<&mut dyn ParkingLot> {
        Some(self)
    }

    fn delete_checkpoint(&mut self) -> Result<()> {
        let Some(sidecar) = self.stored_sidecar()? else { return Ok(()) };
        // With the sidecar goes the only record of what a killed writer left uncommitted.
        self.with_file(|file| {
            if sidecar.describes(file) {
                file.set_len(sidecar.length)?;
            }
            fs::remove_file(Sidecar::path(&self.path))
        })?;
        self.parked.remove()
    }
}

/// Tidying only: the next writer would cut the file too, so failures here do not matter.
impl Drop for FileTarget {
    fn drop(&mut self) {
        if self.is_claimed {
            let _ = self.with_file(|file| file.set_len(self.sidecar.length));
        }
        if self.sidecar.checkpoint == Checkpoint::default() {
            if self.is_claimed {
                let _ = fs::remove_file(Sidecar::path(&self.path));
            }
            if self.made_the_file {
                let _ = fs::remove_file(&self.path);
            }
        }
    }
}
