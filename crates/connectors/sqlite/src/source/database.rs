//! SQLite's part in a capture.
//!
//! The source is read in rounds. A round takes one snapshot, in which every table has the triggers
//! that fit it, and sends the log up to that snapshot for the tables that are followed. Any other
//! table then joins at the same snapshot. So all tables stand at one position, and a table's
//! join point need only say which entries of the log are its own.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use afterimage_capture::{
    Continuity, Database, Discovered, Doubt, Followed, Snapshot, SourceTable, Survey, log_gap,
};
use afterimage_engine::to_json;
use afterimage_model::{Error, Event, Result, Table, TableName};
use tracing::{info, warn};

use super::batch::{Batch, Definitions};
use super::catalog::Catalog;
use super::cells::Typing;
use super::checksums::Checksums;
use super::log::Entry;
use super::pruner::Pruner;
use super::scan::View;
use super::shape::{Shape, table_name};
use super::state::{Capture, POSITION, Position, SqliteTable, TableNumber};
use super::{SqliteSource, install, log, no_such_table, renames, schema_version};
use crate::connection::SCHEME;

const POLL_INTERVAL: Duration = Duration::from_millis(20);

pub(super) struct SqliteDatabase<'a> {
    source: &'a SqliteSource,
    typing: Typing,
    definitions: Definitions,
    /// The schema that the last plan was made for.
    catalog: Catalog,
    /// Whether it has just been read, for the plan that is being made.
    is_catalog_fresh: bool,
    /// The last version of the schema that this run has looked into.
    schema_version: Option<i64>,
    /// The tables to compare with their checksums in the next round.
    unverified: BTreeSet<TableName>,
    has_caught_up: bool,
}

impl<'a> SqliteDatabase<'a> {
    pub fn new(source: &'a SqliteSource, target: &str) -> Self {
        Self {
            source,
            typing: if target.starts_with(SCHEME) { Typing::ForSqlite } else { Typing::ForOthers },
            definitions: Definitions::new(),
            catalog: Catalog::default(),
            is_catalog_fresh: false,
            schema_version: None,
            unverified: BTreeSet::new(),
            has_caught_up: false,
        }
    }

    /// Begins a round, and sends the log up to its snapshot. It returns `None` if the schema has
    /// changed since the plan.
    fn round(&mut self, capture: &mut Capture) -> Result<Option<Snapshot<View<'a>, Position>>> {
        let (log, connection) = (self.source.log(), &self.source.connection);
        let mut view = View::begin(connection)?;
        if schema_version(connection)? != self.catalog.version {
            return Ok(None);
        }
        let head = capture.follows_log().then(|| log.head()?.ok_or_else(emptied)).transpose()?;
        let from = capture.position().filter(|_| head.is_some()).map(|position| position.entry);
        from.map_or(Ok(()), |entry| log.check_holds(entry))?;

        let (mut is_needed, mut checksums) = (false, Vec::new());
        for (name, state) in capture.tables.iter() {
            let Some(shape) = self.catalog.shapes.get(name) else { continue };
            if head.is_some() && (!state.is_followed() || self.unverified.contains(name)) {
                checksums.push((name.clone(), Checksums::of_table(connection, shape)?));
            }
            if capture.will_load(state) {
                // Without WAL a snapshot keeps writers out, so it must not wait for the target.
                match self.source.is_in_wal_mode()? {
                    true => is_needed = true,
                    false => view.spool(state)?,
                }
            }
        }
        if !is_needed {
            view.let_go()?;
        }
        let Some(head @ (entry, _)) = head else {
            return Ok(Some(Snapshot { view, position: None }));
        };

        if let Some(from) = from.filter(|from| *from != entry) {
            Batch::new(capture, &mut self.definitions, self.typing, head)
                .send(&log, from.seq, entry.seq)?;
            // The pages were read after the snapshot, so the file may have been restored since.
            log.check_holds(entry)?;
        }
        for (name, found) in checksums {
            verify(&self.catalog.shapes[&name], found, capture)?;
        }
        self.unverified.clear();
        capture.stop_accepting_gaps();
        self.drop_missing(capture);
        let position = self.position(entry);
        if capture.position().is_some_and(|old| *old != position || capture.tables.has_changes()) {
            capture.mark_at(position.clone());
        }
        Ok(Some(Snapshot { view, position: Some(position) }))
    }

    fn position(&self, entry: Entry) -> Position {
        Position { entry, address: self.source.address(), schema_version: self.catalog.version }
    }

    /// Drops the tables that the source no longer has, whose last changes have been sent.
    fn drop_missing(&self, capture: &mut Capture) {
        let missing = capture.tables.names().filter(|name| !self.catalog.shapes.contains_key(name));
        for name in Vec::from_iter(missing.cloned()) {
            info!("{name} was dropped or renamed");
            if let Some(state) = capture.tables.remove(&name) {
                capture.outlet.push(Event::Drop(state.definition()));
            }
        }
    }
}

