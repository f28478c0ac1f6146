//! PostgreSQL's part in a capture.
//!
//! A logical slot is created together with a snapshot, which shows exactly the transactions that
//! the slot will not send. The pipeline's own slot gives the first snapshot. Later ones are
//! ordinary snapshots, which are joined to the stream by their [visibility](super::visibility).

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use afterimage_capture::{
    Condition, Continuity, Database, Discovered, Followed, Phase, Snapshot, SourceTable, Survey,
    Worker,
};
use afterimage_model::place::{LogPlace, WalTransaction};
use afterimage_model::{Error, Result, Table, TableName, TableSelection};
use tracing::warn;

use super::adoption::{self, ADOPTED};
use super::catalog::{self, CatalogTable};
use super::inheritance::Inheritance;
use super::publication::{Entries, Publication};
use super::slot::{self, Slot};
use super::snapshot::SnapshotSession;
use super::state::{Capture, ConsistentPoint, Position, PostgresTable};
use super::stream::{Interruption, PausedStream, Stream};
use super::{PostgresSource, continuity, history, renames, sampling, scan, upgrade, version_14};
use crate::wire::Connection;

pub(super) struct PostgresDatabase<'a> {
    source: &'a mut PostgresSource,
    /// The selected tables that can be carried, as the last plan found them.
    described: BTreeMap<TableName, CatalogTable>,
    /// One connection serves the first snapshot and then the stream, as a temporary slot needs.
    replication: Option<Connection>,
    /// The connection of the last ordinary snapshot, while a load may need another.
    spare: Option<Connection>,
    is_streaming: bool,
    /// Whether the last plan found the publication with tables, and with its options untouched.
    was_published: bool,
    /// Whether the tables have yet to be doubted for an [`upgrade`].
    has_moved: bool,
}

impl<'a> PostgresDatabase<'a> {
    pub fn new(source: &'a mut PostgresSource) -> Self {
        let described = BTreeMap::new();
        Self {
            source,
            described,
            replication: None,
            spare: None,
            is_streaming: false,
            was_published: false,
            has_moved: false,
        }
    }

    /// The condition of a table as the plan is to see it, given the one that its state shows.
    fn admit(
        &mut self,
        table: &CatalogTable,
        condition: Condition<PostgresTable>,
        capture: &Capture,
    ) -> Result<Condition<PostgresTable>> {
        let (name, state) = (&table.name, capture.tables.get(&table.name));
        let is_sound = matches!(condition, Condition::Sound);
        if is_sound
            && capture.has_missed_a_row(name)
            && state.is_some_and(|state| !state.agrees_with(&table.snapshot))
        {
            return Ok(Condition::Unfollowable("it has changed outside the log".to_owned()));
        }
        // A new pipeline's tables are checked together, so that one error lists all that is wrong.
        let is_checked = (capture.start.is_new && capture.is_starting()) || !capture.follows_log();
        let is_described = state.is_none_or(|state| state.awaits_load())
            || capture.tables.is_suspended(name)
            || (!is_sound && capture.heals());
        Ok(match is_checked || !is_described || self.source.admit(table, capture)? {
            true => condition,
            false => Condition::Deferred,
        })
    }

    /// Brings the pipeline's own publication up to the plan.
    fn publish(&mut self, capture: &Capture) -> Result<Entries> {
        let PostgresSource { sql, name, .. } = self.source;
        // Publishing would set the options right, and no plan would learn that they had changed.
        if self.was_published
            && capture.tables.values().any(|state| state.is_followed())
            && Publication(name).entries(sql)?.is_empty()
        {
            return Err(Error::transient(format!("the publication {name} has just changed")));
        }
        let (tables, owner) = (Vec::from_iter(self.described.values()), &capture.start.owner);
        let carried = BTreeSet::from_iter(capture.tables.values().map(|state| state.oid));
        let entries = match self.is_streaming
            || (capture.start.is_reconnection && capture.position().is_some())
        {
            true => Publication(name).amend(sql, &tables, owner, |oid| carried.contains(&oid))?,
            false => Publication(name).publish(sql, &tables, owner)?,
        };
        if capture.tables.values().any(|state| state.is_partitioned() && !state.is_followed()) {
            version_14::refresh(sql, Publication(name), owner)?;
        }
        Ok(entries)
    }

