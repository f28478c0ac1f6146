//! PostgreSQL as a source: a consistent load, then logical replication. Start with [`database`].

mod adoption;
mod alterations;
mod catalog;
mod catalog_snapshot;
mod catalog_watch;
mod cells;
mod continuity;
mod database;
mod declarations;
mod failover;
#[cfg(fuzzing)]
pub mod fuzzing;
mod given_publication;
mod heartbeat;
mod history;
mod inheritance;
pub mod inspection;
mod key_order;
mod label;
mod layout;
mod lsn;
mod numbering;
mod partitions;
mod pgoutput;
mod preflight;
mod publication;
mod reader;
mod relations;
mod renames;
mod sampling;
mod scan;
mod slot;
mod snapshot;
mod state;
mod stream;
mod synchronous;
mod transactions;
mod unlogged;
mod upgrade;
mod user_types;
mod version_14;
mod visibility;

use std::borrow::Cow;

use afterimage_capture::{Refusals, SourceTable, user_key};
use afterimage_engine::{
    Checkpoint, HeldLease, Lease, LeaseKeeper, Load, Options, Outlet, Owner, Source, SourceInfo,
    Start,
};
use afterimage_model::{Column, ColumnId, Error, Table};
use afterimage_model::{Result, TableName, TableSelection};
use afterimage_settings::{Settings, UserKeys};

use self::adoption::ADOPTED;
pub(crate) use self::adoption::SLOT;
use self::catalog::CatalogTable;
use self::database::PostgresDatabase;
use self::failover::StallWatch;
use self::given_publication::{GIVEN, GivenPublication};
use self::preflight::IdentityPolicy;
pub use self::preflight::SETTINGS;
use self::publication::{Entries, Publication};
use self::slot::Slot;
use self::state::{Capture, PostgresTable};
use self::synchronous::Holdback;
use self::visibility::Unsettled;
use crate::address::Address;
use crate::types::Types;
use crate::wire::{AdvisoryLock, Connection, LeaseSession, Mode};

/// The first half of the advisory lock that is a pipeline's lease.
const LEASE_CLASS: u32 = 0x6166_7431;
/// The first half of the lock that tags a run's other sessions, which hold its slot and snapshots.
const READER_CLASS: u32 = 0x6166_7430;

pub struct PostgresSource {
    address: Address,
    sql: Connection,
    identity: String,
    /// The name of the slot unless one is `adopted`, and of the publication unless one is `given`.
    name: String,
    adopted: Option<String>,
    /// Whether the pipeline has yet to commit its first position in the adopted slot.
    is_adopting: bool,
    /// Whether the target asks for declarations and places.
    gives_detail: bool,
    given: Option<GivenPublication>,
    holdback: Holdback,
    stall: StallWatch,
    identity_policy: IdentityPolicy,
    keys: UserKeys,
    types: Types,
    unsettled: Unsettled,
    refusals: Refusals,
    keeper: LeaseKeeper<LeaseSession>,
}

impl PostgresSource {
    pub fn connect(url: &str, pipeline_name: &str, settings: &Settings) -> Result<Self> {
        let mut sql = open(&Address::new(url, settings)?, Mode::Sql)?;
        let rows = sql.execute(
            "SELECT format('database %s of PostgreSQL system %s', current_database(), system_identifier)
             FROM pg_control_system()",
        )?;
        Ok(Self {
            address: sql.address().clone(),
            sql,
            adopted: adoption::named(settings)?,
            is_adopting: false,
            gives_detail: false,
            given: GivenPublication::new(settings),
            holdback: Holdback::default(),
            stall: StallWatch::default(),
            identity: rows.iter().map(|row| row.text(0)).collect(),
            name: format!("afterimage_{}", pipeline_name.to_lowercase().replace('-', "_")),
            identity_policy: IdentityPolicy::new(settings),
            keys: UserKeys::new(settings)?,
            types: Types::default(),
            unsettled: Unsettled::default(),
            refusals: Refusals::default(),
            keeper: LeaseKeeper::Idle,
        })
    }

    /// A pipeline that began on a given publication or slot stays on it, with or without the setting.
    fn recall(&mut self, checkpoint: &Checkpoint) -> Result<()> {
        adoption::recall(self, checkpoint)?;
        if self.given.is_none() {
            self.given = checkpoint.read(&GIVEN)?.map(|it| GivenPublication { name: it.name });
        }
        if self.is_adopting && self.given.is_none() {
            self.given = Some(adoption::only_publication(&mut self.sql)?);
        }
        Ok(())
    }

    fn slot_name(&self) -> String {
        self.adopted.as_ref().unwrap_or(&self.name).clone()
    }

    fn publication_name(&self) -> &str {
        self.given.as_ref().map_or(&self.name, |given| &given.name)
    }

