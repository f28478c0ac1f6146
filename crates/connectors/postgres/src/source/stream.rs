//! The replication stream: reading, heartbeats and acknowledgements.
//!
//! We acknowledge only the position in a checkpoint that the target has committed. Progress
//! through log that holds nothing for us is committed too, before it is acknowledged. So the slot
//! is never ahead of the checkpoint, and one that is has been moved by someone else.

use std::sync::mpsc::{self, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use afterimage_capture::log_gap;
use afterimage_model::{Error, ErrorKind, Result};
use jiff::SignedDuration;

use super::catalog_watch::{CatalogWatch, Confirmed};
use super::lsn::Lsn;
use super::state::{Capture, POSITION, Position};
use super::transactions::Transactions;
use super::{PostgresSource, heartbeat, pgoutput, slot, version_14};
use crate::wire::{BytesReader, Connection, Input, UNDEFINED_OBJECT, identifier};

/// A transaction sent this soon after its commit shows that there is no backlog.
const FRESH: SignedDuration = SignedDuration::from_millis(50);
/// Idle progress costs a commit, which may itself be progress if the target shares the server.
/// So it is committed seldom, unless there is much of it.
const IDLE_PROGRESS: [(u64, Duration); 2] =
    [(1 << 20, Duration::from_secs(1)), (1, Duration::from_secs(10))];
const REVIEW_INTERVAL: Duration = Duration::from_secs(2);

pub(super) struct Stream {
    replication: Connection,
    transactions: Transactions,
    watch: CatalogWatch,
    /// Whether a plan has been made since the stream was last read.
    is_replanned: bool,
    /// Where `--once` ends.
    end: Option<Lsn>,
    is_caught_up: bool,
    last_heartbeat: Instant,
    last_idle_mark: Instant,
    last_review: Instant,
    /// A server that is shutting down asks until we have acknowledged all of its log.
    is_reply_requested: bool,
}

pub(super) enum Interruption {
    /// A stop was requested, or `--once` has dealt with all that was there at its start.
    End,
    NeedsPlan,
    LoadIsDue,
}

/// A stream that is not being read, as during a load. A thread keeps it from timing out.
pub(super) struct PausedStream {
    pause: Sender<()>,
    thread: JoinHandle<Stream>,
}

impl PausedStream {
    pub fn resume(self) -> Stream {
        drop(self.pause);
        self.thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

impl Stream {
    pub fn open(
        mut replication: Connection,
        source: &PostgresSource,
        position: Position,
        capture: &Capture,
    ) -> Result<Self> {
        let (slot, from) = (source.slot_name(), position.lsn);
        // A replication command takes no E'' strings, and gives a backslash no meaning.
        let publication = identifier(source.publication_name()).replace('\'', "''");
        replication.queue_sql(&format!(
            "START_REPLICATION SLOT {slot} LOGICAL {from} \
             (proto_version '1', publication_names '{publication}', messages 'true')",
        ))?;
        replication.send()?;
        // Its first reply says that the slot is ours; nothing may be sent before that.
        replication.copy_data()?;
        tracing::info!("following changes from {from}");
        Ok(Self {
            replication,
            transactions: Transactions::new(position),
            watch: CatalogWatch::new(&capture.start.checkpoint, from)?,
            is_replanned: true,
            end: None,
            is_caught_up: false,
            last_heartbeat: Instant::now(),
            last_idle_mark: Instant::now(),
            last_review: Instant::now(),
            is_reply_requested: false,
        })
    }

    pub fn pause(mut self) -> PausedStream {
        let (pause, paused) = mpsc::channel();
        let thread = thread::spawn(move || {
            heartbeat::send_until_closed(&mut self.replication, &paused);
            self
        });
        PausedStream { pause, thread }
    }

    /// Reads until there is something else to do.
    pub fn follow(
        &mut self,
        source: &mut PostgresSource,
        capture: &mut Capture,
    ) -> Result<Interruption> {
        match std::mem::take(&mut self.is_replanned) {
            true => self.transactions.relations.renew(&mut capture.tables),
            false => self.transactions.relations.restore_filled(&mut capture.tables),
        }
        if !self.watch.has_polled() {
            self.poll_catalog(source, capture)?;
        }
        let interruption = loop {
            if self.is_done(capture) {
                break Interruption::End;
            } else if self.is_check_due() {
                match self.confirm_catalog(source, capture)? {
                    Confirmed::GoOn => {}
                    Confirmed::NeedsPlan => {
                        (self.is_replanned, self.end) = (true, None);
                        break Interruption::NeedsPlan;
                    }
                    Confirmed::NeedsNewConnection => return Err(version_14::reconnection()),
                }
            } else if self.is_load_due(capture) {
                // The load may be waiting for an alteration that only a poll can find.
                if !self.is_poll_due(source, capture) {
                    break Interruption::LoadIsDue;
                }
                self.poll_catalog(source, capture)?;
            } else if capture.start.options.once && self.end.is_none() && !capture.is_loading() {
                self.end = Some(slot::marker(&mut source.sql)?);
            } else if !capture.outlet.has_room()? {
                self.acknowledge_if_due(capture)?;
                self.review_if_due(source)?;
            } else if self.replication.has_message() {
                self.receive(source, capture)?;
            } else if self.is_poll_due(source, capture) {
                self.poll_catalog(source, capture)?;
            } else {
                self.review_if_due(source)?;
                self.wait(capture)?;
            }
        };
        self.transactions.mark(capture);
        self.acknowledge_if_due(capture)?;
        Ok(interruption)
    }

    #[inline]
    fn is_load_due(&self, capture: &Capture) -> bool {
        self.transactions.position().is_some_and(|position| capture.is_load_due(&position))
    }

    fn is_done(&self, capture: &Capture) -> bool {
        let is_past = |end| {
            self.transactions.read >= end && self.watch.is_settled(capture) && !capture.is_loading()
        };
        self.transactions.is_between()
            && (capture.outlet.stopping() || self.end.is_some_and(is_past))
    }

    /// Takes one message, which may show whether we have caught up with the server.
    #[inline]
    fn receive(&mut self, source: &mut PostgresSource, capture: &mut Capture) -> Result<()> {
        let ended = || Error::transient("PostgreSQL ended the stream of changes");
        let data = self.replication.copy_data().map_err(|error| explain(error, source))?;
        let mut data = BytesReader(data.ok_or_else(ended)?);
        if data.0.is_empty() {
            return Ok(());
        }
        match data.u8()? {
            b'w' => {
                let (start, _end, sent_at) = (data.u64()?, data.u64()?, data.u64()?);
                let message = pgoutput::parse(data.0)?;
                if let Some(committed_at) =
                    self.transactions.take(message, Lsn(start), source, capture)?
                {
                    self.is_caught_up =
                        pgoutput::time(sent_at).duration_since(committed_at) < FRESH;
                }
            }
            b'k' => {
                self.transactions.reach(Lsn(data.u64()?));
                let _sent_at = data.u64()?;
                (self.is_caught_up, self.is_reply_requested) = (true, data.u8()? == 1);
            }
            other => {
                return Err(Error::new(format!(
                    "PostgreSQL sent the unknown message {other:#04x}"
                )));
            }
        }
        Ok(())
    }

    /// Whether the stream has reached the place where the last poll was made.
    #[inline]
    fn is_check_due(&self) -> bool {
        self.watch.marker().zip(self.transactions.position()).is_some_and(|(it, at)| at.lsn >= it)
    }

    fn confirm_catalog(
        &mut self,
        source: &mut PostgresSource,
        capture: &mut Capture,
    ) -> Result<Confirmed> {
        let Self { replication, transactions, watch, .. } = self;
        heartbeat::during(replication, || {
            transactions.mark(capture);
            let confirmed = watch.confirm(source, &mut transactions.relations, capture)?;
            capture.commit().map(|()| confirmed)
        })
    }

    fn is_poll_due(&self, source: &PostgresSource, capture: &Capture) -> bool {
        (!capture.start.options.once || capture.is_loading() || !self.watch.is_settled(capture))
            && self.transactions.is_between()
            && self.watch.is_due(source, capture)
    }

    fn poll_catalog(&mut self, source: &mut PostgresSource, capture: &mut Capture) -> Result<()> {
        let Self { replication, transactions, watch, .. } = self;
        heartbeat::during(replication, || watch.poll(source, &mut transactions.relations, capture))
    }

    /// Waits briefly for the server, having dealt with all that it has sent.
    fn wait(&mut self, capture: &mut Capture) -> Result<()> {
        self.acknowledge_if_due(capture)?;
        let is_between = self.transactions.is_between();
        let unmarked = self.transactions.read.0 - self.transactions.marked.lsn.0;
        let is_due =
            |&(bytes, pause): &_| unmarked >= bytes && self.last_idle_mark.elapsed() >= pause;
        let is_awaited = std::mem::take(&mut self.is_reply_requested) && unmarked > 0;
        if is_between
            && (is_awaited || IDLE_PROGRESS.iter().any(is_due) || capture.take_heartbeat())
        {
            self.transactions.mark(capture);
            self.last_idle_mark = Instant::now();
        }
        if self.is_caught_up {
            capture.outlet.idle();
        }
        self.replication.coalesce_reads(!(self.is_caught_up && is_between));
        if self.replication.wait()? == Input::Quiet {
            capture.outlet.idle();
        }
        Ok(())
    }

    /// Looks at the server's standbys again.
    ///
    /// That also shows when the server is shutting down, which ends its other sessions first. It then
    /// waits for the stream's client, so we must leave even while our target is stalled.
    fn review_if_due(&mut self, source: &mut PostgresSource) -> Result<()> {
        if self.last_review.elapsed() >= REVIEW_INTERVAL {
            source.holdback.review(&mut source.sql)?;
            source.stall.review(&mut source.sql)?;
            self.last_review = Instant::now();
        }
        Ok(())
    }

    /// We acknowledge often and without being asked, because while the target stalls we read
    /// nothing, and so would not see the server's request for a reply.
    fn acknowledge_if_due(&mut self, capture: &Capture) -> Result<()> {
        if self.last_heartbeat.elapsed() >= heartbeat::INTERVAL {
            self.acknowledge(capture)?;
            self.last_heartbeat = Instant::now();
        }
        Ok(())
    }

    fn acknowledge(&mut self, capture: &Capture) -> Result<()> {
        let committed = capture.outlet.committed(|checkpoint| checkpoint.read(&POSITION))?;
        heartbeat::send(&mut self.replication, committed.map(|position| position.lsn))
    }

    pub fn close(mut self, capture: &mut Capture) -> Result<()> {
        while !capture.outlet.is_all_committed()? {
            self.acknowledge_if_due(capture)?;
        }
        self.acknowledge(capture)?;
        // Closing with input unread could discard that acknowledgement, and leave the slot busy.
        self.replication.queue_copy_done();
        self.replication.send()?;
        let deadline = Instant::now() + Duration::from_secs(2);
        // The server ends its side of the copy, and then its command.
        let mut endings = 0;
        while endings < 2 && Instant::now() < deadline {
            if !self.replication.has_message() {
                self.replication.wait()?;
            } else if self.replication.copy_data()?.is_none() {
                endings += 1;
            }
        }
        Ok(())
    }
}

fn explain(error: Error, source: &mut PostgresSource) -> Error {
    match version_14::explain(error) {
        error if error.is_transient() => error,
        // A shutdown ends the stream with whatever the server was waiting for, such as a standby.
        error if source.sql.execute("").is_err() => error.with_kind(ErrorKind::Transient),
        error if error.code() == Some(UNDEFINED_OBJECT) => log_gap(&format!(
            "the publication {} was dropped or had another name for a time",
            source.publication_name()
        ))
        .fix("load every table again with --reload"),
        error => error,
    }
}
