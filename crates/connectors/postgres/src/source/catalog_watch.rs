//! Polls the catalog for what the log does not report.
//!
//! The catalog is ahead of the stream, so a difference is not acted on at once. We write a marker
//! to the log, and check again when the stream has reached it. A table that is the same both times
//! was so at the stream's position, and its change takes its place there.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use afterimage_engine::Checkpoint;
use afterimage_model::{Error, Event, Result, TableName};
use tracing::{info, warn};

use super::catalog_snapshot::{CatalogSnapshot, RecentSnapshots, Xid};
use super::lsn::Lsn;
use super::relations::Relations;
use super::state::{Capture, HORIZON, POSITION};
use super::{PostgresSource, catalog, continuity, slot, unlogged, version_14};

const INTERVAL: Duration = Duration::from_secs(5);
/// While something waits for the next poll.
const SHORT_INTERVAL: Duration = Duration::from_millis(100);
/// How many polls in a row are hastened for a table that keeps changing.
const MOST_UNSETTLED_POLLS: u32 = 20;

pub(super) struct CatalogWatch {
    last_poll: Option<Instant>,
    /// See [`HORIZON`].
    horizon: Option<Xid>,
    deferred: Option<DeferredCheck>,
    /// How many checks in a row have found a table changed again since its poll.
    unsettled_polls: u32,
}

struct DeferredCheck {
    marker: Lsn,
    horizon: Xid,
    /// The tables that differ from their states. One that is gone has no snapshot.
    tables: BTreeMap<u32, Option<CatalogSnapshot>>,
    /// Whether a table is new, renamed or replaced, which is for a plan to deal with.
    needs_plan: bool,
}

#[derive(PartialEq)]
pub(super) enum Confirmed {
    GoOn,
    NeedsPlan,
    /// See [`version_14`].
    NeedsNewConnection,
}

impl CatalogWatch {
    /// If a failover has put the `position` back, transactions' ids may be given out again.
    pub fn new(checkpoint: &Checkpoint, position: Lsn) -> Result<Self> {
        let has_gone_back = checkpoint.read(&POSITION)?.is_some_and(|it| it.lsn > position);
        let horizon = checkpoint.read(&HORIZON)?.filter(|_| !has_gone_back);
        Ok(Self { last_poll: None, horizon, deferred: None, unsettled_polls: 0 })
    }

    pub fn has_polled(&self) -> bool {
        self.last_poll.is_some()
    }

    /// Whether all that the last poll found has been dealt with, and nothing calls for another.
    pub fn is_settled(&self, capture: &Capture) -> bool {
        let mut sent = capture.tables.iter().filter(|(name, _)| capture.sends_changes_of(name));
        self.deferred.is_none()
            && match self.unsettled_polls {
                0 => !sent.any(|(_, state)| state.is_ahead_of_catalog()),
                polls => polls >= MOST_UNSETTLED_POLLS,
            }
    }

    pub fn is_due(&self, source: &PostgresSource, capture: &Capture) -> bool {
        let is_awaited = || !self.is_settled(capture) || has_doubt_to_heal(source, capture);
        let is_due = |since| since >= INTERVAL || (since >= SHORT_INTERVAL && is_awaited());
        self.deferred.is_none() && self.last_poll.is_none_or(|last| is_due(last.elapsed()))
    }

    /// The position at which to call [`CatalogWatch::confirm`].
    pub fn marker(&self) -> Option<Lsn> {
        self.deferred.as_ref().map(|check| check.marker)
    }

    /// Compares the carried tables with the catalog.
    pub fn poll(
        &mut self,
        source: &mut PostgresSource,
        relations: &mut Relations,
        capture: &mut Capture,
    ) -> Result<()> {
        if self.last_poll.is_some() && self.unsettled_polls == 0 {
            capture.stop_accepting_gaps();
        }
        self.last_poll = Some(Instant::now());
        let needs_plan = needs_plan(source, capture)?;
        let sql = &mut source.sql;
        // Only a transaction of this database can write a row of it.
        let ends = sql.execute(
            "WITH now AS MATERIALIZED (SELECT pg_snapshot_xmax(pg_current_snapshot())::xid AS next)
             SELECT xid FROM (
                 SELECT next FROM now
                 UNION ALL SELECT backend_xid FROM now, pg_stat_activity WHERE datname = current_database()
                 UNION ALL SELECT transaction FROM now, pg_prepared_xacts WHERE database = current_database()
             ) AS open (xid) WHERE xid IS NOT NULL ORDER BY age(xid) DESC LIMIT 1",
        )?;
        let horizon =
            ends.first().ok_or_else(|| Error::new("PostgreSQL took no snapshot"))?.get(0)?;
        let snapshots = CatalogSnapshot::of_all(sql, capture.tables.values().map(|it| it.oid))?;
        let mut tables = BTreeMap::new();
        for (name, state) in capture.tables.iter() {
            let now = snapshots.get(&state.oid);
            let is_waiting = capture.tables.is_suspended(name) && now.is_some();
            if !is_waiting && !now.is_some_and(|now| state.agrees_with(now)) {
                tables.insert(state.oid, now.cloned());
            }
        }
        relations.recent = RecentSnapshots { oldest_open: horizon, tables: snapshots };
        if tables.is_empty() && !needs_plan {
            self.unsettled_polls = 0;
            self.advance(horizon, capture);
        } else {
            let marker = slot::marker(sql)?;
            self.deferred = Some(DeferredCheck { marker, horizon, tables, needs_plan });
        }
        Ok(())
    }

