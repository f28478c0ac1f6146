//! A PostgreSQL primary and its physical standby, which change places at a failover.

use super::endpoint::HOST;
use super::{Database, PostgresServer};
use crate::{or_panic, wait_until};

/// The standby's slot and application name.
const STANDBY: &str = "standby";
const DATABASE: &str = "bank";

pub struct ReplicatedPostgres {
    pub primary: PostgresServer,
    /// It is stopped until [`ReplicatedPostgres::rebuild_standby`].
    pub standby: PostgresServer,
    url: String,
}

impl ReplicatedPostgres {
    #[track_caller]
    pub fn of(primary: PostgresServer) -> Self {
        let standby = or_panic(PostgresServer::stopped_like(&primary));
        primary.reach("postgres").execute(&format!("CREATE DATABASE {DATABASE}"));
        let hosts = format!("@{HOST}:{},", standby.port());
        let url = primary.reach(DATABASE).url().replace('@', &hosts);
        Self { primary, standby, url }
    }

    /// It lists both servers, with the first standby first.
    pub fn url(&self) -> String {
        self.url.clone()
    }

    /// The database, on the server that is the primary now.
    pub fn database(&self) -> Database {
        self.primary.reach(DATABASE)
    }

    /// Makes the stopped server a standby, from a new base backup.
    #[track_caller]
    pub fn rebuild_standby(&mut self) {
        or_panic(self.standby.cluster.become_standby_of(&self.primary.cluster, STANDBY));
        self.standby.start_again();
        self.await_standby("state = 'streaming'");
    }

    #[track_caller]
    pub fn make_synchronous(&self) {
        self.primary.set("synchronous_standby_names", STANDBY);
        self.await_standby("sync_state = 'sync'");
        self.await_replay();
    }

    /// Has the primary hold its failover slots back until the standby has the log.
    #[track_caller]
    pub fn hold_slots_back(&self) {
        self.primary.set("synchronized_standby_slots", STANDBY);
        self.await_replay();
    }

    /// Waits until the standby has replayed all that the primary has flushed so far.
    #[track_caller]
    pub fn await_replay(&self) {
        let end = self.database().value("SELECT pg_current_wal_flush_lsn()");
        self.await_standby(&format!("replay_lsn >= '{end}'"));
    }

    /// Waits until the standby has a lasting copy of a logical slot. It keeps one only once the
    /// slot's reader has passed the point where the standby began.
    #[track_caller]
    pub fn await_slot_copy(&self) {
        let (primary, standby) = (self.database(), self.standby.reach(DATABASE));
        wait_until("the standby has copied the slot", || {
            primary.execute("SELECT pg_log_standby_snapshot()");
            primary.execute("SELECT pg_logical_emit_message(true, 'afterimage.marker', '')");
            let copied = "SELECT FROM pg_replication_slots
                          WHERE synced AND NOT temporary AND invalidation_reason IS NULL";
            !standby.rows(copied).is_empty()
        });
    }

    /// Promotes the standby. The primary must have been stopped, and becomes the stopped standby.
    #[track_caller]
    pub fn promote(&mut self) {
        assert_eq!(self.standby.reach("postgres").value("SELECT pg_promote()"), "t");
        std::mem::swap(&mut self.primary, &mut self.standby);
    }

    #[track_caller]
    fn await_standby(&self, test: &str) {
        let (primary, sql) = (
            self.primary.reach("postgres"),
            format!(
                "SELECT FROM pg_stat_replication WHERE application_name = '{STANDBY}' AND {test}"
            ),
        );
        wait_until(&format!("the standby has {test}"), || !primary.rows(&sql).is_empty());
    }
}
