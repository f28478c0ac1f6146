//! Reads ranges ahead, on several connections to one snapshot.
//!
//! The ranges are still sent in order, so one cursor says how far a table has come. A worker takes
//! the earliest range that is free, and no other until that one has been sent. So the range that is
//! wanted next always has a worker, and memory holds at most a part of one range for each. Small
//! tables are taken several at a time, which saves round trips, but are still read one by one.

use std::collections::VecDeque;
use std::iter::once;
use std::ops::ControlFlow;
use std::sync::mpsc::{self, Receiver, Sender, SyncSender};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;

use afterimage_engine::RowVisitor;
use afterimage_model::{Error, Result, Row};

use super::Cursor;
use super::scan::{FIRST_RANGE_ROWS, Ranges, Scan, weight};
use crate::{RangeReader, SourceTable, Worker};

const BATCH_BYTES: usize = 128 * 1024;
/// How much all the workers together may have read ahead.
const READ_AHEAD_BYTES: usize = 8 * 1024 * 1024;
const SMALL_TABLES_AT_A_TIME: usize = 8;

enum Piece {
    Rows(Vec<Row>),
    End(Result<Cursor>),
}

/// A range that a worker is reading. Dropping it frees the worker.
struct Reading {
    pieces: Receiver<Piece>,
    _is_wanted: Sender<()>,
}

/// The worker's end of a [`Reading`].
struct Assignment {
    at: usize,
    from: Cursor,
    pieces: SyncSender<Piece>,
    is_wanted: Receiver<()>,
}

struct Turn {
    /// Where the table's next range starts, or `None` while a worker is finding that out.
    next: Option<Cursor>,
    readings: VecDeque<Reading>,
}

struct Turns {
    tables: Vec<Turn>,
    /// Every range of the tables before this one has been taken.
    first: usize,
    is_over: bool,
}

struct Pool<'a, T> {
    scans: &'a [Scan<T>],
    turns: Mutex<Turns>,
    changed: Condvar,
    batches_ahead: usize,
}

/// How many workers these scans could keep busy.
pub(super) fn useful_count<T>(scans: &[Scan<T>], most: usize) -> usize {
    let ranges = scans.iter().map(|scan| match scan.rows_expected {
        Some(rows) => (rows / FIRST_RANGE_ROWS).min(most as u64) as usize + 1,
        None => most,
    });
    ranges.sum::<usize>().min(most)
}

pub(super) fn mark_small<T>(reader: &mut dyn RangeReader<T>, scans: &mut [Scan<T>]) -> Result<()> {
    let likely = scans.iter_mut().filter(|scan| scan.from == Cursor::Start && scan.may_be_small());
    let mut likely = Vec::from_iter(likely);
    let tables = Vec::from_iter(likely.iter().map(|scan| &scan.table));
    for at in reader.find_small(&tables, FIRST_RANGE_ROWS)? {
        likely[at].is_small = true;
    }
    Ok(())
}

/// Runs `send` with the ranges that `workers` read.
pub(super) fn read_ahead<T: SourceTable, R>(
    workers: Vec<Worker<T>>,
    scans: &[Scan<T>],
    send: impl FnOnce(&mut dyn Ranges) -> R,
) -> R {
    let turn = |scan: &Scan<T>| Turn { next: Some(scan.from.clone()), readings: VecDeque::new() };
    let turns = Turns { tables: scans.iter().map(turn).collect(), first: 0, is_over: false };
    let batches_ahead = (READ_AHEAD_BYTES / BATCH_BYTES / workers.len()).max(1);
    let pool = &Pool { scans, turns: Mutex::new(turns), changed: Condvar::new(), batches_ahead };
    thread::scope(|scope| {
        for mut worker in workers {
            scope.spawn(move || Shift(pool).work(&mut *worker));
        }
        send(&mut Shift(pool))
    })
}

