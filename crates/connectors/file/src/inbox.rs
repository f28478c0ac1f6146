//! A file, a folder's files in natural order, or a stream, as one sequence of messages.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use afterimage_engine::transport::{Arrival, Delivery, MessageSource};
use afterimage_engine::{Bound, SourceInfo, Start, to_json};
use afterimage_model::message::Framers;
use afterimage_model::{Error, Result};

use crate::memory::{Memory, Recollection};
use crate::messages::{Messages, Step};
use crate::sidecar::Sidecar;
use crate::{failure, is_stream};

pub struct FileSource {
    path: PathBuf,
    framers: Framers,
    /// All files share one, since a batch may be split between them.
    lane: Arc<str>,
    waiting: VecDeque<PathBuf>,
    /// A stream is not remembered.
    current: Option<(Messages, Option<Recollection>)>,
    memory: Memory,
    parks: bool,
}

impl FileSource {
    /// `-` is standard input.
    pub fn new(path: &Path, framers: Framers) -> Self {
        let (lane, waiting, memory) = ("files".into(), VecDeque::new(), Memory::default());
        Self { path: path.into(), framers, lane, waiting, current: None, memory, parks: false }
    }

    /// Fails if there is nothing at the path.
    pub fn check(&self) -> Result<()> {
        if is_stream(&self.path) {
            return Ok(());
        }
        self.path.metadata().map(drop).map_err(|error| failure("read", &self.path, &error))
    }

    fn start_next_file(&mut self) -> Result<bool> {
        let Some(path) = self.waiting.pop_front() else { return Ok(false) };
        let recall = || self.memory.recall(Messages::open(&path, (self.framers)())?);
        let recollection = (!is_stream(&path)).then(recall).transpose()?;
        if recollection.as_ref().is_some_and(|known| known.seems_edited) {
            let news = "it starts like a file that was read before, and then differs";
            if self.parks {
                return Err(Error::new(news).at(path.display()).fix(
                    "undo any edit and mend parked messages in a file of their own, as \
                     docs/parking.md shows; or apply this one again, without --on-error park",
                ));
            }
            tracing::warn!("{}: {news}, so some messages may be applied again", path.display());
        }
        if recollection.as_ref().is_some_and(|known| known.applied > 0) {
            tracing::info!("{}: passing over what was applied before", path.display());
        }
        self.current = Some((Messages::open(&path, (self.framers)())?, recollection));
        Ok(true)
    }

    /// Moves to the next message that has not been applied.
    fn step(&mut self) -> Result<Step> {
        loop {
            if let Some((messages, known)) = &mut self.current {
                match messages.next()? {
                    Step::Message
                        if known.as_ref().is_some_and(|k| messages.length() <= k.applied) =>
                    {
                        continue;
                    }
                    Step::End => {}
                    step => return Ok(step),
                }
            }
            if !self.start_next_file()? {
                return Ok(Step::End);
            }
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
        self.memory = Memory::new(&start.checkpoint)?;
        list(&self.path, &mut self.waiting).map_err(|error| failure("read", &self.path, &error))?;
        if self.waiting.is_empty() {
            tracing::warn!("{} holds no files", self.path.display());
        }
        Ok(())
    }

    fn receive(&mut self) -> Result<Arrival<'_>> {
        Ok(match (self.step()?, &mut self.current) {
            (Step::Message, Some((messages, known))) => {
                let entry = known.as_ref().map(|Recollection { key, .. }| {
                    let extent = messages.extent();
                    let entry = (key.clone(), Some(to_json(&extent)));
                    self.memory.remember(key, extent);
                    entry
                });
                let (lane, place) = (self.lane.clone(), messages.place.clone());
                Arrival::Message(Delivery {
                    partition: lane,
                    message: messages.message()?,
                    location: place,
                    position: entry,
                })
            }
            (Step::NothingYet, _) => Arrival::Idle { caught_up: false },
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
