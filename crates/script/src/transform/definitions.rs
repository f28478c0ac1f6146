//! Takes a table's making, alteration and end through its plan.

use std::sync::Arc;

use afterimage_model::{Alteration, Cell, Error, Event, Occupancy, Operation, Result, Row, Table};

use super::{Plan, Send, Transformer};
use crate::mapping::Mapping;

impl Transformer {
    pub(super) fn create(
        &mut self,
        table: &Arc<Table>,
        occupancy: Occupancy,
        send: Send,
    ) -> Result<()> {
        let position = self.plan(table)?;
        let plan = &self.plans[position];
        plan.check_complete()?;
        for exit in plan.distinct_exits() {
            let is_ours = exit.is_shared && self.outputs.holds_rows(&exit.table.name);
            send(Event::Create(
                exit.table.clone(),
                if is_ours { Occupancy::Any } else { occupancy },
            ));
        }
        Ok(())
    }

    pub(super) fn alter(&mut self, alteration: &Alteration, send: Send) -> Result<()> {
        let old = Plan::new(&self.recipe, &alteration.old, &mut self.outputs)?;
        let position = self.plan(&alteration.new)?;
        let (new, name) = (&self.plans[position], &alteration.new.name);
        // A masked column that is renamed would otherwise be sent in the clear.
        if let Some(lost) = new.missing.iter().find(|it| !old.missing.contains(it)) {
            return Err(Error::new(lost.message())
                .at(format_args!("{name} was altered"))
                .fix("make this name the table's columns as they are now"));
        }
        let filling = fill(&new.steps, alteration.filling.clone())?;
        if let Some((program, script)) = new.program.as_ref().zip(self.recipe.script.as_ref())
            && let Some((_, span)) =
                program.rewritten.iter().find(|(at, _)| filling.get(*at).value().is_some())
        {
            let message = "this column was added with a default, which the script would change";
            let fault = span.fault(message, format!("load the table again with --reload {name}"));
            return Err(script.file.failure(fault, name));
        }
        for exit in new.distinct_exits() {
            let Some(was) = old.tables().find(|it| it.name == exit.table.name) else { continue };
            if was.columns != exit.table.columns {
                let filling = fill(&exit.steps, filling.clone())?;
                let is_added = |at: usize| was.column(&exit.table.columns[at].name).is_none();
                let cells = filling.cells().enumerate();
                let filling =
                    cells.map(|(at, it)| if is_added(at) { it } else { Cell::Absent }).collect();
                let (old, new) = (was.clone(), exit.table.clone());
                send(Event::Alter(Alteration { old, new, filling }.into()));
            }
        }
        Ok(())
    }

    pub(super) fn drop_table(&mut self, table: &Arc<Table>, send: Send) -> Result<()> {
        super::concealment::check_drop(&self.recipe, &table.name)?;
        let position = self.plan(table)?;
        let plan = &self.plans[position];
        let keeps_rows = plan.steps.iter().any(|it| it.operations.ignores(Operation::Clear, false));
        for exit in plan.distinct_exits() {
            if keeps_rows || exit.is_shared || exit.inserts.is_some() {
                tracing::warn!(
                    "{} is dropped, and its rows stay in {}",
                    table.name,
                    exit.table.name
                );
            } else {
                self.outputs.release(&exit.table.name);
                send(Event::Drop(exit.table.clone()));
            }
        }
        Ok(())
    }
}

fn fill(steps: &[Mapping], filling: Row) -> Result<Row> {
    steps.iter().try_fold(filling, |filling, step| step.fill(filling))
}
