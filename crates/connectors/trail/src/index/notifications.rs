//! Notifications, and how to find one without reading the rest.
//!
//! A *position* is a notification's number. Every transaction whose first notification is at or
//! before it has been read.

use afterimage_engine::Bound;
use afterimage_model::{Error, Result, TableName};

use rusqlite::{Params, Row};

use super::Index;
use crate::error::RESTORE;
use crate::format::Segment;

pub(crate) const PAGE_ROWS: usize = 4096;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Notification {
    /// It rises by one in commit order.
    pub number: u64,
    pub transaction_id: String,
    pub table: TableName,
    pub table_number: u64,
    pub session: String,
    pub user: String,
    pub commit_time: String,
    pub file: u64,
    pub offset: u64,
}

impl Notification {
    /// What the notification that leads to `segment` must say.
    pub(crate) fn of(segment: &Segment) -> Self {
        Self {
            number: segment.notification,
            transaction_id: segment.stamp.id.clone(),
            table: segment.table.name.clone(),
            table_number: segment.table_number,
            session: segment.stamp.session().to_owned(),
            user: segment.stamp.user().to_owned(),
            commit_time: segment.stamp.commit_time(),
            file: segment.file,
            offset: segment.offset,
        }
    }

    /// The number of the last notification before its transaction.
    pub(crate) fn start(&self) -> u64 {
        self.number.saturating_sub(self.table_number)
    }

    pub(crate) fn is_sibling_of(&self, other: &Self) -> bool {
        self.start() == other.start()
    }

    fn read(row: &Row) -> rusqlite::Result<Self> {
        let (
            number,
            transaction_id,
            schema,
            table,
            table_number,
            session,
            user,
            time,
            file,
            offset,
        ) = row.try_into()?;
        Ok(Self {
            number,
            transaction_id,
            table: TableName { schema, table },
            table_number,
            session,
            user,
            commit_time: time,
            file,
            offset,
        })
    }
}

impl Index {
    /// `rest` is the query's text after `WHERE`.
    pub fn notifications(&self, rest: &str, parameters: impl Params) -> Result<Vec<Notification>> {
        let sql = format!("SELECT * FROM transaction_notifications WHERE {rest}");
        self.rows(&sql, parameters, Notification::read)
    }

    pub fn aborted(&self, rest: &str, parameters: impl Params) -> Result<Vec<Notification>> {
        let sql = format!("SELECT * FROM afterimage_trail_aborted WHERE {rest}");
        self.rows(&sql, parameters, Notification::read)
    }

    pub fn notification(&self, number: u64) -> Result<Option<Notification>> {
        Ok(self.notifications("number = ?1", [number])?.pop())
    }

    /// A page of whole transactions after `position`. A hole that no purge explains is a gap.
    /// The caller holds a snapshot.
    pub fn page_after(&self, position: u64) -> Result<Vec<Notification>> {
        let rest = "number > ?1 ORDER BY number LIMIT ?2";
        let mut page = self.notifications(rest, (position, PAGE_ROWS))?;
        if let Some(last) = page.get(PAGE_ROWS - 1) {
            page.extend(self.siblings_after(last)?);
        }
        // A hole just after the page would mean that its last transaction is not whole.
        let sql = "SELECT min(number) FROM transaction_notifications WHERE number > ?1";
        let beyond = self.value(sql, [page.last().map_or(position, |last| last.number)])?;
        let beyond = beyond.unwrap_or(self.counters()?.last_number + 1);
        let mut previous = position.max(self.purged_number()?);
        for number in page.iter().map(|notification| notification.number).chain([beyond]) {
            if number > previous + 1 {
                return Err(Error::gap(format!(
                    "there is a gap: notification {} is missing from transaction_notifications",
                    previous + 1
                ))
                .fix(RESTORE));
            }
            previous = previous.max(number);
        }
        Ok(page)
    }

    /// The later notifications of the same transaction.
    pub fn siblings_after(&self, notification: &Notification) -> Result<Vec<Notification>> {
        let rest = "number > ?1 AND number < coalesce(
                        (SELECT number FROM transaction_notifications
                         WHERE number > ?1 AND number - table_number != ?2 ORDER BY number LIMIT 1),
                        9223372036854775807)
                    ORDER BY number";
        self.notifications(rest, (notification.number, notification.start()))
    }

    /// The first remaining notification of each transaction with this id. A feed may repeat an id.
    pub fn first_notifications(&self, id: &str) -> Result<Vec<Notification>> {
        let rest = "transaction_id = ?1 AND table_number = 1 ORDER BY number";
        let mut found = self.notifications(rest, [id])?;
        let purged = self.purged_number()?;
        if found.is_empty() && purged > 0 {
            let rest = "transaction_id = ?1 AND number <= ?2 + (SELECT count(*) FROM afterimage_trail_tables)
                        ORDER BY number";
            found = self.notifications(rest, (id, purged))?;
            found.dedup_by(|a, b| a.is_sibling_of(b));
        }
        Ok(found)
    }

    /// The position at which `--from` starts.
    pub fn position_from(&self, bound: &Bound) -> Result<u64> {
        match bound {
            Bound::Earliest => Ok(0),
            Bound::Latest => Ok(self.counters()?.last_number),
            Bound::Time(time) => self.position_before(time.as_microsecond()),
            Bound::Offset(id) => Ok(self.find(&id.to_string())?.0.start()),
            Bound::Transaction(id) => Ok(self.find(id)?.0.start()),
        }
    }

    /// Where to stop, as things stand. The caller allows for a time that has not come yet.
    pub fn position_until(&self, bound: &Bound) -> Result<u64> {
        let last = match bound {
            Bound::Earliest | Bound::Latest => return self.position_from(bound),
            Bound::Time(time) => return self.position_before(time.as_microsecond() + 1),
            Bound::Offset(id) => self.find(&id.to_string())?.1,
            Bound::Transaction(id) => self.find(id)?.1,
        };
        Ok(self.siblings_after(&last)?.pop().unwrap_or(last).number)
    }

    /// The first and last transactions with this id.
    fn find(&self, id: &str) -> Result<(Notification, Notification)> {
        let first_notifications = self.first_notifications(id)?;
        first_notifications.first().cloned().zip(first_notifications.last().cloned()).ok_or_else(
            || {
                Error::new(format!("the trail has no committed transaction {id:?}"))
                    .fix("`afterimage trail list` shows those that it has")
            },
        )
    }

    /// The position before the first transaction that committed at `time` or later, by bisection.
    fn position_before(&self, time: i64) -> Result<u64> {
        let sql = "SELECT number, table_number, latest_time FROM transaction_notifications
                   WHERE number >= ?1 ORDER BY number LIMIT 1";
        let mut position = self.counters()?.last_number;
        let (mut low, mut high) = (1, position + 1);
        while low < high {
            let middle = low.midpoint(high);
            match self.rows::<(u64, u64, i64)>(sql, [middle], |row| row.try_into())?.pop() {
                Some((number, _, latest)) if latest < time => low = number + 1,
                Some((number, table_number, _)) => {
                    (position, high) = (position.min(number.saturating_sub(table_number)), middle);
                }
                None => high = middle,
            }
        }
        Ok(position)
    }
}
