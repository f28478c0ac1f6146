//! Leases, as named locks.
//!
//! MySQL has no shared named lock, so it is built from exclusive ones. A process that shares the
//! pipeline takes any one of 64 numbered locks, and then checks that the pipeline's own lock is
//! free. A process that runs alone takes the pipeline's lock, and then checks that all the others
//! are free.

use afterimage_engine::{Lease, LockSession};
use afterimage_model::Result;

use crate::address::Address;
use crate::connection::Connection;

const MOST_SHARERS: u32 = 64;

/// The names of the numbered locks that stand for a shared hold on the lease `name`.
pub fn shared_locks(name: &str) -> Vec<String> {
    (0..MOST_SHARERS).map(|number| format!("{name} seat {number}")).collect()
}

pub struct LeaseSession {
    connection: Connection,
    address: Address,
    name: String,
    is_shared: bool,
}

impl LeaseSession {
    pub fn open(address: &Address, name: String, is_shared: bool) -> Result<Self> {
        let mut connection = Connection::open_with_timeout(address, Some(address.timeout))?;
        connection.expire_when_idle(Some(address.timeout))?;
        Ok(Self { connection, address: address.clone(), name, is_shared })
    }
}

impl LockSession for LeaseSession {
    fn lock(&mut self) -> Result<Lease> {
        let (exclusive, shared) = (vec![self.name.clone()], shared_locks(&self.name));
        let (wanted, conflicting) =
            if self.is_shared { (shared, exclusive) } else { (exclusive, shared) };
        for name in wanted {
            if self.connection.lock(&name, 0)? == Lease::Busy {
                continue;
            }
            if self.connection.are_all_free(&conflicting)? {
                return Ok(Lease::Held);
            }
            self.connection.unlock(&name)?;
            break;
        }
        Ok(Lease::Busy)
    }

    fn ping(&mut self) -> Result<()> {
        self.connection.run("DO 0").map(drop)
    }

    fn reconnect(&self) -> Result<Self> {
        Self::open(&self.address, self.name.clone(), self.is_shared)
    }
}
