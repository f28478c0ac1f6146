//! What the open transaction has sent, so that it can be sent again after a rollback.

use afterimage_model::{Error, Result};

use super::errors::explain;
use crate::connection::Connection;
use crate::spool::Spool;

/// Each script is kept with the number of rows that it matched.
#[derive(Default)]
pub(super) struct Journal(Spool);

impl Journal {
    pub fn record(&mut self, sql: &str, counts: &[u64]) -> Result<()> {
        self.0.push(&counts.iter().sum::<u64>(), sql.as_bytes())
    }

    /// To [truncate](Self::truncate) to.
    pub fn length(&self) -> u64 {
        self.0.bytes()
    }

    pub fn truncate(&mut self, length: u64) {
        self.0.truncate(length);
    }

    /// Begins a transaction, and brings it to where the last one was.
    pub fn replay(&mut self, connection: &mut Connection) -> Result<()> {
        connection.run("BEGIN")?;
        self.0.read(|matched: u64, sql| {
            let counts = connection.run(&String::from_utf8_lossy(sql)).map_err(explain)?;
            if counts.iter().sum::<u64>() != matched {
                return Err(Error::transient(
                    "the target's rows changed while a table was altered",
                ));
            }
            Ok(())
        })
    }
}
