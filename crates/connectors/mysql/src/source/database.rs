//! MySQL's part in a capture.
//!
//! The catalog has no snapshots of its own, so tables are described only inside a snapshot that
//! holds their metadata locks. From then on a table's definition follows the statements in the
//! log, so a pipeline that is behind never sees a later one.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use afterimage_capture::{
    Condition, Continuity, Database, Discovered, Followed, Refusals, Snapshot, Survey, Worker,
};
use afterimage_engine::Load;
use afterimage_engine::inspection::Finding;
use afterimage_model::place::{BinlogEvent, LogPlace};
use afterimage_model::{Error, ErrorKind, Result, Table, TableName};
use tracing::{info, warn};

use super::catalog::{self, Scope};
use super::delivery::LogContext;
use super::position::Position;
use super::state::{Capture, MysqlTable, SnapshotPlace};
use super::stream::Stream;
use super::view::View;
use super::{MysqlSource, cascades, continuity, preflight, snapshot};

pub(super) struct MysqlDatabase<'a> {
    pub source: &'a mut MysqlSource,
    pub scope: &'a Scope,
    pub is_wanted: &'a dyn Fn(&TableName) -> bool,
    /// The snapshot that the tables were last described in, until the engine asks for it.
    pub described_in: Option<Snapshot<View, Position>>,
    /// The position of the latest snapshot.
    pub taken_at: Option<Position>,
    pub refusals: Refusals,
    /// Whether the stream has asked for the plan that is being made, having read its backlog.
    pub has_caught_up: bool,
}

impl MysqlDatabase<'_> {
    fn take(
        &mut self,
        names: &[TableName],
        needs_position: bool,
    ) -> Result<Snapshot<View, Position>> {
        let Snapshot { view, position } = snapshot::take(self.source, names, needs_position)?;
        Ok(Snapshot { view: View::new(view, self.source), position })
    }

    fn admit(&mut self, name: &TableName, capture: &Capture) -> Result<bool> {
        let check = catalog::describe(&mut self.source.sql, name, &self.source.keys);
        self.refusals.admit(name, check.map(drop), capture)
    }

    /// A commit is in the log a moment before a snapshot can show it, so the stream may be ahead.
    fn take_after(
        &mut self,
        names: &[TableName],
        capture: &Capture,
    ) -> Result<Snapshot<View, Position>> {
        let deadline = Instant::now() + self.source.address.timeout;
        loop {
            let snapshot = self.take(names, capture.follows_log())?;
            let positions = snapshot.position.as_ref().zip(capture.position());
            if positions.is_none_or(|(taken_at, streamed)| taken_at.has_reached(streamed)) {
                self.taken_at.clone_from(&snapshot.position);
                return Ok(snapshot);
            } else if Instant::now() > deadline {
                return Err(Error::transient(
                    "the server does not show the last commits in its log",
                ));
            }
            std::thread::sleep(Duration::from_millis(10));
        }
    }
}

/// It is asked before the plan has given the table its new state.
fn will_read(name: &TableName, capture: &Capture) -> bool {
    let skips_load = capture.start.options.load == Load::Skip && capture.position().is_none();
    !skips_load || capture.tables.contains(name) || capture.start.options.reload.is_some()
}

impl<'a> Database for MysqlDatabase<'a> {
    type Table = MysqlTable;
    type View = View;
    type Log = Stream<'a>;

