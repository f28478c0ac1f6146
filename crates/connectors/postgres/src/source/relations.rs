//! The followed tables, as the log describes them at the point being read.

use std::collections::HashMap;
use std::sync::Arc;

use afterimage_model::{Error, Event, Result, Table, TableName};
use jiff::Timestamp;

use super::catalog_snapshot::{CatalogSnapshot, RecentSnapshots};
use super::pgoutput::{Commit, Relation};
use super::state::{Capture, TableState, TableStates};
use super::{PostgresSource, alterations};

#[derive(Default)]
pub(super) struct Relations {
    followed: HashMap<u32, FollowedRelation>,
    /// The table that the message just before described. Its partition's description comes next.
    just_described: Option<u32>,
    pub recent: RecentSnapshots,
}

struct FollowedRelation {
    name: TableName,
    /// The log's latest description, until a change needs it. It is not applied sooner, because
    /// one from before the table's snapshot may be long out of date.
    pending: Option<Relation>,
    /// It is there once a change has been sent.
    layout: Option<Layout>,
    /// Whether the stream has passed the table's join point, so that it needs every change.
    has_joined: bool,
    has_partition_with_keys_only: bool,
}

pub(super) struct Layout {
    pub table: Arc<Table>,
    pub logs_whole_rows: bool,
}

impl Relations {
    pub fn add_missing(&mut self, tables: &TableStates) {
        for (name, state) in tables.iter() {
            self.followed.entry(state.oid).or_insert_with(|| FollowedRelation {
                name: name.clone(),
                pending: None,
                layout: None,
                has_joined: false,
                has_partition_with_keys_only: false,
            });
        }
    }

    pub fn remove(&mut self, oid: u32, tables: &mut TableStates) -> Option<TableState> {
        tables.remove(&self.followed.remove(&oid)?.name)
    }

    /// `commit` ends the transaction that the description is part of.
    pub fn describe(&mut self, relation: Relation, commit: &Commit, tables: &mut TableStates) {
        let (parent, oid) = (self.just_described.take(), relation.oid);
        if let Some(followed) = self.followed.get_mut(&oid) {
            self.just_described = Some(oid);
            followed.pending = Some(relation);
        } else if let Some(parent) = parent.and_then(|oid| self.followed.get_mut(&oid)) {
            // A new partition does not inherit REPLICA IDENTITY FULL, yet its keys arrive
            // labelled as its parent's whole rows.
            parent.has_partition_with_keys_only |= !relation.logs_whole_rows;
            // It is described only once, so this may stand for changes after the snapshot too.
            let is_newly_filled = tables.get(&parent.name).is_some_and(|state| {
                !state.filled.contains(&oid)
                    && (state.needs(commit) || state.seen.parts.contains_key(&oid))
            });
            if is_newly_filled && let Some(state) = tables.edit(&parent.name) {
                state.filled.insert(oid);
            }
        }
    }

    /// Returns `None` if the change is not to be sent, because its table's load includes it or the
    /// table has left the pipeline. Any alteration that precedes the change is sent first.
    #[inline]
    pub fn layout(
        &mut self,
        oid: u32,
        commit: &Commit,
        source: &mut PostgresSource,
        capture: &mut Capture,
    ) -> Result<Option<&Layout>> {
        self.just_described = None;
        let Some(followed) = self.followed.get_mut(&oid) else { return Ok(None) };
        if !followed.has_joined {
            let state = capture.tables.get(&followed.name).filter(|state| state.needs(commit));
            let Some(join_point) = state.and_then(|state| state.join_point()) else {
                return Ok(None);
            };
            followed.has_joined = join_point.snapshot <= commit.lsn;
        }
        if let Some(relation) = followed.pending.take() {
            let recent = self.recent.take(oid, commit.xid);
            followed.alter(&relation, recent, commit.at, source, capture)?;
            let table = match (followed.layout.take(), capture.tables.get(&followed.name)) {
                (Some(layout), _) => layout.table,
                (None, Some(state)) => Arc::new(source.definition(state)?),
                (None, None) => return Ok(None),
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
        source: &mut PostgresSource,
        capture: &mut Capture,
    ) -> Result<()> {
        let Some(followed) = self.followed.get_mut(&relation.oid) else { return Ok(()) };
        followed.alter(relation, None, Timestamp::now(), source, capture)
    }
}

impl FollowedRelation {
    fn alter(
        &mut self,
        relation: &Relation,
        recent: Option<CatalogSnapshot>,
        at: Timestamp,
        source: &mut PostgresSource,
        capture: &mut Capture,
    ) -> Result<()> {
        let Some(state) = capture.tables.get(&self.name) else { return Ok(()) };
        if let Some((table, alteration)) = alterations::follow(source, state, relation, recent, at)?
        {
            tracing::info!("{} has been altered", self.name);
            if let Some(layout) = &mut self.layout {
                layout.table = alteration.new.clone();
            }
            capture.outlet.push(Event::Alter(Arc::new(alteration)));
            capture.tables.insert(TableState { phase: state.phase.clone(), table });
        }
        Ok(())
    }
}
