//! Tells the server that we are alive, and how far the target has committed.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use afterimage_model::Result;
use jiff::Timestamp;

use super::lsn::Lsn;
use super::pgoutput::EPOCH_MICROS;
use crate::wire::Connection;

pub(super) const INTERVAL: Duration = Duration::from_millis(250);

pub(super) fn send(replication: &mut Connection, committed: Option<Lsn>) -> Result<()> {
    let lsn = committed.unwrap_or_default().0;
    let now = (Timestamp::now().as_microsecond() - EPOCH_MICROS).cast_unsigned();
    let fields = [lsn, lsn, lsn, now].map(u64::to_be_bytes);
    let wants_reply = [replication.is_reply_overdue().into()];
    replication.queue_copy_data(&[b"r", fields.as_flattened(), &wants_reply].concat())?;
    replication.send()
}

/// Keeps the stream open, unread, for as long as `work` takes.
pub(super) fn during<T>(replication: &mut Connection, work: impl FnOnce() -> T) -> T {
    thread::scope(|scope| {
        let (_working, done) = mpsc::channel();
        scope.spawn(move || send_until_closed(replication, &done));
        work()
    })
}

/// A lost connection is not reported here, as the next read of the stream will find it.
pub(super) fn send_until_closed(replication: &mut Connection, channel: &Receiver<()>) {
    while channel.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout)
        && send(replication, None).is_ok()
    {}
}
