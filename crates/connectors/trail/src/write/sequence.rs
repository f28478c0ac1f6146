//! One table's sequence files, as a batch adds to them.
//!
//! No file is kept open, so a batch may touch more tables than a process has descriptors.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;

use afterimage_model::{Error, Event, Operation, Result, Table, TableName};

use super::{Step, reached};
use crate::Trail;
use crate::error::file_error;
use crate::folder::sync_parent;
use crate::format::{
    Header, RUN, Status, TransactionStamp, begin_segment, end_segment, put_action,
};
use crate::index::{FileEntry, TableEntry};

const SEGMENT_BYTES: usize = 64 * 1024;

pub(super) struct Sequence {
    entry: TableEntry,
    /// The files that the batch has touched. The last is the active one.
    files: Vec<FileAppender>,
    part: Option<TablePart>,
}

/// The open transaction's part in one table.
#[derive(Clone, Copy)]
pub(super) struct TablePart {
    pub notification: u64,
    pub table_number: u64,
}

/// Where an action's segment starts, and how much the action added.
pub(super) struct Written {
    pub file: u64,
    pub offset: u64,
    pub bytes: usize,
}

struct FileAppender {
    path: PathBuf,
    table: Arc<Table>,
    /// Its length leaves out the buffer.
    entry: FileEntry,
    /// Where this batch's run starts.
    run: Option<u64>,
    buffer: Vec<u8>,
    /// Where the open segment starts in the buffer.
    segment: Option<usize>,
}

impl Sequence {
    pub fn load(trail: &Trail, name: &TableName) -> Result<Self> {
        let entry = trail.index.table(name)?;
        let active = trail.index.files("file = ?1", [entry.active_file])?.into_iter();
        let files =
            active.map(|file| Ok(FileAppender::new(trail, trail.file(file.number)?.table, file)));
        Ok(Self { entry, files: files.collect::<Result<_>>()?, part: None })
    }

    pub fn has_rows(&self) -> bool {
        self.entry.has_rows
    }

    pub fn has_part(&self) -> bool {
        self.part.is_some()
    }

    /// Starts a new file for a new definition, or for a new transaction if the last is full.
    pub fn choose_file(
        &mut self,
        trail: &Trail,
        table: &Arc<Table>,
        file_bytes: u64,
        last_file: &mut u64,
    ) -> Result<()> {
        if let Some(active) = self.files.last_mut() {
            let is_full = self.part.is_none() && active.length() >= file_bytes;
            if !is_full && active.takes(table) {
                return Ok(());
            }
            active.end_segment(Some(*last_file + 1))?;
            active.spill()?;
            active.buffer = Vec::new();
        }
        *last_file += 1;
        self.files.push(FileAppender::create(trail, table, *last_file)?);
        Ok(())
    }

    /// Call it after [`Sequence::choose_file`]. `first` is given for a transaction's first action.
    pub fn append(
        &mut self,
        stamp: &TransactionStamp,
        first: Option<TablePart>,
        number: u64,
        event: &Event,
    ) -> Result<Written> {
        self.part = first.or(self.part);
        let (Some(active), Some(part)) = (self.files.last_mut(), self.part) else {
            return Err(Error::new("an action came before its file was chosen"));
        };
        let length = active.buffer.len();
        if active.segment.is_some_and(|start| length - start >= SEGMENT_BYTES) {
            active.end_segment(Some(active.entry.number))?;
        }
        let start = active.segment.unwrap_or_else(|| active.begin_segment(stamp, part));
        put_action(&mut active.buffer, number, event);

        match event {
            Event::Change(change) => self.entry.has_rows = change.operation != Operation::Clear,
            Event::Drop(_) => self.entry.has_rows = false,
            _ => {}
        }
        let is_dropped = matches!(event, Event::Drop(_));
        self.entry.active_file = (!is_dropped).then_some(active.entry.number);
        let (file, offset) = (active.entry.number, active.entry.length + start as u64);
        Ok(Written { file, offset, bytes: active.buffer.len() - length })
    }

