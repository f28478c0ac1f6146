//! One pair's log: what was done to its processes and all that they logged, in order.

use std::fmt::Display;
use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::Result;

#[derive(Clone)]
pub struct Log(Arc<File>);

impl Log {
    pub fn create(path: &Path) -> Result<Self> {
        Ok(Self(Arc::new(File::options().create(true).append(true).open(path)?)))
    }

    /// Adds a line with the time of day in UTC, to compare with the servers' logs.
    pub fn note(&self, text: impl Display) {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        let (seconds, milliseconds) = (now.as_secs(), now.subsec_millis());
        let (hour, minute, second) = (seconds / 3600 % 24, seconds / 60 % 60, seconds % 60);
        let line = format!("{hour:02}:{minute:02}:{second:02}.{milliseconds:03} {text}\n");
        let _ = (&*self.0).write_all(line.as_bytes());
    }
}
