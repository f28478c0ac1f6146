//! The lock that keeps a second copy of a pipeline waiting.
//!
//! A lease only decides whose turn it is. What keeps a copy that has lost its turn from writing is
//! the target's epoch, so it is safe for a lease to expire while its holder is merely paused.

use std::time::Duration;

use afterimage_model::Result;

use crate::Ticker;

/// The outcome of trying for one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lease {
    Held,
    Busy,
    /// This endpoint has no such lock.
    Unavailable,
}

/// A connection that serves for one lock, and that its server closes when it falls silent.
pub trait LockSession: Send + Sized + 'static {
    /// Tries without waiting.
    fn lock(&mut self) -> Result<bool>;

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
    /// The server must wait for `timeout` before it closes what `connect` opens.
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
        if !session.lock()? {
            *self = Self::Trying(session);
            return Ok(Lease::Busy);
        }
        let mut is_held = true;
        *self = Self::Holding(Ticker::start(timeout / 5, move || {
            is_held = renew(&mut session, is_held).unwrap_or(false);
        }));
        Ok(Lease::Held)
    }
}

/// A lock that was lost, and that nobody has taken since, is taken again.
fn renew(session: &mut impl LockSession, is_held: bool) -> Result<bool> {
    if session.ping().is_err() {
        *session = session.reconnect()?;
    } else if is_held {
        return Ok(true);
    }
    session.lock()
}
