//! A recipe at work on a source's events.

mod changes;
mod concealment;
mod definitions;
mod outputs;
mod plan;

use std::collections::HashMap;
use std::sync::Arc;

use afterimage_formats::sqdata::header::continues;
use afterimage_model::{
    Error, Event, Lineage, Result, Table, TableName, TableSelection, Transaction, Transform,
};
use serde::{Deserialize, Serialize};

use self::concealment::Concealed;
use self::outputs::Feeders;
pub(crate) use self::outputs::Outputs;
pub(crate) use self::plan::Plan;
use crate::Recipe;
use crate::script::{Machine, Memory, Saved};

type Send<'a> = &'a mut dyn FnMut(Event);

pub(crate) struct Transformer {
    recipe: Arc<Recipe>,
    /// For the latest version of each table.
    plans: Vec<Plan>,
    by_name: HashMap<TableName, usize>,
    /// A plan keeps its table alive, so the address cannot come to be another's.
    by_address: HashMap<usize, usize>,
    last_used: usize,
    outputs: Outputs,
    concealed: Concealed,
    machine: Option<Machine>,
    unit: Unit,
    changes_read: u64,
}

/// The source transaction, which is begun at the target only if something of it is sent.
#[derive(Default)]
struct Unit {
    transaction: Transaction,
    has_begun: bool,
    position: u64,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct State {
    fingerprint: String,
    script: Saved,
    feeders: Feeders,
    concealed: Concealed,
}

impl Transformer {
    pub fn new(
        recipe: Arc<Recipe>,
        state: Option<&str>,
        reload: Option<&TableSelection>,
        accept_gap: bool,
    ) -> Result<Self> {
        let state: State = serde_json::from_str(state.unwrap_or("{}")).map_err(|error| {
            Error::new(format!("the checkpoint's state of the script is damaged: {error}"))
                .fix("restore the target from a backup, or start again after `afterimage remove`")
        })?;
        if ![&*recipe.fingerprint, ""].contains(&&*state.fingerprint) && reload.is_none() {
            tracing::warn!(
                "the rules or script have changed, and rows that were already sent stay as they \
                 were made; --reload sends them again"
            );
        }
        let machine = (recipe.script.as_ref())
            .map(|script| Machine::new(script, Memory::restore(script, &state.script)));
        let (plans, by_name, by_address, unit) = Default::default();
        let outputs = Outputs::resume(state.feeders, reload)?;
        let everything = &TableSelection::default();
        let concealed =
            state.concealed.resume(&recipe, if accept_gap { Some(everything) } else { reload })?;
        Ok(Self {
            recipe,
            concealed,
            plans,
            by_name,
            by_address,
            last_used: 0,
            outputs,
            machine,
            unit,
            changes_read: 0,
        })
    }

    /// The position of the plan for this very version of the table.
    fn plan(&mut self, table: &Arc<Table>) -> Result<usize> {
        if self.plans.get(self.last_used).is_some_and(|it| Arc::ptr_eq(&it.source, table)) {
            return Ok(self.last_used);
        }
        let address = |table: &Arc<Table>| Arc::as_ptr(table).addr();
        if let Some(&position) = self.by_address.get(&address(table)) {
            return Ok(position);
        }
        let plan = Plan::new(&self.recipe, table, &mut self.outputs)?;
        let position = *self.by_name.entry(table.name.clone()).or_insert(self.plans.len());
        if let Some(old) = self.plans.get_mut(position) {
            self.by_address.remove(&address(&old.source));
            *old = plan;
        } else {
            self.outputs.has_changed |= self.concealed.meet(&self.recipe, table);
            plan.warn_of_own_key();
            self.plans.push(plan);
        }
        self.by_address.insert(address(table), position);
        Ok(position)
    }
}

impl Transform for Transformer {
    fn apply(&mut self, event: Event, send: Send) -> Result<()> {
        match event {
            Event::Begin(next) => self.unit.begin(next),
            Event::Change(change) => self.change(change, send)?,
            Event::End if std::mem::take(&mut self.unit.has_begun) => send(Event::End),
            Event::End => {}
            Event::Create(table, occupancy) => self.create(&table, occupancy, send)?,
            Event::Alter(alteration) => self.alter(&alteration, send)?,
            Event::Drop(table) => self.drop_table(&table, send)?,
        }
        Ok(())
    }

    fn lineage(&mut self, source: &Arc<Table>) -> Result<Vec<Lineage>> {
        let position = self.plan(source)?;
        Ok(self.plans[position].lineage(&self.recipe))
    }

    fn changed_state(&mut self) -> Option<String> {
        let memory = self.machine.as_mut().map(|machine| &mut machine.memory.has_changed);
        if !(memory.is_some_and(std::mem::take) | std::mem::take(&mut self.outputs.has_changed)) {
            return None;
        }
        let script = self.machine.as_ref().zip(self.recipe.script.as_ref());
        let state = State {
            fingerprint: self.recipe.fingerprint.clone(),
            script: script.map(|(machine, script)| machine.memory.save(script)).unwrap_or_default(),
            feeders: self.outputs.feeders.clone(),
            concealed: self.concealed.clone(),
        };
        Some(serde_json::to_string(&state).expect("the state has no map keys but text"))
    }
}

impl Unit {
    fn begin(&mut self, next: Transaction) {
        let position = if continues(&self.transaction, &next) { self.position } else { 0 };
        *self = Self { transaction: next, has_begun: false, position };
    }
}