fn emptied() -> Error {
    log_gap("the source's log was emptied")
}

/// Compares what a table held at the snapshot with what the log has brought the target to. A table
/// that joins with no load has nothing to be compared with, and starts from what was `found`.
fn verify(shape: &Shape, found: Checksums, capture: &mut Capture) -> Result<()> {
    let name = &table_name(&shape.name);
    let Some(mut state) = capture.tables.get(name).cloned() else { return Ok(()) };
    let (table, sent) = (state.definition(), &state.checksums);
    if !table.columns.iter().map(|it| &it.name).eq(shape.layout.columns.iter().map(|it| &it.name)) {
        return capture.doubt(&table, Doubt::definition("a column was dropped and added again"));
    }
    if state.is_followed() && *sent != found {
        let has_same_keys =
            sent.rows == found.rows && table.key.iter().all(|&at| sent.sums[at] == found.sums[at]);
        let cause = "it has changed in a way that its triggers did not see";
        capture
            .doubt(&table, if has_same_keys { Doubt::values(cause) } else { Doubt::rows(cause) })?;
    }
    state.checksums = found;
    capture.tables.insert(state);
    Ok(())
}

impl<'a> Database for SqliteDatabase<'a> {
    type Table = SqliteTable;
    type View = View<'a>;
    type Log = Pruner;

    fn resume(&mut self, capture: &Capture) -> Result<Continuity<Position>> {
        if capture.is_starting() && !self.source.is_in_wal_mode()? {
            warn!(
                "the source is not in WAL mode, so its writers wait whenever we read; \
                 PRAGMA journal_mode = WAL ends that"
            );
        }
        let Some(position) = capture.position().cloned() else { return Ok(Continuity::Afresh) };
        let address = self.source.address();
        Ok(if !self.source.log().holds(position.entry)? {
            Continuity::Gap { error: log::lost_position(position.entry), rest: None }
        } else if position.address != address {
            let error =
                log_gap(&format!("the source is a copy of {}, or was moved", position.address));
            Continuity::Gap { error, rest: Some(Position { address, ..position }) }
        } else {
            Continuity::From(position)
        })
    }

    fn follow_renames(&mut self, capture: &mut Capture) -> Result<()> {
        (self.catalog, self.is_catalog_fresh) = (Catalog::read(self.source, capture)?, true);
        renames::follow(&self.catalog, capture)?;
        self.definitions.retain(|name, sent| {
            capture.tables.get(&table_name(name)).is_some_and(|state| state.definition() == *sent)
        });
        Ok(())
    }

    fn discover(&mut self, capture: &Capture) -> Result<Vec<Discovered<SqliteTable>>> {
        if !std::mem::take(&mut self.is_catalog_fresh) {
            self.catalog = Catalog::read(self.source, capture)?;
        }
        for name in self.catalog.virtual_tables.iter().filter(|_| capture.is_starting()) {
            warn!("leaving out {name}, as a virtual table takes no triggers");
        }
        Ok(self.catalog.discovered(capture))
    }

    fn no_such_table(&self, pattern: &str) -> Error {
        no_such_table(pattern)
    }

    fn describe(&mut self, names: &[TableName], capture: &Capture) -> Result<Vec<SqliteTable>> {
        let describe = |name: &TableName| {
            let shape = self.catalog.shapes.get(name).ok_or_else(|| no_such_table(&name.table))?;
            for column in &shape.omitted {
                warn!("{name}: leaving out {}, a virtual generated column", column.name);
            }
            let mut table =
                SqliteTable::new(&self.source.connection, shape, self.typing, &self.source.keys)?;
            if let Some(earlier) = capture.tables.get(name) {
                table.column_ids = earlier.column_ids_after(&table.columns);
            }
            Ok(table)
        };
        match names.iter().map(describe).collect() {
            Err(_) if schema_version(&self.source.connection)? != self.catalog.version => {
                Err(Error::transient("a table was altered or dropped while it was being read"))
            }
            described => described,
        }
    }