impl<T> Pool<'_, T> {
    fn turns(&self) -> MutexGuard<'_, Turns> {
        self.turns.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits until `take` finds something, or the load is over.
    fn wait<R>(&self, mut take: impl FnMut(&mut Turns) -> Option<R>) -> Option<R> {
        let mut turns = self.turns();
        while !turns.is_over {
            if let Some(taken) = take(&mut turns) {
                self.changed.notify_all();
                return Some(taken);
            }
            turns = self.changed.wait(turns).unwrap_or_else(PoisonError::into_inner);
        }
        None
    }

    /// The earliest range that is free. A worker passes a table whose next range is not known yet
    /// only if that table is small, or the other workers would leave a large one to be read by one.
    fn free_range(&self, turns: &mut Turns) -> Option<(usize, Cursor)> {
        while turns.tables.get(turns.first).is_some_and(|it| it.next == Some(Cursor::End)) {
            turns.first += 1;
        }
        for (at, turn) in turns.tables.iter_mut().enumerate().skip(turns.first) {
            match turn.next.take_if(|next| *next != Cursor::End) {
                Some(from) => return Some((at, from)),
                None if turn.next.is_some() => {}
                None if self.scans[at].may_be_small() => {}
                None => break,
            }
        }
        None
    }

    /// The earliest range that is free and, if that is a small table, the small tables after it.
    fn assign(&self, turns: &mut Turns) -> Option<Vec<Assignment>> {
        let (first, from) = self.free_range(turns)?;
        let following = (first + 1..self.scans.len())
            .take(SMALL_TABLES_AT_A_TIME - 1)
            .take_while(|&at| self.scans[first].is_small && self.scans[at].is_small)
            .map_while(|at| Some((at, turns.tables[at].next.take_if(|it| *it == Cursor::Start)?)));
        let ranges = Vec::from_iter(once((first, from)).chain(following));
        let assign = |(at, from): (usize, Cursor)| {
            let (pieces, receiver) = mpsc::sync_channel(self.batches_ahead);
            let (_is_wanted, is_wanted) = mpsc::channel();
            turns.tables[at].readings.push_back(Reading { pieces: receiver, _is_wanted });
            Assignment { at, from, pieces, is_wanted }
        };
        Some(ranges.into_iter().map(assign).collect())
    }
}

/// One thread's part in a pool. When any ends, however that comes about, the load is over.
struct Shift<'a, 'p, T>(&'p Pool<'a, T>);

impl<T> Drop for Shift<'_, '_, T> {
    fn drop(&mut self) {
        let mut turns = self.0.turns();
        turns.is_over = true;
        turns.tables.iter_mut().for_each(|turn| turn.readings.clear());
        self.0.changed.notify_all();
    }
}

impl<T: SourceTable> Shift<'_, '_, T> {
    fn work(self, reader: &mut dyn RangeReader<T>) {
        let pool = self.0;
        while let Some(assignments) = pool.wait(|turns| pool.assign(turns)) {
            let scans = assignments.iter().map(|assignment| &pool.scans[assignment.at]);
            let small = scans.filter(|it| it.is_small).map(|it| (&it.table, &*it.definition));
            let asked = reader.expect_reads(&Vec::from_iter(small));
            for Assignment { at, from, pieces, is_wanted } in assignments {
                let outcome =
                    asked.clone().and_then(|()| self.read_range(reader, at, &from, &pieces));
                let has_failed = outcome.is_err();
                let is_sent = pieces.send(Piece::End(outcome)).is_ok();
                // This returns when the range has been sent on, or given up.
                let _ = is_wanted.recv();
                if has_failed || !is_sent {
                    return;
                }
            }
        }
    }

    fn read_range(
        &self,
        reader: &mut dyn RangeReader<T>,
        at: usize,
        from: &Cursor,
        pieces: &SyncSender<Piece>,
    ) -> Result<Cursor> {
        let scan = &self.0.scans[at];
        let to = scan.end_of_range(reader, from)?;
        self.0.turns().tables[at].next = Some(to.clone());
        self.0.changed.notify_all();

        let (mut batch, mut bytes) = (Vec::new(), 0);
        let flow = scan.read(reader, [from, &to], &mut |row| {
            bytes += weight(&row);
            batch.push(row);
            if bytes >= BATCH_BYTES {
                let next = Vec::with_capacity(batch.len());
                bytes = 0;
                if pieces.send(Piece::Rows(std::mem::replace(&mut batch, next))).is_err() {
                    return Ok(ControlFlow::Break(()));
                }
            }
            Ok(ControlFlow::Continue(()))
        })?;
        if flow.is_break() || pieces.send(Piece::Rows(batch)).is_err() {
            return Err(given_up());
        }
        Ok(to)
    }
}

impl<T> Ranges for Shift<'_, '_, T> {
    fn next(
        &mut self,
        at: usize,
        _: &Cursor,
        visit: &mut RowVisitor,
    ) -> Result<ControlFlow<(), Cursor>> {
        let reading = self.0.wait(|turns| turns.tables[at].readings.pop_front());
        let reading = reading.ok_or_else(given_up)?;
        loop {
            match reading.pieces.recv().map_err(|_| given_up())? {
                Piece::End(outcome) => return outcome.map(ControlFlow::Continue),
                Piece::Rows(rows) => {
                    for row in rows {
                        if visit(row)?.is_break() {
                            return Ok(ControlFlow::Break(()));
                        }
                    }
                }
            }
        }
    }
}

/// Never shown: the stop, error or panic that ended the load takes its place.
fn given_up() -> Error {
    Error::new("the load was given up")
}
