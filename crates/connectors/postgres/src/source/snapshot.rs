//! An open snapshot, and the workers that share it.

use std::thread;

use afterimage_capture::Worker;
use afterimage_model::{Error, Result};

use super::state::PostgresTable;
use super::visibility::Visibility;
use super::{PostgresSource, open_tagged};
use crate::wire::{Connection, Mode, literal};

const BEGIN: &str = "BEGIN READ ONLY ISOLATION LEVEL REPEATABLE READ";
/// One worker can wait behind an `ALTER` that waits for another, which waits for us to take its
/// rows. The server cannot see that as a deadlock.
const WORKER_LOCK_TIMEOUT: &str = "SET LOCAL lock_timeout = '30s'";

pub(super) struct SnapshotSession {
    pub connection: Connection,
    /// Only an ordinary snapshot needs it, and only in the session that took it.
    pub visibility: Option<Visibility>,
    /// How many of the coming reads have been asked for already.
    pub reads_queued: usize,
}

impl SnapshotSession {
    pub fn begin(mut connection: Connection) -> Result<Self> {
        connection.execute(BEGIN)?;
        let visibility = Some(Visibility::of(&mut connection)?);
        Ok(Self { connection, visibility, reads_queued: 0 })
    }

    pub fn of_slot(replication: Connection) -> Self {
        Self { connection: replication, visibility: None, reads_queued: 0 }
    }

    /// Stands for the snapshot of a slot that someone else made. No table may be loaded from it.
    pub fn unread(mut replication: Connection) -> Result<Self> {
        replication.execute(BEGIN).map(|_| Self::of_slot(replication))
    }

    /// As many workers as the server lets us connect, up to `count`.
    pub fn share(
        &mut self,
        source: &PostgresSource,
        count: usize,
    ) -> Result<Vec<Worker<PostgresTable>>> {
        let exported = self.connection.execute("SELECT pg_export_snapshot()")?;
        let exported =
            exported.first().ok_or_else(|| Error::new("PostgreSQL shared no snapshot"))?;
        let adopt = format!(
            "{BEGIN}; SET TRANSACTION SNAPSHOT {}; {WORKER_LOCK_TIMEOUT}",
            literal(exported.text(0))
        );
        let (address, name) = (&source.address, &source.name);
        let connect = || -> Result<Worker<PostgresTable>> {
            let mut connection = open_tagged(address, name, Mode::Sql)?;
            connection.execute(&adopt)?;
            Ok(Box::new(Self { connection, visibility: None, reads_queued: 0 }))
        };
        let (mut workers, mut refusal) = (Vec::new(), None);
        thread::scope(|scope| {
            for connecting in Vec::from_iter((0..count).map(|_| scope.spawn(connect))) {
                match connecting.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)) {
                    Ok(worker) => workers.push(worker),
                    Err(error) => refusal = Some(error),
                }
            }
        });
        if let Some(error) = refusal {
            let opened = workers.len().max(1);
            tracing::warn!("loading with {opened} of {count} workers: {}", error.message());
        }
        Ok(workers)
    }

    pub fn end(mut self) -> Result<Connection> {
        self.connection.execute("COMMIT")?;
        Ok(self.connection)
    }
}
