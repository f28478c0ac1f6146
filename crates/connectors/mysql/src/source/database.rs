//! MySQL's part in a capture.
//!
//! The catalog has no snapshots of its own, so tables are described only inside a snapshot that
//! holds their metadata locks. From then on a table's definition follows the statements in the
//! log, so a pipeline that is behind never sees a later one.

use std::ops::ControlFlow;
use std::sync::Arc;

use afterimage_capture::{Continuity, Database, Discovered, Followed, KeyRange, RowSink, Snapshot};
use afterimage_model::{Error, ErrorKind, Result, Table, TableName};
use tracing::{info, warn};

use super::catalog::{self, Scope};
use super::delivery::LogContext;
use super::position::Position;
use super::state::{Capture, MysqlTable, SnapshotPlace};
use super::stream::Stream;
use super::{MysqlSource, continuity, preflight, scan, snapshot};
use crate::connection::Connection;

pub(super) struct MysqlDatabase<'a> {
    pub source: &'a mut MysqlSource,
    pub scope: &'a Scope,
    pub is_wanted: &'a dyn Fn(&TableName) -> bool,
    /// The snapshot that the tables were last described in, until the engine asks for it.
    pub described_in: Option<Snapshot<Connection, Position>>,
}

impl<'a> Database for MysqlDatabase<'a> {
    type Table = MysqlTable;
    type View = Connection;
    type Log = Stream<'a>;

    fn resume(&mut self, capture: &Capture) -> Result<Continuity<Position>> {
        preflight::check_server(&mut self.source.sql, self.scope)?;
        // Passing over a log that no table needs lets a reload get past an unreadable event.
        let is_needed = capture.tables.names().any(|name| capture.keeps_following(name));
        let Some(position) = capture.position().filter(|_| is_needed) else {
            return Ok(Continuity::Afresh);
        };
        match continuity::check(self.source, position.clone()) {
            Err(error) if error.kind() == ErrorKind::Gap => {
                Ok(Continuity::Gap { error, rest: None })
            }
            checked => checked.map(Continuity::From),
        }
    }

    fn discover(&mut self, _: &Capture) -> Result<Vec<Discovered<MysqlTable>>> {
        let names = catalog::list(&mut self.source.sql, self.scope)?;
        Ok(names.into_iter().map(Discovered::sound).collect())
    }

    fn no_such_table(&self, pattern: &str) -> Error {
        self.scope.no_such_table(pattern)
    }

    fn describe(&mut self, names: &[TableName], capture: &Capture) -> Result<Vec<MysqlTable>> {
        if names.is_empty() {
            return Ok(Vec::new());
        }
        let snapshot = snapshot::take(self.source, names, capture.follows_log())?;
        let connection = &mut self.described_in.insert(snapshot).view;
        let describe = |name| {
            let mut table = catalog::describe(connection, name, &self.source.keys)?;
            if let Some(earlier) = capture.tables.get(name) {
                table.inherit_column_ids(earlier);
            }
            if !table.omitted.is_empty() {
                warn!("{name}: leaving out the virtual columns {}", table.omitted.join(", "));
            }
            Ok(table)
        };
        names.iter().map(describe).collect()
    }

    fn definition(&mut self, table: &MysqlTable) -> Result<Arc<Table>> {
        Ok(table.definition())
    }

    fn snapshot(
        &mut self,
        capture: &mut Capture,
    ) -> Result<Option<Snapshot<Connection, Position>>> {
        let of_no_table = || snapshot::take(self.source, &[], capture.follows_log());
        self.described_in.take().map_or_else(of_no_table, Ok).map(Some)
    }

    fn join_point(&self, _: &MysqlTable, position: &Position) -> Result<SnapshotPlace> {
        Ok(SnapshotPlace::Ahead { snapshot: position.clone(), is_loaded: true })
    }

    fn open_table(&mut self, view: &mut Connection, table: &mut MysqlTable) -> Result<u64> {
        catalog::estimated_rows(view, &table.name).map_err(|error| error.at(&table.name))
    }

    fn scan(
        &mut self,
        view: &mut Connection,
        table: &mut MysqlTable,
        KeyRange::Whole: KeyRange,
        rows: &mut RowSink,
    ) -> Result<ControlFlow<()>> {
        scan::select(self.source, view, table, "", &mut |row| rows.send(row))
    }

    fn open_log(&mut self, position: Position, capture: &mut Capture) -> Result<Stream<'a>> {
        if !capture.start.is_reconnection {
            let existing = catalog::list(&mut self.source.sql, self.scope)?;
            preflight::warn_of_cascades(&mut self.source.sql, &capture.tables, &existing)?;
        }
        let stream = Stream::open(self.source, position.clone(), self.is_wanted)?;
        info!("following changes from {}:{}", position.file, position.offset);
        Ok(stream)
    }

    fn follow(
        &mut self,
        stream: Stream<'a>,
        capture: &mut Capture,
    ) -> Result<Followed<Stream<'a>>> {
        // The stream will not tell of a table that was made between the plan and the first snapshot.
        let existing = catalog::list(&mut self.source.sql, self.scope)?;
        if !existing.iter().all(|name| capture.tables.contains(name)) {
            return Ok(Followed::Paused(stream));
        }
        stream.follow(&mut LogContext { source: self.source, scope: self.scope, capture })
    }
}
