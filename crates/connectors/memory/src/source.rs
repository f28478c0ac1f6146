//! The database as a source, on the capture engine.

use std::sync::Arc;
use std::time::Duration;

use afterimage_capture::{
    self as capture, Capture, Continuity, Discovered, Followed, JoinPoint, Phase, Snapshot,
    SourceTable, Survey, TableStates, Worker, log_gap,
};
use afterimage_engine::{
    Checkpoint, KeyOwner, Options, Outlet, RowVisitor, Source, SourceInfo, Start, TableReader,
    ValueFilter, Watermark,
};
use afterimage_model::{
    Error, Event, Result, Table, TableName, TableSelection, Transaction, UnmatchedPattern,
};
use serde::{Deserialize, Serialize};

use crate::database::Database;
use crate::server::{Call, Server};
use crate::view::{View, is_at_most};

const POLL_INTERVAL: Duration = Duration::from_millis(2);

pub struct MemorySource(Server<Database>);

/// A count of commits.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Position(pub usize);

#[derive(Clone, Serialize, Deserialize)]
pub struct MemoryTable {
    definition: Arc<Table>,
}

impl SourceTable for MemoryTable {
    const OWNER: KeyOwner = KeyOwner { name: "the memory source", version: 1 };
    type Position = Position;
    type JoinPoint = Position;
    type StoredPhase = Phase<Position>;

    fn name(&self) -> TableName {
        self.definition.name.clone()
    }

    fn has_ordered_key(&self) -> bool {
        !self.definition.key.is_empty()
    }

    fn has_reached(position: &Position, other: &Position) -> bool {
        position.0 >= other.0
    }
}

impl JoinPoint for Position {
    /// The commit's index in the log.
    type Commit<'a> = usize;

    fn precedes(&self, commit: usize) -> bool {
        self.0 <= commit
    }
}

impl MemorySource {
    pub fn connect(server: &Server<Database>) -> Result<Self> {
        server.connect().map(Self)
    }

    fn take_snapshot(&self, capture: &Capture<MemoryTable>) -> Result<Snapshot<View, Position>> {
        self.0.call(Call::Snapshot, |state| {
            let position = capture.follows_log().then_some(Position(state.data.log.len()));
            Ok(Snapshot { view: View::new(&self.0, state.data.tables.clone()), position })
        })
    }
}

impl Source for MemorySource {
    fn describe(&self) -> SourceInfo {
        self.0.as_source()
    }

    fn check(&self, options: &Options) -> Result<()> {
        options.refuse_bounds()
    }

    fn read(&mut self, start: &Start, outlet: &mut Outlet) -> Result<()> {
        capture::run(self, start, outlet)
    }
}

impl capture::Database for MemorySource {
    type Table = MemoryTable;
    type View = View;
    type Log = Position;

    fn resume(&mut self, capture: &Capture<MemoryTable>) -> Result<Continuity<Position>> {
        let purged = self.0.state().data.purged;
        Ok(match capture.position() {
            None => Continuity::Afresh,
            Some(&position) if position.0 >= purged => Continuity::From(position),
            Some(_) => Continuity::Gap {
                error: log_gap("the log is purged"),
                rest: Some(Position(purged)),
            },
        })
    }

    fn discover(&mut self, capture: &Capture<MemoryTable>) -> Result<Vec<Discovered<MemoryTable>>> {
        let tables = self.tables(&capture.start.options.tables)?;
        Ok(tables.iter().map(|table| Discovered::sound(table.name.clone())).collect())
    }

    fn no_such_table(&self, pattern: &str) -> Error {
        Error::new(format!("--tables {pattern} matches no table")).with_cause(UnmatchedPattern)
    }

    fn describe(
        &mut self,
        names: &[TableName],
        _: &Capture<MemoryTable>,
    ) -> Result<Vec<MemoryTable>> {
        names.iter().map(|name| Ok(MemoryTable { definition: self.table(name)? })).collect()
    }

    fn definition(&mut self, table: &MemoryTable) -> Result<Arc<Table>> {
        Ok(table.definition.clone())
    }

    fn snapshot(
        &mut self,
        capture: &mut Capture<MemoryTable>,
    ) -> Result<Option<Snapshot<View, Position>>> {
        self.take_snapshot(capture).map(Some)
    }

    fn join_point(&self, _: &MemoryTable, _: &View, position: &Position) -> Result<Position> {
        Ok(*position)
    }

