//! The lock that keeps a second copy of a pipeline waiting.
//!
//! A lease only decides whose turn it is. What keeps a copy that has lost its turn from writing is
//! the target's epoch, so it is safe for a lease to expire while its holder is merely paused.

use std::time::Duration;

use afterimage_model::Result;

use crate::Ticker;

/// The outcome of trying to take a lease.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lease {
    Held,
    Busy,
    /// This endpoint has no such lock.
    Unavailable,
}

impl Lease {
    pub fn held_if(is_held: bool) -> Self {
        if is_held { Self::Held } else { Self::Busy }
    }
}

/// A lease that is held until this is dropped.
pub type HeldLease = Box<dyn Send>;

/// A connection that exists only to hold one lock. Its server closes it when it falls silent.
pub trait LockSession: Send + Sized + 'static {
    /// Tries to take the lock, without waiting.
    fn lock(&mut self) -> Result<Lease>;

    fn ping(&mut self) -> Result<()>;

    fn reconnect(&self) -> Result<Self>;
}

/// Holds a server's lock for as long as this process runs, and not while it is paused.
pub enum LeaseKeeper<S> {
    Idle,
    Trying(S),
    Holding(Ticker),
}

impl<S: LockSession> LeaseKeeper<S> {
    /// Tries to take the lock, and once it has it, pings the server from another thread. The
    /// server must allow the session that `connect` opens to be idle for `timeout`.
    pub fn lease(
        &mut self,
        timeout: Duration,
        connect: impl FnOnce() -> Result<S>,
    ) -> Result<Lease> {
        let mut session = match std::mem::replace(self, Self::Idle) {
            Self::Idle => connect()?,
            Self::Trying(session) => session,
            holding @ Self::Holding(_) => {
                *self = holding;
                return Ok(Lease::Held);
            }
        };
        let mut lease = session.lock()?;
        *self = if lease == Lease::Held {
            Self::Holding(Ticker::start(timeout / 5, move || {
                lease = renew(&mut session, lease).unwrap_or(Lease::Busy);
            }))
        } else {
            Self::Trying(session)
        };
        Ok(lease)
    }

    /// As [`Source::detach_lease`](crate::Source::detach_lease).
    pub fn detach(&mut self) -> Option<HeldLease> {
        match std::mem::replace(self, Self::Idle) {
            Self::Holding(renewal) => Some(Box::new(renewal)),
            Self::Idle | Self::Trying(_) => None,
        }
    }
}

/// Keeps the session alive. If the lock was lost and nobody has taken it since, takes it again.
fn renew(session: &mut impl LockSession, last: Lease) -> Result<Lease> {
    if session.ping().is_err() {
        *session = session.reconnect()?;
    } else if last == Lease::Held {
        return Ok(last);
    }
    session.lock()
}
