//! PostgreSQL as a source: a consistent load, then logical replication. [`run`] has the argument.

mod alterations;
mod catalog;
mod cells;
mod continuity;
#[cfg(fuzzing)]
pub mod fuzzing;
mod heartbeat;
pub mod inspection;
mod label;
mod load;
mod lsn;
mod pgoutput;
mod plan;
mod preflight;
mod publication;
mod reader;
mod relations;
mod rows;
mod run;
mod sighting;
mod silence;
mod slot;
mod state;
mod stream;
mod transactions;
mod upkeep;
mod watch;

use afterimage_engine::{
    Lease, LeaseKeeper, Load, Options, Outlet, Owner, Source, SourceInfo, Start,
};
use afterimage_model::{Error, Result, TableName};
use afterimage_settings::{Settings, UserKey, UserKeys};

use self::catalog::SourceTable;
use self::preflight::IdentityPolicy;
pub use self::preflight::SETTINGS;
use self::publication::Publication;
use self::run::Run;
use self::slot::Slot;
use crate::address::Address;
use crate::wire::{AdvisoryLock, Connection, LeaseSession, Mode};

/// The first half of the advisory lock that is a pipeline's lease.
const LEASE_CLASS: u32 = 0x6166_7431;
/// That of the mark on a run's other sessions, which hold the slot and the snapshots.
const READER_CLASS: u32 = 0x6166_7430;

pub struct PostgresSource {
    address: Address,
    sql: Connection,
    identity: String,
    /// Of the slot and of the publication.
    name: String,
    identity_policy: IdentityPolicy,
    keys: UserKeys,
    keeper: LeaseKeeper<LeaseSession>,
}

impl PostgresSource {
    pub fn connect(url: &str, pipeline_name: &str, settings: &Settings) -> Result<Self> {
        let address = Address::new(url, settings)?;
        let mut sql = open(&address, Mode::Sql)?;
        let rows = sql.execute(
            "SELECT format('database %s of PostgreSQL system %s', current_database(), system_identifier)
             FROM pg_control_system()",
        )?;
        Ok(Self {
            address,
            sql,
            identity: rows.iter().map(|row| row.text(0)).collect(),
            name: format!("afterimage_{}", pipeline_name.to_lowercase().replace('-', "_")),
            identity_policy: IdentityPolicy::new(settings),
            keys: UserKeys::new(settings)?,
            keeper: LeaseKeeper::Idle,
        })
    }

    /// With the keys that `--key` gives, and parents before the tables that refer to them.
    fn describe_all(&mut self, names: Vec<(u32, TableName)>) -> Result<Vec<SourceTable>> {
        let tables = catalog::describe(&mut self.sql, names)?;
        let mut tables = catalog::parents_first(&mut self.sql, tables)?;
        for table in tables.iter_mut().filter(|table| table.key.is_empty()) {
            if let UserKey::Columns(key) = self.keys.find(&table.name) {
                table.key = key;
            }
            if let Some(unknown) =
                table.key.iter().find(|name| table.sighting.named(name).is_none())
            {
                return Err(Error::usage(format!("--key: {} has no column {unknown}", table.name)));
            }
        }
        Ok(tables)
    }

    fn connect_for_sql(&self) -> Result<Connection> {
        self.connect_marked(Mode::Sql)
    }

    fn connect_for_replication(&self) -> Result<Connection> {
        self.connect_marked(Mode::Replication)
    }

    fn connect_marked(&self, mode: Mode) -> Result<Connection> {
        let mut connection = open(&self.address, mode)?;
        AdvisoryLock::new(READER_CLASS, &self.name).mark(&mut connection)?;
        Ok(connection)
    }
}

/// With row security off, a policy that would hide rows from the load is an error instead.
fn open(address: &Address, mode: Mode) -> Result<Connection> {
    let mut connection = Connection::open(address, mode)?;
    connection.execute("SET search_path = pg_catalog; SET row_security = off")?;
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

    fn check(&self, options: &Options) -> Result<()> {
        options.refuse_bounds()
    }

    fn owner(&mut self) -> Result<Option<Owner>> {
        Publication(&self.name).owner(&mut self.sql)
    }

    fn lease(&mut self) -> Result<Lease> {
        let lock = AdvisoryLock::new(LEASE_CLASS, &self.name);
        self.keeper.lease(self.address.timeout, || LeaseSession::open(&self.address, lock, false))
    }

    fn read(&mut self, start: &Start, outlet: &mut Outlet) -> Result<()> {
        if !start.target.has_no_checkpoint {
            // A copy that lost its lease in a pause, or a connection that stalled, keeps the slot.
            AdvisoryLock::new(READER_CLASS, &self.name).evict(&mut self.sql)?;
        }
        if start.options.load == Load::Only {
            return Run::new(self, start, outlet)?.load_only();
        }
        publication::remove_abandoned(&mut self.sql)?;
        if !start.target.has_no_checkpoint {
            return Run::new(self, start, outlet)?.load_and_follow();
        }
        self.name = format!("{}{}", publication::TEMPORARY_PREFIX, uuid::Uuid::new_v4().simple());
        self.lease()?;
        let outcome = Run::new(self, start, outlet).and_then(Run::load_and_follow);
        outcome.and(Publication(&self.name).remove(&mut self.sql))
    }

    fn removal_by_hand(&self) -> Option<String> {
        let name = &self.name;
        Some(format!(
            "run at the source: SELECT pg_drop_replication_slot('{name}'); DROP PUBLICATION {name};"
        ))
    }

    fn remove(&mut self) -> Result<Vec<String>> {
        publication::remove_abandoned(&mut self.sql)?;
        let is_published = self.owner()?.is_some();
        let (name, mut removed) = (&self.name, Vec::new());
        match Slot(name).status(&mut self.sql)? {
            Some(status) if status.is_in_this_database && is_published => {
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
