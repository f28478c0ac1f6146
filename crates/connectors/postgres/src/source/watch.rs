//! Looks in the catalogue for what the log does not report.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use afterimage_model::{Error, Result, TableSelection};

use super::publication::Publication;
use super::relations::Relations;
use super::{catalog, plan};
use crate::wire::Connection;

const INTERVAL: Duration = Duration::from_secs(5);

pub(super) struct Watch {
    publication: String,
    last_look: Instant,
    selection: TableSelection,
    /// The tables whose coming or going has been reported.
    reported: BTreeSet<u32>,
}

impl Watch {
    pub fn new(publication: &str, selection: &TableSelection) -> Self {
        let (publication, selection) = (publication.to_owned(), selection.clone());
        Self { publication, last_look: Instant::now(), selection, reported: BTreeSet::new() }
    }

    pub fn look_if_due(&mut self, sql: &mut Connection, relations: &Relations) -> Result<()> {
        if self.last_look.elapsed() < INTERVAL { Ok(()) } else { self.look(sql, relations) }
    }

    pub fn look(&mut self, sql: &mut Connection, relations: &Relations) -> Result<()> {
        self.last_look = Instant::now();
        // In this order, a table that is dropped between the two does not look unpublished.
        let entries = Publication(&self.publication).entries(sql)?;
        let tables = catalog::list(sql)?;
        let oids: BTreeMap<_, _> = tables.iter().map(|(oid, name, _)| (name, *oid)).collect();
        for state in relations.states() {
            let name = state.name();
            if let Some(&oid) = oids.get(&name) {
                plan::gap(state, oid, &entries).map_or(Ok(()), Err)?;
            } else if let Some((_, now, _)) = tables.iter().find(|(oid, ..)| *oid == state.oid) {
                return Err(Error::new(format!("{name} has been renamed to {now}"))
                    .fix("run again, which loads it under its new name if --tables selects that"));
            } else if self.reported.insert(state.oid) {
                tracing::warn!("{name} has been dropped; its rows stay at the target");
            }
        }
        for (oid, name, is_logged) in &tables {
            if *is_logged
                && !entries.contains_key(oid)
                && self.selection.includes(name)
                && self.reported.insert(*oid)
            {
                tracing::warn!("{name} is new, and is not carried until the next start");
            }
        }
        Ok(())
    }
}
