//! Looks in the catalogue for what the log does not report.
//!
//! The catalogue is ahead of the stream, so a difference is not acted on at once. We write a
//! marker to the log, and look again when the stream has reached it. A table that is the same
//! both times was so at the stream's position, and its change takes its place there.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use afterimage_engine::{Outlet, Start, to_json};
use afterimage_model::{Error, Event, Result, TableName};
use tracing::{info, warn};

use super::lsn::Lsn;
use super::pgoutput::Relation;
use super::publication::Publication;
use super::relations::Relations;
use super::sighting::{Glimpses, Sighting, Xid};
use super::silence::{self, Finding};
use super::{catalog, plan, slot};
use crate::wire::Connection;

const INTERVAL: Duration = Duration::from_secs(5);
const HORIZON_KEY: &str = "horizon";

pub(super) struct Watch {
    last_look: Option<Instant>,
    /// The next transaction's id, when every table last had the files that its state records.
    horizon: Option<Xid>,
    suspicion: Option<Suspicion>,
    /// `--accept-gap` covers what the first look finds.
    accepts_gaps: bool,
}

struct Suspicion {
    marker: Lsn,
    horizon: Xid,
    /// The tables that differ from their states. One that is gone has no sighting.
    tables: BTreeMap<u32, Option<Sighting>>,
}

impl Watch {
    pub fn new(start: &Start) -> Result<Self> {
        let (horizon, accepts_gaps) =
            (start.checkpoint.parse(HORIZON_KEY)?, start.options.accept_gap);
        Ok(Self { last_look: None, horizon, suspicion: None, accepts_gaps })
    }

    pub fn is_due(&self) -> bool {
        self.suspicion.is_none() && self.last_look.is_none_or(|last| last.elapsed() >= INTERVAL)
    }

    /// The position at which to call [`Watch::judge`].
    pub fn marker(&self) -> Option<Lsn> {
        self.suspicion.as_ref().map(|suspicion| suspicion.marker)
    }

    /// Returns the logged tables that are not followed.
    pub fn look(
        &mut self,
        sql: &mut Connection,
        publication: &Publication,
        relations: &mut Relations,
    ) -> Result<Vec<(u32, TableName)>> {
        self.accepts_gaps &= self.last_look.replace(Instant::now()).is_none();
        // In this order, a table that is dropped between the two does not look unpublished.
        let entries = publication.entries(sql)?;
        let listed = catalog::list(sql)?;
        let oids: BTreeMap<_, _> = listed.iter().map(|(oid, name, _)| (name, *oid)).collect();
        for state in relations.states() {
            let name = state.name();
            if let Some(&oid) = oids.get(&name) {
                plan::gap(state, oid, &entries).map_or(Ok(()), Err)?;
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
        let mut sightings = Sighting::of_all(sql, relations.states().map(|state| state.oid))?;
        relations.glimpses = Glimpses { oldest_open, tables: sightings.clone() };
        let tables: BTreeMap<_, _> = (relations.states())
            .map(|state| (state, sightings.remove(&state.oid)))
            .filter(|(state, now)| {
                state.is_stale
                    || now.as_ref() != Some(&state.seen)
                    || !oids.contains_key(&state.name())
            })
            .map(|(state, now)| (state.oid, now))
            .collect();
        if tables.is_empty() {
            self.advance(horizon, relations);
        } else {
            self.suspicion = Some(Suspicion { marker: slot::marker(sql)?, horizon, tables });
        }
        let others = listed
            .into_iter()
            .filter(|(oid, _, is_logged)| *is_logged && relations.state(*oid).is_none());
        Ok(others.map(|(oid, name, _)| (oid, name)).collect())
    }

    /// Acts on what the last look found, and returns the tables whose rows must be sent again.
    /// A gap is only recorded in its table's state.
    pub fn judge(
        &mut self,
        sql: &mut Connection,
        relations: &mut Relations,
        outlet: &mut Outlet,
    ) -> Result<Vec<u32>> {
        let Some(suspicion) = self.suspicion.take() else { return Ok(Vec::new()) };
        let listed = catalog::list(sql)?;
        let mut sightings = Sighting::of_all(sql, suspicion.tables.keys().copied())?;
        let (mut stale, mut are_all_judged) = (Vec::new(), true);
        for (oid, earlier) in suspicion.tables {
            let now = sightings.remove(&oid);
            let Some(state) = relations.state(oid).filter(|_| now == earlier).cloned() else {
                are_all_judged = false;
                continue;
            };
            match now {
                None => {
                    info!("{} has been dropped", state.name());
                    let table = catalog::definition(&state, sql, &mut relations.types)
                        .unwrap_or_else(|_| state.outline());
                    outlet.push(Event::Drop(Arc::new(table)));
                    relations.remove(oid);
                }
                Some(_) if listed.iter().all(|(listed, ..)| *listed != oid) => {
                    warn!("{} has become a partition; its rows stay at the target", state.name());
                    relations.remove(oid);
                }
                Some(now) => match self.adopt(oid, now, sql, relations, outlet)? {
                    Finding::Harmless => {}
                    Finding::Rewritten => stale.push(oid),
                    Finding::Gap(_) => are_all_judged = false,
                },
            }
        }
        if are_all_judged {
            self.advance(suspicion.horizon, relations);
        }
        Ok(stale)
    }

    fn adopt(
        &self,
        oid: u32,
        now: Sighting,
        sql: &mut Connection,
        relations: &mut Relations,
        outlet: &mut Outlet,
    ) -> Result<Finding> {
        let (columns, identity) = (now.columns(), Vec::new());
        relations.alter(
            &Relation { oid, logs_whole_rows: true, columns, identity },
            sql,
            outlet,
        )?;
        let Some(state) = relations.state(oid) else { return Ok(Finding::Harmless) };
        let finding = silence::examine(sql, state, &now, self.horizon)?;
        relations.amend(oid, |state| {
            state.filled.retain(|part| now.parts.contains_key(part));
            (state.seen, state.truncated_by) = (now, None);
            state.is_stale = matches!(finding, Finding::Rewritten);
            match finding {
                Finding::Gap(why) if self.accepts_gaps => {
                    warn!("{} {why}; going on, as --accept-gap allows", state.name());
                }
                Finding::Gap(why) => state.gap = Some(why.to_owned()),
                Finding::Harmless | Finding::Rewritten => {}
            }
        });
        Ok(finding)
    }

    fn advance(&mut self, horizon: Xid, relations: &mut Relations) {
        if self.horizon.replace(horizon) != Some(horizon) {
            relations.updates.push((HORIZON_KEY.to_owned(), Some(to_json(&horizon))));
        }
    }
}
