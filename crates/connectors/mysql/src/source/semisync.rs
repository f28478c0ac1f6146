//! Keeps the stream from getting ahead of a semi-synchronous replica.
//!
//! A transaction is in our stream before a replica has confirmed it. If we passed it on at once, a
//! failover could take from the source a transaction that the target has. With the wait point
//! `AFTER_SYNC`, the server commits only after that confirmation, so we wait until it has committed.

use std::time::{Duration, Instant};

use afterimage_model::{Error, Result};

use super::position::{Position, order};
use super::snapshot::place_on_mariadb;
use crate::binlog::{Gtid, GtidSet};
use crate::connection::{Connection, Flavor};

const LONGEST_PAUSE: Duration = Duration::from_millis(20);

#[derive(Default)]
pub(super) struct Holdback {
    is_enabled: bool,
    /// What the server had committed when it was last asked, which usually includes many of the
    /// coming transactions. MariaDB gives a place in its log, and MySQL its GTIDs.
    committed_until: (u64, u64),
    committed_gtids: GtidSet,
}

impl Holdback {
    /// Reads the server's setting, which may change at any time.
    pub fn review(&mut self, sql: &mut Connection) -> Result<()> {
        self.is_enabled = wait_point(sql)?.is_some();
        Ok(())
    }

    /// Waits until the transaction that ends at `end` is safe from a failover.
    #[inline]
    pub fn await_replica(
        &mut self,
        end: &Position,
        gtid: Option<Gtid>,
        sql: &mut Connection,
    ) -> Result<()> {
        // With no GTIDs, no other server can be followed anyway.
        let Some(gtid) = gtid.filter(|_| self.is_enabled && end.gtids.is_some()) else {
            return Ok(());
        };
        let began = Instant::now();
        let mut pause = Duration::ZERO;
        while self.committed_until < end.order() && !self.committed_gtids.contains(gtid) {
            if began.elapsed() > sql.address.timeout {
                return Err(Error::transient(
                    "the source's semi-synchronous replica has not confirmed a commit",
                ));
            }
            std::thread::sleep(pause);
            self.ask(sql)?;
            pause = LONGEST_PAUSE.min(began.elapsed());
        }
        Ok(())
    }

    fn ask(&mut self, sql: &mut Connection) -> Result<()> {
        match sql.flavor {
            Flavor::MariaDb => {
                let (file, offset) = place_on_mariadb(sql, "DO 0")?;
                self.committed_until = order(&file, offset);
            }
            Flavor::MySql => {
                match GtidSet::parse(sql.row("SELECT @@global.gtid_executed")?.text(0)) {
                    Some(gtids) => self.committed_gtids = gtids,
                    // They have tags, so the stream is about to go by files and offsets.
                    None => self.committed_until = (u64::MAX, 0),
                }
            }
        }
        Ok(())
    }
}

/// The name and value of the wait point's variable, if commits wait for a replica.
pub(super) fn wait_point(sql: &mut Connection) -> Result<Option<(String, String)>> {
    let variables = sql.rows("SHOW GLOBAL VARIABLES LIKE 'rpl_semi_sync_%'")?;
    let find = |name: String| variables.iter().find(|row| row.text(0) == name);
    Ok(["master", "source"].into_iter().find_map(|role| {
        find(format!("rpl_semi_sync_{role}_enabled")).filter(|row| row.text(1) == "ON")?;
        let row = find(format!("rpl_semi_sync_{role}_wait_point"))?;
        Some((row.text(0).to_owned(), row.text(1).to_owned()))
    }))
}
