//! Small pages for a browser. Nothing here writes, or holds the database for long.

use std::ops::ControlFlow;

use afterimage_model::{Error, Result, TableName};

use super::Recorded;
use crate::read::{Actions, Files};
use crate::{Notification, Status, Trail};

/// No index leads to a table's notifications, and the application's writers may wait for a query.
const ROWS_IN_A_QUERY: u64 = 16_384;
const QUERIES_IN_A_PAGE: usize = 64;

impl Trail {
    pub fn table_names(&self) -> Result<Vec<TableName>> {
        Ok(self.index.tables()?.into_iter().map(|table| table.name).collect())
    }

    /// Up to `limit` notifications numbered below `before`, newest first, and the `before` of the
    /// next page if there may be one. A long search gives a short page.
    pub fn newest(
        &self,
        schema: Option<&str>,
        table: Option<&str>,
        before: Option<u64>,
        limit: usize,
    ) -> Result<(Vec<Notification>, Option<u64>)> {
        let rest = r#"number >= ?1 AND number < ?2 AND schema = coalesce(?3, schema)
                      AND "table" = coalesce(?4, "table") ORDER BY number DESC LIMIT ?5"#;
        let mut end = before.unwrap_or(u64::MAX).min(self.index.counters()?.last_number + 1);
        let first = self.index.value("SELECT min(number) FROM transaction_notifications", [])?;
        let mut page = Vec::new();
        for _ in 0..QUERIES_IN_A_PAGE {
            let start = end.saturating_sub(ROWS_IN_A_QUERY);
            page.extend(self.index.notifications(rest, (start, end, schema, table, limit + 1))?);
            if page.len() > limit {
                let next = page[limit].number + 1;
                page.truncate(limit);
                return Ok((page, Some(next)));
            }
            if first.is_none_or(|first: u64| start <= first) {
                return Ok((page, None));
            }
            end = start;
        }
        Ok((page, Some(end)))
    }

    /// Visits the actions of the whole transaction that made a notification, in order.
    pub fn actions_around(
        &self,
        number: u64,
        visit: &mut dyn FnMut(Recorded) -> ControlFlow<()>,
    ) -> Result<()> {
        let found = self.index.notification(number.min(i64::MAX.cast_unsigned()))?;
        let found = found.ok_or_else(|| {
            Error::usage(format!("the trail has no notification {number}"))
                .fix("choose one from the list; a purge may have removed it")
        })?;
        let rest = "number > ?1 AND number <= ?2 ORDER BY number";
        let mut notifications = self.index.notifications(rest, (found.start(), number))?;
        notifications.extend(self.index.siblings_after(&found)?);
        let mut files = Files::new(self);
        let Some(mut actions) = Actions::new(&mut files, &notifications, Status::Committed)? else {
            return Ok(());
        };
        while let Some(action) = actions.next()? {
            if visit(Recorded::new(&actions.stamp, Status::Committed, action)).is_break() {
                break;
            }
        }
        Ok(())
    }
}
