//! One transaction, found by its id.

use afterimage_model::{Error, Result};

use super::{Recorded, Visitor};
use crate::read::{Actions, Files};
use crate::{Notification, Status, Trail};

impl Trail {
    /// An id that was committed hides any attempts to record it that a crash aborted.
    pub fn show(&self, id: &str, visit: &mut Visitor) -> Result<()> {
        let leaders = self.index.leaders(id)?;
        for leader in &leaders {
            if leader.start() < self.index.purged_number()? {
                tracing::warn!("a purge may have removed some tables' actions in this transaction");
            }
            let notifications = [vec![leader.clone()], self.index.siblings_after(leader)?].concat();
            self.visit_actions(&notifications, Status::Committed, visit)?;
        }
        if !leaders.is_empty() {
            return Ok(());
        }
        self.settle_unless_busy()?;
        let aborted = self.index.aborted("transaction_id = ?1 ORDER BY number", [id])?;
        let Some(last) = aborted.chunk_by(|a, b| a.number == b.number).next_back() else {
            return Err(Error::new(format!("the trail has no transaction {id:?}"))
                .fix("`afterimage trail list` shows those that it has, and --aborted the rest"));
        };
        self.visit_actions(last, Status::Aborted, visit)
    }

    fn visit_actions(
        &self,
        of: &[Notification],
        status: Status,
        visit: &mut Visitor,
    ) -> Result<()> {
        let mut files = Files::new(self);
        let Some(mut actions) = Actions::new(&mut files, of, status)? else { return Ok(()) };
        while let Some(action) = actions.next()? {
            visit(Recorded::new(&actions.stamp, status, action))?;
        }
        Ok(())
    }
}
