//! Lists notifications, a page at a time so that no writer waits for the listing.

use afterimage_engine::Bound;
use afterimage_model::{Error, Result, TableSelection};

use crate::index::PAGE_ROWS;
use crate::{Notification, Trail};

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

type Visitor<'a> = dyn FnMut(&Notification) -> Result<()> + 'a;

impl Trail {
    pub fn list(&self, filter: &Filter, visit: &mut Visitor) -> Result<()> {
        self.select(&filter.tables)?;
        let from = self.position_from(filter.from.as_ref().unwrap_or(&Bound::Earliest))?;
        let until = self.position_until(filter.until.as_ref().unwrap_or(&Bound::Latest))?;
        self.each_page(from, until, |page| {
            page.iter().filter(|it| filter.admits(it)).try_for_each(&mut *visit)
        })
    }

    /// The notifications that aborted transactions would have had.
    pub fn list_aborted(&self, filter: &Filter, visit: &mut Visitor) -> Result<()> {
        let time = |bound: &Option<Bound>| match bound {
            None | Some(Bound::Earliest) => Ok(None),
            Some(Bound::Time(time)) => Ok(Some(format!("{time:.6}"))),
            _ => Err(Error::usage("aborted transactions have no place in the commit order")
                .fix("give --from and --until as times")),
        };
        let (from, until) = (time(&filter.from)?, time(&filter.until)?);
        self.select(&filter.tables)?;
        self.settle_unless_busy()?;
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

    /// Visits the transactions between two positions, some whole ones at a time.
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
