//! What each step does.

use std::mem::{swap, take};
use std::sync::Arc;

use afterimage_model::{Address, Cell, MessageKey, Operation, Row};

use super::{Content, Mode, Run, Sent};
use crate::expression::{Expr, Value};
use crate::fault::{Checked, Span};
use crate::mapping::{Formula, unsent};
use crate::script::destination::{KafkaUrl, URL_FORM};
use crate::script::program::{Register, Step};
use crate::script::record::View;

impl Run<'_> {
    fn view(&self, reads_before: bool) -> View<'_> {
        let (record, slots) = (self.record, &self.registers.slots);
        View { record, change: self.change, reads_before, memory: self.memory, slots }
    }

    pub(super) fn steps(&mut self, steps: &[Step]) -> Checked<()> {
        let is_real = self.mode == Mode::Real;
        for step in steps {
            match step {
                Step::Branch(arms, otherwise) => {
                    self.steps(self.choose(arms)?.unwrap_or(otherwise))?
                }
                Step::Set(Register::Url(_) | Register::Key(_), ..) | Step::Say(_) if !is_real => {}
                Step::Set(register, expr, span) => self.set(*register, expr, *span)?,
                Step::Rewrite(column, formula) => self.rewrite(*column, formula)?,
                Step::ReadBefore(reads_before) => self.reads_before = *reads_before,
                Step::Say(parts) => self.say(parts)?,
                Step::Send(send, span) => self.send(*send, *span)?,
                Step::Fail(fault) => return Err(fault.clone()),
            }
        }
        Ok(())
    }

    fn choose<'s>(&self, arms: &'s [(Expr, Span, Vec<Step>)]) -> Checked<Option<&'s [Step]>> {
        let view = self.view(self.reads_before || self.mode == Mode::DryRun);
        for (condition, span, steps) in arms {
            if condition.evaluate(&view)?.holds().ok_or_else(|| unsent(*span))? {
                return Ok(Some(steps));
            }
        }
        Ok(None)
    }

    fn set(&mut self, register: Register, expr: &Expr, span: Span) -> Checked<()> {
        let mut new = take(&mut self.registers.scratch);
        new.set(expr.evaluate(&self.view(self.reads_before || self.mode != Mode::Real))?.cell());
        if new.cell().is_absent()
            && self.mode == Mode::Real
            && !matches!(register, Register::Slot(_))
        {
            return Err(unsent(span));
        }
        let text = new.cell().value().unwrap_or_default();
        match register {
            Register::Variable(position) => {
                let variable = &self.script.variables[position];
                let (name, length) = (&variable.name.text, variable.length as usize);
                if text.len() > length && text.chars().count() > length {
                    let message = format!(
                        "{name} holds {length} characters, and this has {}",
                        text.chars().count()
                    );
                    return Err(
                        span.fault(message, "declare it longer, or cut the value with LEFT")
                    );
                }
                self.memory.has_changed |= self.memory.variables[position] != new;
                swap(&mut self.memory.variables[position], &mut new);
            }
            Register::UserData => {
                self.memory.has_changed |= self.memory.user_data != new;
                swap(&mut self.memory.user_data, &mut new);
            }
            Register::Slot(slot) => {
                self.registers.touched.push(slot);
                swap(&mut self.registers.slots[slot], &mut new);
            }
            Register::Key(destination) => swap(&mut self.registers.keys[destination], &mut new),
            Register::Url(destination) => {
                let url = KafkaUrl::parse(text)
                    .ok_or_else(|| span.fault("this makes no Kafka URL", URL_FORM))?;
                let declared = self.script.destinations[destination].url.as_ref();
                if !url.brokers.is_empty() && declared.is_none_or(|it| it.brokers != url.brokers) {
                    let message = "this names other brokers than its DATASTORE does";
                    return Err(span.fault(message, "leave them out, as in kafka:///TOPIC"));
                }
                self.registers.urls[destination] = Some(url);
            }
        }
        self.registers.scratch = new;
        Ok(())
    }

    /// Both images are rewritten, so that a masked value is in neither.
    fn rewrite(&mut self, column: usize, formula: &Formula) -> Checked<()> {
        for sent in self.sent.iter_mut().filter(|it| matches!(it.content, Content::Record)) {
            sent.content = Content::Earlier(self.change.clone());
        }
        // The new image may be made from the old, so it is made while that is as it was.
        let has_before = !self.change.before.is_empty();
        let (mut old, mut new) =
            (take(&mut self.registers.old_scratch), take(&mut self.registers.scratch));
        if has_before {
            old.set(formula.expr.evaluate(&self.view(true))?.cell());
        }
        if !self.change.after.is_empty() {
            let view = self.view(self.reads_before);
            let value = formula.expr.evaluate(&view)?;
            if matches!(value, Value::Absent) && formula.has_new_input(view.image(false)) {
                return Err(unsent(formula.span));
            }
            new.set(value.cell());
            self.change.after.set(column, new.cell());
        }
        if has_before {
            self.change.before.set(column, old.cell());
        }
        (self.registers.old_scratch, self.registers.scratch) = (old, new);
        Ok(())
    }

    fn say(&self, parts: &[Expr]) -> Checked<()> {
        let view = self.view(self.reads_before);
        let text =
            |part: &Expr| Ok(part.evaluate(&view)?.cell().value().unwrap_or("NULL").to_owned());
        let message = parts.iter().map(text).collect::<Checked<Vec<_>>>()?.join(" ");
        tracing::info!("{}: {}", self.script.job_name, message.replace(char::is_control, " "));
        Ok(())
    }

    fn send(&mut self, send: usize, span: Span) -> Checked<()> {
        let content = match (self.mapped(send, span), self.mode) {
            (None, Mode::Real) => Content::Record,
            (Some(row), Mode::Real) if self.change.operation == Operation::Delete => {
                Content::Mapped { before: row?, after: Row::default() }
            }
            (Some(row), Mode::Real) => Content::Mapped { before: Row::default(), after: row? },
            // An old row that was not wholly mapped was not sent by this path.
            (row, _) => {
                self.rehearsed.extend(row.and_then(Result::ok).map(|row| (send, row)));
                return Ok(());
            }
        };
        let address = self.address(send);
        self.sent.push(Sent { send, address, content });
        Ok(())
    }

    /// `None` for a send that maps nothing.
    fn mapped(&self, send: usize, span: Span) -> Option<Checked<Row>> {
        let send = &self.program.sends[send];
        let slots = &self.registers.slots[send.slots.clone()?];
        if let Some(column) = slots.iter().position(|slot| !slot.is_set()) {
            let name = &self.script.descriptions[send.description?].table.columns[column].name;
            let message = format!("nothing was mapped to {name} on the way here");
            return Some(Err(span.fault(message, "assign to it in every branch")));
        }
        let bytes = slots.iter().filter_map(|slot| slot.cell().value()).map(str::len).sum();
        let mut row = Row::with_capacity(slots.len(), bytes);
        slots.iter().for_each(|slot| row.push(slot.cell()));
        Some(Ok(row))
    }

    fn address(&mut self, position: usize) -> Arc<Address> {
        let (script, send) = (self.script, &self.program.sends[position]);
        let usual = &mut self.addresses[position];
        let user_data = self.memory.user_data.cell().value();
        if usual.user_data.as_deref() != user_data {
            *usual =
                Address { user_data: user_data.map(Arc::from), ..Address::clone(usual) }.into();
        }
        let (url, key) =
            (&self.registers.urls[send.destination], &self.registers.keys[send.destination]);
        if url.is_none() && !key.is_set() {
            return usual.clone();
        }
        let mut address = Address::clone(usual);
        if let Some(url) = url {
            let description = send.description.or(self.program.description);
            let description = description.map(|at| &script.descriptions[at]);
            script.direct(&mut address, url, description);
        }
        match key.cell() {
            Cell::Absent => {}
            Cell::Null => address.key = MessageKey::None,
            Cell::Value(text) => address.key = MessageKey::Given(text.to_owned()),
        }
        address.into()
    }
}
