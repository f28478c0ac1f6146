//! Loads that go on while the log is followed.
//!
//! A window reads a few ranges from a short snapshot that shows every transaction that has been
//! sent. It keeps the rows in memory while the log is read up to the snapshot, and
//! [applies](super::admit) each change to them. The snapshot shows some of those changes already,
//! but applying them again, in order, ends with the same rows. The rows are then as they stand at
//! that place in the log, and are sent there, between two transactions.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use afterimage_model::{Result, TableName};
use jiff::Timestamp;
use tracing::info;

use super::scan::Scan;
use super::stretch::Stretch;
use super::{Cursor, Mode, Progress, RowSink};
use crate::{Capture, Database, KeySet, RangeReader, Snapshot, SourceTable, Survey};

/// Other tables' changes wait while a window is read and while it is written, so it is small.
const WINDOW_BYTES: usize = 2 * 1024 * 1024;
const WINDOW_TIME: Duration = Duration::from_millis(200);
const TABLES_AT_A_TIME: usize = 50;
/// A stretch that grows past this is given up, and read again as a smaller one.
pub(super) const MOST_STRETCH_BYTES: usize = 16 * 1024 * 1024;
const KEYS_AT_A_TIME: usize = 500;
/// How long to follow the log before asking again for a snapshot that could not be had.
const PAUSE: Duration = Duration::from_millis(200);

pub(crate) struct Windows<T: SourceTable> {
    pub(super) open: Option<Window<T>>,
    paused_until: Option<Instant>,
    /// What the earlier windows have learned of each table's rows.
    range_rows: BTreeMap<TableName, u64>,
    keys_at_a_time: usize,
    /// Whether the target has been told, on this connection, which loads are going on.
    is_resumed: bool,
}

pub(super) struct Window<T: SourceTable> {
    /// The snapshot shows nothing after this.
    watermark: T::Position,
    taken_at: Timestamp,
    pub stretches: BTreeMap<TableName, Stretch>,
}

impl<T: SourceTable> Default for Windows<T> {
    fn default() -> Self {
        let (open, paused_until, range_rows) = Default::default();
        Self { open, paused_until, range_rows, keys_at_a_time: KEYS_AT_A_TIME, is_resumed: false }
    }
}

impl<T: SourceTable> Windows<T> {
    /// Whether [`take_turn`] has something to do, given that some table is being loaded.
    pub fn is_due(&self, position: &T::Position) -> bool {
        match &self.open {
            Some(window) => T::has_reached(position, &window.watermark),
            None => self.paused_until.is_none_or(|until| Instant::now() >= until),
        }
    }

    pub fn untouched(&self, name: &TableName) -> Option<&T::Position> {
        let window = self.open.as_ref()?;
        (!window.stretches.get(name)?.is_touched).then_some(&window.watermark)
    }

    pub fn discard(&mut self, name: &TableName) {
        if let Some(window) = &mut self.open {
            window.stretches.remove(name);
        }
    }
}

/// Sends the open window if the log has reached it, and opens the next. It breaks off if a stop is
/// requested.
pub(crate) fn take_turn<D: Database>(
    database: &mut D,
    capture: &mut Capture<D::Table>,
) -> Result<ControlFlow<()>> {
    let is_due = capture.position.as_ref().is_some_and(|it| capture.windows.is_due(it));
    if is_due && let Some(window) = capture.windows.open.take() {
        // So the target holds one window at most, and the log's changes queue behind no more.
        capture.commit()?;
        if send(database, window, capture)?.is_break() {
            return Ok(ControlFlow::Break(()));
        }
        super::finish_complete(database, capture)?;
        capture.mark();
        capture.outlet.idle();
    }
    begin_loads(database, capture)?;
    if capture.windows.open.is_none() {
        if capture.tables.has_loads() && !capture.outlet.stopping() {
            capture.windows.open = open(database, capture)?;
        }
        capture.windows.paused_until = Some(Instant::now() + PAUSE);
    }
    Ok(ControlFlow::Continue(()))
}

