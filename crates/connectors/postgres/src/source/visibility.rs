//! Which transactions an ordinary snapshot shows.
//!
//! A commit is in the log a moment before others can see it, and with a synchronous standby that
//! can be long. So before a snapshot is joined to the stream, we check that it will show all that
//! the stream has passed. Unlike a new slot, that waits for no transaction on any other table.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use afterimage_model::{Error, Result};
use serde::{Deserialize, Serialize};

use super::catalog_snapshot::Xid;
use super::state::PostgresTable;
use crate::wire::Connection;

const MOST_STREAMED: usize = 10_000;
const ATTEMPTS: u32 = 5;
const PAUSE: Duration = Duration::from_millis(10);
const PATIENCE: Duration = Duration::from_secs(3);

/// What `pg_current_snapshot()` returns.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Visibility {
    /// No transaction from this one on had ended.
    next: Xid,
    open: Vec<Xid>,
}

impl Visibility {
    pub fn of(sql: &mut Connection) -> Result<Self> {
        let rows = sql.execute(
            "SELECT pg_snapshot_xmax(pg_current_snapshot())::xid
             UNION ALL SELECT pg_snapshot_xip(pg_current_snapshot())::xid",
        )?;
        let (next, open) =
            rows.split_first().ok_or_else(|| Error::new("PostgreSQL took no snapshot"))?;
        let open = open.iter().map(|row| row.get(0)).collect::<Result<_>>()?;
        Ok(Self { next: next.get(0)?, open })
    }

    /// Whether it shows a transaction that has committed.
    pub fn shows(&self, xid: Xid) -> bool {
        xid.wrapping_sub(self.next).cast_signed() < 0 && !self.open.contains(&xid)
    }
}

/// Waits until a transaction that is in the log can be seen, with what it did to the catalog.
pub(super) fn await_commit(sql: &mut Connection, xid: Xid) -> Result<()> {
    let began = Instant::now();
    while !Visibility::of(sql)?.shows(xid) {
        if began.elapsed() > PATIENCE {
            return Err(Error::transient("the catalog does not yet show an alteration in the log"));
        }
        std::thread::sleep(PAUSE);
    }
    Ok(())
}

/// The transactions that a snapshot must show, and perhaps does not yet.
#[derive(Default)]
pub(super) struct Unsettled {
    /// Those that the stream has passed during a load.
    streamed: Vec<Xid>,
    /// By table, those that were writing to it when it was first asked about. They may have been
    /// passed earlier, or have written before the table was published, which the log leaves out.
    writers: HashMap<u32, HashSet<String>>,
    waiting_since: Option<Instant>,
    has_said_so: bool,
}

impl Unsettled {
    pub fn add(&mut self, xid: Xid, sql: &mut Connection) -> Result<()> {
        self.streamed.push(xid);
        if self.streamed.len().is_multiple_of(MOST_STREAMED) {
            self.forget_visible(sql)?;
        }
        Ok(())
    }

    /// For loads that begin. The stream has noted no transaction since the last one ended.
    pub fn ask_again(&mut self) {
        self.writers.clear();
    }

    /// Whether any snapshot from now on is fit for these tables, until the stream is read again.
    pub fn is_clear(&mut self, tables: &[&PostgresTable], sql: &mut Connection) -> Result<bool> {
        let mut written = None;
        for _ in 0..ATTEMPTS {
            self.forget_visible(sql)?;
            written = self.first_written(tables, sql)?;
            if self.streamed.is_empty() && written.is_none() {
                (self.waiting_since, self.has_said_so) = (None, false);
                return Ok(true);
            }
            std::thread::sleep(PAUSE);
        }
        if let Some(PostgresTable { schema, table, .. }) = written
            && self.waiting_since.get_or_insert_with(Instant::now).elapsed() > PATIENCE
            && !std::mem::replace(&mut self.has_said_so, true)
        {
            tracing::info!(
                "the load of {schema}.{table} waits for a transaction that writes to it"
            );
        }
        Ok(false)
    }

    fn forget_visible(&mut self, sql: &mut Connection) -> Result<()> {
        if !self.streamed.is_empty() {
            let now = Visibility::of(sql)?;
            self.streamed.retain(|xid| !now.shows(*xid));
        }
        Ok(())
    }

    /// A table that one of its earlier writers is still writing to. A writer holds its lock until
    /// others can see its commit.
    fn first_written<'a>(
        &mut self,
        tables: &[&'a PostgresTable],
        sql: &mut Connection,
    ) -> Result<Option<&'a PostgresTable>> {
        let is_settled =
            |table: &&PostgresTable| self.writers.get(&table.oid).is_some_and(HashSet::is_empty);
        let tables = Vec::from_iter(tables.iter().copied().filter(|table| !is_settled(table)));
        if tables.is_empty() {
            return Ok(None);
        }
        let mut holders = HashMap::<u32, Vec<String>>::new();
        for row in sql.execute(
            "SELECT relation, CASE WHEN pid IS NULL THEN 'prepared' ELSE virtualtransaction END
             FROM pg_locks JOIN pg_database d ON d.oid = database AND datname = current_database()
             WHERE locktype = 'relation' AND granted
               AND mode IN ('RowExclusiveLock', 'AccessExclusiveLock')",
        )? {
            holders.entry(row.get(0)?).or_default().push(row.text(1).to_owned());
        }
        let mut written = None;
        for table in tables {
            let parts = table.seen.parts.keys().filter_map(|part| holders.get(part));
            let mut now: HashSet<_> = parts.flatten().cloned().collect();
            if let Some(earlier) = self.writers.get(&table.oid) {
                // A transaction that is prepared loses its name.
                now.retain(|writer| earlier.contains(writer) || writer == "prepared");
            }
            written = written.or((!now.is_empty()).then_some(table));
            self.writers.insert(table.oid, now);
        }
        Ok(written)
    }
}
