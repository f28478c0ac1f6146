//! Polls the catalog for what the log does not report.
//!
//! The catalog is ahead of the stream, so a difference is not acted on at once. We write a marker
//! to the log, and check again when the stream has reached it. A table that is the same both times
//! was so at the stream's position, and its change takes its place there.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use afterimage_capture::table_gap;
use afterimage_engine::Checkpoint;
use afterimage_model::{Error, Event, Result, TableName};
use tracing::{info, warn};

use super::catalog::{self, CatalogTable};
use super::catalog_snapshot::{CatalogSnapshot, RecentSnapshots, Xid};
use super::lsn::Lsn;
use super::pgoutput::Relation;
use super::publication::Publication;
use super::relations::Relations;
use super::state::{Capture, HORIZON};
use super::unlogged::{self, UnloggedChange};
use super::{PostgresSource, continuity, slot};

const INTERVAL: Duration = Duration::from_secs(5);

pub(super) struct CatalogWatch {
    last_poll: Option<Instant>,
    /// See [`HORIZON`].
    horizon: Option<Xid>,
    deferred: Option<DeferredCheck>,
    /// New tables that cannot be published safely. They are tried at each poll, and reported once.
    refused: BTreeSet<u32>,
}

struct DeferredCheck {
    marker: Lsn,
    horizon: Xid,
    /// The tables that differ from their states. One that is gone has no snapshot.
    tables: BTreeMap<u32, (TableName, Option<CatalogSnapshot>)>,
}

impl CatalogWatch {
    pub fn new(checkpoint: &Checkpoint) -> Result<Self> {
        let horizon = checkpoint.read(&HORIZON)?;
        Ok(Self { last_poll: None, horizon, deferred: None, refused: BTreeSet::new() })
    }

    pub fn has_polled(&self) -> bool {
        self.last_poll.is_some()
    }

    pub fn is_due(&self) -> bool {
        self.deferred.is_none() && self.last_poll.is_none_or(|last| last.elapsed() >= INTERVAL)
    }

    /// The position at which to call [`CatalogWatch::confirm`].
    pub fn marker(&self) -> Option<Lsn> {
        self.deferred.as_ref().map(|check| check.marker)
    }

    /// Compares the followed tables with the catalog, and returns the new ones to take on.
    pub fn poll(
        &mut self,
        source: &mut PostgresSource,
        relations: &mut Relations,
        capture: &mut Capture,
    ) -> Result<Vec<CatalogTable>> {
        if self.last_poll.replace(Instant::now()).is_some() {
            capture.stop_accepting_gaps();
        }
        let sql = &mut source.sql;
        // In this order, a table that is dropped between the two does not look unpublished.
        let entries = Publication(&source.name).entries(sql)?;
        let listed = catalog::list(sql)?;
        let oids: BTreeMap<_, _> = listed.iter().map(|(oid, name, _)| (name, *oid)).collect();
        for (name, state) in capture.tables.iter() {
            if let Some(&oid) = oids.get(name) {
                let cause = continuity::cause_of_table_gap(state, oid, &entries);
                cause.map_or(Ok(()), |cause| Err(table_gap(name, cause)))?;
            } else if let Some((_, now, _)) = listed.iter().find(|(oid, ..)| *oid == state.oid) {
                return Err(Error::new(format!("{name} has been renamed to {now}"))
                    .fix("run again, which loads it under its new name if --tables selects that"));
            }
        }

        let ends = sql.execute(
            "SELECT pg_snapshot_xmin(it)::xid, pg_snapshot_xmax(it)::xid FROM pg_current_snapshot() it",
        )?;
        let ends = ends.first().ok_or_else(|| Error::new("PostgreSQL took no snapshot"))?;
        let (oldest_open, horizon) = (ends.get(0)?, ends.get(1)?);
        let snapshots = CatalogSnapshot::of_all(sql, capture.tables.values().map(|it| it.oid))?;
        let mut tables = BTreeMap::new();
        for (name, state) in capture.tables.iter() {
            let now = snapshots.get(&state.oid);
            if state.is_stale || now != Some(&state.seen) || !oids.contains_key(name) {
                tables.insert(state.oid, (name.clone(), now.cloned()));
            }
        }
        relations.recent = RecentSnapshots { oldest_open, tables: snapshots };
        if tables.is_empty() {
            self.advance(horizon, capture);
        } else {
            self.deferred = Some(DeferredCheck { marker: slot::marker(sql)?, horizon, tables });
        }
        let new = listed.into_iter().filter(|(_, name, is_logged)| {
            *is_logged
                && !capture.tables.contains(name)
                && capture.start.options.tables.includes(name)
        });
        self.publishable(new.map(|(oid, name, _)| (oid, name)).collect(), source, capture)
    }