    pub fn end_part(&mut self) -> Result<()> {
        self.part = None;
        self.files.last_mut().map_or(Ok(()), |active| active.end_segment(None))
    }

    pub fn spill(&mut self) -> Result<()> {
        self.files.last_mut().map_or(Ok(()), FileAppender::spill)
    }

    pub fn prepare(&mut self, trail: &Trail) -> Result<()> {
        for appender in self.files.iter_mut().filter(|appender| appender.run.is_some()) {
            appender.spill()?;
            appender.with_file(File::sync_data)?;
            reached(Step::FileWritten);
            trail
                .index
                .save_file(&FileEntry { unmarked_run: appender.run, ..appender.entry.clone() })?;
        }
        let active = self.entry.active_file.and(self.files.last());
        self.entry.definition = active.map(|active| active.table.clone());
        trail.index.save_table(&self.entry)
    }

    /// Each file that was added to, and where.
    pub fn runs(&self) -> impl Iterator<Item = (u64, u64)> {
        self.files.iter().filter_map(|appender| Some((appender.entry.number, appender.run?)))
    }

    pub fn withdraw(&self) {
        for appender in &self.files {
            _ = appender.run.map(|run| appender.with_file(|file| file.set_len(run)));
        }
    }
}

impl FileAppender {
    fn new(trail: &Trail, table: Arc<Table>, entry: FileEntry) -> Self {
        let path = trail.folder.sequence_file(entry.number);
        Self { path, table, entry, run: None, buffer: Vec::new(), segment: None }
    }

    /// Each file is durable before the next is made, so recovery finds them all by counting.
    fn create(trail: &Trail, table: &Arc<Table>, number: u64) -> Result<Self> {
        let header = Header { trail: trail.id.clone(), file: number, table: table.clone() };
        let (header, path) = (header.to_bytes()?, trail.folder.sequence_file(number));
        let made = File::create_new(&path).and_then(|mut file| {
            reached(Step::FileCreated);
            file.write_all(&header)?;
            file.sync_all()?;
            sync_parent(&path)
        });
        made.map_err(|error| file_error("write", &path, error))?;
        let entry = FileEntry::new(number, table.name.clone(), header.len() as u64);
        Ok(Self::new(trail, table.clone(), entry))
    }

    fn length(&self) -> u64 {
        self.entry.length + self.buffer.len() as u64
    }

    /// A feed dates a definition anew in each run, which is no reason for a new file.
    fn takes(&mut self, table: &Arc<Table>) -> bool {
        if !Arc::ptr_eq(&self.table, table) {
            if !self.table.is_like(table) {
                return false;
            }
            self.table = table.clone();
        }
        true
    }

    fn begin_segment(&mut self, stamp: &TransactionStamp, part: TablePart) -> usize {
        if self.run.is_none() {
            self.run = Some(self.length());
            self.buffer.extend([RUN, Status::Prepared as u8]);
        }
        let entry = &mut self.entry;
        entry.first_number.get_or_insert(part.notification);
        entry.last_number = Some(part.notification);
        entry.latest_time = entry.latest_time.max(Some(stamp.time.as_microsecond()));
        let start = begin_segment(&mut self.buffer, stamp, part.notification, part.table_number);
        *self.segment.insert(start)
    }

    fn end_segment(&mut self, link: Option<u64>) -> Result<()> {
        self.segment.take().map_or(Ok(()), |start| end_segment(&mut self.buffer[start..], link))
    }

    /// Writes all but the open segment.
    fn spill(&mut self) -> Result<()> {
        let ready = self.segment.unwrap_or(self.buffer.len());
        if ready > 0 {
            self.with_file(|file| file.write_all_at(&self.buffer[..ready], self.entry.length))?;
            self.entry.length += ready as u64;
            self.segment = self.segment.map(|_| 0);
            self.buffer = self.buffer.split_off(ready);
        }
        Ok(())
    }

    fn with_file(&self, act: impl FnOnce(&File) -> io::Result<()>) -> Result<()> {
        let done = File::options().write(true).open(&self.path).and_then(|file| act(&file));
        done.map_err(|error| file_error("write", &self.path, error))
    }
}
