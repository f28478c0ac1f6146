//! The replication stream: reading, heartbeats and acknowledgements.
//!
//! We acknowledge only the position in a checkpoint that the target has committed. Progress
//! through log that holds nothing for us is committed too, before it is acknowledged. So the slot
//! is never ahead of the checkpoint, and one that is has been moved by someone else.

use std::time::{Duration, Instant};

use afterimage_engine::{Outlet, Start};
use afterimage_model::{Error, Result};
use jiff::SignedDuration;

use super::lsn::Lsn;
use super::publication::Publication;
use super::state::{POSITION_KEY, Position};
use super::transactions::Transactions;
use super::upkeep::{Newcomers, Refresh};
use super::watch::Watch;
use super::{PostgresSource, heartbeat, pgoutput, plan, slot};
use crate::wire::{BytesReader, Connection};

/// A transaction sent this soon after its commit shows that there is no backlog.
const FRESH: SignedDuration = SignedDuration::from_millis(50);
/// Idle progress costs a commit, which may itself be progress if the target shares the server.
/// So it is committed seldom, unless there is much of it.
const IDLE_PROGRESS: [(u64, Duration); 2] =
    [(1 << 20, Duration::from_secs(1)), (1, Duration::from_secs(10))];

pub(super) struct Stream<'a, 'o> {
    replication: Connection,
    source: &'a mut PostgresSource,
    start: &'a Start,
    outlet: &'a mut Outlet<'o>,
    transactions: Transactions,
    last_heartbeat: Instant,
    last_idle_mark: Instant,
    watch: Watch,
    newcomers: Newcomers,
    refresh: Option<Refresh>,
}

impl<'a, 'o> Stream<'a, 'o> {
    pub fn open(
        mut replication: Connection,
        source: &'a mut PostgresSource,
        start: &'a Start,
        outlet: &'a mut Outlet<'o>,
        transactions: Transactions,
    ) -> Result<Self> {
        let (name, from) = (&source.name, transactions.read);
        replication.queue_sql(&format!(
            "START_REPLICATION SLOT {name} LOGICAL {from} \
             (proto_version '1', publication_names '{name}', messages 'true')",
        ))?;
        replication.send()?;
        // Its first reply says that the slot is ours; nothing may be sent before that.
        replication.copy_data()?;
        tracing::info!("following changes from {from}");
        Ok(Self {
            replication,
            source,
            start,
            outlet,
            transactions,
            last_heartbeat: Instant::now(),
            last_idle_mark: Instant::now(),
            watch: Watch::new(start)?,
            newcomers: Newcomers::default(),
            refresh: None,
        })
    }

    /// Reads until a stop or, with `--once`, until all that was there at the start is dealt with.
    pub fn follow(mut self) -> Result<()> {
        self.look()?;
        let end =
            self.start.options.once.then(|| slot::marker(&mut self.source.sql)).transpose()?;
        let mut is_caught_up = false;
        while !self.is_done(end) {
            if !self.outlet.has_room()? {
                self.beat()?;
            } else if self.replication.has_message() {
                is_caught_up = self.receive()?.unwrap_or(is_caught_up);
                self.keep_appointments()?;
            } else {
                self.do_chores()?;
                if is_caught_up {
                    self.outlet.idle();
                }
                self.replication.read_in_gulps(!(is_caught_up && self.transactions.is_between()));
                if !self.replication.wait()? {
                    self.outlet.idle();
                }
            }
        }
        self.finish()
    }

    fn is_done(&self, end: Option<Lsn>) -> bool {
        let is_past = |end| self.transactions.read >= end && self.refresh.is_none();
        self.transactions.is_between() && (self.outlet.stopping() || end.is_some_and(is_past))
    }