    fn definition(&mut self, table: &SqliteTable) -> Result<Arc<Table>> {
        let definition = table.definition();
        self.definitions.insert(table.name.clone(), definition.clone());
        Ok(definition)
    }

    fn prepare(&mut self, capture: &mut Capture) -> Result<()> {
        // One change to the schema shows in the catalog, but a second can hide the first.
        let known = self.schema_version.or(capture.position().map(|it| it.schema_version));
        if known.is_some_and(|known| !(0..=1).contains(&(self.catalog.version - known))) {
            self.unverified.extend(capture.tables.names().cloned());
        }
        self.catalog.doubt_triggers(capture)?;
        if capture.tables.has_changes() {
            capture.commit()?;
        }
        if let Some(renewed) = install::reconcile(self.source, &mut self.catalog, capture)? {
            self.unverified.extend(renewed);
            self.schema_version = Some(self.catalog.version);
        }
        Ok(())
    }

    fn snapshot(&mut self, capture: &mut Capture) -> Result<Option<Snapshot<View<'a>, Position>>> {
        self.round(capture)
    }

    fn join_point(&self, table: &SqliteTable, _: &View, _: &Position) -> Result<TableNumber> {
        let captured = self.catalog.captured.iter().find(|captured| captured.name == table.name);
        let untriggered = || Error::transient(format!("{} has no triggers", table.name));
        captured.map(|captured| TableNumber(captured.number)).ok_or_else(untriggered)
    }

    fn open_tables(
        &mut self,
        view: &mut View,
        tables: &mut [SqliteTable],
        _: &Capture,
    ) -> Result<Vec<Survey>> {
        let survey = |table: &SqliteTable| {
            Ok(Survey {
                rows_expected: Some(view.count(table)?),
                order: to_json(&table.key_collations),
            })
        };
        tables.iter().map(survey).collect()
    }

    fn window(
        &mut self,
        _: &[TableName],
        _: &Capture,
    ) -> Result<Option<Snapshot<View<'a>, Position>>> {
        let view = View::begin(&self.source.connection)?;
        if schema_version(&self.source.connection)? != self.catalog.version {
            return Ok(None);
        }
        let (head, _) = self.source.log().head()?.ok_or_else(emptied)?;
        Ok(Some(Snapshot { view, position: Some(self.position(head)) }))
    }

    fn survey(&mut self, _: &mut View, table: &SqliteTable) -> Result<Option<Survey>> {
        let shape = self.catalog.shapes.get(&table.name());
        Ok(shape.filter(|shape| shape.layout == table.layout).map(|_| Survey {
            rows_expected: table.checksums.rows.try_into().ok(),
            order: to_json(&table.key_collations),
        }))
    }

    fn release(&mut self, view: View) -> Result<()> {
        view.end()
    }

    fn open_log(&mut self, position: Position, _: &mut Capture) -> Result<Pruner> {
        Ok(Pruner::new(position.entry))
    }

    fn follow(&mut self, mut pruner: Pruner, capture: &mut Capture) -> Result<Followed<Pruner>> {
        let committed = |capture: &Capture| capture.outlet.committed(|it| it.read(&POSITION));
        while !capture.outlet.stopping() {
            self.source.check_file()?;
            let is_current = self.round(capture)?.is_some();
            let has_new_table =
                !self.catalog.shapes.keys().all(|name| capture.tables.contains(name));
            if !is_current || has_new_table || capture.tables.doubted().next().is_some() {
                return Ok(Followed::Paused(pruner));
            }
            if capture.start.options.once && !capture.is_loading() {
                break;
            }
            capture.outlet.idle();
            capture.outlet.wait_for_room()?;
            if !std::mem::replace(&mut self.has_caught_up, true) {
                capture.outlet.wait_until_committed()?;
                info!("following changes");
            }
            if let Some(committed) = committed(capture)? {
                pruner.prune_if_due(&self.source.log(), committed.entry)?;
            }
            if capture.position().is_some_and(|position| capture.is_load_due(position)) {
                return Ok(Followed::Yielded(pruner));
            }
            std::thread::sleep(POLL_INTERVAL);
        }
        capture.outlet.wait_until_committed()?;
        if let Some(committed) = committed(capture)? {
            pruner.prune_all(&self.source.log(), committed.entry)?;
        }
        Ok(Followed::Ended)
    }
}
