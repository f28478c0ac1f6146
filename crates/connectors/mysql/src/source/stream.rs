//! Follows the log, and moves the checkpoint along it.

use std::time::{Duration, Instant};

use afterimage_capture::{Followed, Phase};
use afterimage_model::{Error, Result, TableName};

use super::delivery::{Delivery, LogContext};
use super::log_reader::{LogItem, LogReader};
use super::position::Position;
use super::state::{Capture, SnapshotPlace};
use super::{MysqlSource, preflight};
use crate::role;

/// How long a change waits for others to share its commit, in a log that is never quiet.
const LINGER: Duration = Duration::from_millis(20);
/// How often the checkpoint moves past what is not carried, so that purging that is no gap.
const IDLE_PROGRESS: Duration = Duration::from_secs(1);
/// How often the server's place among its replicas is looked at again.
const REVIEW: Duration = Duration::from_secs(5);

pub(super) struct Stream<'a> {
    reader: LogReader<'a>,
    delivery: Delivery,
    /// The end of the log when the stream began, until the stream has reached it.
    backlog_end: Option<Position>,
    /// The end of the log when a table was found to be new or doubted. It is planned only there,
    /// as the log may yet show that it is another one renamed, or is altered again.
    plan_at: Option<Position>,
    /// Whether the stream has yet to reach some table's snapshot.
    has_snapshot_ahead: bool,
    /// Whether the position has moved since the last mark.
    is_unmarked: bool,
    marked_at: Instant,
    flushed_at: Instant,
    reviewed_at: Instant,
}

impl<'a> Stream<'a> {
    pub fn open(
        source: &mut MysqlSource,
        position: Position,
        is_wanted: &'a dyn Fn(&TableName) -> bool,
    ) -> Result<Self> {
        let mut reader = LogReader::open(source, position, is_wanted)?;
        reader.holdback.review(&mut source.sql)?;
        Ok(Self {
            reader,
            delivery: Delivery::default(),
            backlog_end: Some(Position::end_of_log(&mut source.sql)?),
            plan_at: None,
            has_snapshot_ahead: true,
            is_unmarked: true,
            marked_at: Instant::now(),
            flushed_at: Instant::now(),
            reviewed_at: Instant::now(),
        })
    }

    /// `has_new_table` says whether the source has one that is still to be taken on.
    pub fn follow(
        mut self,
        context: &mut LogContext,
        has_new_table: bool,
    ) -> Result<Followed<Self>> {
        (self.has_snapshot_ahead, self.delivery.has_new_table) = (true, has_new_table);
        self.delivery.renew(context);
        self.note_progress(context.capture);
        self.note_need_for_plan(context)?;
        while !context.capture.outlet.stopping() && !self.is_done(context.capture) {
            if self.plan_at.take_if(|at| self.reader.position.has_reached(at)).is_some() {
                self.mark(context.capture);
                return Ok(Followed::Paused(self));
            }
            if context.capture.is_load_due(&self.reader.position) {
                self.mark(context.capture);
                return Ok(Followed::Yielded(self));
            }
            let item = self.reader.advance(context.source)?;
            let is_quiet = matches!(item, LogItem::Heartbeat { .. });
            let has_moved =
                !matches!(item, LogItem::Nothing | LogItem::Heartbeat { has_moved: false });
            // If our own checkpoints called for another, a target on this server would never rest.
            self.is_unmarked |= has_moved && !matches!(item, LogItem::Bookkeeping);
            if let LogItem::Transaction(commit, events, marks) = item {
                context.capture.echoes.note(marks.iter().map(String::as_str));
                self.delivery.deliver(context, &commit, events)?;
                context.capture.echoes.end_transaction();
            } else if let LogItem::Lost(commit, cause) = item {
                context.capture.accept_gap(commit.gap(&cause))?;
            }
            if has_moved {
                self.end_transaction(context.capture)?;
                self.note_need_for_plan(context)?;
            }
            let capture = &mut *context.capture;
            if (self.is_unmarked && self.marked_at.elapsed() >= IDLE_PROGRESS)
                || (is_quiet && capture.take_heartbeat())
            {
                self.mark(capture);
            }
            if is_quiet || self.flushed_at.elapsed() >= LINGER {
                capture.outlet.idle();
                capture.outlet.wait_for_room()?;
                self.flushed_at = Instant::now();
                self.review_if_due(context)?;
            }
        }
        self.mark(context.capture);
        Ok(Followed::Ended)
    }

    /// A primary that is demoted keeps our connection, and may simply log nothing more.
    fn review_if_due(&mut self, context: &mut LogContext) -> Result<()> {
        if self.reviewed_at.elapsed() < REVIEW {
            return Ok(());
        }
        let sql = &mut context.source.sql;
        if role::is_superseded(sql)? {
            return Err(Error::transient(format!(
                "{} is no longer the primary",
                sql.address.server
            )));
        }
        preflight::check_replica(sql, context.scope)?;
        self.reviewed_at = Instant::now();
        self.reader.holdback.review(sql)
    }

    fn note_need_for_plan(&mut self, context: &mut LogContext) -> Result<()> {
        let LogContext { source, capture, refusals, .. } = context;
        let is_doubted = capture.tables.doubted().any(|name| !refusals.contains(name));
        if (std::mem::take(&mut self.delivery.has_new_table) || is_doubted)
            && self.plan_at.is_none()
        {
            self.plan_at = Some(Position::end_of_log(&mut source.sql)?);
        }
        Ok(())
    }

    /// The copy is not consistent while one table is at a later snapshot than the others.
    fn is_done(&self, capture: &Capture) -> bool {
        capture.start.options.once
            && self.backlog_end.is_none()
            && self.plan_at.is_none()
            && !self.has_snapshot_ahead
            && !capture.is_loading()
    }

    fn end_transaction(&mut self, capture: &mut Capture) -> Result<()> {
        // A table's new definition is committed alone, as some targets cannot undo one.
        let is_redefined = capture.tables.has_changes();
        if std::mem::take(&mut self.delivery.has_sent) || is_redefined {
            self.mark(capture);
        }
        self.note_progress(capture);
        if is_redefined { capture.outlet.wait_until_committed() } else { Ok(()) }
    }

    /// Notes which snapshots the stream has passed, and whether it has passed its backlog.
    fn note_progress(&mut self, capture: &mut Capture) {
        let position = &self.reader.position;
        if self.backlog_end.take_if(|end| position.has_reached(end)).is_some() {
            capture.stop_accepting_gaps();
        }
        if !std::mem::take(&mut self.has_snapshot_ahead) {
            return;
        }
        let mut passed = Vec::new();
        for (name, state) in capture.tables.iter() {
            if let Some(SnapshotPlace::Ahead { snapshot, .. }) = state.join_point() {
                match position.has_reached(snapshot) {
                    true => passed.push(name.clone()),
                    false => self.has_snapshot_ahead = true,
                }
            }
        }
        for name in &passed {
            if let Some(state) = capture.tables.edit(name) {
                state.phase = Phase::Following(SnapshotPlace::Passed);
            }
        }
        if !passed.is_empty() {
            self.mark(capture);
        }
    }

    fn mark(&mut self, capture: &mut Capture) {
        capture.mark_at(self.reader.position.clone());
        (self.is_unmarked, self.marked_at) = (false, Instant::now());
    }
}
