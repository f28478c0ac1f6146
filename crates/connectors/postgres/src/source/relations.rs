//! The followed tables, as the log describes them at the point being read.

use std::collections::HashMap;
use std::sync::Arc;

use afterimage_engine::Outlet;
use afterimage_model::{Error, Event, Result, Table};
use jiff::Timestamp;
use tracing::info;

use super::lsn::Lsn;
use super::pgoutput::{Commit, Relation};
use super::sighting::{Glimpses, Sighting};
use super::state::{TableState, TableStates, Update};
use super::{alterations, catalog};
use crate::types::Types;
use crate::wire::Connection;

pub(super) struct Relations {
    followed: HashMap<u32, Followed>,
    /// The table that the message just before described. Its partition's description comes next.
    just_described: Option<u32>,
    pub types: Types,
    pub glimpses: Glimpses,
    /// Changed states, for the checkpoint at the end of the transaction.
    pub updates: Vec<Update>,
}

struct Followed {
    state: TableState,
    /// A description is weighed only when a change needs it: one from before the table's
    /// snapshot may be long out of date.
    unweighed: Option<Relation>,
    layout: Option<Layout>,
    has_partition_with_keys_only: bool,
}

pub(super) struct Layout {
    pub table: Arc<Table>,
    pub logs_whole_rows: bool,
}

impl Relations {
    pub fn new(states: TableStates, types: Types) -> Self {
        let mut relations = Self {
            followed: HashMap::new(),
            just_described: None,
            types,
            glimpses: Glimpses::default(),
            updates: Vec::new(),
        };
        relations.add(states);
        relations
    }

    pub fn add(&mut self, states: TableStates) {
        self.followed.extend(states.into_values().map(|state| {
            let (unweighed, layout, has_partition_with_keys_only) = (None, None, false);
            (state.oid, Followed { state, unweighed, layout, has_partition_with_keys_only })
        }));
    }

    pub fn remove(&mut self, oid: u32) {
        self.updates.extend(self.followed.remove(&oid).map(|followed| followed.state.deletion()));
    }

    pub fn states(&self) -> impl Iterator<Item = &TableState> {
        self.followed.values().map(|followed| &followed.state)
    }

    pub fn state(&self, oid: u32) -> Option<&TableState> {
        self.followed.get(&oid).map(|followed| &followed.state)
    }

    pub fn amend(&mut self, oid: u32, change: impl FnOnce(&mut TableState)) {
        if let Some(followed) = self.followed.get_mut(&oid) {
            change(&mut followed.state);
            self.updates.push(followed.state.update());
        }
    }

    /// `commit` ends the transaction that the description is part of.
    pub fn describe(&mut self, relation: Relation, commit: Lsn) {
        let parent = self.just_described.take();
        if let Some(followed) = self.followed.get_mut(&relation.oid) {
            self.just_described = Some(relation.oid);
            followed.unweighed = Some(relation);
        } else if let Some(parent) = parent.and_then(|oid| self.followed.get_mut(&oid)) {
            // A new partition does not inherit REPLICA IDENTITY FULL, yet its keys arrive
            // labelled as its parent's whole rows.
            parent.has_partition_with_keys_only |= !relation.logs_whole_rows;
            // It is described only once, so this may stand for changes after the snapshot too.
            let state = &mut parent.state;
            let counts = state.follows(commit) || state.seen.parts.contains_key(&relation.oid);
            if counts && state.filled.insert(relation.oid) {
                self.updates.push(state.update());
            }
        }
    }

    /// `None` if the change is not ours to send: its table's load includes it, or the table has
    /// left the pipeline. Any alteration that precedes the change goes to `outlet`.
    #[inline]
    pub fn layout(
        &mut self,
        oid: u32,
        commit: &Commit,
        sql: &mut Connection,
        outlet: &mut Outlet,
    ) -> Result<Option<&Layout>> {
        self.just_described = None;
        let Some(followed) = self.followed.get_mut(&oid) else { return Ok(None) };
        if !followed.state.follows(commit.lsn) {
            return Ok(None);
        }
        if let Some(relation) = followed.unweighed.take() {
            self.updates.extend(followed.alter(
                &relation,
                self.glimpses.take(oid, commit.xid),
                commit.at,
                sql,
                &mut self.types,
                outlet,
            )?);
            let table = match followed.layout.take() {
                Some(layout) => layout.table,
                None => Arc::new(catalog::definition(&followed.state, sql, &mut self.types)?),
            };
            let keys_only = followed.has_partition_with_keys_only && !table.key.is_empty();
            followed.layout =
                Some(Layout { table, logs_whole_rows: relation.logs_whole_rows && !keys_only });
        }
        let undescribed = || Error::new("PostgreSQL sent a change before its table's description");
        followed.layout.as_ref().ok_or_else(undescribed).map(Some)
    }

    /// Follows an alteration that no change to a row has brought into the log.
    pub fn alter(
        &mut self,
        relation: &Relation,
        sql: &mut Connection,
        outlet: &mut Outlet,
    ) -> Result<()> {
        if let Some(followed) = self.followed.get_mut(&relation.oid) {
            let now = Timestamp::now();
            self.updates.extend(followed.alter(
                relation,
                None,
                now,
                sql,
                &mut self.types,
                outlet,
            )?);
        }
        Ok(())
    }
}

impl Followed {
    fn alter(
        &mut self,
        relation: &Relation,
        glimpse: Option<Sighting>,
        at: Timestamp,
        sql: &mut Connection,
        types: &mut Types,
        outlet: &mut Outlet,
    ) -> Result<Option<Update>> {
        let Some(alteration) =
            alterations::follow(sql, types, &mut self.state, relation, glimpse, at)?
        else {
            return Ok(None);
        };
        info!("{} has been altered", alteration.new.name);
        if let Some(layout) = &mut self.layout {
            layout.table = alteration.new.clone();
        }
        outlet.push(Event::Alter(Arc::new(alteration)));
        Ok(Some(self.state.update()))
    }
}
