//! The schema at one version, and what it says of the tables that are followed.

use std::collections::BTreeMap;

use afterimage_capture::{Condition, Discovered};
use afterimage_model::{Result, TableName};

use super::alteration::obstacle;
use super::health::{TriggerHealth, Triggers};
use super::objects::CapturedTable;
use super::shape::{self, Shape, table_name};
use super::state::{Capture, SqliteTable, TableState, cannot_follow};
use super::{SqliteSource, schema_version};
use crate::connection::explain;

#[derive(Default)]
pub(super) struct Catalog {
    pub version: i64,
    /// The selected tables.
    pub shapes: BTreeMap<TableName, Shape>,
    pub virtual_tables: Vec<String>,
    pub captured: Vec<CapturedTable>,
    /// The triggers as they were before any was replaced.
    pub triggers: Triggers,
}

impl Catalog {
    pub fn read(source: &SqliteSource, capture: &Capture) -> Result<Self> {
        let SqliteSource { connection, objects, .. } = source;
        source.check_file()?;
        let _snapshot = connection.unchecked_transaction().map_err(explain)?;
        let version = schema_version(connection)?;
        if let Some(position) = capture.position().filter(|_| capture.follows_log()) {
            source.log().check_holds(position.entry)?;
        }
        let (shapes, virtual_tables) = shape::select(connection, &capture.start.options.tables)?;
        let shapes = shapes.into_iter().map(|shape| (table_name(&shape.name), shape)).collect();
        let (captured, triggers) = (objects.captured(connection)?, Triggers::read(connection)?);
        Ok(Self { version, shapes, virtual_tables, captured, triggers })
    }

    pub fn discovered(&self, capture: &Capture) -> Vec<Discovered<SqliteTable>> {
        // New tables wait while a dropped one still has changes to deliver, because its successor
        // may have a name that the target cannot tell from its own.
        let is_dropped = |name| capture.keeps_following(name) && !self.shapes.contains_key(name);
        let awaits_drop = capture.follows_log()
            && capture.position().is_some()
            && capture.tables.names().any(is_dropped);
        let discovered = |(name, shape): (&TableName, _)| {
            let condition = match capture.tables.get(name) {
                Some(state) => self.condition(state, shape),
                None if awaits_drop => Condition::Deferred,
                None => Condition::Sound,
            };
            Discovered { name: name.clone(), condition }
        };
        self.shapes.iter().map(discovered).collect()
    }

    fn condition(&self, state: &TableState, shape: &Shape) -> Condition<SqliteTable> {
        let gap = |resumed| {
            let cause = "was rebuilt or replaced, or lost its triggers".to_owned();
            Condition::Gap { cause, resumed }
        };
        let unfollowable = |why| Condition::Unfollowable(cannot_follow(&shape.name, why));
        if !state.is_followed() {
            return Condition::Sound;
        }
        let Some(captured) = self.captured.iter().find(|it| state.needs(it.number)) else {
            return gap(None);
        };
        match (self.triggers.health(captured), &obstacle(state, &captured.layout, &shape.layout)) {
            (TriggerHealth::Rewritten, _) => {
                unfollowable("a column was renamed, or its triggers were edited")
            }
            (_, Some(why)) => unfollowable(why),
            (TriggerHealth::Missing, None) => gap(Some(state.clone())),
            (TriggerHealth::Sound | TriggerHealth::Overtaken { .. }, None) => Condition::Sound,
        }
    }
}