/// Tells the target of the loads that begin, and of those that an earlier connection left.
fn begin_loads<D: Database>(database: &mut D, capture: &mut Capture<D::Table>) -> Result<()> {
    let is_resumed = std::mem::replace(&mut capture.windows.is_resumed, true);
    let target = &capture.start.target;
    let is_void = |load: &Progress| load.cursor == Cursor::Void || !load.mode.suits(target);
    let due = capture.tables.loads().filter(|(_, load)| !is_resumed || is_void(load));
    let due = Vec::from_iter(due.map(|(name, load)| (name.clone(), load.clone())));
    // A reload may alter its table, and MySQL would then replay uncommitted changes against that.
    if target.reconciles && due.iter().any(|(_, load)| is_void(load)) {
        capture.commit()?;
    }
    for (name, load) in &due {
        let Some(state) = capture.tables.get(name) else { continue };
        let table = database.definition(state)?;
        let is_tied = load.is_tied || capture.outlet.target_enforces_foreign_keys();
        if is_void(load) {
            let mode = match load.mode {
                Mode::Resend if !target.reconciles => Mode::Resend,
                _ => Mode::new(target.reconciles, false),
            };
            super::replace_rows(&table, mode, capture);
            capture.windows.discard(name);
            capture.tables.set_load(name, Progress::new(mode, Cursor::Start, load.rank, is_tied));
        } else {
            super::go_online(&table, load.mode, capture);
            capture.tables.set_load(name, Progress { is_first: false, is_tied, ..load.clone() });
        }
    }
    if !due.is_empty() {
        capture.mark();
    }
    Ok(())
}

/// `None` if the source can give no snapshot yet.
fn open<D: Database>(
    database: &mut D,
    capture: &mut Capture<D::Table>,
) -> Result<Option<Window<D::Table>>> {
    let unread = capture.tables.loads().filter(|(_, load)| !load.is_complete());
    let mut ranked = Vec::from_iter(unread.map(|(name, load)| (load.rank, name)));
    ranked.sort();
    let names = Vec::from_iter(ranked.into_iter().take(TABLES_AT_A_TIME).map(|(_, it)| it.clone()));
    if !database.can_snapshot(&names, capture)? {
        return Ok(None);
    }
    let Some(Snapshot { mut view, position: Some(watermark) }) =
        database.window(&names, capture)?
    else {
        return Ok(None);
    };
    let mut window = Window { watermark, taken_at: Timestamp::now(), stretches: BTreeMap::new() };
    let (began, mut bytes) = (Instant::now(), 0);
    for name in &names {
        let Some(state) = capture.tables.get(name) else { continue };
        let Some(survey) = database.survey(&mut view, state)? else { continue };
        let (mut table, definition) = (state.table.clone(), database.definition(state)?);
        let Some(load) = surveyed(name, survey, capture) else { continue };
        load.slice.iter().for_each(|slice| table.restrict(slice));
        let scan = Scan::new(table, definition, load.cursor.clone(), WINDOW_BYTES)
            .fitting(&capture.start.target);
        let mut stretch = Stretch::new(scan.definition.clone(), load.cursor.clone());
        let outcome = match scan.table.has_ordered_key() || load.mode != Mode::Resend {
            true => read(&mut view, &scan, &load.missing, &mut stretch, &mut capture.windows),
            false => send_ahead(&mut view, &scan, &load, &mut stretch, capture),
        };
        match outcome {
            Ok(ControlFlow::Continue(())) => {}
            Ok(ControlFlow::Break(())) => return Ok(Some(window)),
            Err(error) if error.is_transient() => return Err(error),
            Err(error) => {
                stretch.failure = Some(error);
                window.stretches.insert(name.clone(), stretch);
                return Ok(Some(window));
            }
        }
        bytes += stretch.bytes;
        // A table's children wait for it, if the target has foreign keys.
        let is_in_the_way = load.is_tied && stretch.end != Cursor::End;
        window.stretches.insert(name.clone(), stretch);
        if bytes >= scan.range_bytes / 2 || began.elapsed() >= WINDOW_TIME || is_in_the_way {
            break;
        }
    }
    database.release(view)?;
    Ok(Some(window).filter(|window| names.is_empty() || !window.stretches.is_empty()))
}

/// The table's progress, unless its keys have come to sort in another way and it must start again.
fn surveyed<T: SourceTable>(
    name: &TableName,
    survey: Survey,
    capture: &mut Capture<T>,
) -> Option<Progress> {
    let load = capture.tables.edit_load(name)?;
    if load.order.as_ref().is_some_and(|order| *order != survey.order) {
        info!("the key of {name} sorts in a new way, so its load starts again");
        load.restart();
        return None;
    }
    load.order = Some(survey.order);
    load.rows_expected = load.rows_expected.or(survey.rows_expected);
    Some(load.clone())
}