    /// Acts on the differences that the last poll found and that still hold.
    pub fn confirm(
        &mut self,
        source: &mut PostgresSource,
        relations: &mut Relations,
        capture: &mut Capture,
    ) -> Result<Confirmed> {
        let Some(mut check) = self.deferred.take() else { return Ok(Confirmed::GoOn) };
        let listed = catalog::list(&mut source.sql)?;
        let mut snapshots = CatalogSnapshot::of_all(&mut source.sql, check.tables.keys().copied())?;
        let names = capture.tables.iter().map(|(name, state)| (state.oid, name.clone()));
        let (names, mut unsettled) = (BTreeMap::from_iter(names), None);
        let mut is_misled = false;
        for (oid, earlier) in check.tables {
            let (Some(name), now) = (names.get(&oid), snapshots.remove(&oid)) else { continue };
            let is_replaced = listed.iter().any(|(other, it, _)| it == name && *other != oid);
            if is_replaced || !capture.tables.get(name).is_some_and(|it| it.is_followed()) {
                check.needs_plan = true;
            } else if now != earlier {
                unsettled = Some(name);
            } else if let Some(now) = now {
                if let Some(state) = capture.tables.get(name).filter(|it| it.is_partitioned()) {
                    let known = (&state.seen, state.filled.iter().copied());
                    is_misled |= version_14::is_misled(&mut source.sql, known, &now)?;
                }
                self.adopt(name, now, source, relations, capture)?;
            } else {
                drop_table(name, source, capture)?;
            }
        }
        match unsettled {
            None => self.advance(check.horizon, capture),
            Some(name) if self.unsettled_polls + 1 == MOST_UNSETTLED_POLLS => {
                warn!("{name} keeps being altered, so what that does to its rows is not known yet");
            }
            Some(_) => {}
        }
        self.unsettled_polls = if unsettled.is_some() { self.unsettled_polls + 1 } else { 0 };
        if is_misled {
            return Ok(Confirmed::NeedsNewConnection);
        }
        let needs_plan = check.needs_plan || has_doubt_to_heal(source, capture);
        Ok(if needs_plan { Confirmed::NeedsPlan } else { Confirmed::GoOn })
    }

    fn adopt(
        &self,
        name: &TableName,
        now: CatalogSnapshot,
        source: &mut PostgresSource,
        relations: &mut Relations,
        capture: &mut Capture,
    ) -> Result<()> {
        relations.alter(name, &now, source, capture)?;
        let Some(state) = capture.tables.get(name).filter(|_| capture.sends_changes_of(name))
        else {
            return Ok(());
        };
        if now.parts.keys().any(|part| !state.seen.parts.contains_key(part))
            || now.last_number != state.seen.last_number
            || now.key != state.seen.key
        {
            source.check_identity(state, capture)?;
        }
        unlogged::adopt(source, name, now, self.horizon, capture)
    }

    fn advance(&mut self, horizon: Xid, capture: &mut Capture) {
        if self.horizon.replace(horizon) != Some(horizon) {
            capture.stage(HORIZON.set(&horizon));
        }
    }
}

fn has_doubt_to_heal(source: &PostgresSource, capture: &Capture) -> bool {
    capture.tables.doubted().any(|name| !source.refusals.contains(name))
}

/// Whether a carried table has been renamed, replaced or unpublished, or another can be taken on.
fn needs_plan(source: &mut PostgresSource, capture: &Capture) -> Result<bool> {
    // In this order, a table that is dropped between the two does not look unpublished.
    let entries = source.entries()?;
    let listed = catalog::list(&mut source.sql)?;
    let oids = BTreeMap::from_iter(listed.iter().map(|(oid, name, _)| (name, *oid)));
    let mut has_moved = false;
    for (name, state) in capture.tables.iter().filter(|(it, _)| !source.refusals.contains(it)) {
        has_moved |= match oids.get(name) {
            Some(&oid) => continuity::cause_of_table_gap(state, oid, &entries).is_some(),
            None => continuity::exists(&mut source.sql, state.oid)?,
        };
    }
    let waiting =
        listed.iter().filter(|(_, name, is_logged)| match capture.tables.contains(name) {
            true => source.refusals.contains(name),
            false => *is_logged && catalog::is_selected(&capture.start.options.tables, name),
        });
    let mut waiting = Vec::from_iter(waiting.map(|(oid, name, _)| (*oid, name.clone())));
    if let Some(given) = &source.given {
        let selection = capture.start.options.tables.with_carried(capture.tables.names());
        given.narrow(&mut source.sql, &mut waiting, &selection)?;
    }
    let mut can_take_on = false;
    for table in source.describe_all(waiting)? {
        can_take_on |= source.admit(&table, capture)?;
    }
    Ok(has_moved || can_take_on || has_doubt_to_heal(source, capture))
}

fn drop_table(name: &TableName, source: &mut PostgresSource, capture: &mut Capture) -> Result<()> {
    info!("{name} has been dropped");
    if let Some(state) = capture.tables.remove(name) {
        capture.outlet.push(Event::Drop(Arc::new(source.definition(&state)?)));
    }
    Ok(())
}
