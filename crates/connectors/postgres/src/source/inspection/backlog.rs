//! Finds the oldest transaction that the target lacks.
//!
//! The distance to the end of the log does not say whether there is one, since most of a log may
//! be other tables'. So a temporary copy of the slot is read, which leaves the slot itself to
//! the pipeline.

use std::time::{Duration, Instant};

use afterimage_model::{Error, Result};
use jiff::Timestamp;

use crate::source::lsn::Lsn;
use crate::source::pgoutput::{self, Commit, Message};
use crate::source::state::TableStates;
use crate::wire::Connection;

/// The start of each kind of message in each transaction, which for a change ends with its
/// table, and how many messages that stands for. Logical messages are not asked for.
const OUTLINE: &str = "
    SELECT encode(CASE WHEN chr(get_byte(data, 0)) IN ('B', 'T') THEN data
                       ELSE substring(data FOR 5) END, 'hex'), count(*)
    FROM pg_logical_slot_get_binary_changes(
        $1, $2, $3, 'proto_version', '1', 'publication_names', $4
    ) WITH ORDINALITY AS message (lsn, xid, data, place)
    GROUP BY xid::text, 1 ORDER BY min(place)";

const FIRST_BATCH: u32 = 2;
const LARGEST_BATCH: u32 = 1 << 16;

const NO_FREE_SLOT: &str = "53400";
const CANCELLED: &str = "57014";
const NOT_PERMITTED: &str = "42501";

pub(super) struct Backlog<'a> {
    pub slot: &'a str,
    /// Its name, as SQL.
    pub publication: &'a str,
    pub position: Lsn,
    /// Without them, every published table counts.
    pub states: Option<&'a TableStates>,
    pub is_running: bool,
}

pub(super) enum BacklogSearch {
    /// Both times are the server's.
    Oldest {
        committed_at: Option<Timestamp>,
        now: Timestamp,
    },
    Unknown(&'static str),
}

impl Backlog<'_> {
    pub fn find_oldest(&self, sql: &mut Connection, timeout: Duration) -> Result<BacklogSearch> {
        const SLOTS_ARE_TAKEN: BacklogSearch =
            BacklogSearch::Unknown("no replication slot is free to look with");
        let rows = sql.execute(&format!(
            "SET statement_timeout = {};
             SELECT pg_current_wal_insert_lsn(), (extract(epoch FROM clock_timestamp()) * 1e6)::bigint,
                    current_setting('max_replication_slots')::int - count(*)
             FROM pg_replication_slots",
            timeout.as_millis()
        ))?;
        let row = rows.first().ok_or_else(|| Error::new("PostgreSQL did not count its slots"))?;
        let (end, now) =
            (row.get(0)?, Timestamp::from_microsecond(row.get(1)?).unwrap_or_default());
        // A running pipeline needs a spare one whenever it loads a table.
        if row.get::<i64>(2)? <= i64::from(self.is_running) {
            return Ok(SLOTS_ARE_TAKEN);
        }
        match self.read_copy(sql, end) {
            Ok(committed_at) => Ok(BacklogSearch::Oldest { committed_at, now }),
            Err(error) => match error.code() {
                Some(NO_FREE_SLOT) => Ok(SLOTS_ARE_TAKEN),
                Some(CANCELLED) => {
                    Ok(BacklogSearch::Unknown("reading the log took over timeout.seconds"))
                }
                Some(NOT_PERMITTED) => Ok(BacklogSearch::Unknown("this role lacks REPLICATION")),
                _ => Err(error.at("cannot look at the slot")),
            },
        }
    }

    /// After an error, the server drops the copy by itself.
    fn read_copy(&self, sql: &mut Connection, end: Lsn) -> Result<Option<Timestamp>> {
        let copy = format!("afterimage_status_{}", uuid::Uuid::new_v4().simple());
        wait_for_flush(sql, end)?;
        sql.query(
            "SELECT pg_replication_slot_advance(slot_name, $3)
             FROM pg_copy_logical_replication_slot($1, $2, true) WHERE lsn < $3",
            &[self.slot, &copy, &self.position.to_string()],
        )?;
        let oldest = self.first_change(sql, &copy, end)?;
        sql.query("SELECT pg_drop_replication_slot($1)", &[&copy])?;
        Ok(oldest)
    }

    fn first_change(
        &self,
        sql: &mut Connection,
        copy: &str,
        end: Lsn,
    ) -> Result<Option<Timestamp>> {
        let (mut batch, mut open) = (FIRST_BATCH, None);
        loop {
            let parameters = [copy, &end.to_string(), &batch.to_string(), self.publication];
            let mut taken = 0;
            for row in sql.query(OUTLINE, &parameters)? {
                taken += row.get::<u64>(1)?;
                let bytes = pgoutput::from_hex(row.text(0));
                if !matches!(bytes.first(), Some(b'B' | b'I' | b'U' | b'D' | b'T')) {
                    continue;
                }
                let tables = match pgoutput::parse(&bytes)? {
                    Message::Change { oid, .. } => vec![oid],
                    Message::Truncate(oids) => oids,
                    Message::Begin(commit) => {
                        open = Some(commit);
                        continue;
                    }
                    _ => continue,
                };
                if let Some(commit) = open.filter(|commit| self.is_needed(commit, &tables)) {
                    return Ok(Some(commit.at));
                }
            }
            if taken < batch.into() {
                return Ok(None);
            }
            batch = LARGEST_BATCH.min(batch * 32);
        }
    }

    /// A change from before its table's snapshot came with the load.
    fn is_needed(&self, commit: &Commit, tables: &[u32]) -> bool {
        self.states.is_none_or(|states| {
            states.values().any(|state| tables.contains(&state.oid) && state.needs(commit))
        })
    }
}

/// Only what is flushed can be read, and an asynchronous commit is flushed within three rounds of
/// the log's writer. What is still unflushed after those is no commit.
fn wait_for_flush(sql: &mut Connection, end: Lsn) -> Result<()> {
    const PENDING: &str = "SELECT 3 * setting::int FROM pg_settings
                           WHERE name = 'wal_writer_delay' AND pg_current_wal_flush_lsn() < $1";
    let started = Instant::now();
    while let Some(row) = sql.query(PENDING, &[&end.to_string()])?.first()
        && started.elapsed() < Duration::from_millis(row.get(0)?)
    {
        std::thread::sleep(Duration::from_millis(50));
    }
    Ok(())
}
