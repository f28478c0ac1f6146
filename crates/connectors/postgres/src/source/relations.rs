//! The followed tables, as the log describes them at the point being read.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use afterimage_capture::Doubt;
use afterimage_model::{Error, Result, Table, TableName};
use jiff::Timestamp;

use super::alterations::{self, Description};
use super::catalog_snapshot::{CatalogSnapshot, RecentSnapshots};
use super::layout::Layout;
use super::pgoutput::{Commit, Relation};
use super::state::{Capture, TableStates};
use super::{PostgresSource, renames, visibility};

#[derive(Default)]
pub(super) struct Relations {
    followed: HashMap<u32, FollowedRelation>,
    /// The table that the message just before described. Its partition's description comes next.
    just_described: Option<u32>,
    /// A table, and another that was described just after it. If a change to the first comes next,
    /// the second was its partition then, and has been detached and taken on since.
    possible_partition: Option<(u32, Relation)>,
    pub recent: RecentSnapshots,
}

/// The server describes a table or partition once on a connection, and again after any change to it.
struct FollowedRelation {
    name: TableName,
    /// The log's latest description. It is applied only when a change needs it, because one from
    /// before the table's snapshot may be long out of date.
    relation: Option<Relation>,
    /// The definition that its last change was sent with.
    table: Option<Arc<Table>>,
    /// It is there once the description has been applied.
    layout: Option<Layout>,
    /// Whether the stream has passed the table's join point, so that it needs every change.
    has_joined: bool,
    /// The partitions that changes have gone to.
    written: BTreeSet<u32>,
    /// Those of them that do not log whole rows, each with the columns that it does. A new partition
    /// does not inherit REPLICA IDENTITY FULL, yet its keys arrive labelled as its parent's whole rows.
    keys_only: HashMap<u32, Vec<String>>,
}

impl Relations {
    /// Starts again from the tables' states, which a plan or a load may have replaced.
    pub fn renew(&mut self, tables: &mut TableStates) {
        let mut earlier = std::mem::take(&mut self.followed);
        for (name, state) in tables.iter() {
            let (relation, written, keys_only) = (earlier.remove(&state.oid))
                .map_or_else(Default::default, |it| (it.relation, it.written, it.keys_only));
            let (name, table, layout, has_joined) = (name.clone(), None, None, false);
            let followed =
                FollowedRelation { name, relation, table, layout, has_joined, written, keys_only };
            self.followed.insert(state.oid, followed);
        }
        self.restore_filled(tables);
    }

    /// A load finds a partition empty that the server will not describe again when it is written.
    pub fn restore_filled(&self, tables: &mut TableStates) {
        for FollowedRelation { name, written, .. } in self.followed.values() {
            let Some(state) = tables.get(name) else { continue };
            let lacks =
                |oid: &&u32| state.seen.parts.contains_key(oid) && !state.filled.contains(oid);
            let lacking = Vec::from_iter(written.iter().filter(lacks));
            if !lacking.is_empty()
                && let Some(state) = tables.edit(name)
            {
                state.filled.extend(lacking);
            }
        }
    }

    /// `commit` ends the transaction that the description is part of.
    pub fn describe(&mut self, relation: Relation, commit: &Commit, tables: &mut TableStates) {
        let (parent, oid) = (self.just_described.take(), relation.oid);
        self.possible_partition = None;
        if let Some(followed) = self.followed.get_mut(&oid) {
            self.just_described = Some(oid);
            self.possible_partition = parent.map(|parent| (parent, relation.clone()));
            (followed.relation, followed.layout) = (Some(relation), None);
        } else if let Some(parent) = parent {
            self.note_partition(parent, relation, commit, tables);
        }
    }

    /// Call it for each insert, update and delete.
    #[inline]
    pub fn note_change(&mut self, oid: u32, commit: &Commit, tables: &mut TableStates) {
        if let Some((_, partition)) = self.possible_partition.take().filter(|it| it.0 == oid) {
            self.note_partition(oid, partition, commit, tables);
        }
    }

    fn note_partition(
        &mut self,
        parent: u32,
        Relation { oid, logs_whole_rows, identity, .. }: Relation,
        commit: &Commit,
        tables: &mut TableStates,
    ) {
        let Some(parent) = self.followed.get_mut(&parent) else { return };
        let Some(state) = tables.get(&parent.name).filter(|state| state.is_partitioned()) else {
            return;
        };
        parent.written.insert(oid);
        match logs_whole_rows {
            true => parent.keys_only.remove(&oid),
            false => parent.keys_only.insert(oid, identity),
        };
        // It is described only once, so this may stand for changes after the snapshot too.
        let is_newly_filled = !state.filled.contains(&oid)
            && (state.needs(commit) || state.seen.parts.contains_key(&oid));
        if is_newly_filled && let Some(state) = tables.edit(&parent.name) {
            state.filled.insert(oid);
            state.is_refilled |= state.truncated_by == Some(commit.xid);
        }
    }

