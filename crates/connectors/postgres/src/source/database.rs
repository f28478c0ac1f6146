//! PostgreSQL's part in a capture.
//!
//! A logical slot is created together with a snapshot, which shows exactly the transactions that
//! the slot will not send. The pipeline's own slot gives the first snapshot, and each later one
//! comes from a temporary slot that is dropped after the load.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::Arc;

use afterimage_capture::{
    Continuity, Database, Discovered, Followed, KeyRange, Phase, RowSink, Snapshot, SourceTable,
};
use afterimage_model::{Error, Result, Table, TableName};
use tracing::warn;

use super::catalog::{self, CatalogTable};
use super::publication::Publication;
use super::slot::{self, Slot};
use super::state::{Capture, ConsistentPoint, Position, PostgresTable};
use super::stream::{PausedStream, Stream};
use super::{PostgresSource, continuity, preflight, sampling, scan};
use crate::wire::Connection;

pub(super) struct PostgresDatabase<'a> {
    source: &'a mut PostgresSource,
    /// The selected tables or, once the stream is open, the new ones that it has paused for.
    discovered: Vec<TableName>,
    described: BTreeMap<TableName, CatalogTable>,
    /// One connection serves the first snapshot and then the stream, as a temporary slot needs.
    replication: Option<Connection>,
    is_streaming: bool,
}

pub(super) struct SnapshotSession {
    connection: Connection,
    /// The slot that was made only for this snapshot, if one was.
    temporary_slot: Option<String>,
}

impl<'a> PostgresDatabase<'a> {
    pub fn new(source: &'a mut PostgresSource) -> Self {
        let (discovered, described) = Default::default();
        Self { source, discovered, described, replication: None, is_streaming: false }
    }

    fn remember(&mut self, tables: Vec<CatalogTable>) {
        self.discovered = tables.iter().map(|table| table.name.clone()).collect();
        self.described = tables.into_iter().map(|table| (table.name.clone(), table)).collect();
    }

    fn described(&self, name: &TableName) -> Result<&CatalogTable> {
        self.described.get(name).ok_or_else(|| catalog::changed_meanwhile(name))
    }

    fn take_replication(&mut self) -> Result<Connection> {
        self.replication.take().map_or_else(|| self.source.connect_for_replication(), Ok)
    }
}

