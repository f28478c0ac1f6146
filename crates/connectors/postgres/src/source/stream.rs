//! The replication stream: reading, heartbeats and acknowledgements.
//!
//! We acknowledge only the position in a checkpoint that the target has committed. Progress
//! through log that holds nothing for us is committed too, before it is acknowledged. So the slot
//! is never ahead of the checkpoint, and one that is has been moved by someone else.

use std::time::{Duration, Instant};

use afterimage_engine::Outlet;
use afterimage_model::{Error, Result};
use jiff::{SignedDuration, Timestamp};

use super::lsn::Lsn;
use super::pgoutput::{self, EPOCH_MICROS};
use super::state::{POSITION_KEY, Position};
use super::transactions::Transactions;
use super::watch::Watch;
use crate::wire::{BytesReader, Connection};

const HEARTBEAT: Duration = Duration::from_millis(250);
/// A transaction sent this soon after its commit shows that there is no backlog.
const FRESH: SignedDuration = SignedDuration::from_millis(50);
/// Idle progress costs a commit, which may itself be progress if the target shares the server.
/// So it is committed seldom, unless there is much of it.
const IDLE_PROGRESS: [(u64, Duration); 2] =
    [(1 << 20, Duration::from_secs(1)), (1, Duration::from_secs(10))];

pub(super) struct Stream<'a, 'o> {
    pub replication: &'a mut Connection,
    pub sql: &'a mut Connection,
    pub outlet: &'a mut Outlet<'o>,
    pub transactions: Transactions,
}

/// When each chore was last done.
struct Chores {
    heartbeat: Instant,
    idle_mark: Instant,
    watch: Watch,
}

impl Stream<'_, '_> {
    /// Reads until `end` if there is one, or until a stop.
    pub fn follow(mut self, name: &str, watch: Watch, end: Option<Lsn>) -> Result<()> {
        self.replication.queue_sql(&format!(
            "START_REPLICATION SLOT {name} LOGICAL {} \
             (proto_version '1', publication_names '{name}', messages 'true')",
            self.transactions.read,
        ))?;
        self.replication.send()?;
        // Its first reply says that the slot is ours; nothing may be sent before that.
        self.replication.copy_data()?;
        tracing::info!("following changes from {}", self.transactions.read);

        let now = Instant::now();
        let mut chores = Chores { heartbeat: now, idle_mark: now, watch };
        let mut is_caught_up = false;
        while !self.is_done(end) {
            if !self.outlet.has_room()? {
                self.beat(&mut chores)?;
            } else if self.replication.has_message() {
                is_caught_up = self.receive()?.unwrap_or(is_caught_up);
            } else {
                self.do_chores(&mut chores)?;
                if is_caught_up {
                    self.outlet.idle();
                }
                self.replication.read_in_gulps(!(is_caught_up && self.transactions.is_between()));
                if !self.replication.wait()? {
                    self.outlet.idle();
                }
            }
        }
        self.finish(&mut chores)
    }

    fn is_done(&self, end: Option<Lsn>) -> bool {
        self.transactions.is_between()
            && (self.outlet.stopping() || end.is_some_and(|end| self.transactions.read >= end))
    }

    /// Takes one message, which may show whether we have caught up with the server.
    #[inline]
    fn receive(&mut self) -> Result<Option<bool>> {
        let ended = || Error::passing("PostgreSQL ended the stream of changes");
        let mut data = BytesReader(self.replication.copy_data()?.ok_or_else(ended)?);
        if data.0.is_empty() {
            return Ok(None);
        }
        match data.u8()? {
            b'w' => {
                let (_start, _end, sent_at) = (data.u64()?, data.u64()?, data.u64()?);
                let committed_at =
                    self.transactions.take(pgoutput::parse(data.0)?, self.sql, self.outlet)?;
                Ok(committed_at.map(|at| pgoutput::time(sent_at).duration_since(at) < FRESH))
            }
            b'k' => {
                self.transactions.reach(Lsn(data.u64()?));
                Ok(Some(true))
            }
            other => Err(Error::new(format!("PostgreSQL sent the unknown message {other:#04x}"))),
        }
    }

    fn do_chores(&mut self, chores: &mut Chores) -> Result<()> {
        self.beat(chores)?;
        if !self.transactions.is_between() {
            return Ok(());
        }
        let unmarked = self.transactions.read.0 - self.transactions.marked.lsn.0;
        let waited = chores.idle_mark.elapsed();
        if IDLE_PROGRESS.iter().any(|&(bytes, pause)| unmarked >= bytes && waited >= pause) {
            self.transactions.mark(self.outlet);
            chores.idle_mark = Instant::now();
        }
        chores.watch.look_if_due(self.sql, &self.transactions.relations)
    }

    /// Unasked and often: while the target stalls we read nothing, so we would not see the
    /// server's request for a reply.
    fn beat(&mut self, chores: &mut Chores) -> Result<()> {
        if chores.heartbeat.elapsed() >= HEARTBEAT {
            self.acknowledge()?;
            chores.heartbeat = Instant::now();
        }
        Ok(())
    }

    fn acknowledge(&mut self) -> Result<()> {
        let committed = self.outlet.committed::<Position>(POSITION_KEY)?;
        let lsn = committed.map_or(0, |position| position.lsn.0);
        let now = (Timestamp::now().as_microsecond() - EPOCH_MICROS).cast_unsigned();
        let fields = [lsn, lsn, lsn, now].map(u64::to_be_bytes);
        self.replication.queue_copy_data(&[b"r", fields.as_flattened(), &[0]].concat())?;
        Ok(self.replication.send()?)
    }

    fn finish(mut self, chores: &mut Chores) -> Result<()> {
        self.transactions.mark(self.outlet);
        while !self.outlet.is_settled()? {
            self.beat(chores)?;
        }
        self.acknowledge()?;
        // Closing with input unread could discard that acknowledgement, and leave the slot busy.
        self.replication.queue_copy_done();
        self.replication.send()?;
        let give_up = Instant::now() + Duration::from_secs(2);
        // The server's own end of the copy, then the end of its command.
        let mut endings = 0;
        while endings < 2 && Instant::now() < give_up {
            if !self.replication.has_message() {
                self.replication.wait()?;
            } else if self.replication.copy_data()?.is_none() {
                endings += 1;
            }
        }
        chores.watch.look(self.sql, &self.transactions.relations)
    }
}
