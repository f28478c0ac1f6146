//! What a server's synchronous standbys mean for us.
//!
//! Our stream looks to the server like a standby's, so `synchronous_standby_names = '*'` would count
//! it as one. And a commit is in our stream before a real synchronous standby has it. If we passed
//! it on at once, a failover could take from the source a transaction that the target has. Others
//! cannot see a commit until the standby has confirmed it, so we wait until we can see it.

use std::time::{Duration, Instant};

use afterimage_engine::Outlet;
use afterimage_model::{Error, Result};

use super::catalog_snapshot::Xid;
use super::visibility::Visibility;
use crate::wire::Connection;

const LONGEST_PAUSE: Duration = Duration::from_millis(20);

#[derive(Default)]
pub(super) struct Holdback {
    has_standbys: bool,
    /// The latest snapshot, which usually shows many of the coming transactions.
    visible: Option<Visibility>,
}

impl Holdback {
    /// Reads the server's setting, which may change at any time, and refuses one that counts us in
    /// unasked.
    pub fn review(&mut self, sql: &mut Connection) -> Result<()> {
        let rows = sql.execute(
            "SELECT current_setting('synchronous_standby_names'), current_setting('application_name')",
        )?;
        let Some(row) = rows.first() else { return Ok(()) };
        let (setting, ours) = (row.text(0), row.text(1));
        let names = || setting.split([',', '(', ')']).map(|name| name.trim().trim_matches('"'));
        let is_named = names().any(|name| name.eq_ignore_ascii_case(ours));
        // A server that waits for us shows no commit until we have passed it on.
        self.has_standbys = !setting.trim().is_empty() && !is_named;
        if is_named || names().all(|name| name != "*") {
            return Ok(());
        }
        Err(Error::new(format!(
            "synchronous_standby_names is '{setting}', so the pipeline would count as a synchronous \
             standby: commits in every database could wait for it, and not for a real standby"
        ))
        .fix(format!(
            "list your standbys by their application_name in place of the *, and reload the \
             server's configuration; add {ours} only if commits are to wait for the pipeline"
        )))
    }

    /// Waits until a transaction that has come in the stream is safe from a failover.
    #[inline]
    pub fn await_standby(
        &mut self,
        xid: Xid,
        sql: &mut Connection,
        outlet: &mut Outlet,
    ) -> Result<()> {
        if !self.has_standbys || self.visible.as_ref().is_some_and(|it| it.shows(xid)) {
            return Ok(());
        }
        let began = Instant::now();
        while !self.visible.insert(Visibility::of(sql)?).shows(xid) {
            if began.elapsed() > sql.address().timeout {
                return Err(Error::transient(
                    "the source's synchronous standby has not confirmed a commit",
                ));
            }
            outlet.idle();
            std::thread::sleep(LONGEST_PAUSE.min(began.elapsed()));
        }
        Ok(())
    }
}
