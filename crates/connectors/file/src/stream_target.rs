//! Standard output, a pipe or a device as a target. It keeps no checkpoint.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use afterimage_engine::transport::MessageTarget;
use afterimage_engine::{Checkpoint, Lease, TargetInfo, Updates};
use afterimage_model::message::{Message, MessageSink, Route};
use afterimage_model::{Error, Result, TableName};

use crate::file_error;

const STANDARD_OUTPUT: &str = "standard output";

pub(crate) struct StreamTarget {
    name: PathBuf,
    route: Route,
    stream: BufWriter<Box<dyn Write + Send>>,
}

impl StreamTarget {
    pub fn open(path: &Path, route: Route) -> Result<Self> {
        let (name, stream): (PathBuf, Box<dyn Write + Send>) = if path == "-" {
            (STANDARD_OUTPUT.into(), Box::new(io::stdout()))
        } else {
            let stream = File::options().append(true).open(path);
            (path.into(), Box::new(stream.map_err(|error| file_error("write", path, error))?))
        };
        Ok(Self { name, route, stream: BufWriter::with_capacity(256 * 1024, stream) })
    }

    fn write_error(&self, error: io::Error) -> Error {
        match error.kind() {
            io::ErrorKind::BrokenPipe if self.name == Path::new(STANDARD_OUTPUT) => {
                Error::output_closed()
            }
            _ => file_error("write", &self.name, error),
        }
    }
}

impl MessageSink for StreamTarget {
    fn route(&mut self, _table: &TableName) -> Result<Route> {
        Ok(self.route)
    }

    fn send(&mut self, _route: Route, Message { body, is_binary, .. }: Message) -> Result<()> {
        if body.is_empty() {
            return Ok(()); // A tombstone means nothing outside a compacted topic.
        }
        let ending: &[u8] = if is_binary { b"" } else { b"\n" };
        let written = self.stream.write_all(body).and_then(|()| self.stream.write_all(ending));
        written.map_err(|error| self.write_error(error))
    }
}

impl MessageTarget for StreamTarget {
    fn describe(&self) -> TargetInfo {
        TargetInfo {
            address: self.name.display().to_string(),
            has_no_checkpoint: true,
            ..TargetInfo::default()
        }
    }

    fn read_checkpoint(&mut self) -> Result<Checkpoint> {
        Ok(Checkpoint::default())
    }

    fn lease(&mut self) -> Result<Lease> {
        Ok(Lease::Unavailable)
    }

    fn claim(&mut self) -> Result<Checkpoint> {
        tracing::info!(
            "{} keeps no checkpoint, so this run cannot be resumed",
            self.name.display()
        );
        Ok(Checkpoint::default())
    }

    fn commit(&mut self, _updates: Updates) -> Result<()> {
        self.stream.flush().map_err(|error| self.write_error(error))
    }

    fn delete_checkpoint(&mut self) -> Result<()> {
        Ok(())
    }
}