/// Reads some missing rows and the next range. It breaks if they do not fit in memory.
fn read<T: SourceTable>(
    view: &mut dyn RangeReader<T>,
    scan: &Scan<T>,
    missing: &BTreeSet<crate::RowKey>,
    stretch: &mut Stretch,
    windows: &mut Windows<T>,
) -> Result<ControlFlow<()>> {
    let hold = |stretch: &mut Stretch, row, is_alone: bool| {
        stretch.push(row);
        let fits = is_alone || stretch.bytes <= MOST_STRETCH_BYTES;
        Ok(if fits { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
    };
    if scan.from != Cursor::End {
        let name = scan.table.name();
        windows.range_rows.get(&name).into_iter().for_each(|rows| scan.set_range_rows(*rows));
        let (is_alone, end) = (scan.range_rows() == 1, scan.end_of_range(view, &scan.from)?);
        let flow = scan.read(view, [&scan.from, &end], &mut |row| hold(stretch, row, is_alone))?;
        windows.range_rows.insert(name, scan.range_rows());
        stretch.end = end;
        if flow.is_break() {
            return Ok(flow);
        }
    }
    let keys = Vec::from_iter(missing.iter().take(windows.keys_at_a_time).cloned());
    if keys.is_empty() {
        return Ok(ControlFlow::Continue(()));
    }
    keys.iter().for_each(|key| stretch.remove(key));
    let visit = &mut |row| hold(stretch, row, keys.len() == 1);
    let flow = view.read(&scan.table, &scan.definition, KeySet::Keys(&keys), visit)?;
    windows.keys_at_a_time = match flow {
        ControlFlow::Break(()) => keys.len().div_ceil(4),
        ControlFlow::Continue(()) => KEYS_AT_A_TIME.min(windows.keys_at_a_time * 2),
    };
    stretch.requested.extend(keys);
    Ok(flow)
}

/// Sends at once all the rows of a table that cannot be read in ranges. The changes up to the
/// window are then applied to rows that show them already, which ends with the same rows.
fn send_ahead<T: SourceTable>(
    view: &mut dyn RangeReader<T>,
    scan: &Scan<T>,
    load: &Progress,
    stretch: &mut Stretch,
    capture: &mut Capture<T>,
) -> Result<ControlFlow<()>> {
    let mut rows = RowSink::new(scan.definition.clone(), Timestamp::now(), capture.outlet);
    let flow = scan.read(view, [&Cursor::Start, &Cursor::End], &mut |row| rows.send(row));
    rows.finish()?;
    capture.mark();
    (stretch.end, stretch.requested) = (Cursor::End, load.missing.clone());
    flow
}

fn send<D: Database>(
    database: &mut D,
    Window { stretches, taken_at, .. }: Window<D::Table>,
    capture: &mut Capture<D::Table>,
) -> Result<ControlFlow<()>> {
    let mut stretches = Vec::from_iter(stretches);
    stretches.sort_by_key(|(name, _)| capture.tables.load(name).map(|load| load.rank));
    for (name, mut stretch) in stretches {
        let (Some(state), Some(load)) = (capture.tables.get(&name), capture.tables.load(&name))
        else {
            continue;
        };
        if load.cursor == Cursor::Void || database.definition(state)? != stretch.table {
            continue;
        }
        stretch.failure.take().map_or(Ok(()), Err)?;
        let mut load = load.clone();
        load.cursor = stretch.end.clone();
        load.missing.retain(|key| !stretch.requested.contains(key));
        std::mem::take(&mut stretch.missing).into_iter().for_each(|key| load.note_missing(key));

        let mut rows = RowSink::new(stretch.table.clone(), taken_at, capture.outlet);
        (rows.operation, rows.marks_chunks) = (load.mode.operation(), false);
        for row in stretch.into_rows() {
            if rows.send(row)?.is_break() {
                return Ok(ControlFlow::Break(()));
            }
        }
        load.rows_read += rows.rows_read;
        rows.finish()?;
        capture.tables.set_load(&name, load);
        super::report(&name, capture);
    }
    Ok(ControlFlow::Continue(()))
}