    fn entries(&mut self) -> Result<Entries> {
        match &self.given {
            Some(given) => given.entries(&mut self.sql),
            None => Publication(&self.name).entries(&mut self.sql),
        }
    }

    /// Refuses a server that cannot be followed, or that following would harm.
    fn check_server(&mut self) -> Result<()> {
        preflight::check_server(&mut self.sql)?;
        self.holdback.review(&mut self.sql)
    }

    fn select(&mut self, selection: &TableSelection, warns: bool) -> Result<Vec<(u32, TableName)>> {
        let mut selected = catalog::select(&mut self.sql, selection, warns)?;
        let Some(given) = &self.given else { return Ok(selected) };
        let unlisted = given.narrow(&mut self.sql, &mut selected, selection)?;
        if let Some(first) = unlisted.first().filter(|_| warns) {
            given.check_exists(&mut self.sql)?;
            let (name, count) = (&given.name, unlisted.len());
            let message =
                format!("the publication {name} lacks {count} of the tables, such as {first}");
            if selected.is_empty() {
                return Err(
                    Error::new(message).fix("have its owner add those that are to be carried")
                );
            }
            tracing::warn!("{message}; those are left out");
        }
        Ok(selected)
    }

    /// Describes the tables with the keys that `--key` gives, each before those that refer to it.
    fn describe_all(&mut self, names: Vec<(u32, TableName)>) -> Result<Vec<CatalogTable>> {
        let tables = catalog::describe(&mut self.sql, names)?;
        let mut tables = catalog::parents_first(&mut self.sql, tables)?;
        for table in tables.iter_mut().filter(|table| table.key.is_empty()) {
            let find = |name: &str| table.snapshot.named(name).map(|column| column.name.clone());
            table.key = user_key(&self.keys, &table.name, find)?;
        }
        Ok(tables)
    }

    /// Whether a table that is new, or is to be described anew, can be published and read.
    fn admit(&mut self, table: &CatalogTable, capture: &Capture) -> Result<bool> {
        let (sql, whole_rows) = (&mut self.sql, capture.start.target.needs_whole_rows);
        let own_publication = self.given.is_none().then_some(&*self.name);
        let check = preflight::check_rights(sql, table, own_publication)
            .and_then(|()| self.given.iter().try_for_each(|given| given.require(sql, &[table])))
            .and_then(|()| self.identity_policy.enforce(sql, &[table], whole_rows));
        self.refusals.admit(&table.name, check, capture)
    }

    /// Warns if a migration has left a published table with no replica identity that works. A new
    /// partition inherits none, and a new virtual column spoils `REPLICA IDENTITY FULL`.
    fn check_identity(&mut self, table: &PostgresTable, capture: &Capture) -> Result<()> {
        let described = self.describe_all(vec![(table.oid, table.name())])?;
        let (tables, whole_rows) =
            (Vec::from_iter(&described), capture.start.target.needs_whole_rows);
        match self.identity_policy.enforce(&mut self.sql, &tables, whole_rows) {
            Err(error) if !error.is_transient() => tracing::warn!("{error}"),
            outcome => outcome?,
        }
        Ok(())
    }

    /// The log does not say which columns are NOT NULL, so here all are nullable.
    fn definition(&mut self, table: &PostgresTable) -> Result<Table> {
        let column = |(name, ty): &(String, _)| {
            // A table that takes the place of another has none of its columns.
            let id = |number: i16| ColumnId(table.oid << 11 | u32::from(number.unsigned_abs()));
            let id = table.number_of(name).map(id);
            Ok(Column { id, ..self.types.column(&mut self.sql, name, *ty)? })
        };
        let columns = table.columns.iter().map(column).collect::<Result<_>>();
        let position = |name| table.columns.iter().position(|(column, _)| column == name);
        let mut definition = Table::new(
            table.name(),
            columns.map_err(|error| error.at(table.name()))?,
            table.key.iter().filter_map(position).collect(),
            table.defined_at,
        );
        if self.gives_detail {
            declarations::add(&mut self.sql, table, &mut definition)
                .map_err(|it| it.at(table.name()))?;
        }
        Ok(definition)
    }

    /// The definition with the NOT NULL constraints that the catalog last showed.
    fn declared_definition(&mut self, table: &PostgresTable) -> Result<Table> {
        let mut definition = self.definition(table)?;
        for (column, number) in definition.columns.iter_mut().zip(table.numbers()) {
            column.nullable = !table.seen.numbered(number).is_some_and(|it| it.is_required);
        }
        Ok(definition)
    }

    fn connect_for_sql(&self) -> Result<Connection> {
        self.connect_tagged(Mode::Sql)
    }

    fn connect_for_replication(&self) -> Result<Connection> {
        self.connect_tagged(Mode::Replication)
    }

    fn connect_tagged(&self, mode: Mode) -> Result<Connection> {
        open_tagged(&self.address, &self.name, mode)
    }
}