    fn described(&self, name: &TableName) -> Result<&CatalogTable> {
        self.described.get(name).ok_or_else(|| catalog::changed_meanwhile(name))
    }

    /// The marker lies after every commit that the snapshot shows.
    fn ordinary_snapshot(&mut self, from: Position) -> Result<Snapshot<SnapshotSession, Position>> {
        let connection = self.spare.take().map_or_else(|| self.source.connect_for_sql(), Ok)?;
        let view = SnapshotSession::begin(connection)?;
        let position = Position { lsn: slot::marker(&mut self.source.sql)?, ..from };
        Ok(Snapshot { view, position: Some(position) })
    }

    fn take_replication(&mut self) -> Result<Connection> {
        self.replication.take().map_or_else(|| self.source.connect_for_replication(), Ok)
    }
}

/// Whether every table is to be reloaded after a change to the publication. It may have had another
/// name for a time, and the old slot could not read past that.
fn needs_new_slot(source: &mut PostgresSource, capture: &Capture) -> Result<bool> {
    if !capture.start.options.reload.as_ref().is_some_and(TableSelection::is_everything) {
        return Ok(false);
    }
    let entries = source.entries()?;
    let mut followed = capture.tables.values().filter(|state| state.is_followed()).peekable();
    Ok(followed.peek().is_some()
        && followed.all(|state| entries.get(&state.oid) != Some(&state.publication_entry)))
}

