//! A file, a folder's files in natural order, or a stream, as one sequence of messages.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use afterimage_engine::transport::{Arrival, Delivery, MessageSource};
use afterimage_engine::{Bound, SourceInfo, Start};
use afterimage_model::message::Framers;
use afterimage_model::{Error, Result};

use crate::applied::{AppliedFiles, Recognition};
use crate::messages::{MessageReader, ReadStep};
use crate::sidecar::Sidecar;
use crate::{file_error, is_stream};

pub struct FileSource {
    path: PathBuf,
    framers: Framers,
    /// All the files are one partition, since a batch may be split between them.
    partition: Arc<str>,
    waiting: VecDeque<PathBuf>,
    /// A stream cannot be read twice, so it is neither recognised nor recorded.
    current: Option<(MessageReader, Option<Recognition>)>,
    applied_files: AppliedFiles,
    parks: bool,
}

impl FileSource {
    /// `-` is standard input.
    pub fn new(path: &Path, framers: Framers) -> Self {
        let (partition, waiting, applied_files) =
            ("files".into(), VecDeque::new(), AppliedFiles::default());
        Self {
            path: path.into(),
            framers,
            partition,
            waiting,
            current: None,
            applied_files,
            parks: false,
        }
    }

    fn start_file(&mut self, path: PathBuf) -> Result<()> {
        let recognise =
            || self.applied_files.recognise(MessageReader::open(&path, (self.framers)())?);
        let recognition = (!is_stream(&path)).then(recognise).transpose()?;
        if recognition.as_ref().is_some_and(|known| known.seems_edited) {
            let message = "it starts like a file that was read before, and then differs";
            if self.parks {
                return Err(Error::new(message).at(path.display()).fix(
                    "undo any edit and mend parked messages in a file of their own, as \
                     docs/parking.md shows; or apply this one again, without --on-error park",
                ));
            }
            tracing::warn!("{}: {message}, so some messages may be applied again", path.display());
        }
        if recognition.as_ref().is_some_and(|known| known.applied > 0) {
            tracing::info!("{}: passing over what was applied before", path.display());
        }
        self.current = Some((MessageReader::open(&path, (self.framers)())?, recognition));
        Ok(())
    }

    /// Moves to the next message that has not been applied.
    fn step(&mut self) -> Result<ReadStep> {
        loop {
            if let Some((messages, known)) = &mut self.current {
                match messages.next()? {
                    ReadStep::Message
                        if known.as_ref().is_some_and(|k| messages.length() <= k.applied) =>
                    {
                        continue;
                    }
                    ReadStep::End => {}
                    step => return Ok(step),
                }
            }
            let Some(path) = self.waiting.pop_front() else { return Ok(ReadStep::End) };
            self.start_file(path)?;
        }
    }
}

impl MessageSource for FileSource {
    fn describe(&self) -> SourceInfo {
        let address = if self.path == *"-" {
            "standard input".into()
        } else {
            self.path.display().to_string()
        };
        SourceInfo { address, identity: "files".to_owned(), replayable: !is_stream(&self.path) }
    }

    fn open(&mut self, start: &Start) -> Result<()> {
        let has_place = |bound: &Bound| matches!(bound, Bound::Time(_) | Bound::Offset(_));
        let (from, until) = (&start.options.from, &start.options.until);
        if has_place(from) || *from == Bound::Latest || until.as_ref().is_some_and(has_place) {
            return Err(Error::usage("a file has no offsets or times for --from and --until")
                .fix("name a transaction, as txn:ID"));
        }
        self.parks = start.options.parks_messages;
        self.applied_files = AppliedFiles::new(&start.checkpoint)?;
        list(&self.path, &mut self.waiting)
            .map_err(|error| file_error("read", &self.path, error))?;
        if self.waiting.is_empty() {
            tracing::warn!("{} holds no files", self.path.display());
        }
        Ok(())
    }

    fn receive(&mut self) -> Result<Arrival<'_>> {
        Ok(match (self.step()?, &mut self.current) {
            (ReadStep::Message, Some((messages, known))) => {
                let position =
                    known.as_ref().map(|it| self.applied_files.record(&it.id, messages.extent()));
                let (partition, location) = (self.partition.clone(), messages.location.clone());
                Arrival::Message(Delivery {
                    partition,
                    message: messages.message()?,
                    location,
                    position,
                })
            }
            (ReadStep::NothingYet, _) => Arrival::Idle { caught_up: false },
            _ => Arrival::End,
        })
    }
}

/// Hidden files and sidecars are not messages.
fn list(path: &Path, files: &mut VecDeque<PathBuf>) -> io::Result<()> {
    if !path.is_dir() {
        files.push_back(path.into());
        return Ok(());
    }
    let mut names =
        fs::read_dir(path)?.map(|entry| Ok(entry?.file_name())).collect::<io::Result<Vec<_>>>()?;
    names.retain(|name| {
        !name.as_encoded_bytes().starts_with(b".") && !Sidecar::is_one(name.as_ref())
    });
    names.sort_by_cached_key(|name| (natural_key(&name.to_string_lossy()), name.clone()));
    names.iter().try_for_each(|name| list(&path.join(name), files))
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