    fn open_tables(
        &mut self,
        view: &mut View,
        tables: &mut [MemoryTable],
        _: &Capture<MemoryTable>,
    ) -> Result<Vec<Survey>> {
        Ok(tables.iter().map(|table| view.survey(&table.name())).collect())
    }

    fn workers(&mut self, view: &mut View, count: usize) -> Result<Vec<Worker<MemoryTable>>> {
        Ok((0..count).map(|_| Box::new(view.clone()) as Worker<_>).collect())
    }

    fn window(
        &mut self,
        _: &[TableName],
        capture: &Capture<MemoryTable>,
    ) -> Result<Option<Snapshot<View, Position>>> {
        self.take_snapshot(capture).map(Some)
    }

    fn survey(&mut self, view: &mut View, table: &MemoryTable) -> Result<Option<Survey>> {
        Ok(Some(view.survey(&table.name())))
    }

    fn open_log(&mut self, position: Position, _: &mut Capture<MemoryTable>) -> Result<Position> {
        Ok(position)
    }

    fn follow(
        &mut self,
        Position(mut next): Position,
        capture: &mut Capture<MemoryTable>,
    ) -> Result<Followed<Position>> {
        let options = &capture.start.options;
        while !capture.outlet.stopping() {
            if capture.is_load_due(&Position(next)) {
                return Ok(Followed::Yielded(Position(next)));
            }
            capture.outlet.wait_for_room()?;
            let committed = capture.outlet.committed(|it| it.read(&MemoryTable::POSITION))?;
            let (commit, tables) = self.0.call(Call::Read, |state| {
                // As a replication slot does, so an early acknowledgement shows as a gap.
                state.data.purged = committed.map_or(0, |it| it.0).max(state.data.purged);
                Ok((
                    state.data.log.get(next).cloned(),
                    state.data.tables.definitions(&options.tables),
                ))
            })?;
            if tables.iter().any(|table| !capture.tables.contains(&table.name)) {
                return Ok(Followed::Paused(Position(next)));
            }
            let Some(events) = commit else {
                capture.stop_accepting_gaps();
                if options.once && !capture.is_loading() {
                    break;
                }
                capture.outlet.idle();
                std::thread::sleep(POLL_INTERVAL);
                continue;
            };
            send(events, next, capture)?;
            next += 1;
            capture.mark_at(Position(next));
        }
        Ok(Followed::Ended)
    }
}

/// Sends the changes of one commit that the tables' loads do not already show.
fn send(events: Vec<Event>, commit: usize, capture: &mut Capture<MemoryTable>) -> Result<()> {
    capture.begin(Event::Begin(Transaction { id: Some(commit.to_string()), ..Default::default() }));
    for event in events {
        if let Event::Change(change) = event
            && capture.tables.get(&change.table.name).is_some_and(|state| state.needs(commit))
        {
            capture.send(change, &mut |table, key, bound| {
                Ok(is_at_most(&table.definition, key, bound))
            })?;
        }
    }
    capture.end();
    Ok(())
}

impl TableReader for MemorySource {
    fn tables(&mut self, selection: &TableSelection) -> Result<Vec<Arc<Table>>> {
        self.0.call(Call::Discover, |state| Ok(state.data.tables.definitions(selection)))
    }

    fn table(&mut self, name: &TableName) -> Result<Arc<Table>> {
        self.0.call(Call::Discover, |state| state.data.tables.definition(name))
    }

    fn scan(
        &mut self,
        table: &Table,
        _: Option<&ValueFilter>,
        visit: &mut RowVisitor,
    ) -> Result<()> {
        let tables = self.0.call(Call::Snapshot, |state| Ok(state.data.tables.clone()))?;
        for row in tables.rows(&table.name) {
            if visit(row.clone())?.is_break() {
                break;
            }
        }
        Ok(())
    }

    fn replicated_tables(&self, checkpoint: &Checkpoint) -> Result<Vec<(TableName, bool)>> {
        Ok(TableStates::<MemoryTable>::read(checkpoint)?.carried())
    }

    fn watermark(&mut self) -> Result<Watermark> {
        let end = self.0.state().data.log.len();
        Ok(Box::new(move |it| Ok(it.read(&MemoryTable::POSITION)?.is_some_and(|at| at.0 >= end))))
    }
}