impl Database for PostgresDatabase<'_> {
    type Table = PostgresTable;
    type View = SnapshotSession;
    type Log = PausedStream;

    fn resume(&mut self, capture: &Capture) -> Result<Continuity<Position>> {
        preflight::check_server(&mut self.source.sql)?;
        let replication = self.replication.insert(self.source.connect_for_replication()?);
        continuity::check(self.source, replication, capture.position().copied())
    }

    fn discover(&mut self, capture: &Capture) -> Result<Vec<Discovered<PostgresTable>>> {
        if self.is_streaming {
            return Ok(self.discovered.iter().cloned().map(Discovered::sound).collect());
        }
        let (start, sql) = (capture.start, &mut self.source.sql);
        let mut selected = catalog::select(sql, &start.options.tables)?;
        if start.is_reconnection {
            // The stream takes on a table made since the start, or warns of it. Refusing it here
            // would stop a pipeline that nobody is watching.
            selected.retain(|(_, name)| capture.tables.contains(name));
        } else if start.is_new {
            catalog::check_selection(&start.options.tables, selected.iter().map(|(_, name)| name))?;
        }
        let tables = self.source.describe_all(selected)?;
        let is_kept = |name: &TableName| capture.keeps_following(name);
        let discovered = continuity::check_tables(self.source, &tables, &capture.tables, is_kept)?;
        self.remember(tables);
        Ok(discovered)
    }

    fn no_such_table(&self, pattern: &str) -> Error {
        catalog::no_such_table(pattern)
    }

    fn describe(&mut self, names: &[TableName], capture: &Capture) -> Result<Vec<PostgresTable>> {
        if capture.follows_log() && !self.is_streaming {
            let PostgresSource { sql, identity_policy, .. } = self.source;
            let tables = Vec::from_iter(self.described.values());
            identity_policy.enforce(sql, &tables, capture.start.target.needs_whole_rows)?;
        }
        let describe = |name| {
            let table = self.described(name)?;
            if !table.omitted.is_empty() {
                let columns = table.omitted.join(", ");
                warn!("{name}: leaving out {columns}, as the log omits generated columns");
            }
            // A table that was followed before a gap keeps its record, so that the stream finds
            // and follows the alterations that were made meanwhile.
            let was_followed = capture.tables.get(name).filter(|state| {
                matches!(state.phase, Phase::Joining)
                    && state.publication_entry != 0
                    && state.oid == table.oid
            });
            Ok(match was_followed {
                Some(state) => PostgresTable { gap: None, ..state.table.clone() },
                None => table.record(),
            })
        };
        names.iter().map(describe).collect()
    }

    fn definition(&mut self, table: &PostgresTable) -> Result<Arc<Table>> {
        Ok(Arc::new(match self.source.declared_definition(table) {
            Err(_) if !self.described.contains_key(&table.name()) => table.outline(),
            definition => definition?,
        }))
    }

    fn prepare(&mut self, capture: &mut Capture) -> Result<()> {
        let PostgresSource { sql, name, .. } = self.source;
        if capture.position().is_none() {
            // A slot cannot read through the time before its publication was made.
            Slot(name).remove(sql)?;
        }
        let tables = Vec::from_iter(self.described.values());
        let entries = match self.is_streaming {
            true => Publication(name).add(sql, &tables)?,
            false => Publication(name).publish(sql, &tables, &capture.start.owner)?,
        };
        for name in &self.discovered {
            let state = capture.tables.get(name);
            if state.is_some_and(|state| state.publication_entry == 0 || !state.is_followed())
                && let Some(state) = capture.tables.edit(name)
            {
                state.publication_entry = entries.get(&state.oid).copied().unwrap_or_default();
            }
        }
        Ok(())
    }

    fn snapshot(
        &mut self,
        capture: &mut Capture,
    ) -> Result<Option<Snapshot<SnapshotSession, Position>>> {
        if !capture.follows_log() {
            let mut connection = self.source.connect_for_sql()?;
            connection.execute("BEGIN READ ONLY ISOLATION LEVEL REPEATABLE READ; SELECT")?;
            let view = SnapshotSession { connection, temporary_slot: None };
            return Ok(Some(Snapshot { view, position: None }));
        }
        let mut connection = self.take_replication()?;
        let timeline = slot::end_of_log(&mut connection)?.timeline;
        let temporary_slot = capture.position().map(|_| slot::temporary_name());
        let is_temporary = temporary_slot.is_some() || capture.start.target.has_no_checkpoint;
        let slot = Slot(temporary_slot.as_ref().unwrap_or(&self.source.name));
        Ok(slot.create(&mut connection, is_temporary, capture.outlet)?.map(|lsn| Snapshot {
            view: SnapshotSession { connection, temporary_slot },
            position: Some(Position { lsn, timeline }),
        }))
    }

    fn join_point(&self, _: &PostgresTable, position: &Position) -> Result<ConsistentPoint> {
        Ok(ConsistentPoint { snapshot: position.lsn })
    }

    fn open_table(&mut self, view: &mut SnapshotSession, table: &mut PostgresTable) -> Result<u64> {
        let planned = self.described(&table.name())?;
        let held = scan::lock(&mut view.connection, planned)?;
        let has_users_key = held.key.is_empty() && planned.members[0].key.is_empty();
        *table = PostgresTable {
            publication_entry: table.publication_entry,
            key: if has_users_key { &planned.key } else { &held.key }.clone(),
            ..held.record()
        };
        for partition in table.filled.clone() {
            if !sampling::has_rows(&mut view.connection, partition)? {
                table.filled.remove(&partition);
            }
        }
        Ok(held.estimated_rows())
    }

    fn scan(
        &mut self,
        view: &mut SnapshotSession,
        table: &mut PostgresTable,
        KeyRange::Whole: KeyRange,
        rows: &mut RowSink,
    ) -> Result<ControlFlow<()>> {
        let (relation, table) = (self.described(&table.name())?.relation(), rows.table().clone());
        let copied = scan::copy(&mut view.connection, &table, &relation, |row| rows.send(row));
        copied.map_err(|error| error.at(&table.name))
    }

    fn release(&mut self, mut view: SnapshotSession) -> Result<()> {
        view.connection.execute("COMMIT")?;
        if let Some(slot) = view.temporary_slot {
            view.connection.execute(&format!("DROP_REPLICATION_SLOT {slot}"))?;
        }
        self.replication = Some(view.connection).filter(|_| !self.is_streaming);
        Ok(())
    }

    fn open_log(&mut self, position: Position, capture: &mut Capture) -> Result<PausedStream> {
        self.is_streaming = true;
        let replication = self.take_replication()?;
        Stream::open(replication, &self.source.name, position, capture).map(Stream::pause)
    }

    fn follow(
        &mut self,
        log: PausedStream,
        capture: &mut Capture,
    ) -> Result<Followed<PausedStream>> {
        let mut stream = log.resume();
        let new_tables = stream.follow(self.source, capture)?;
        if new_tables.is_empty() {
            return stream.close(capture).map(|()| Followed::Ended);
        }
        self.remember(new_tables);
        Ok(Followed::Paused(stream.pause()))
    }
}
