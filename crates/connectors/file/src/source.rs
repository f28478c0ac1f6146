//! A file, a folder's files in natural order, or a stream, as one sequence of messages.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use afterimage_engine::transport::{Arrival, Delivery, MessageSource};
use afterimage_engine::{Bound, SourceInfo, Start};
use afterimage_model::message::Framers;
use afterimage_model::{Error, Result};

use crate::applied::{AppliedFiles, Recognition};
use crate::messages::{MessageReader, ReadStep};
use crate::{is_stream, listing};

pub struct FileSource {
    path: PathBuf,
    framers: Framers,
    /// All the files are one partition, since a batch may be split between them.
    partition: Arc<str>,
    waiting: VecDeque<PathBuf>,
    current: Option<CurrentFile>,
    applied_files: AppliedFiles,
    /// During a reload, the files that it has read so far.
    reread_files: Option<AppliedFiles>,
    parks: bool,
}

struct CurrentFile {
    messages: MessageReader,
    /// A stream cannot be read twice, so it is neither recognised nor recorded.
    in_applied: Option<Recognition>,
    in_reread: Option<Recognition>,
}

impl CurrentFile {
    /// Whether the current message is not to be delivered.
    fn is_passed_over(&self) -> bool {
        let known = self.in_reread.as_ref().or(self.in_applied.as_ref());
        known.is_some_and(|it| self.messages.length() <= it.applied)
    }
}

impl FileSource {
    /// `-` is standard input.
    pub fn new(path: &Path, framers: Framers) -> Self {
        Self {
            path: path.into(),
            framers,
            partition: "files".into(),
            waiting: VecDeque::new(),
            current: None,
            applied_files: AppliedFiles::default(),
            reread_files: None,
            parks: false,
        }
    }

    fn recognise(&self, path: &Path, among: &AppliedFiles) -> Result<Recognition> {
        among.recognise(MessageReader::open(path, (self.framers)())?)
    }

    fn start_file(&mut self, path: PathBuf) -> Result<()> {
        let recognise = |among| self.recognise(&path, among);
        let in_applied = (!is_stream(&path)).then(|| recognise(&self.applied_files)).transpose()?;
        let in_reread = self.reread_files.as_ref().map(recognise).transpose()?;
        let known = in_reread.as_ref().or(in_applied.as_ref());
        if known.is_some_and(|it| it.seems_edited) {
            let message = "it starts like a file that was read before, and then differs";
            if self.parks {
                return Err(Error::new(message).at(path.display()).fix(
                    "undo any edit and mend parked messages in a file of their own, as \
                     docs/parking.md shows; or apply this one again, without --on-error park",
                ));
            }
            tracing::warn!("{}: {message}, so some messages may be applied again", path.display());
        }
        if known.is_some_and(|it| it.applied > 0) {
            tracing::info!("{}: passing over what was applied before", path.display());
        }
        let messages = MessageReader::open(&path, (self.framers)())?;
        self.current = Some(CurrentFile { messages, in_applied, in_reread });
        Ok(())
    }

    fn close_file(&mut self) {
        let Some(CurrentFile { in_applied, in_reread, .. }) = self.current.take() else { return };
        in_applied.into_iter().for_each(|it| self.applied_files.close(it));
        if let Some((files, file)) = self.reread_files.as_mut().zip(in_reread) {
            files.close(file);
        }
    }

    /// Moves to the next message that has not been applied.
    fn step(&mut self) -> Result<ReadStep> {
        loop {
            if let Some(file) = &mut self.current {
                match file.messages.next()? {
                    ReadStep::Message if file.is_passed_over() => continue,
                    ReadStep::End => self.close_file(),
                    step => return Ok(step),
                }
            }
            let Some(path) = self.waiting.pop_front() else {
                self.reread_files = None;
                return Ok(ReadStep::End);
            };
            self.start_file(path)?;
        }
    }

    /// A reload from only some of the files would lose the others' rows.
    fn require_applied_files(&self) -> Result<()> {
        let mut missing = self.applied_files.hashes().clone();
        for path in &self.waiting {
            for hash in self.recognise(path, &self.applied_files)?.matches {
                missing.remove(&hash);
            }
        }
        if missing.is_empty() {
            return Ok(());
        }
        Err(Error::gap(format!(
            "a reload needs every file that was applied, and {} lacks some or has them edited",
            self.path.display()
        ))
        .fix("put them back, or make do with the files that are there, with --accept-gap"))
    }
}

impl MessageSource for FileSource {
    fn describe(&self) -> SourceInfo {
        listing::describe(&self.path)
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
        self.waiting = listing::list(&self.path)?.into();
        if self.waiting.is_empty() {
            tracing::warn!("{} holds no files", self.path.display());
        }
        Ok(())
    }

    fn open_again(&mut self, start: &Start, _: Option<&Bound>) -> Result<()> {
        self.open(start)?;
        if self.waiting.iter().any(|path| is_stream(path)) {
            return Err(Error::usage("--reload cannot read a stream a second time")
                .fix("save the feed to a file, and reload from that"));
        }
        self.reread_files = Some(AppliedFiles::default());
        if start.options.accept_gap { Ok(()) } else { self.require_applied_files() }
    }

    fn is_rereading(&self) -> bool {
        self.reread_files.is_some()
    }

    fn note_content(&mut self) {
        if let Some(file) = &mut self.current {
            file.in_applied
                .iter_mut()
                .chain(&mut file.in_reread)
                .for_each(Recognition::note_content);
        }
    }

    fn receive(&mut self) -> Result<Arrival<'_>> {
        Ok(match (self.step()?, &mut self.current) {
            (ReadStep::Message, Some(CurrentFile { messages, in_applied, in_reread })) => {
                if let Some(known) = in_reread {
                    known.record(messages.extent());
                }
                let is_reread =
                    in_applied.as_ref().is_some_and(|it| messages.length() <= it.applied);
                let known = in_applied.as_mut().filter(|_| !is_reread);
                let position = known.map(|it| it.record(messages.extent()));
                let (partition, location) = (self.partition.clone(), messages.location.clone());
                let delivery = Delivery::new(partition, messages.message()?, location, position);
                Arrival::Message(Delivery { is_reread, ..delivery })
            }
            (ReadStep::NothingYet, _) => Arrival::Idle { caught_up: false },
            _ => Arrival::End,
        })
    }
}
