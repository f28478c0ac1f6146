//! The followed tables, as the log describes them at the point being read.

use std::collections::HashMap;
use std::sync::Arc;

use afterimage_model::{Error, Result, Table};
use jiff::Timestamp;
use tracing::warn;

use super::catalog;
use super::lsn::Lsn;
use super::pgoutput::Relation;
use super::state::{Phase, TableState, TableStates, Update};
use crate::types::{TypeId, Types};
use crate::wire::Connection;

const VARCHAR: u32 = 1043;

pub(super) struct Relations {
    followed: HashMap<u32, Followed>,
    /// The table that the message just before described. Its partition's description comes next.
    just_described: Option<u32>,
    types: Types,
    /// New definitions, for the checkpoint at the end of the transaction.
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
        let follow = |state: TableState| {
            (
                state.oid,
                Followed {
                    state,
                    unweighed: None,
                    layout: None,
                    has_partition_with_keys_only: false,
                },
            )
        };
        Self {
            followed: states.into_values().map(follow).collect(),
            just_described: None,
            types,
            updates: Vec::new(),
        }
    }

    pub fn states(&self) -> impl Iterator<Item = &TableState> {
        self.followed.values().map(|followed| &followed.state)
    }

    pub fn describe(&mut self, relation: Relation) {
        let parent = self.just_described.take();
        if let Some(followed) = self.followed.get_mut(&relation.oid) {
            self.just_described = Some(relation.oid);
            followed.unweighed = Some(relation);
        } else if let Some(parent) = parent.and_then(|oid| self.followed.get_mut(&oid)) {
            // A new partition does not inherit REPLICA IDENTITY FULL, yet its keys arrive
            // labelled as its parent's whole rows.
            parent.has_partition_with_keys_only |= !relation.logs_whole_rows;
        }
    }

    /// `None` if the change is not ours to send: its table's load includes it, or the table has
    /// left the pipeline.
    #[inline]
    pub fn layout(
        &mut self,
        oid: u32,
        commit: (Lsn, Timestamp),
        sql: &mut Connection,
    ) -> Result<Option<&Layout>> {
        self.just_described = None;
        let Some(followed) = self.followed.get_mut(&oid) else { return Ok(None) };
        if !matches!(followed.state.phase, Phase::Following { snapshot } if snapshot <= commit.0) {
            return Ok(None);
        }
        if let Some(relation) = followed.unweighed.take() {
            let state = &mut followed.state;
            check_followable(state, &relation)?;
            if state.columns != relation.columns {
                (state.columns, state.defined_at) = (relation.columns, commit.1);
                self.updates.push(state.update());
                followed.layout = None;
            }
            let table = match followed.layout.take() {
                Some(layout) => layout.table,
                None => Arc::new(catalog::definition(state, sql, &mut self.types)?),
            };
            let has_key = !table.key.is_empty();
            let keys_only = followed.has_partition_with_keys_only && has_key;
            followed.layout =
                Some(Layout { table, logs_whole_rows: relation.logs_whole_rows && !keys_only });
        }
        let undescribed = || Error::new("PostgreSQL sent a change before its table's description");
        followed.layout.as_ref().ok_or_else(undescribed).map(Some)
    }
}

/// Added and dropped columns are followed. Other changes may have rewritten rows unseen.
fn check_followable(state: &TableState, relation: &Relation) -> Result<()> {
    type Columns = [(String, TypeId)];
    let type_in =
        |columns: &Columns, name: &str| columns.iter().find(|(n, _)| n == name).map(|(_, ty)| *ty);
    let only_in = |these: &Columns, those: &Columns| {
        let names = these.iter().map(|(name, _)| name.as_str());
        names.filter(|name| type_in(those, name).is_none()).collect::<Vec<_>>().join(", ")
    };
    let (old, new) = (&state.columns, &relation.columns);
    let (added, dropped) = (only_in(new, old), only_in(old, new));
    let retyped = old.iter().find(|(name, was)| {
        type_in(new, name).is_some_and(|now| now != *was && (now.0, was.0) != (VARCHAR, VARCHAR))
    });
    // With no identity at all, PostgreSQL lets only inserts through.
    let identity_is_key = relation.logs_whole_rows
        || relation.identity.is_empty()
        || (relation.identity.len() == state.key.len()
            && state.key.iter().all(|k| relation.identity.contains(k)));

    let name = state.name();
    let problem = if let Some((column, _)) = retyped {
        format!("the type of its column {column} has changed")
    } else if !added.is_empty() && !dropped.is_empty() {
        format!("{dropped} went and {added} came, and the log cannot tell that from a rename")
    } else if !identity_is_key || state.key.iter().any(|column| type_in(new, column).is_none()) {
        "its key has changed".to_owned()
    } else {
        if !added.is_empty() {
            warn!(
                "{name} has gained {added}; rows already at the target get no default without --reload"
            );
        }
        if !dropped.is_empty() {
            warn!("{name} has lost {dropped}; the target keeps what it has there");
        }
        return Ok(());
    };
    Err(Error::new(format!("cannot follow {name}: {problem}")).fix(format!(
        "make the same change at the target, then load it again with --reload {name}"
    )))
}
