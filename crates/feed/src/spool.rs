//! Messages that must wait: in memory while they are few, then in a file that has no name.

use std::io::{self, BufReader, Read, Seek, Write};
use std::sync::Arc;

use afterimage_engine::transport::Place;
use afterimage_model::{Error, Result};
use tempfile::SpooledTempFile;

const MEMORY_BYTES: usize = 4 * 1024 * 1024;

pub(crate) struct Spool {
    /// For each message: its prefix's index, its number and its length, then its body.
    file: SpooledTempFile,
    prefixes: Vec<Arc<str>>,
    messages: u64,
}

impl Spool {
    pub fn new() -> Self {
        Self { file: SpooledTempFile::new(MEMORY_BYTES), prefixes: Vec::new(), messages: 0 }
    }

    pub fn push(&mut self, body: &[u8], place: &Place) -> Result<()> {
        if self.prefixes.last() != Some(&place.prefix) {
            self.prefixes.push(place.prefix.clone());
        }
        let header = [self.prefixes.len() as u64 - 1, place.number, body.len() as u64];
        self.file.write_all(header.map(u64::to_le_bytes).as_flattened()).map_err(failed)?;
        self.file.write_all(body).map_err(failed)?;
        self.messages += 1;
        Ok(())
    }

    pub fn replay(mut self, mut visit: impl FnMut(&[u8], &Place) -> Result<()>) -> Result<()> {
        self.file.rewind().map_err(failed)?;
        let mut reader = BufReader::new(self.file);
        let mut body = Vec::new();
        for _ in 0..self.messages {
            let mut header = [[0; 8]; 3];
            reader.read_exact(header.as_flattened_mut()).map_err(failed)?;
            let [prefix, number, length] = header.map(u64::from_le_bytes);
            body.resize(length as usize, 0);
            reader.read_exact(&mut body).map_err(failed)?;
            visit(&body, &Place { prefix: self.prefixes[prefix as usize].clone(), number })?;
        }
        Ok(())
    }
}

fn failed(error: io::Error) -> Error {
    Error::new(format!("cannot keep a split batch in a temporary file: {error}"))
        .fix("set TMPDIR to a folder with room for the largest transaction")
}