fn open_tagged(address: &Address, name: &str, mode: Mode) -> Result<Connection> {
    let mut connection = open(address, mode)?;
    AdvisoryLock::new(READER_CLASS, name).tag_session(&mut connection)?;
    Ok(connection)
}

/// With row security off, a policy that would hide rows from the load is an error instead. Our own
/// commits wait for no synchronous standby, since we may be one.
fn open(address: &Address, mode: Mode) -> Result<Connection> {
    let mut connection = Connection::open(address, mode)?;
    connection.execute(
        "SET search_path = pg_catalog; SET row_security = off; SET synchronous_commit = local",
    )?;
    if mode == Mode::Replication {
        // The server would end the stream at any text that is not UTF-8, even in a change that a
        // reload has made needless, and would not say in which table.
        connection.execute(
            "SELECT set_config('client_encoding', 'SQL_ASCII', false)
             WHERE current_setting('server_encoding') = 'SQL_ASCII'",
        )?;
    }
    Ok(connection)
}

impl Source for PostgresSource {
    fn describe(&self) -> SourceInfo {
        SourceInfo {
            address: self.address.to_string(),
            identity: self.identity.clone(),
            replayable: true,
        }
    }

    fn fingerprint(&mut self) -> Result<Option<String>> {
        crate::origin::fingerprint(&mut self.sql).map(Some)
    }

    fn check(&self, options: &Options) -> Result<()> {
        options.refuse_bounds()
    }

    fn owner(&mut self) -> Result<Option<Owner>> {
        Publication(&self.name).owner(&mut self.sql)
    }

    fn is_successor(&mut self, checkpoint: &Checkpoint) -> Result<bool> {
        upgrade::is_successor(self, checkpoint)
    }

    fn lease(&mut self) -> Result<Lease> {
        let lock = AdvisoryLock::new(LEASE_CLASS, &self.name);
        self.keeper.lease(self.address.timeout, || LeaseSession::open(&self.address, lock, false))
    }

    fn detach_lease(&mut self) -> Option<HeldLease> {
        self.keeper.detach()
    }

    fn read(&mut self, start: &Start, outlet: &mut Outlet) -> Result<()> {
        self.recall(&start.checkpoint)?;
        self.gives_detail = start.target.source_detail.is_wanted;
        let mut start = Cow::Borrowed(start);
        if self.is_adopting {
            adoption::check_options(&start.options, start.target.has_no_checkpoint)?;
            start.to_mut().options.load = Load::Skip;
        }
        let start = &*start;
        if !start.target.has_no_checkpoint {
            // A copy that lost its lease in a pause, or a connection that stalled, keeps the slot.
            AdvisoryLock::new(READER_CLASS, &self.name).terminate_holders(&mut self.sql)?;
        }
        let run = |source: &mut Self, outlet| {
            afterimage_capture::run(&mut PostgresDatabase::new(source), start, outlet)
        };
        if start.options.load == Load::Only {
            return run(self, outlet);
        }
        publication::remove_abandoned(&mut self.sql)?;
        if !start.target.has_no_checkpoint {
            return run(self, outlet);
        }
        self.name = format!("{}{}", publication::TEMPORARY_PREFIX, uuid::Uuid::new_v4().simple());
        self.lease()?;
        run(self, outlet).and(Publication(&self.name).remove(&mut self.sql))
    }

    fn removal_by_hand(&self) -> Option<String> {
        let (slot, has_own) = (self.slot_name(), self.given.is_none() && self.adopted.is_none());
        let publication = has_own.then(|| format!(" DROP PUBLICATION {};", self.name));
        let publication = publication.unwrap_or_default();
        Some(format!("run at the source: SELECT pg_drop_replication_slot('{slot}');{publication}"))
    }

    fn remove(&mut self, checkpoint: &Checkpoint) -> Result<Vec<String>> {
        publication::remove_abandoned(&mut self.sql)?;
        if let Some(slot) = checkpoint.read(&ADOPTED)? {
            return adoption::remove(&mut self.sql, &slot, checkpoint);
        }
        let is_published = self.owner()?.is_some();
        let is_ours = is_published || checkpoint.read(&GIVEN)?.is_some();
        let (name, mut removed) = (&self.name, Vec::new());
        match Slot(name).status(&mut self.sql)? {
            Some(status) if status.is_in_this_database && is_ours => {
                Slot(name).remove(&mut self.sql)?;
                removed.push(format!("the slot {name}"));
            }
            Some(status) if status.is_in_this_database => tracing::warn!(
                "the slot {name} has no publication to say whose it is, so it stays and holds log; \
                 if it is yours: SELECT pg_drop_replication_slot('{name}');"
            ),
            _ => {}
        }
        if is_published {
            Publication(name).remove(&mut self.sql)?;
            removed.push(format!("the publication {name}"));
        }
        Ok(removed)
    }
}