    pub fn note_truncate(&mut self, oid: u32) {
        self.followed.get_mut(&oid).into_iter().for_each(|it| it.written.clear());
    }

    /// Returns `None` if the change is not to be sent, because its table's load includes it or the
    /// table has left the pipeline. Any alteration that precedes the change is sent first.
    /// `has_begun` says whether anything of its transaction has been sent.
    #[inline]
    pub fn layout(
        &mut self,
        oid: u32,
        (commit, has_begun): (&Commit, bool),
        source: &mut PostgresSource,
        capture: &mut Capture,
    ) -> Result<Option<&mut Layout>> {
        (self.just_described, self.possible_partition) = (None, None);
        let Some(followed) = self.followed.get_mut(&oid) else { return Ok(None) };
        if !followed.has_joined {
            let state = capture.tables.get(&followed.name).filter(|state| state.needs(commit));
            let Some(join_point) = state.and_then(|state| state.join_point()) else {
                return Ok(None);
            };
            followed.has_joined = join_point.snapshot <= commit.lsn;
        }
        if followed.layout.is_none() && capture.sends_changes_of(&followed.name) {
            let recent = self.recent.take(oid, commit.xid);
            followed.apply_description(recent, (commit, has_begun), source, capture)?;
        }
        if capture.tables.is_suspended(&followed.name) {
            // Every partition is checked before the table is loaded again.
            followed.keys_only.clear();
            return Ok(None);
        }
        Ok(followed.layout.as_mut())
    }

    /// Brings a table up to the catalog, which the stream has reached.
    pub fn alter(
        &mut self,
        name: &TableName,
        now: &CatalogSnapshot,
        source: &mut PostgresSource,
        capture: &mut Capture,
    ) -> Result<()> {
        let Some(oid) = capture.tables.get(name).map(|state| state.oid) else { return Ok(()) };
        if let Some(followed) = self.followed.get_mut(&oid) {
            followed.layout = None;
            followed.written.retain(|part| now.parts.contains_key(part));
            followed.keys_only.retain(|part, _| now.parts.contains_key(part));
        }
        let (columns, identity) = (now.columns(), Vec::new());
        let relation = &Relation { oid, logs_whole_rows: true, columns, identity };
        let at = Timestamp::now();
        // A rename may free a name for a new column, and a drop one for a rename.
        capture.commit()?;
        renames::follow_columns(source, name, now, capture)?;
        if capture.sends_changes_of(name) {
            let description = Description { relation, now: Some(now), is_current: true, at };
            alterations::follow(source, name, &description, capture)?;
            capture.commit()?;
            renames::follow_columns(source, name, now, capture)?;
        }
        match capture.tables.get(name).filter(|state| state.columns != relation.columns) {
            Some(state) => {
                let table = source.definition(state)?.into();
                capture.doubt(&table, Doubt::definition("its columns have swapped their names"))
            }
            None => Ok(()),
        }
    }
}

impl FollowedRelation {
    fn apply_description(
        &mut self,
        recent: Option<CatalogSnapshot>,
        (commit, has_begun): (&Commit, bool),
        source: &mut PostgresSource,
        capture: &mut Capture,
    ) -> Result<()> {
        let undescribed = || Error::new("PostgreSQL sent a change before its table's description");
        let (name, relation) = (&self.name, self.relation.as_ref().ok_or_else(undescribed)?);
        let Some(state) = capture.tables.get(name) else { return Ok(()) };
        let is_alike = state.columns == relation.columns;
        let now = match recent.filter(|recent| is_alike && state.has_columns_of(recent)) {
            None => {
                if !is_alike {
                    visibility::await_commit(&mut source.sql, commit.xid)?;
                }
                CatalogSnapshot::of(&mut source.sql, relation.oid)?
            }
            recent => recent,
        };
        if let Some(now) = now.as_ref().filter(|_| !has_begun) {
            renames::follow_columns(source, name, now, capture)?;
        }
        let description =
            Description { relation, now: now.as_ref(), is_current: false, at: commit.at };
        alterations::follow(source, name, &description, capture)?;
        if let Some(state) = capture.tables.get(name).filter(|_| capture.sends_changes_of(name)) {
            let table = Arc::new(source.definition(state)?);
            // A target keeps what it has prepared for a table only for the very same definition.
            let is_same = |sent: &Arc<Table>| *sent == table && sent.is_declared_like(&table);
            let table = self.table.take().filter(is_same).unwrap_or(table);
            self.table = Some(table.clone());
            self.layout =
                Some(Layout::new(table, state, &description, self.keys_only.values(), capture));
        }
        Ok(())
    }
}
