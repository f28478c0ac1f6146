//! What `afterimage trail` does.

mod check;
mod history;

mod purge;
mod query;

use afterimage_model::Result;

pub use check::Checked;
pub use purge::Purged;
pub use query::Filter;

use crate::format::TransactionStamp;
use crate::{Action, Status};

/// An action, with the details of its transaction.
pub struct Recorded<'a> {
    pub transaction_id: &'a str,
    pub status: Status,
    pub commit_time: String,
    pub user: &'a str,
    pub session: &'a str,
    pub bulk: bool,
    pub action: Action,
}

type Visitor<'a> = dyn FnMut(Recorded) -> Result<()> + 'a;

impl<'a> Recorded<'a> {
    fn new(stamp: &'a TransactionStamp, status: Status, action: Action) -> Self {
        Self {
            transaction_id: &stamp.id,
            status,
            commit_time: stamp.commit_time(),
            user: stamp.user(),
            session: stamp.session(),
            bulk: stamp.is_bulk(),
            action,
        }
    }
}