    fn publishable(
        &mut self,
        new: Vec<(u32, TableName)>,
        source: &mut PostgresSource,
        capture: &Capture,
    ) -> Result<Vec<CatalogTable>> {
        if new.is_empty() {
            return Ok(Vec::new());
        }
        let (mut tables, whole_rows) = (Vec::new(), capture.start.target.needs_whole_rows);
        for table in source.describe_all(new)? {
            match source.identity_policy.enforce(&mut source.sql, &[&table], whole_rows) {
                Ok(()) => tables.push(table),
                Err(error) if error.is_transient() => return Err(error),
                Err(error) if self.refused.insert(table.oid) => {
                    warn!("{} is new, and is not carried yet: {error}", table.name);
                }
                Err(_) => {}
            }
        }
        Ok(tables)
    }

    /// Acts on the differences that the last poll found and that still hold, and returns the
    /// tables whose rows must be sent again. A gap is only recorded in its table's state.
    pub fn confirm(
        &mut self,
        source: &mut PostgresSource,
        relations: &mut Relations,
        capture: &mut Capture,
    ) -> Result<Vec<TableName>> {
        let Some(check) = self.deferred.take() else { return Ok(Vec::new()) };
        let listed = catalog::list(&mut source.sql)?;
        let mut snapshots = CatalogSnapshot::of_all(&mut source.sql, check.tables.keys().copied())?;
        let (mut stale, mut are_all_settled) = (Vec::new(), true);
        for (oid, (name, earlier)) in check.tables {
            match snapshots.remove(&oid) {
                now if now != earlier => are_all_settled = false,
                None => {
                    info!("{name} has been dropped");
                    if let Some(state) = relations.remove(oid, &mut capture.tables) {
                        let table = source.definition(&state).unwrap_or_else(|_| state.outline());
                        capture.outlet.push(Event::Drop(Arc::new(table)));
                    }
                }
                Some(_) if listed.iter().all(|(listed, ..)| *listed != oid) => {
                    warn!("{name} has become a partition; its rows stay at the target");
                    relations.remove(oid, &mut capture.tables);
                }
                Some(now) => {
                    let (columns, identity) = (now.columns(), Vec::new());
                    let relation = Relation { oid, logs_whole_rows: true, columns, identity };
                    relations.alter(&relation, source, capture)?;
                    match self.adopt(&name, now, source, capture)? {
                        UnloggedChange::None => {}
                        UnloggedChange::Rewritten => stale.push(name),
                        UnloggedChange::Gap(_) => are_all_settled = false,
                    }
                }
            }
        }
        if are_all_settled {
            self.advance(check.horizon, capture);
        }
        Ok(stale)
    }

    /// Records `now` as the catalog that the target agrees with, and what became of the rows.
    fn adopt(
        &self,
        name: &TableName,
        now: CatalogSnapshot,
        source: &mut PostgresSource,
        capture: &mut Capture,
    ) -> Result<UnloggedChange> {
        let Some(mut state) = capture.tables.get(name).cloned() else {
            return Ok(UnloggedChange::None);
        };
        let change = unlogged::examine(&mut source.sql, &state, &now, self.horizon)?;
        state.filled.retain(|part| now.parts.contains_key(part));
        (state.seen, state.truncated_by) = (now, None);
        state.is_stale = matches!(change, UnloggedChange::Rewritten);
        if let UnloggedChange::Gap(cause) = change
            && capture.accept_gap(table_gap(name, cause)).is_err()
        {
            state.gap = Some(cause.to_owned());
        }
        capture.tables.insert(state);
        Ok(change)
    }

    fn advance(&mut self, horizon: Xid, capture: &mut Capture) {
        if self.horizon.replace(horizon) != Some(horizon) {
            capture.stage(HORIZON.set(&horizon));
        }
    }
}
