//! Lists notifications and finds transactions, in short queries so that no writer has to wait.

use std::ops::ControlFlow;

use afterimage_engine::Bound;
use afterimage_model::{Error, Result, TableName, TableSelection};

use super::{Recorded, Visitor};
use crate::index::PAGE_ROWS;
use crate::read::{Actions, OpenFiles};
use crate::{Notification, Status, Trail};

/// No index leads to a table's notifications, so a search for them is cut into short scans.
const ROWS_IN_A_QUERY: u64 = 16_384;
const QUERIES_IN_A_PAGE: usize = 64;

#[derive(Default)]
pub struct Filter {
    pub tables: TableSelection,
    pub schema: Option<String>,
    pub user: Option<String>,
    pub session: Option<String>,
    pub from: Option<Bound>,
    pub until: Option<Bound>,
}

impl Filter {
    fn admits(&self, it: &Notification) -> bool {
        let is = |wanted: &Option<String>, found| wanted.as_ref().is_none_or(|it| it == found);
        is(&self.schema, &it.table.schema)
            && is(&self.user, &it.user)
            && is(&self.session, &it.session)
            && self.tables.includes(&it.table)
    }
}

type NotificationVisitor<'a> = dyn FnMut(&Notification) -> Result<()> + 'a;

impl Trail {
    pub fn list(&self, filter: &Filter, visit: &mut NotificationVisitor) -> Result<()> {
        self.select(&filter.tables)?;
        let from = self.index.position_from(filter.from.as_ref().unwrap_or(&Bound::Earliest))?;
        let until = self.index.position_until(filter.until.as_ref().unwrap_or(&Bound::Latest))?;
        self.each_page(from, until, |page| {
            page.iter().filter(|it| filter.admits(it)).try_for_each(&mut *visit)
        })
    }

    /// The notifications that aborted transactions would have had.
    pub fn list_aborted(&self, filter: &Filter, visit: &mut NotificationVisitor) -> Result<()> {
        let time = |bound: &Option<Bound>| match bound {
            None | Some(Bound::Earliest) => Ok(None),
            Some(Bound::Time(time)) => Ok(Some(format!("{time:.6}"))),
            Some(Bound::Latest | Bound::Offset(_) | Bound::Transaction(_)) => {
                Err(Error::usage("aborted transactions have no place in the commit order")
                    .fix("give --from and --until as times"))
            }
        };
        let (from, until) = (time(&filter.from)?, time(&filter.until)?);
        self.select(&filter.tables)?;
        self.recover_unless_busy()?;
        let rest = "(number, table_number) > (?1, ?2)
                    AND commit_time BETWEEN coalesce(?3, '') AND coalesce(?4, commit_time)
                    ORDER BY number, table_number LIMIT ?5";
        let mut after = (0, 0);
        loop {
            let page = self.index.aborted(rest, (after.0, after.1, &from, &until, PAGE_ROWS))?;
            let Some(last) = page.last() else { return Ok(()) };
            after = (last.number, last.table_number);
            page.iter().filter(|it| filter.admits(it)).try_for_each(&mut *visit)?;
        }
    }

    /// An id that was committed hides any attempts to record it that a crash aborted.
    pub fn show(&self, id: &str, visit: &mut Visitor) -> Result<()> {
        let mut visit = |it: Recorded| visit(it).map(ControlFlow::Continue);
        let first_notifications = self.index.first_notifications(id)?;
        for first in &first_notifications {
            if first.start() < self.index.purged_number()? {
                tracing::warn!("a purge may have removed some tables' actions in this transaction");
            }
            let notifications = [vec![first.clone()], self.index.siblings_after(first)?].concat();
            self.visit_actions(&notifications, Status::Committed, &mut visit)?;
        }
        if !first_notifications.is_empty() {
            return Ok(());
        }
        self.recover_unless_busy()?;
        let aborted = self.index.aborted("transaction_id = ?1 ORDER BY number", [id])?;
        let Some(last) = aborted.chunk_by(|a, b| a.number == b.number).next_back() else {
            return Err(Error::new(format!("the trail has no transaction {id:?}"))
                .fix("`afterimage trail list` shows those that it has, and --aborted the rest"));
        };
        self.visit_actions(last, Status::Aborted, visit)
    }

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
        self.visit_actions(&notifications, Status::Committed, |it| Ok(visit(it)))
    }

    fn visit_actions(
        &self,
        notifications: &[Notification],
        status: Status,
        mut visit: impl FnMut(Recorded) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let mut files = OpenFiles::new(self);
        let Some(mut actions) = Actions::new(&mut files, notifications, status)? else {
            return Ok(());
        };
        while let Some(action) = actions.next()?
            && visit(Recorded::new(&actions.stamp, status, action))?.is_continue()
        {}
        Ok(())
    }

    /// Visits the transactions between two positions, a page of whole ones at a time.
    pub(super) fn each_page(
        &self,
        mut position: u64,
        end: u64,
        mut visit: impl FnMut(&[Notification]) -> Result<()>,
    ) -> Result<()> {
        while position < end {
            let mut page = self.index.transaction("BEGIN", || self.index.page_after(position))?;
            position = page.last().map_or(end, |last| last.number);
            page.retain(|notification| notification.start() < end);
            visit(&page)?;
        }
        Ok(())
    }
}