    fn resume(&mut self, capture: &Capture) -> Result<Continuity<Position>> {
        preflight::check_server(&mut self.source.sql, self.scope)?;
        if !capture.start.is_reconnection {
            preflight::warnings(&mut self.source.sql)?.iter().for_each(Finding::log_as_warning);
        }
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

    fn discover(&mut self, capture: &Capture) -> Result<Vec<Discovered<MysqlTable>>> {
        let names = catalog::list(&mut self.source.sql, self.scope)?;
        let is_behind = !std::mem::take(&mut self.has_caught_up)
            && capture.follows_log()
            && capture.position().is_some();
        let listed = BTreeSet::from_iter(&names);
        let is_gone = |name| capture.keeps_following(name) && !listed.contains(name);
        let may_be_renamed = is_behind && capture.tables.names().any(is_gone);
        let mut discovered = Vec::new();
        for name in &names {
            let (is_new, is_doubted) =
                (!capture.tables.contains(name), capture.tables.due_doubt(name).is_some());
            let is_reloaded = capture.is_reloaded(name);
            let waits = !is_reloaded && ((is_new && may_be_renamed) || (is_doubted && is_behind));
            // A new pipeline refuses a table as it describes it.
            let is_unchecked = (is_new || capture.tables.is_suspended(name))
                && !(capture.start.is_new && capture.is_starting());
            let is_ready = !waits && (!is_unchecked || self.admit(name, capture)?);
            let condition = if is_ready { Condition::Sound } else { Condition::Deferred };
            discovered.push(Discovered { name: name.clone(), condition });
        }
        Ok(discovered)
    }

    fn no_such_table(&self, pattern: &str) -> Error {
        self.scope.no_such_table(pattern)
    }

    fn describe(&mut self, names: &[TableName], capture: &Capture) -> Result<Vec<MysqlTable>> {
        if names.is_empty() {
            return Ok(Vec::new());
        }
        let snapshot = if names.iter().any(|name| will_read(name, capture)) {
            self.take_after(names, capture)?
        } else {
            let Snapshot { view, position } = snapshot::take_unread(self.source, names)?;
            Snapshot { view: View::new(view, self.source), position }
        };
        let connection = &mut self.described_in.insert(snapshot).view.connection;
        let describe = |name| {
            let mut table = catalog::describe(connection, name, &self.source.keys)?;
            if let Some(earlier) = capture.tables.get(name) {
                table.inherit_column_ids(earlier);
                if !earlier.awaits_load() || capture.tables.is_loading(name) {
                    table.inherit_unusual_values(earlier);
                }
            }
            if !table.omitted.is_empty() {
                warn!("{name}: leaving out the virtual columns {}", table.omitted.join(", "));
            }
            Ok(table)
        };
        names.iter().map(describe).collect()
    }

    fn definition(&mut self, table: &MysqlTable) -> Result<Arc<Table>> {
        self.source.definition(table)
    }

    fn snapshot(&mut self, capture: &mut Capture) -> Result<Option<Snapshot<View, Position>>> {
        self.described_in.take().map_or_else(|| self.take_after(&[], capture), Ok).map(Some)
    }

    fn join_point(&self, _: &MysqlTable, _: &View, position: &Position) -> Result<SnapshotPlace> {
        Ok(SnapshotPlace::Ahead { snapshot: position.clone(), is_loaded: true })
    }

    fn place_of(&mut self, _: &mut View, position: &Position) -> Result<Option<LogPlace>> {
        let (file, offset) = (position.file.as_str().into(), position.offset);
        Ok(Some(LogPlace::Binlog(BinlogEvent { file, offset, ..BinlogEvent::default() })))
    }

    fn open_tables(
        &mut self,
        view: &mut View,
        tables: &mut [MysqlTable],
        _: &Capture,
    ) -> Result<Vec<Survey>> {
        tables.iter().map(|table| catalog::survey(&mut view.connection, table)).collect()
    }

    /// A snapshot cannot be shared, but others show the same rows if nothing has committed since.
    fn workers(&mut self, _: &mut View, count: usize) -> Result<Vec<Worker<MysqlTable>>> {
        let mut workers = Vec::<Worker<_>>::new();
        while workers.len() < count
            && let Some(first) = self.taken_at.clone()
        {
            match self.take(&[], true) {
                Ok(Snapshot { view, position: Some(at) }) if first.has_reached(&at) => {
                    workers.push(Box::new(view))
                }
                _ => break,
            }
        }
        Ok(workers)
    }

    fn window(
        &mut self,
        names: &[TableName],
        capture: &Capture,
    ) -> Result<Option<Snapshot<View, Position>>> {
        self.take_after(names, capture).map(Some)
    }

    fn survey(&mut self, view: &mut View, table: &MysqlTable) -> Result<Option<Survey>> {
        catalog::survey(&mut view.connection, table).map(Some)
    }

    fn open_log(&mut self, position: Position, capture: &mut Capture) -> Result<Stream<'a>> {
        // Version 0.1.0 kept no foreign keys, and the catalog is the best that is known of them.
        for name in catalog::list(&mut self.source.sql, self.scope)? {
            if capture.tables.get(&name).is_some_and(|state| state.references.is_none()) {
                let references = catalog::extras(&mut self.source.sql, &name)?.references;
                capture
                    .tables
                    .edit(&name)
                    .into_iter()
                    .for_each(|it| it.references = Some(references.clone()));
            }
        }
        for (name, state) in capture.tables.iter().filter(|_| !capture.start.is_reconnection) {
            for reference in state.references.iter().flatten() {
                if !cascades::are_followed(capture)
                    || self.scope.select(&reference.parent).is_none()
                {
                    preflight::warn_of_cascade(name, reference);
                }
            }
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
        let is_new = |name| !capture.tables.contains(name) && !self.refusals.contains(name);
        let has_new_table = existing.iter().any(is_new);
        let (scope, refusals) = (self.scope, &self.refusals);
        let context = &mut LogContext { source: self.source, scope, refusals, capture };
        let followed = stream.follow(context, has_new_table)?;
        self.has_caught_up = matches!(followed, Followed::Paused(_));
        Ok(followed)
    }
}
