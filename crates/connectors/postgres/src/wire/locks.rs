//! Advisory locks, as leases and as tags on sessions.

use afterimage_engine::{Lease, LockSession};
use afterimage_model::Result;

use super::{Connection, INSUFFICIENT_PRIVILEGE, Mode, literal};
use crate::address::Address;

#[derive(Clone)]
pub struct AdvisoryLock {
    class: u32,
    /// SQL for the key's second half.
    hash: String,
}

impl AdvisoryLock {
    pub fn new(class: u32, name: &str) -> Self {
        Self { class, hash: format!("pg_catalog.hashtext({})", literal(name)) }
    }

    pub fn try_to_take(&self, connection: &mut Connection, is_shared: bool) -> Result<Lease> {
        let (Self { class, hash }, mode) = (self, if is_shared { "_shared" } else { "" });
        let sql = format!("SELECT WHERE pg_catalog.pg_try_advisory_lock{mode}({class}, {hash})");
        Ok(Lease::held_if(!connection.execute(&sql)?.is_empty()))
    }

    pub fn release(&self, connection: &mut Connection) -> Result<()> {
        let Self { class, hash } = self;
        connection
            .execute(&format!("SELECT pg_catalog.pg_advisory_unlock({class}, {hash})"))
            .map(drop)
    }

    pub fn tag_session(&self, connection: &mut Connection) -> Result<()> {
        self.try_to_take(connection, true).map(drop)
    }

    /// Ends the sessions that hold this lock. One that we lack the privilege to end is left alone,
    /// and the caller has to wait for it.
    pub fn terminate_holders(&self, connection: &mut Connection) -> Result<()> {
        let Self { class, hash } = self;
        let ended = connection.execute(&format!(
            "SELECT pg_catalog.pg_terminate_backend(pid, 1000) FROM pg_catalog.pg_locks
             WHERE (locktype, classid, objid, objsubid) = ('advisory', {class}, {hash}::oid, 2)
               AND database = (SELECT oid FROM pg_catalog.pg_database WHERE datname = current_database())
               AND pid <> pg_catalog.pg_backend_pid()"
        ));
        match ended {
            Err(error) if error.code() != Some(INSUFFICIENT_PRIVILEGE) => Err(error),
            _ => Ok(()),
        }
    }
}

pub struct LeaseSession {
    connection: Connection,
    address: Address,
    lock: AdvisoryLock,
    is_shared: bool,
}

impl LeaseSession {
    pub fn open(address: &Address, lock: AdvisoryLock, is_shared: bool) -> Result<Self> {
        let mut connection = Connection::open(address, Mode::Sql)?;
        connection.execute(&format!(
            "SELECT pg_catalog.set_config(name, '{}', false)
             FROM pg_catalog.pg_settings WHERE name = 'idle_session_timeout'",
            address.timeout.as_millis()
        ))?;
        Ok(Self { connection, address: address.clone(), lock, is_shared })
    }
}

impl LockSession for LeaseSession {
    fn lock(&mut self) -> Result<Lease> {
        self.lock.try_to_take(&mut self.connection, self.is_shared)
    }

    fn ping(&mut self) -> Result<()> {
        self.connection.execute("").map(drop)
    }

    fn reconnect(&self) -> Result<Self> {
        Self::open(&self.address, self.lock.clone(), self.is_shared)
    }
}
