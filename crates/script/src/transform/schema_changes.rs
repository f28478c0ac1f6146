//! Carries a source table's creation, alteration or drop to the tables that are made from it.

use std::sync::Arc;

use afterimage_model::{
    Alteration, Cell, Error, ErrorKind, Event, LoadStage, Occupancy, Operation, OutOfStep, Result,
    Row, Table, TableName,
};

use super::emitter::Emit;
use super::{Plan, Transformer, concealment};
use crate::mapping::Mapping;

impl Transformer {
    pub(super) fn create(
        &mut self,
        table: &Arc<Table>,
        occupancy: Occupancy,
        emit: Emit,
    ) -> Result<()> {
        let position = self.plan(table)?;
        let was_chosen = self.is_first_run && self.recipe.surveyed.contains(&table.name);
        if occupancy == Occupancy::MustBeEmpty
            && !was_chosen
            && self.copies.withhold_if_copy(&self.recipe, table)
        {
            self.plans[position].paths.clear();
            self.outputs.has_changed = true;
        }
        let plan = &self.plans[position];
        plan.check_complete()?;
        plan.check_exposure()?;
        for path in plan.distinct_paths() {
            let is_ours = path.is_shared && self.outputs.holds_rows(&path.table.name);
            emit(Event::Create(
                path.table.clone(),
                if is_ours { Occupancy::Any } else { occupancy },
            ));
        }
        Ok(())
    }

    pub(super) fn alter(&mut self, alteration: &Alteration, emit: Emit) -> Result<()> {
        let old = Plan::new(&self.recipe, &alteration.old, &mut self.outputs)?;
        if alteration.old.name != alteration.new.name {
            self.rename_table(&old, &alteration.new.name)?;
        }
        if self.recipe.rules.conceal(&alteration.new.name) {
            // An alteration says which column is which.
            self.outputs.has_changed |= self.copies.note_original(&alteration.new);
        }
        let position = self.plan(&alteration.new)?;
        let (new, name) = (&self.plans[position], &alteration.new.name);
        // A masked column that is renamed would otherwise be sent in the clear.
        let misses =
            |plan: &Plan, name: &str| plan.missing.iter().filter(|it| it.name == name).count();
        if let Some(lost) =
            new.missing.iter().find(|it| misses(new, &it.name) > misses(&old, &it.name))
        {
            return Err((lost.error.clone().with_kind(ErrorKind::Fatal))
                .at(format_args!("{name} was altered"))
                .fix("make this name the table's columns as they are now"));
        }
        new.check_exposure()?;
        let filling = fill(&new.steps, alteration.filling.clone())?;
        if let Some((program, script)) = new.program.as_ref().zip(self.recipe.script.as_ref())
            && let Some((_, span)) =
                program.rewritten.iter().find(|(at, _)| filling.get(*at).value().is_some())
        {
            let message = "this column was added with a default, which the script would change";
            let diagnostic =
                span.error(message, format!("load the table again with --reload {name}"));
            return Err(script.file.row_error(diagnostic, name));
        }
        for (position, path) in new.distinct_paths().enumerate() {
            // Without a script the paths keep their order, and may be renamed with their source.
            let was = match self.recipe.script {
                Some(_) => old.tables().find(|it| it.name == path.table.name),
                None => old.tables().nth(position),
            };
            let Some(was) = was else { continue };
            if (&was.name, &was.columns) != (&path.table.name, &path.table.columns) {
                let filling = fill(&path.steps, filling.clone())?;
                let is_added = |at: usize| was.column(&path.table.columns[at].name).is_none();
                let cells = filling.cells().enumerate();
                let filling =
                    cells.map(|(at, it)| if is_added(at) { it } else { Cell::Absent }).collect();
                let (old, new) = (was.clone(), path.table.clone());
                emit(Event::Alter(Alteration { old, new, filling }.into()));
            }
        }
        Ok(())
    }

    /// Refuses a new name under which the table would be treated otherwise than it was.
    fn rename_table(&mut self, old: &Plan, new: &TableName) -> Result<()> {
        let (name, rules) = (&old.source.name, &self.recipe.rules.tables);
        if rules.iter().any(|rule| rule.matches(name) && !rule.matches(new)) {
            return Err(Error::new(format!("{name} is renamed to {new}, and a rule names it"))
                .fix("give the rule the new name, then run with --accept-gap"));
        }
        if rules.iter().any(|rule| rule.mode.is_some() && !rule.matches(name) && rule.matches(new))
        {
            return Err(Error::new(format!(
                "{name} is renamed to {new}, which a rule gives a mode"
            ))
            .with_cause(OutOfStep::Certain(name.clone()))
            .fix(format!("load it under its new name with --reload {name},{new}")));
        }
        if self.recipe.script.is_some() && !old.paths.is_empty() {
            return Err(Error::new(format!("{name} is renamed to {new}, and a script reads it"))
                .fix(format!(
                    "give the script the new name, then run with --reload {name},{new}"
                )));
        }
        old.tables().for_each(|table| self.outputs.release(&table.name));
        self.concealed.forget(name);
        self.hidden.rename(name, new);
        self.copies.rename(name, new);
        self.outputs.has_changed = true;
        Ok(())
    }

    pub(super) fn drop_table(&mut self, table: &Arc<Table>, emit: Emit) -> Result<()> {
        concealment::check_drop(&self.recipe, &table.name)?;
        let position = self.plan(table)?;
        self.outputs.has_changed |=
            self.hidden.forget(&table.name) | self.copies.forget(&table.name);
        let plan = &self.plans[position];
        for path in plan.distinct_paths() {
            let keeps_rows =
                plan.steps_to(path).any(|it| it.operations.ignores(Operation::Clear, false));
            if keeps_rows || path.is_shared || path.inserts.is_some() {
                tracing::warn!(
                    "{} is dropped, and its rows stay in {}",
                    table.name,
                    path.table.name
                );
                if self.outputs.is_loading(&path.table.name, &table.name) {
                    for stage in [LoadStage::Fill, LoadStage::Done] {
                        let stage = self.outputs.load(&path.table, &table.name, stage)?;
                        stage.into_iter().for_each(|it| emit(Event::Load(path.table.clone(), it)));
                    }
                }
            } else {
                self.outputs.release(&path.table.name);
                emit(Event::Drop(path.table.clone()));
            }
        }
        Ok(())
    }
}

fn fill(steps: &[Mapping], filling: Row) -> Result<Row> {
    steps.iter().try_fold(filling, |filling, step| step.fill(filling))
}
