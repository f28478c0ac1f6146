//! The database as a source, on the capture engine.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use afterimage_capture::{
    self as capture, Capture, Continuity, Discovered, Followed, JoinPoint, KeyRange, Phase,
    RowSink, Snapshot, SourceTable, TableStates, log_gap,
};
use afterimage_engine::{
    Checkpoint, KeyOwner, Options, Outlet, RowVisitor, Source, SourceInfo, Start, TableReader,
    ValueFilter, Watermark,
};
use afterimage_model::{
    Error, Event, Result, Table, TableName, TableSelection, Transaction, UnmatchedPattern,
};
use serde::{Deserialize, Serialize};

use crate::database::{Database, Tables};
use crate::server::{Call, Server};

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
    type View = Tables;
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
    ) -> Result<Option<Snapshot<Tables, Position>>> {
        self.0.call(Call::Snapshot, |state| {
            let position = capture.follows_log().then_some(Position(state.data.log.len()));
            Ok(Some(Snapshot { view: state.data.tables.clone(), position }))
        })
    }

    fn join_point(&self, _: &MemoryTable, position: &Position) -> Result<Position> {
        Ok(*position)
    }

    fn open_table(&mut self, view: &mut Tables, table: &mut MemoryTable) -> Result<u64> {
        Ok(view.rows(&table.name()).count() as u64)
    }

    fn scan(
        &mut self,
        view: &mut Tables,
        table: &mut MemoryTable,
        KeyRange::Whole: KeyRange,
        rows: &mut RowSink,
    ) -> Result<ControlFlow<()>> {
        for row in view.rows(&table.name()) {
            if rows.send(self.0.call(Call::Scan, |_| Ok(row.clone()))?)?.is_break() {
                return Ok(ControlFlow::Break(()));
            }
        }
        Ok(ControlFlow::Continue(()))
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
                if options.once {
                    break;
                }
                capture.outlet.idle();
                std::thread::sleep(POLL_INTERVAL);
                continue;
            };
            send(events, next, capture);
            next += 1;
            capture.mark_at(Position(next));
        }
        Ok(Followed::Ended)
    }
}

/// Sends the changes of one commit that the tables' loads do not already show.
fn send(mut events: Vec<Event>, commit: usize, capture: &mut Capture<MemoryTable>) {
    let needs = |table: &Table| capture.tables.get(&table.name).is_some_and(|it| it.needs(commit));
    events.retain(|event| matches!(event, Event::Change(change) if needs(&change.table)));
    if !events.is_empty() {
        let begin =
            Event::Begin(Transaction { id: Some(commit.to_string()), ..Default::default() });
        [begin]
            .into_iter()
            .chain(events)
            .chain([Event::End])
            .for_each(|it| capture.outlet.push(it));
    }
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
