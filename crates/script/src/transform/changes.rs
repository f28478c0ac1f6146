//! Takes a change through its plan.

use std::fmt::{self, Display};
use std::sync::Arc;

use afterimage_model::{Address, Change, Envelope, Error, Event, Operation, Result, Row, Table};

use super::plan::Exit;
use super::{Outputs, Send, Transformer, Unit};
use crate::mapping::{Image, Mapping, Side};
use crate::script::{Content, Record};

impl Transformer {
    pub(super) fn change(&mut self, mut change: Change, send: Send) -> Result<()> {
        let position = self.plan(&change.table)?;
        let Self { recipe, plans, last_used, outputs, machine, unit, changes_read, .. } = self;
        let is_load = unit.transaction.bulk && unit.transaction.id.is_none();
        if std::mem::replace(last_used, position) != position && is_load {
            unit.position = 0;
        }
        unit.position += 1;
        let plan = &mut plans[position];
        // A whole row shows all that a feed's table has, so what it lacks is misspelled.
        if let Some(error) = plan.missing.first()
            && !recipe.is_surveyed
            && (change.operation == Operation::Insert || change.whole_row)
        {
            let fix = format!(
                "give --schema, if the feed leaves it out; or {}",
                &error.remedy().map(ToString::to_string).unwrap_or_default()
            );
            return Err(Error::new(error.message()).fix(fix));
        }
        if plan.exits.is_empty() && plan.program.is_none() || !take(&plan.steps, &mut change, unit)?
        {
            return Ok(());
        }
        let mut door =
            Door { source: &plan.source, is_surveyed: recipe.is_surveyed, unit, outputs, send };
        let (Some(program), Some(script), Some(machine)) = (&plan.program, &recipe.script, machine)
        else {
            return door.leave(change, &mut plan.exits[0], None);
        };
        if change.operation == Operation::Clear {
            for (exit, address) in plan.exits.iter_mut().zip(&plan.addresses) {
                door.leave(change.clone(), exit, Some(address.clone()))?;
            }
            return Ok(());
        }
        *changes_read += 1;
        if script.report_every.is_some_and(|every| changes_read.is_multiple_of(every)) {
            tracing::info!("{}: {changes_read} records read", script.job_name);
        }
        let table = plan.steps.last().map_or(&plan.source, |step| &step.output);
        let (transaction, header) = (&door.unit.transaction, &recipe.header);
        let record = Record { table, transaction, position: door.unit.position, header };
        machine
            .run((script, program), record, &mut change, &mut plan.addresses)
            .map_err(|fault| script.file.failure(fault, Named(&change, table)))?;

        let mut sendings = machine.sent.drain(..);
        while let Some(sent) = sendings.next() {
            let (before, after, whole_row) = match sent.content {
                Content::Record if sendings.len() == 0 => {
                    return door.leave(change, &mut plan.exits[sent.send], Some(sent.address));
                }
                Content::Record => (change.before.clone(), change.after.clone(), change.whole_row),
                Content::Earlier(earlier) => (earlier.before, earlier.after, earlier.whole_row),
                Content::Mapped { before, after } => {
                    let is_whole = !after.is_empty() && !after.cells().any(|it| it.is_absent());
                    (before, after, is_whole)
                }
            };
            let (table, operation) = (change.table.clone(), change.operation);
            let made = Change::new(table, operation, before, after, whole_row);
            door.leave(made, &mut plan.exits[sent.send], Some(sent.address))?;
        }
        Ok(())
    }
}

/// Says whether the change goes on.
fn take(steps: &[Mapping], change: &mut Change, unit: &Unit) -> Result<bool> {
    for step in steps {
        let goes_on = step.apply(change, unit.transaction.bulk);
        if !goes_on.map_err(|fault| step.file.failure(fault, Named(change, &step.input)))? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// A change with the table that its rows now follow, for an error.
struct Named<'a>(&'a Change, &'a Arc<Table>);

impl Display for Named<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Change { table: self.1.clone(), ..self.0.clone() }.describe())
    }
}

struct Door<'a> {
    source: &'a Table,
    is_surveyed: bool,
    unit: &'a mut Unit,
    outputs: &'a mut Outputs,
    send: Send<'a>,
}

impl Door<'_> {
    fn leave(
        &mut self,
        mut change: Change,
        exit: &mut Exit,
        address: Option<Arc<Address>>,
    ) -> Result<()> {
        let is_clear = change.operation == Operation::Clear;
        match &exit.inserts {
            Some(_) if is_clear && !self.unit.transaction.bulk => return Ok(()),
            Some(table) if !is_clear => {
                change.after = Image::new(&change, table, Side::New).to_row();
                (change.operation, change.before) = (Operation::Insert, Row::default());
            }
            _ => {}
        }
        if exit.is_shared && is_clear {
            exit.is_fed = false;
            if !self.outputs.clear(&exit.table.name, &self.source.name)? {
                return Ok(());
            }
        } else if exit.is_shared && !std::mem::replace(&mut exit.is_fed, true) {
            self.outputs.record_feeding(&exit.table.name, &self.source.name);
        }
        take(&exit.steps, &mut change, self.unit)?;
        if !Arc::ptr_eq(&change.table, &exit.table) {
            change.table = exit.table.clone();
        }
        // What an update lacked may have been dropped by now. A feed's table may have more columns
        // than it has shown, so there only the feed can say.
        if self.is_surveyed && !change.whole_row {
            let mut columns = 0..exit.table.columns.len();
            change.whole_row = columns.all(|column| !change.after.get(column).is_absent());
        }
        change.envelope = Envelope { position: self.unit.position, address };
        if !std::mem::replace(&mut self.unit.has_begun, true) {
            (self.send)(Event::Begin(self.unit.transaction.clone()));
        }
        (self.send)(Event::Change(change));
        Ok(())
    }
}
