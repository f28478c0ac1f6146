//! Follows the log, and moves the checkpoint along it.

use std::time::{Duration, Instant};

use afterimage_model::{Result, TableName};

use super::delivery::{Commit, Delivery};
use super::position::Position;
use super::run::Run;
use super::state::Phase;
use super::{MysqlSource, prepared};
use crate::binlog::{Assembler, Dump, Ended, Work, event};

/// How long a change waits for others to share its commit, in a log that is never quiet.
const LINGER: Duration = Duration::from_millis(20);
/// How often the checkpoint moves past what is not carried, so that purging that is no gap.
const IDLE_PROGRESS: Duration = Duration::from_secs(1);

#[derive(PartialEq, Eq)]
pub(super) enum Pause {
    /// A table has appeared, and the stream goes on once it is loaded.
    NewTable,
    End,
}

pub(super) struct Stream<'a> {
    pub position: Position,
    dump: Dump,
    assembler: Assembler<'a>,
    is_wanted: &'a dyn Fn(&TableName) -> bool,
    delivery: Delivery,
    /// The end of the log when the stream began.
    backlog_end: Position,
    /// Whether the stream has yet to reach some table's snapshot.
    has_joining: bool,
    /// Whether `position` has moved since the last mark.
    is_unmarked: bool,
    marked_at: Instant,
    flushed_at: Instant,
}

impl<'a> Stream<'a> {
    pub fn open(
        source: &mut MysqlSource,
        position: Position,
        is_wanted: &'a dyn Fn(&TableName) -> bool,
    ) -> Result<Self> {
        let dump = match position.gtids.as_ref().filter(|gtids| !gtids.is_empty()) {
            Some(gtids) => Dump::after_gtids(&source.address, gtids)?,
            None => Dump::from_file(&source.address, &position.file, position.offset)?,
        };
        Ok(Self {
            position,
            dump,
            assembler: Assembler::new(is_wanted),
            is_wanted,
            delivery: Delivery::default(),
            backlog_end: Position::end_of_log(&mut source.sql)?,
            has_joining: true,
            is_unmarked: true,
            marked_at: Instant::now(),
            flushed_at: Instant::now(),
        })
    }

    pub fn follow(&mut self, run: &mut Run) -> Result<Pause> {
        self.has_joining = true;
        self.delivery.forget_decoders();
        self.join_tables(run);
        while !run.outlet.stopping() && !self.is_done(run) {
            let event = self.dump.advance()?;
            let (kind, ended) = (event.kind, self.assembler.take(event)?);
            if let Some(ended) = ended {
                self.finish(run, ended)?;
            } else if self.assembler.is_between_transactions() && self.position.catch_up(&self.dump)
            {
                self.is_unmarked = true;
                self.join_tables(run);
            }
            if std::mem::take(&mut self.delivery.has_new_table) {
                return Ok(Pause::NewTable);
            }
            if self.is_unmarked && self.marked_at.elapsed() >= IDLE_PROGRESS {
                self.mark(run);
            }
            if kind == event::HEARTBEAT || self.flushed_at.elapsed() >= LINGER {
                run.outlet.idle();
                run.outlet.wait_for_room()?;
                self.flushed_at = Instant::now();
            }
        }
        self.mark(run);
        run.outlet.wait_until_committed().map(|()| Pause::End)
    }

    /// The copy is not whole while one table is at a later snapshot than the others.
    fn is_done(&self, run: &Run) -> bool {
        run.start.options.once && self.position.has_reached(&self.backlog_end) && !self.has_joining
    }

    fn finish(&mut self, run: &mut Run, Ended { gtid, time, work }: Ended) -> Result<()> {
        let start = self.position.clone();
        if !self.position.catch_up(&self.dump) {
            return Ok(());
        }
        self.position.add(gtid);
        let accepts_gap = run.start.options.accept_gap && !start.has_reached(&self.backlog_end);
        let commit = Commit { end: &self.position, gtid, time, accepts_gap };
        // If our own checkpoints called for another, a target on this server would never rest.
        self.is_unmarked |= !matches!(work, Work::Bookkeeping);
        let events = match work {
            Work::Events(events) => Some(events),
            Work::PreparedEarlier(xid) => {
                let found = prepared::look_back(run.source, &start, &xid, self.is_wanted)?;
                if found.is_none() {
                    commit.report_gap(&format!(
                        "the XA transaction {xid} was prepared in a log that is purged"
                    ))?;
                }
                found
            }
            Work::Lost => {
                commit.report_gap("the server failed to log some changes").map(|()| None)?
            }
            Work::Bookkeeping | Work::Nothing => None,
        };
        let is_carried =
            events.map(|events| self.delivery.deliver(run, &commit, events)).transpose()?;
        // A table's new definition is committed alone, as some targets cannot undo one.
        let is_redefined = !run.updates.is_empty();
        self.join_tables(run);
        if is_carried == Some(true) || is_redefined {
            self.mark(run);
        }
        if is_redefined { run.outlet.wait_until_committed() } else { Ok(()) }
    }

    fn join_tables(&mut self, run: &mut Run) {
        if !self.has_joining {
            return;
        }
        self.has_joining = false;
        for state in run.states.values_mut() {
            match &state.phase {
                Phase::Joining { snapshot, .. } if self.position.has_reached(snapshot) => {
                    state.phase = Phase::Following;
                    run.updates.push(state.update());
                }
                Phase::Joining { .. } => self.has_joining = true,
                _ => {}
            }
        }
        if !run.updates.is_empty() {
            self.mark(run);
        }
    }

    fn mark(&mut self, run: &mut Run) {
        run.outlet.mark(run.updates.drain(..).chain([self.position.update()]));
        (self.is_unmarked, self.marked_at) = (false, Instant::now());
    }
}
