//! The followed tables, as the log describes them at the point being read.

use std::collections::HashMap;
use std::sync::Arc;

use afterimage_model::{Error, Result, Table};
use jiff::Timestamp;

use super::lsn::Lsn;
use super::pgoutput::Relation;
use super::state::{Phase, TableState, TableStates, Update};
use super::{alterations, catalog};
use crate::types::Types;
use crate::wire::Connection;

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
            alterations::check_followable(sql, state, &relation)?;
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
