//! The files of the commit that is being gathered.
//!
//! There may be more tables than a process can have open files. So each table has a buffer, and its file
//! is open only while that is written out.

use std::collections::HashMap;
use std::fs::{self, File};

use afterimage_model::{Result, TableName};
use serde_json::json;

use super::names::{self, Destination};
use super::settings::Compression;
use super::store::{State, Store};
use crate::file_error;

const BUFFER_BYTES: usize = 1 << 20;
const ALL_BUFFERS_BYTES: usize = 16 << 20;

pub(super) struct Staging {
    store: Store,
    compression: Compression,
    /// The format's, such as `csv`.
    format_ending: &'static str,
    /// What follows a file's number.
    ending: String,
    commit: u64,
    tables: Vec<TableFiles>,
    positions: HashMap<TableName, usize>,
    files: Vec<StagedFile>,
    buffered: usize,
    /// The size of the commit's largest file, with its buffer if it is not compressed.
    pub largest: u64,
}

struct TableFiles {
    name: TableName,
    subfolder: String,
    /// A position in [`Staging::files`].
    open: Option<usize>,
    buffer: Vec<u8>,
}

struct StagedFile {
    table: usize,
    destination: Destination,
    bytes: u64,
}

impl Staging {
    pub fn new(store: Store, format_ending: &'static str, compression: Compression) -> Self {
        let (ending, tables, positions, files) = Default::default();
        Self {
            store,
            compression,
            format_ending,
            ending,
            commit: 0,
            tables,
            positions,
            files,
            buffered: 0,
            largest: 0,
        }
    }

    pub fn resume(&mut self, state: &State) {
        self.ending = format!("{}.{}{}", state.tag, self.format_ending, self.compression.ending());
        self.commit = state.commit + 1;
    }

    /// The number that the other methods know a table by.
    pub fn table(&mut self, name: &TableName) -> Result<usize> {
        if let Some(&position) = self.positions.get(name) {
            return Ok(position);
        }
        let subfolder = names::subfolder(name)?;
        self.positions.insert(name.clone(), self.tables.len());
        self.tables.push(TableFiles {
            name: name.clone(),
            subfolder,
            open: None,
            buffer: Vec::new(),
        });
        Ok(self.tables.len() - 1)
    }

    pub fn append(&mut self, table: usize, parts: [&[u8]; 2], roll_bytes: usize) -> Result<()> {
        let TableFiles { subfolder, open, buffer, .. } = &mut self.tables[table];
        let file = *open.get_or_insert_with(|| {
            let destination =
                Destination::of_data(subfolder, self.commit, self.files.len() + 1, &self.ending);
            self.files.push(StagedFile { table, destination, bytes: 0 });
            self.files.len() - 1
        });
        let capacity = buffer.capacity();
        parts.iter().for_each(|part| buffer.extend_from_slice(part));
        self.buffered += buffer.capacity() - capacity;
        if self.compression == Compression::None {
            self.largest = self.largest.max(self.files[file].bytes + buffer.len() as u64);
        }
        if buffer.len() >= BUFFER_BYTES.min(roll_bytes) {
            self.write_out(table)?;
        }
        if self.buffered > ALL_BUFFERS_BYTES {
            (0..self.tables.len()).try_for_each(|table| self.write_out(table))?;
        }
        Ok(())
    }

    fn write_out(&mut self, table: usize) -> Result<()> {
        let TableFiles { open, buffer, .. } = &mut self.tables[table];
        let Some(staged) = open.filter(|_| !buffer.is_empty()).map(|at| &mut self.files[at]) else {
            return Ok(());
        };
        let (buffer, path) = (std::mem::take(buffer), self.store.staged(&staged.destination));
        self.buffered -= buffer.capacity();
        // One that has gone is not made again without its start.
        let opened = File::options().append(true).create_new(staged.bytes == 0).open(&path);
        let written = opened
            .and_then(|file| self.compression.write(&buffer, &file).and_then(|()| file.metadata()));
        staged.bytes = written.map_err(|error| file_error("write", &path, error))?.len();
        self.largest = self.largest.max(staged.bytes);
        Ok(())
    }

    /// The table's next bytes begin another file.
    pub fn end_file(&mut self, table: usize) -> Result<()> {
        self.write_out(table)?;
        self.tables[table].open = None;
        Ok(())
    }

    /// Ends the files, stages their manifest, and moves `state` on to their commit. It returns them all, or
    /// nothing if there are none.
    pub fn seal(&mut self, state: &mut State) -> Result<Vec<Destination>> {
        if self.files.is_empty() {
            return Ok(Vec::new());
        }
        (0..self.tables.len()).try_for_each(|table| self.end_file(table))?;
        let entry = |StagedFile { table, destination: Destination { file, subfolder }, bytes }: &StagedFile| {
            let TableName { schema, table } = &self.tables[*table].name;
            json!({ "schema": schema, "table": table, "path": format!("{subfolder}/{file}"), "bytes": bytes })
        };
        let files = Vec::from_iter(self.files.iter().map(entry));
        let content = json!({ "pipeline": state.pipeline, "commit": self.commit, "files": files });
        let manifest = Destination::of_manifest(self.commit);
        let path = self.store.staged(&manifest);
        fs::write(&path, format!("{content}\n"))
            .map_err(|error| file_error("write", &path, error))?;
        (state.commit, self.commit, self.largest) = (self.commit, self.commit + 1, 0);
        Ok(self.files.drain(..).map(|file| file.destination).chain([manifest]).collect())
    }
}
