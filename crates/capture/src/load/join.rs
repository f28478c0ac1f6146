//! Joins tables to the log at one snapshot, and reads from it what can be read at once.

use std::ops::ControlFlow;
use std::sync::Arc;

use afterimage_engine::inspection::LoadPhase;
use afterimage_model::{Event, Occupancy, Operation, Result, Table, TableName};
use jiff::Timestamp;

use super::ranking::Ranking;
use super::scan::{OneReader, Ranges, Scan, weight};
use super::{Cursor, Mode, Progress, RowSink, workers};
use crate::{Capture, Database, Phase, Snapshot, SourceTable, Survey, TableState};

const RANGE_BYTES: usize = 4 * 1024 * 1024;
/// How much is read before the other tables get their turn, if any is being followed.
const ONLINE_BUDGET_BYTES: usize = 1024 * 1024;

/// A table as it is at the snapshot.
struct Joiner<T: SourceTable> {
    /// `Following` from the snapshot, or `Copied`.
    phase: Phase<T::JoinPoint>,
    progress: Progress,
}

struct Round<'c, 'a, 'o, T: SourceTable> {
    capture: &'c mut Capture<'a, 'o, T>,
    taken_at: Timestamp,
    /// What is left of the budget, if there is one.
    budget: Option<usize>,
    /// How many of the first tables must share a commit. That is all of them if the target has
    /// foreign keys, which hold only once every table is whole.
    uncommittable: usize,
    ranking: Option<Ranking>,
}

/// Brings the `pending` tables to the snapshot. It breaks off if a stop is requested.
pub(crate) fn join<D: Database>(
    database: &mut D,
    Snapshot { mut view, position }: Snapshot<D::View, <D::Table as SourceTable>::Position>,
    pending: &[Arc<Table>],
    capture: &mut Capture<D::Table>,
) -> Result<ControlFlow<()>> {
    let taken_at = Timestamp::now();
    let is_first = !capture.follows_log()
        || !capture.tables.values().any(TableState::is_followed)
        || capture.tables.loads().any(|(_, load)| load.is_first);
    let is_tied = capture.outlet.target_enforces_foreign_keys();
    let final_phase = |database: &D, view: &D::View, table: &D::Table| match &position {
        Some(position) => database.join_point(table, view, position).map(Phase::Following),
        None => Ok(Phase::Copied),
    };

    // The tables that are not loaded join in the same commit as the pipeline's first position,
    // because `--load skip` applies only to a pipeline that has none.
    let (mut loaded, mut planned) = (Vec::new(), Vec::new());
    for definition in pending {
        match capture.tables.get(&definition.name).cloned() {
            Some(state) if capture.will_load(&state) => {
                loaded.push(state.table);
                planned.push(definition);
            }
            Some(TableState { table, .. }) => {
                let phase = final_phase(database, &view, &table)?;
                capture.tables.insert(TableState { phase, table });
            }
            None => {}
        }
    }
    if let Some(position) = capture.position.clone().or(position.clone()) {
        capture.mark_at(position);
    }
    capture.skips_load = false;
    capture.outlet.wait_until_committed()?;

    let surveys = database.open_tables(&mut view, &mut loaded, capture)?;
    let (mut scans, mut joiners) = (Vec::new(), Vec::new());
    for (rank, (table, survey)) in loaded.into_iter().zip(surveys).enumerate() {
        let (phase, definition) =
            (final_phase(database, &view, &table)?, database.definition(&table)?);
        // The target keeps what it has prepared for a table only for the very same definition.
        let definition =
            if definition == *planned[rank] { planned[rank].clone() } else { definition };
        // The target's table was made for the plan's definition, and only a reload alters it.
        if capture.start.target.is_database && !definition.is_like(planned[rank]) {
            capture.tables.edit(&table.name()).into_iter().for_each(|it| it.phase = Phase::Loading);
        }
        let is_resumable =
            super::is_resumable(&table, &definition, capture.outlet, &capture.start.target)?;
        let start = starting_point(&table.name(), is_resumable, survey, capture);
        let progress = Progress { rank, is_tied, is_first, ..start };
        let from = progress.cursor.key().cloned().map_or(Cursor::Start, Cursor::After);
        let mut scan =
            Scan::new(table, definition, from, RANGE_BYTES).fitting(&capture.start.target);
        scan.is_resumable = is_resumable;
        scan.rows_expected = progress.rows_expected;
        capture
            .outlet
            .report()
            .record_load(progress.status(&scan.table.name(), LoadPhase::Waiting));
        scans.push(scan);
        joiners.push(Joiner { phase, progress });
    }

    let budget = (!is_first && !is_tied).then_some(ONLINE_BUDGET_BYTES);
    let mut ranking = None;
    if capture.start.target.source_detail.is_wanted && budget.is_none() {
        let place = position.as_ref().map(|it| database.place_of(&mut view, it)).transpose()?;
        ranking = Some(Ranking::new(place.flatten(), &mut view, &mut scans)?);
    }
    let workers = match workers::useful_count(&scans, capture.start.options.load_workers) {
        count @ 2.. if budget.is_none() => database.workers(&mut view, count)?,
        _ => Vec::new(),
    };
    if !workers.is_empty() && capture.start.target.commit_policy.max_bytes >= RANGE_BYTES {
        workers::mark_small(&mut view, &mut scans)?;
    }
    let uncommittable = if is_tied { usize::MAX } else { 0 };
    let mut round = Round { capture, taken_at, budget, uncommittable, ranking };
    let send = |ranges: &mut dyn Ranges| round.send_tables(&scans, joiners, ranges);
    let flow = match workers.is_empty() {
        true => send(&mut OneReader { reader: &mut view, scans: &scans })?,
        false => workers::read_ahead(workers, &scans, send)?,
    };
    if flow.is_break() {
        return Ok(flow);
    }
    // Otherwise the log has yet to bring the other tables up to the snapshot, and until it has,
    // their rows may refer to those that the end of a load deletes.
    if is_tied && is_first {
        super::finish_complete(database, capture)?;
    }
    capture.commit()?;
    if capture.outlet.stopping() {
        return Ok(ControlFlow::Break(()));
    }
    database.release(view).map(ControlFlow::Continue)
}

