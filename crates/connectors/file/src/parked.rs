//! `FILE.afterimage-parked`: what a file target has parked. Like the file itself, it counts only
//! up to the length that the sidecar gives.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use afterimage_engine::parking::{PieceKey, Visitor};
use afterimage_engine::to_json;
use afterimage_model::{Error, Result};

use crate::file_error;

pub(crate) const ENDING: &str = "afterimage-parked";

/// Each line is a key and its text, as a JSON array.
pub(crate) struct ParkedFile {
    path: PathBuf,
    file: Option<File>,
    pub length: u64,
}

impl ParkedFile {
    pub fn beside(target: &Path) -> Self {
        Self::at(target.with_added_extension(ENDING))
    }

    pub fn at(path: PathBuf) -> Self {
        Self { path, file: None, length: 0 }
    }

    pub fn put(&mut self, key: PieceKey, text: Option<&str>) -> Result<()> {
        let line = to_json(&(key.to_string(), text)) + "\n";
        let file = match self.file.take() {
            Some(file) => file,
            None => self.open()?,
        };
        let written = self.file.insert(file).write_all_at(line.as_bytes(), self.length);
        self.length += line.len() as u64;
        written.map_err(|error| file_error("write", &self.path, error))
    }

    fn open(&self) -> Result<File> {
        let failed = |error| file_error("write", &self.path, error);
        let file = File::options().write(true).create(true).truncate(false).open(&self.path);
        let file = file.map_err(failed)?;
        self.check_length(&file, self.length)?;
        file.set_len(self.length).map_err(failed)?;
        Ok(file)
    }

    pub fn make_durable(&mut self) -> Result<()> {
        let synced = self.file.take().map_or(Ok(()), |file| file.sync_data());
        synced.map_err(|error| file_error("write", &self.path, error))
    }

    pub fn read(&self, committed: u64, visit: &mut Visitor) -> Result<()> {
        if committed == 0 {
            return Ok(());
        }
        let failed = |error| file_error("read", &self.path, error);
        let file = File::open(&self.path).map_err(failed)?;
        self.check_length(&file, committed)?;
        for line in BufReader::new(file.take(committed)).lines() {
            let parsed = serde_json::from_str(&line.map_err(failed)?).map_err(io::Error::from);
            let (key, text): (String, Option<String>) = parsed.map_err(failed)?;
            visit(key.parse()?, text.as_deref())?;
        }
        Ok(())
    }

    pub fn remove(&self) -> Result<()> {
        match fs::remove_file(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            removed => removed.map_err(|error| file_error("remove", &self.path, error)),
        }
    }

    fn check_length(&self, file: &File, committed: u64) -> Result<()> {
        if file.metadata().is_ok_and(|found| found.len() >= committed) {
            return Ok(());
        }
        Err(Error::new(format!("{} has lost what was parked in it", self.path.display()))
            .fix("put the file back"))
    }
}