    /// Takes one message, which may show whether we have caught up with the server.
    #[inline]
    fn receive(&mut self) -> Result<Option<bool>> {
        let ended = || Error::transient("PostgreSQL ended the stream of changes");
        let mut data = BytesReader(self.replication.copy_data()?.ok_or_else(ended)?);
        if data.0.is_empty() {
            return Ok(None);
        }
        match data.u8()? {
            b'w' => {
                let (_start, _end, sent_at) = (data.u64()?, data.u64()?, data.u64()?);
                let (message, sql) = (pgoutput::parse(data.0)?, &mut self.source.sql);
                let committed_at = self.transactions.take(message, sql, self.outlet)?;
                Ok(committed_at.map(|at| pgoutput::time(sent_at).duration_since(at) < FRESH))
            }
            b'k' => {
                self.transactions.reach(Lsn(data.u64()?));
                Ok(Some(true))
            }
            other => Err(Error::new(format!("PostgreSQL sent the unknown message {other:#04x}"))),
        }
    }

    /// Does what was waiting for the stream to get this far.
    #[inline]
    fn keep_appointments(&mut self) -> Result<()> {
        let Self { replication, source, outlet, transactions, .. } = self;
        if let Some(refresh) = self.refresh.take_if(|it| transactions.stands_at(it.snapshot)) {
            let relations = &mut transactions.relations;
            heartbeat::during(replication, || refresh.send(&mut source.sql, relations, outlet))?;
            transactions.mark(outlet);
        }
        let is_reached = |marker| transactions.read >= marker && transactions.is_between();
        if self.watch.marker().is_some_and(is_reached) { self.judge() } else { Ok(()) }
    }

    fn look(&mut self) -> Result<()> {
        let Self { replication, source, start, outlet, transactions, .. } = self;
        heartbeat::during(replication, || {
            let (publication, relations) = (Publication(&source.name), &mut transactions.relations);
            let unfollowed = self.watch.look(&mut source.sql, &publication, relations)?;
            self.newcomers.admit(unfollowed, source, start, outlet, transactions)
        })
    }

    fn judge(&mut self) -> Result<()> {
        let Self { replication, source, outlet, transactions, .. } = self;
        heartbeat::during(replication, || {
            let stale = self.watch.judge(&mut source.sql, &mut transactions.relations, outlet)?;
            transactions.mark(outlet);
            outlet.wait_until_committed()?;
            for state in transactions.relations.states() {
                state.gap.as_ref().map_or(Ok(()), |why| Err(plan::gap_in(&state.name(), why)))?;
            }
            if !stale.is_empty() {
                self.refresh = Refresh::begin(stale, source, outlet)?;
            }
            Ok(())
        })
    }

    fn do_chores(&mut self) -> Result<()> {
        self.beat()?;
        if !self.transactions.is_between() {
            return Ok(());
        }
        let unmarked = self.transactions.read.0 - self.transactions.marked.lsn.0;
        let waited = self.last_idle_mark.elapsed();
        if IDLE_PROGRESS.iter().any(|&(bytes, pause)| unmarked >= bytes && waited >= pause) {
            self.transactions.mark(self.outlet);
            self.last_idle_mark = Instant::now();
        }
        let may_look = !self.start.options.once && self.refresh.is_none();
        if may_look && self.watch.is_due() { self.look() } else { Ok(()) }
    }

    /// Unasked and often: while the target stalls we read nothing, so we would not see the
    /// server's request for a reply.
    fn beat(&mut self) -> Result<()> {
        if self.last_heartbeat.elapsed() >= heartbeat::INTERVAL {
            self.acknowledge()?;
            self.last_heartbeat = Instant::now();
        }
        Ok(())
    }

    fn acknowledge(&mut self) -> Result<()> {
        let committed = self.outlet.committed_untyped::<Position>(POSITION_KEY)?;
        heartbeat::send(&mut self.replication, committed.map(|position| position.lsn))
    }

    fn finish(mut self) -> Result<()> {
        self.transactions.mark(self.outlet);
        while !self.outlet.is_all_committed()? {
            self.beat()?;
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
        Ok(())
    }
}
