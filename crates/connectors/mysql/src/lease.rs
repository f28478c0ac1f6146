//! Leases, as named locks.
//!
//! MySQL has no shared named lock. So each sharer takes one of a number of seats and then sees that
//! nobody has the whole, and a writer of the whole takes that and then sees that no seat is taken.

use afterimage_engine::{Lease, LockSession};
use afterimage_model::Result;

use crate::address::Address;
use crate::connection::{Connection, lock_name};

pub const SEATS: u32 = 64;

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
    fn lock(&mut self) -> Result<bool> {
        let whole = vec![self.name.clone()];
        let seats = (0..SEATS).map(|seat| format!("{} seat {seat}", self.name)).collect();
        let (wanted, rivals) = if self.is_shared { (seats, whole) } else { (whole, seats) };
        for name in wanted {
            if self.connection.lock(&name, 0)? == Lease::Busy {
                continue;
            }
            let tests = rivals.iter().map(|rival| format!("IS_FREE_LOCK({})", lock_name(rival)));
            let sql = format!("SELECT {}", Vec::from_iter(tests).join(" AND "));
            let are_free = self.connection.row(&sql)?.text(0) == "1";
            return if are_free { Ok(true) } else { self.connection.unlock(&name).map(|()| false) };
        }
        Ok(false)
    }

    fn ping(&mut self) -> Result<()> {
        Ok(self.connection.run("DO 0").map(drop)?)
    }

    fn reconnect(&self) -> Result<Self> {
        Self::open(&self.address, self.name.clone(), self.is_shared)
    }
}