/// Where a table's load starts. Only `--load only`, which has no log, goes on from a cursor here.
fn starting_point<T: SourceTable>(
    name: &TableName,
    is_resumable: bool,
    survey: Survey,
    capture: &Capture<T>,
) -> Progress {
    let order = Some(survey.order);
    let is_empty = capture.tables.get(name).is_some_and(|it| matches!(it.phase, Phase::Waiting));
    let mode = Mode::new(capture.start.target.reconciles, is_empty);
    match capture.tables.load(name).filter(|_| is_resumable) {
        Some(load)
            if load.order == order
                && load.cursor.key().is_some()
                && load.mode.suits(&capture.start.target) =>
        {
            tracing::warn!(
                "{name} goes on from a new snapshot, so its first {} rows are as they were \
                 earlier; --reload {name} copies it all from one",
                load.rows_read
            );
            load.clone()
        }
        _ => {
            let cursor = if is_empty { Cursor::Start } else { Cursor::Void };
            let rows_expected = survey.rows_expected;
            Progress { order, rows_expected, ..Progress::new(mode, cursor, 0, false) }
        }
    }
}

impl<T: SourceTable> Round<'_, '_, '_, T> {
    fn send_tables(
        &mut self,
        scans: &[Scan<T>],
        mut joiners: Vec<Joiner<T>>,
        ranges: &mut dyn Ranges,
    ) -> Result<ControlFlow<()>> {
        for (at, (scan, joiner)) in scans.iter().zip(&mut joiners).enumerate() {
            if self.begins_early(joiner.progress.mode) {
                self.begin_table(scan, &mut joiner.progress);
                if !scan.is_resumable {
                    self.uncommittable = self.uncommittable.max(at + 1);
                }
            }
        }
        for (at, (scan, joiner)) in scans.iter().zip(joiners).enumerate() {
            if self.capture.outlet.stopping()
                || self.send_table(at, scan, joiner, ranges)?.is_break()
            {
                return Ok(ControlFlow::Break(()));
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    /// A script may send several tables to one, which can lose its stale rows only if all their
    /// loads begin before any row of them comes.
    fn begins_early(&self, mode: Mode) -> bool {
        mode == Mode::Reconcile && self.capture.outlet.has_transform()
    }

    fn begin_table(&mut self, scan: &Scan<T>, progress: &mut Progress) {
        self.capture.outlet.push(Event::Create(scan.definition.clone(), Occupancy::Any));
        if progress.cursor == Cursor::Void {
            super::replace_rows(&scan.definition, progress.mode, self.capture);
            progress.cursor = Cursor::Start;
        }
    }

    fn send_table(
        &mut self,
        at: usize,
        scan: &Scan<T>,
        Joiner { phase, mut progress }: Joiner<T>,
        ranges: &mut dyn Ranges,
    ) -> Result<ControlFlow<()>> {
        let (table, mode) = (&scan.definition, progress.mode);
        let is_resumable = scan.is_resumable;
        if !self.begins_early(mode) {
            self.begin_table(scan, &mut progress);
        }
        // A table that stays `Loading` has no join point, and after a crash it starts again.
        let is_joined = is_resumable && self.capture.follows_log();
        let meanwhile = if is_joined { phase.clone() } else { Phase::Loading };
        self.capture.tables.insert(TableState { phase: meanwhile, table: scan.table.clone() });
        self.capture.tables.set_load(&table.name, progress.clone());
        super::report(&table.name, self.capture);
        // A table with no key is replaced in one transaction, so that nobody sees it half full.
        // So is a history loaded, since a part of it could not be cleared after a crash.
        let is_atomic = mode == Mode::Reconcile || self.capture.outlet.keeps_history(table)?;
        let marks_chunks = !is_resumable && !is_atomic && at >= self.uncommittable;
        if marks_chunks {
            self.capture.mark();
        }

        self.ranking.iter_mut().for_each(|it| it.begin_scan(at));
        let mut ranges_sent = 0;
        while progress.cursor != Cursor::End {
            if is_resumable && self.budget == Some(0) {
                super::go_online(table, mode, self.capture);
                self.mark(at);
                return Ok(ControlFlow::Continue(()));
            }
            // A smaller table is not worth another connection.
            if mode == Mode::Fill && ranges_sent >= 2 && at >= self.uncommittable {
                self.capture.outlet.detach();
            }
            ranges_sent += 1;
            let mut rows = RowSink::new(table.clone(), self.taken_at, self.capture.outlet);
            (rows.rows_read, rows.rows_expected) = (progress.rows_read, progress.rows_expected);
            (rows.marks_chunks, rows.is_reported) = (marks_chunks, true);
            if mode == Mode::Reconcile {
                rows.operation = Operation::Merge;
            }
            // Only the next row, or the end, tells the rank of the one that is held.
            let (mut bytes, mut held, ranking) = (0, None, &mut self.ranking);
            let ControlFlow::Continue(cursor) = ranges.next(at, &progress.cursor, &mut |row| {
                bytes += weight(&row);
                let Some(ranking) = ranking else { return rows.send(row) };
                match held.replace(row) {
                    Some(row) => rows.send_from(row, Some(ranking.next(false))),
                    None => Ok(ControlFlow::Continue(())),
                }
            })?
            else {
                return Ok(ControlFlow::Break(()));
            };
            if let Some((row, ranking)) = held.zip(ranking.as_mut())
                && rows.send_from(row, Some(ranking.next(cursor == Cursor::End)))?.is_break()
            {
                return Ok(ControlFlow::Break(()));
            }
            (progress.cursor, progress.rows_read) = (cursor, rows.rows_read);
            rows.finish()?;
            // The ranges after a table's first are large, and better left to a window.
            let cost = if progress.cursor == Cursor::End { bytes } else { usize::MAX };
            self.budget = self.budget.map(|budget| budget.saturating_sub(cost));
            self.capture.tables.set_load(&table.name, progress.clone());
            if progress.cursor != Cursor::End {
                self.mark(at);
            }
        }
        self.capture.tables.insert(TableState { phase, table: scan.table.clone() });
        if !(progress.is_tied && mode == Mode::Reconcile) {
            super::finish(table, mode == Mode::Reconcile, self.capture);
        }
        self.mark(at);
        Ok(ControlFlow::Continue(()))
    }

    fn mark(&mut self, at: usize) {
        if at >= self.uncommittable {
            self.capture.mark();
        }
    }
}
