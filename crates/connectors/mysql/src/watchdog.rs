//! Tells a connection that has silently stalled from a statement that takes long.
//!
//! The client library cannot go on with a read that has timed out. So a thread watches each wait,
//! asks the server on a new connection whether our session is at work, and if not shuts the socket.

use std::os::fd::AsRawFd;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use afterimage_engine::Ticker;
use mysql::Conn;
use nix::sys::socket::{Shutdown, shutdown};

use crate::address::Address;
use crate::connection::Connection;

const TICKS_IN_A_TIMEOUT: u32 = 4;
/// How long to wait after the server calls the session idle, since the statement may have ended
/// just before we asked.
const GRACE: Duration = Duration::from_millis(200);

pub struct Watchdog {
    waits: Arc<Waits>,
    _ticker: Ticker,
}

/// A counter that rises as each wait begins and ends. It is odd during a wait, which is the only
/// time that the socket is certain to be open.
#[derive(Default)]
struct Waits(Mutex<u64>);

impl Waits {
    fn lock(&self) -> MutexGuard<'_, u64> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Watchdog {
    pub fn start(address: &Address, client: &Conn) -> Self {
        let (socket, session) = (client.as_raw_fd(), client.connection_id());
        let (address, waits) = (address.clone(), Arc::new(Waits::default()));
        let (watched, mut last_seen, mut ticks) = (waits.clone(), 0, 0);
        let _ticker = Ticker::start(address.timeout / TICKS_IN_A_TIMEOUT, move || {
            let wait = *watched.lock();
            let is_same = std::mem::replace(&mut last_seen, wait) == wait;
            ticks = if is_same && wait % 2 == 1 { ticks + 1 } else { 0 };
            if ticks > 0 && ticks % TICKS_IN_A_TIMEOUT == 0 && !is_session_busy(&address, session) {
                std::thread::sleep(GRACE);
                let now = watched.lock();
                if *now == wait {
                    // The waiting thread reports what comes of it.
                    let _ = shutdown(socket, Shutdown::Both);
                }
            }
        });
        Self { waits, _ticker }
    }

    #[inline]
    pub fn during<T>(&self, wait: impl FnOnce() -> T) -> T {
        *self.waits.lock() += 1;
        let outcome = wait();
        *self.waits.lock() += 1;
        outcome
    }
}

fn is_session_busy(address: &Address, session: u32) -> bool {
    let question = format!(
        "SELECT 1 FROM information_schema.processlist WHERE id = {session} AND command <> 'Sleep'
         AND IFNULL(state, '') NOT REGEXP ' (to|from) (net|client)$'"
    );
    match Connection::open_with_timeout(address, Some(address.timeout)) {
        Ok(mut connection) => connection.rows(&question).is_ok_and(|rows| !rows.is_empty()),
        // A server or an account that has too many connections cannot be asked, so we keep waiting.
        Err(error) => matches!(error.code(), Some("1040" | "1203" | "1226")),
    }
}
