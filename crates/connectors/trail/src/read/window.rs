//! Turns `--from` and `--until` into positions.
//!
//! A position is a notification's number: every transaction that starts at or before it is behind.

use afterimage_engine::Bound;
use afterimage_model::{Error, Result};
use jiff::Timestamp;

use crate::{Notification, Trail};

impl Trail {
    pub(crate) fn position_from(&self, bound: &Bound) -> Result<u64> {
        match bound {
            Bound::Earliest => Ok(0),
            Bound::Latest => Ok(self.index.counters()?.last_number),
            Bound::Time(time) => self.index.position_before(*time),
            Bound::Offset(id) => Ok(self.find(&id.to_string())?.0.start()),
            Bound::Transaction(id) => Ok(self.find(id)?.0.start()),
        }
    }

    /// Where to stop, as things stand. A time may not have come yet: see [`is_ahead`].
    pub(crate) fn position_until(&self, bound: &Bound) -> Result<u64> {
        let last = match bound {
            Bound::Earliest | Bound::Latest => return self.position_from(bound),
            Bound::Time(time) => return self.index.position_after(*time),
            Bound::Offset(id) => self.find(&id.to_string())?.1,
            Bound::Transaction(id) => self.find(id)?.1,
        };
        Ok(self.index.siblings_after(&last)?.pop().unwrap_or(last).number)
    }

    /// The first and last transactions with this id.
    fn find(&self, id: &str) -> Result<(Notification, Notification)> {
        let leaders = self.index.leaders(id)?;
        leaders.first().cloned().zip(leaders.last().cloned()).ok_or_else(|| {
            Error::new(format!("the trail has no committed transaction {id:?}"))
                .fix("`afterimage trail list` shows those that it has")
        })
    }
}

pub(super) fn is_ahead(bound: &Bound) -> bool {
    matches!(bound, Bound::Time(time) if *time > Timestamp::now())
}
