//! Records that are read back once their transaction's fate is known: in memory while they are
//! few, and then in a temporary file.

use std::io::{BufReader, Read, Seek, SeekFrom, Write};

use afterimage_engine::scratch_failure as failure;
use afterimage_model::Result;
use tempfile::SpooledTempFile;

const MEMORY_BYTES: usize = 4 * 1024 * 1024;

pub struct Spool {
    file: SpooledTempFile,
    length: u64,
}

impl Default for Spool {
    fn default() -> Self {
        Self { file: SpooledTempFile::new(MEMORY_BYTES), length: 0 }
    }
}

impl Spool {
    /// In bytes, to [truncate](Self::truncate) to.
    pub fn length(&self) -> u64 {
        self.length
    }

    pub fn push(&mut self, tag: u64, bytes: &[u8]) -> Result<()> {
        let heading = [tag.to_le_bytes(), (bytes.len() as u64).to_le_bytes()];
        let heading = heading.as_flattened();
        self.file.write_all(heading).and_then(|()| self.file.write_all(bytes)).map_err(failure)?;
        self.length += (heading.len() + bytes.len()) as u64;
        Ok(())
    }

    pub fn truncate(&mut self, length: u64) -> Result<()> {
        self.length = length;
        self.file.seek(SeekFrom::Start(length)).map(drop).map_err(failure)
    }

    pub fn read(&mut self, mut visit: impl FnMut(u64, &[u8]) -> Result<()>) -> Result<()> {
        self.file.rewind().map_err(failure)?;
        let (mut reader, mut bytes) = (BufReader::new(&mut self.file), Vec::new());
        let mut left = self.length;
        while left > 0 {
            let mut heading = [[0; 8]; 2];
            reader.read_exact(heading.as_flattened_mut()).map_err(failure)?;
            let [tag, length] = heading.map(u64::from_le_bytes);
            bytes.resize(length as usize, 0);
            reader.read_exact(&mut bytes).map_err(failure)?;
            left -= size_of_val(&heading) as u64 + length;
            visit(tag, &bytes)?;
        }
        self.truncate(self.length)
    }
}
