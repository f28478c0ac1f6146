//! Loads, by ranges of a table's key.
//!
//! A table [joins](join) the log at a snapshot, and is read from that snapshot for as long as no
//! other table is kept waiting. Whatever is left, then or after a crash, is read a
//! [window](window) at a time while the log is followed. Each table's [progress](progress) is
//! committed with its rows.

mod bulk;
mod changes;
mod join;
mod progress;
mod ranking;
mod scan;
mod stretch;
mod window;
mod workers;

use std::sync::Arc;

use afterimage_engine::inspection::{LoadPhase, TableStatus};
use afterimage_engine::{Outlet, TargetInfo};
use afterimage_model::{Change, Event, LoadStage, Occupancy, Result, Slice, Table, TableName};
use jiff::Timestamp;

pub use bulk::RowSink;
pub use changes::KeyComparison;
pub(crate) use changes::admit;
pub(crate) use join::join;
pub(crate) use progress::{Cursor, Mode, Progress};
pub(crate) use window::{Windows, take_turn};

use crate::{Capture, Database, Phase, SourceTable};

/// Whether a table's load can stop between two ranges, and go on among its changes.
pub(crate) fn is_resumable<T: SourceTable>(
    table: &T,
    definition: &Arc<Table>,
    outlet: &mut Outlet,
    target: &TargetInfo,
) -> Result<bool> {
    Ok(table.has_ordered_key() && !target.keeps_history && outlet.takes_merges(definition)?)
}

/// A table, or the slice of it that is to be read.
pub(crate) type Part = (Arc<Table>, Option<Slice>);

/// Begins to read tables again that stay followed. A target that reconciles is told in the plan's
/// commit, so that if it cannot, the request is refused and nothing has changed.
pub(crate) fn begin_reloads<T: SourceTable>(parts: Vec<Part>, capture: &mut Capture<T>) {
    let mode = Mode::new(capture.start.target.reconciles, false);
    for (table, _) in &parts {
        capture.outlet.push(Event::Create(table.clone(), Occupancy::Any));
    }
    if mode != Mode::Reconcile {
        return begin_reading(parts, mode, Cursor::Void, capture);
    }
    for (table, slice) in &parts {
        let stage = slice.clone().map(|slice| LoadStage::ReconcileSlice(slice.into()));
        capture.outlet.push(Event::Load(table.clone(), stage.unwrap_or(LoadStage::Reconcile)));
    }
    begin_reading(parts, mode, Cursor::Start, capture);
}

/// Begins to send rows again to a target that has them, and that is told nothing else.
pub(crate) fn begin_resends<T: SourceTable>(parts: Vec<Part>, capture: &mut Capture<T>) {
    begin_reading(parts, Mode::Resend, Cursor::Start, capture);
}

fn begin_reading<T: SourceTable>(
    parts: Vec<Part>,
    mode: Mode,
    cursor: Cursor,
    capture: &mut Capture<T>,
) {
    for (rank, (table, slice)) in parts.into_iter().enumerate() {
        capture.windows.discard(&table.name);
        let progress = Progress { slice, ..Progress::new(mode, cursor.clone(), rank, false) };
        capture.tables.set_load(&table.name, progress);
    }
}

/// For a table that is carried again, whose old rows the consumers of messages still hold. It
/// returns the phase to load it in. A clear goes with the plan, so that it can be refused.
pub(crate) fn replace_left_rows<T: SourceTable>(
    table: &Arc<Table>,
    capture: &mut Capture<T>,
) -> Phase<T::JoinPoint> {
    if capture.start.target.reconciles {
        return Phase::Loading;
    }
    replace_rows(table, Mode::Insert, capture);
    Phase::Waiting
}

/// Tells the target that the table's rows, which may be anything, are about to be replaced.
fn replace_rows<T: SourceTable>(table: &Arc<Table>, mode: Mode, capture: &mut Capture<T>) {
    match mode {
        Mode::Reconcile => capture.outlet.push(Event::Load(table.clone(), LoadStage::Reconcile)),
        Mode::Resend => {}
        Mode::Insert | Mode::Fill => {
            let clear = Event::Change(Change::clear(table.clone()));
            for event in [Event::begin_bulk(Timestamp::now()), clear, Event::End] {
                capture.outlet.push(event);
            }
        }
    }
}

/// Readies the target for a load's rows to come among the log's changes.
fn go_online<T: SourceTable>(table: &Arc<Table>, mode: Mode, capture: &mut Capture<T>) {
    if mode == Mode::Fill {
        capture.outlet.push(Event::Load(table.clone(), LoadStage::Fill));
    }
}

/// Ends the loads that have read every row. Where the target has foreign keys they end together,
/// children first, since a stale parent cannot be deleted before its stale children are.
fn finish_complete<D: Database>(database: &mut D, capture: &mut Capture<D::Table>) -> Result<()> {
    let loads = capture.tables.loads();
    let may_end_tied = loads.clone().all(|(_, load)| !load.is_tied || load.is_complete());
    let ending = loads.filter(|(_, load)| load.is_complete() && (may_end_tied || !load.is_tied));
    let mut ending = Vec::from_iter(ending.map(|(name, load)| (load.rank, name.clone())));
    ending.sort();
    for (_, name) in ending.into_iter().rev() {
        let Some(state) = capture.tables.get(&name) else { continue };
        let table = database.definition(state)?;
        let is_announced = capture.tables.load(&name).is_some_and(|it| it.mode.reconciles());
        finish(&table, is_announced, capture);
    }
    Ok(())
}

/// `is_announced` says whether the target has been sent the load's start.
fn finish<T: SourceTable>(table: &Arc<Table>, is_announced: bool, capture: &mut Capture<T>) {
    if is_announced {
        capture.outlet.push(Event::Load(table.clone(), LoadStage::Done));
    }
    let phase = if capture.follows_log() { LoadPhase::Following } else { LoadPhase::Copied };
    if let Some(load) = capture.tables.end_load(&table.name) {
        capture.outlet.report().record_load(load.status(&table.name, phase));
    }
}

/// Ends the load of a table that the pipeline stops carrying, and leaves its rows as they are.
pub(crate) fn abandon<T: SourceTable>(table: &Arc<Table>, capture: &mut Capture<T>) {
    if capture.start.target.reconciles {
        capture.outlet.push(Event::Load(table.clone(), LoadStage::Fill));
        capture.outlet.push(Event::Load(table.clone(), LoadStage::Done));
    }
}

/// Says which tables are about to be read, in the log and in the report.
pub(crate) fn announce<T: SourceTable>(names: &[&TableName], capture: &Capture<T>) {
    if let count @ 1.. = names.len() {
        let tables = if count == 1 { "table" } else { "tables" };
        tracing::info!(
            "loading {count} {tables}; transactions are whole at the target only after that"
        );
    }
    for &name in names {
        let status = match capture.tables.load(name) {
            Some(load) => load.status(name, LoadPhase::Waiting),
            None => {
                let (name, phase) = (name.clone(), LoadPhase::Waiting);
                TableStatus { name, phase, rows_read: None, rows_expected: None }
            }
        };
        capture.outlet.report().record_load(status);
    }
}

fn report<T: SourceTable>(name: &TableName, capture: &Capture<T>) {
    if let Some(load) = capture.tables.load(name) {
        capture.outlet.report().record_load(load.status(name, LoadPhase::Loading));
    }
}
