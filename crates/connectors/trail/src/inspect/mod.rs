//! What `afterimage trail` does.

mod browse;
mod check;
mod history;
mod list;
mod purge;
mod show;

use afterimage_model::Result;

pub use check::Checked;
pub use list::Filter;
pub use purge::Purged;

use crate::format::Stamp;
use crate::{Action, Status};

/// An action, with its transaction's particulars.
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
    fn new(stamp: &'a Stamp, status: Status, action: Action) -> Self {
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
