//! The schema at one version, and what it says of the tables that are followed.

use std::collections::BTreeMap;

use afterimage_capture::{Condition, Discovered, Doubt, SourceTable};
use afterimage_model::{Result, TableName};

use super::alteration::obstacle;
use super::health::{TriggerHealth, Triggers};
use super::objects::CapturedTable;
use super::renames::{self, Renames};
use super::shape::{self, Shape, table_name};
use super::state::{Capture, SqliteTable, TableState};
use super::{SqliteSource, schema_version};
use crate::connection::explain;

const REBUILT: &str = "it was rebuilt or replaced, or lost its triggers";

#[derive(Default)]
pub(super) struct Catalog {
    pub version: i64,
    /// The selected tables.
    pub shapes: BTreeMap<TableName, Shape>,
    pub virtual_tables: Vec<String>,
    /// Under the names that the tables and their columns have now.
    pub captured: Vec<CapturedTable>,
    /// By number, those of them whose triggers a rename has rewritten.
    pub renames: BTreeMap<i64, Renames>,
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
        let selection = capture.start.options.tables.with_carried(capture.tables.names());
        let (shapes, virtual_tables) = shape::select(connection, &selection)?;
        let shapes = shapes.into_iter().map(|shape| (table_name(&shape.name), shape)).collect();
        let (mut captured, triggers) = (objects.captured(connection)?, Triggers::read(connection)?);
        let adopt =
            |table: &mut CapturedTable| Some((table.number, renames::adopt(table, &triggers)?));
        let renames = captured.iter_mut().filter_map(adopt).collect();
        Ok(Self { version, shapes, virtual_tables, captured, renames, triggers })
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
                Some(state) => self.condition(state, shape, capture),
                None if awaits_drop => Condition::Deferred,
                None => Condition::Sound,
            };
            Discovered { name: name.clone(), condition }
        };
        self.shapes.iter().map(discovered).collect()
    }

    fn condition(
        &self,
        state: &TableState,
        shape: &Shape,
        capture: &Capture,
    ) -> Condition<SqliteTable> {
        let gap = |resumed| Condition::Gap { cause: REBUILT.to_owned(), resumed };
        if !state.is_followed() {
            return Condition::Sound;
        }
        let Some(captured) = self.captured.iter().find(|it| state.needs(it.number)) else {
            return gap(None);
        };
        match (self.health(captured, shape), obstacle(state, &captured.layout, &shape.layout)) {
            (TriggerHealth::Rewritten, _) => {
                Condition::Unfollowable("its triggers were edited".to_owned())
            }
            (_, Some(why)) => Condition::Unfollowable(why),
            // Its log is worth delivering, and its checksums will tell whether rows have gone.
            (TriggerHealth::Missing, None) if goes_on_after_rebuild(capture) => Condition::Sound,
            (TriggerHealth::Missing, None) => gap(Some(state.clone())),
            (TriggerHealth::Sound | TriggerHealth::Overtaken { .. }, None) => Condition::Sound,
        }
    }

    /// Triggers that a rename has taken to another table are missing from this one.
    fn health(&self, captured: &CapturedTable, shape: &Shape) -> TriggerHealth {
        match captured.name == shape.name {
            true => self.triggers.health(captured),
            false => TriggerHealth::Missing,
        }
    }

    /// Records the doubts that the triggers give cause for, before new ones hide them.
    pub fn doubt_triggers(&self, capture: &mut Capture) -> Result<()> {
        for captured in &self.captured {
            let state = capture.tables.values().find(|state| state.needs(captured.number));
            let Some((table, shape)) =
                state.and_then(|it| Some((it.definition(), self.shapes.get(&it.name())?)))
            else {
                continue;
            };
            match self.health(captured, shape) {
                TriggerHealth::Missing if goes_on_after_rebuild(capture) => {
                    capture.doubt(&table, Doubt::values(REBUILT))?;
                }
                TriggerHealth::Overtaken { by_a_writer: Some(trigger) } if capture.heals() => {
                    capture.doubt(&table, out_of_order(&trigger))?;
                }
                _ => {}
            }
        }
        Ok(())
    }
}

fn goes_on_after_rebuild(capture: &Capture) -> bool {
    capture.start.options.reloads_on_doubt && !capture.start.target.is_database
}

pub(super) fn out_of_order(trigger: &str) -> Doubt {
    Doubt::rows(format!("it has a new trigger, {trigger}, that may have put its log out of order"))
}