impl Database for PostgresDatabase<'_> {
    type Table = PostgresTable;
    type View = SnapshotSession;
    type Log = PausedStream;

    fn resume(&mut self, capture: &Capture) -> Result<Continuity<Position>> {
        let (source, checkpoint) = (&mut *self.source, &capture.start.checkpoint);
        source.check_server()?;
        if let Some(given) = &source.given {
            given.check_exists(&mut source.sql)?;
        }
        source.stall.review(&mut source.sql)?;
        let mut continuity = continuity::check(source, checkpoint, &capture.tables)?;
        if matches!(continuity, Continuity::From(_)) && needs_new_slot(source, capture)? {
            continuity = Continuity::Afresh;
        }
        let replication = self.replication.insert(source.connect_for_replication()?);
        if let Continuity::From(_) | Continuity::Gap { rest: Some(_), .. } = continuity {
            Slot(&source.slot_name()).allow_failover(&mut source.sql, replication)?;
            self.has_moved = upgrade::has_moved(source, checkpoint)?;
        }
        Ok(continuity)
    }

    fn follow_renames(&mut self, capture: &mut Capture) -> Result<()> {
        match std::mem::take(&mut self.has_moved) {
            true => upgrade::doubt_tables(self.source, capture),
            false => renames::follow_all(self.source, capture),
        }
    }

    fn discover(&mut self, capture: &Capture) -> Result<Vec<Discovered<PostgresTable>>> {
        let selection = &capture.start.options.tables.with_carried(capture.tables.names());
        let selected = self.source.select(selection, capture.is_starting())?;
        if capture.start.is_new && capture.is_starting() {
            catalog::check_selection(selection, selected.iter().map(|(_, name)| name))?;
        }
        self.source.unsettled.ask_again();
        let tables = self.source.describe_all(selected)?;
        let (entries, sql) = (self.source.entries()?, &mut self.source.sql);
        self.was_published = !entries.is_empty();
        let mut discovered = continuity::check_tables(sql, &entries, &tables, &capture.tables)?;
        let is_unsent_rename = |table: &&Discovered<_>| {
            matches!(table.condition, Condition::Renamed) && capture.keeps_identity(&table.name)
        };
        if let Some(table) = discovered.iter().find(is_unsent_rename)
            && capture.follows_log()
            && capture.position().is_some()
        {
            // It came after we looked for renames, and the target's table is worth keeping.
            return Err(catalog::changed_meanwhile(&table.name));
        }
        self.described.clear();
        // The selected tables come first, in the same order.
        for (table, Discovered { name, condition }) in tables.into_iter().zip(&mut discovered) {
            *condition =
                self.admit(&table, std::mem::replace(condition, Condition::Sound), capture)?;
            if !matches!(condition, Condition::Deferred) {
                self.described.insert(name.clone(), table);
            }
        }
        Ok(discovered)
    }

    fn no_such_table(&self, pattern: &str) -> Error {
        catalog::no_such_table(pattern)
    }

    fn describe(&mut self, names: &[TableName], capture: &Capture) -> Result<Vec<PostgresTable>> {
        if capture.follows_log() && capture.is_starting() {
            let PostgresSource { sql, identity_policy, given, .. } = self.source;
            let tables = Vec::from_iter(self.described.values());
            given.iter().try_for_each(|given| given.require(sql, &tables))?;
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
                Some(state) => PostgresTable { gap: None, has_moved: false, ..state.table.clone() },
                None => table.record(),
            })
        };
        names.iter().map(describe).collect()
    }

    fn definition(&mut self, table: &PostgresTable) -> Result<Arc<Table>> {
        self.source.declared_definition(table).map(Arc::new)
    }

    fn prepare(&mut self, capture: &mut Capture) -> Result<()> {
        let slot = self.source.slot_name();
        let PostgresSource { sql, given, is_adopting, .. } = self.source;
        if let (true, Some(given)) = (*is_adopting, &given) {
            let inheritance = Inheritance { slot: &slot, publication: &given.name };
            let gap = inheritance.gap(sql, &capture.start.options.tables)?;
            gap.map_or(Ok(()), |gap| capture.accept_gap(gap))?;
            inheritance
                .warn_of_alterations(sql, self.described.values().map(|it| (it.oid, &it.name)))?;
            capture.stage(ADOPTED.set(&slot));
        } else if capture.position().is_none() {
            // A slot cannot read through the time before its publication was made.
            Slot(&slot).remove(sql)?;
        }
        let entries = match given {
            Some(given) => {
                if capture.position().is_none() {
                    given.stage_record(sql, capture)?;
                    capture.commit()?;
                }
                given.entries(sql)?
            }
            None => self.publish(capture)?,
        };
        for name in self.described.keys() {
            let state = capture.tables.get(name);
            if state.is_some_and(|state| state.publication_entry == 0 || !state.is_followed())
                && let Some(state) = capture.tables.edit(name)
            {
                // A table that has left the publication since the plan must not pass for a new one.
                state.publication_entry = entries.get(&state.oid).copied().unwrap_or(u32::MAX);
            }
        }
        Ok(())
    }

    fn can_snapshot(&mut self, names: &[TableName], capture: &Capture) -> Result<bool> {
        let states = names.iter().filter_map(|name| capture.tables.get(name));
        let tables = Vec::from_iter(states.map(|state| &state.table));
        self.source.unsettled.is_clear(&tables, &mut self.source.sql)
    }

    fn snapshot(
        &mut self,
        capture: &mut Capture,
    ) -> Result<Option<Snapshot<SnapshotSession, Position>>> {
        if !capture.follows_log() {
            let view = SnapshotSession::begin(self.source.connect_for_sql()?)?;
            return Ok(Some(Snapshot { view, position: None }));
        }
        if let Some(&position) = capture.position() {
            return self.ordinary_snapshot(position).map(Some);
        }
        let mut connection = self.take_replication()?;
        let (end, name) = (history::end_of_log(&mut self.source.sql)?, self.source.slot_name());
        let (slot, is_temporary) = (Slot(&name), capture.start.target.has_no_checkpoint);
        if std::mem::take(&mut self.source.is_adopting) {
            let sql = &mut self.source.sql;
            let position = Some(Position { lsn: adoption::position(sql, &name)?, ..end });

            slot.allow_failover(sql, &mut connection)?;
            tracing::info!(
                "taking over the slot {name}; its reader may have sent the first changes"
            );
            return SnapshotSession::unread(connection)
                .map(|view| Some(Snapshot { view, position }));
        }
        Ok(slot.create(&mut connection, is_temporary, capture.outlet)?.map(|lsn| Snapshot {
            view: SnapshotSession::of_slot(connection),
            position: Some(Position { lsn, ..end }),
        }))
    }

    fn join_point(
        &self,
        _: &PostgresTable,
        view: &SnapshotSession,
        position: &Position,
    ) -> Result<ConsistentPoint> {
        Ok(ConsistentPoint { snapshot: position.lsn, visibility: view.visibility.clone() })
    }

    fn place_of(
        &mut self,
        view: &mut SnapshotSession,
        position: &Position,
    ) -> Result<Option<LogPlace>> {
        let rows = view.connection.execute("SELECT pg_snapshot_xmax(pg_current_snapshot())")?;
        let xid = rows.first().map_or(Ok(0), |row| row.get(0))?;
        let transaction = Arc::new(WalTransaction { xid, ..Default::default() });
        Ok(Some(LogPlace::Wal { lsn: position.lsn.0, transaction }))
    }

    fn open_tables(
        &mut self,
        view: &mut SnapshotSession,
        tables: &mut [PostgresTable],
        capture: &Capture,
    ) -> Result<Vec<Survey>> {
        let names = tables.iter().map(|table| (table.oid, table.name())).collect();
        let described = catalog::describe(&mut view.connection, names)?;
        let open = |(table, held): (&mut PostgresTable, CatalogTable)| {
            let has_users_key = held.key.is_empty() && !table.key_is_enforced;
            let record = held.record();
            *table = PostgresTable {
                publication_entry: table.publication_entry,
                defined_at: if record.columns == table.columns {
                    table.defined_at
                } else {
                    record.defined_at
                },
                key: if has_users_key { &table.key } else { &held.key }.clone(),
                ..record
            };
            // Only the stream needs to know, and `--load only` may have no right to a partition.
            for partition in table.filled.clone().into_iter().filter(|_| capture.follows_log()) {
                view.connection.execute(scan::BEGIN_READ)?;
                if !sampling::has_rows(&mut view.connection, partition)? {
                    table.filled.remove(&partition);
                }
                view.connection.execute(scan::END_READ)?;
            }
            Ok(held.survey())
        };
        tables.iter_mut().zip(described).map(open).collect()
    }

    fn workers(
        &mut self,
        view: &mut SnapshotSession,
        count: usize,
    ) -> Result<Vec<Worker<PostgresTable>>> {
        view.share(self.source, count)
    }

    fn window(
        &mut self,
        _: &[TableName],
        capture: &Capture,
    ) -> Result<Option<Snapshot<SnapshotSession, Position>>> {
        capture.position().map(|&position| self.ordinary_snapshot(position)).transpose()
    }

    fn survey(
        &mut self,
        view: &mut SnapshotSession,
        table: &PostgresTable,
    ) -> Result<Option<Survey>> {
        let held = catalog::describe(&mut view.connection, vec![(table.oid, table.name())])?.pop();
        // An alteration is in the log only once a row changes, and a rewrite never is.
        let is_known = |CatalogTable { snapshot, .. }: &CatalogTable| {
            table.has_columns_of(snapshot)
                && (table.seen.user_types.is_none() || table.seen.user_types == snapshot.user_types)
                && table.seen.key.as_ref().is_none_or(|key| snapshot.key.as_ref() == Some(key))
                && table
                    .seen
                    .attributes
                    .iter()
                    .map(|it| it.is_required)
                    .eq(snapshot.attributes.iter().map(|it| it.is_required))
        };
        Ok(held.filter(is_known).map(|held| held.survey()))
    }

    fn release(&mut self, view: SnapshotSession) -> Result<()> {
        let is_of_slot = view.visibility.is_none();
        *if is_of_slot { &mut self.replication } else { &mut self.spare } = Some(view.end()?);
        Ok(())
    }

    fn open_log(&mut self, position: Position, capture: &mut Capture) -> Result<PausedStream> {
        self.is_streaming = true;
        if position.last_commit.is_none() && !capture.start.options.once {
            // Even a quiet source then has a commit to recognise its log by.
            slot::marker(&mut self.source.sql)?;
        }
        let replication = self.take_replication()?;
        Stream::open(replication, self.source, position, capture).map(Stream::pause)
    }

    fn follow(
        &mut self,
        log: PausedStream,
        capture: &mut Capture,
    ) -> Result<Followed<PausedStream>> {
        let mut stream = log.resume();
        self.spare.take_if(|_| !capture.is_loading());
        match stream.follow(self.source, capture)? {
            Interruption::End => stream.close(capture).map(|()| Followed::Ended),
            Interruption::LoadIsDue => Ok(Followed::Yielded(stream.pause())),
            Interruption::NeedsPlan => Ok(Followed::Paused(stream.pause())),
        }
    }
}
