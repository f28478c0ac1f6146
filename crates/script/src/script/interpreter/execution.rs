//! One pass over a program's steps: the real run, or a dry one.

use std::collections::BTreeMap;
use std::mem::{swap, take};
use std::sync::Arc;

use afterimage_model::{Address, Cell, Change, MessageKey, Operation, Row};

use super::{Content, Mode, Registers, RepeatedRows, Sent};
use crate::diagnostic::{Checked, Span};
use crate::expression::{Expr, Value};
use crate::mapping::{Formula, unsent};
use crate::script::destination::{KafkaUrl, URL_FORM};
use crate::script::program::{Norm, Register, Step};
use crate::script::record::View;
use crate::script::{Memory, Occurrence, Program, Record, Script};

pub(super) struct Execution<'a> {
    pub script: &'a Script,
    pub program: &'a Program,
    pub record: Record<'a>,
    pub change: &'a mut Change,
    /// The address of each send, unless the run sets another.
    pub addresses: &'a mut [Arc<Address>],
    pub mode: Mode,
    pub reads_before: bool,
    pub has_set_user_data: bool,
    pub memory: &'a mut Memory,
    pub registers: &'a mut Registers,
    pub sent: &'a mut Vec<Sent>,
    pub old_rows: &'a mut Vec<(usize, Row)>,
    pub repeated: &'a mut Option<BTreeMap<usize, RepeatedRows>>,
}

impl Execution<'_> {
    fn view(&self, reads_before: bool) -> View<'_> {
        let (record, slots) = (self.record, &self.registers.slots);
        let has_set_user_data = self.has_set_user_data;
        View {
            record,
            change: self.change,
            reads_before,
            has_set_user_data,
            memory: self.memory,
            slots,
            occurrences: &self.registers.occurrences,
        }
    }

    pub fn steps(&mut self, steps: &[Step]) -> Checked<()> {
        let is_real = self.mode == Mode::Real;
        for step in steps {
            match step {
                Step::Branch(arms, otherwise) => self.branch(arms, otherwise)?,
                Step::Log(_) if !is_real => {}
                // The rows that a NORM deletes go where they went before.
                Step::Set(Register::Url(_) | Register::Key(_), ..)
                    if !is_real && self.repeated.is_none() => {}
                Step::Set(register, expr, span) => self.set(*register, expr, *span)?,
                Step::Fill(slot, ..) if self.registers.is_assigned[*slot] => {}
                Step::Fill(slot, expr, span) => {
                    self.set(Register::Slot(*slot), expr, *span)?;
                    self.registers.is_assigned[*slot] = false;
                }
                Step::Clear(slots) => slots.clone().for_each(|slot| self.registers.clear(slot)),
                Step::Norm(norm) => self.norm(norm)?,
                Step::Rewrite(column, formula) => self.rewrite(*column, formula)?,
                Step::ReadBefore(reads_before) => self.reads_before = *reads_before,
                Step::Log(parts) => self.log(parts)?,
                Step::Send(send, span) => self.send(*send, *span)?,
                Step::Fail(diagnostic) => return Err(diagnostic.clone()),
            }
        }
        Ok(())
    }

    fn norm(&mut self, norm: &Norm) -> Checked<()> {
        let (reader, span) = (&self.program.reader, norm.span);
        let array = &reader.arrays[norm.array];
        let occurrences = match (norm.parent_depth, array.column) {
            (None, Some(column)) => {
                let cell =
                    self.view(false).cell(column, self.reads_before || self.mode != Mode::Real);
                let read = reader.read(norm.array, cell).map_err(|error| span.locate(error))?;
                read.ok_or_else(|| unsent(span))?
            }
            (depth, _) => {
                let outer = depth.map(|it| &self.registers.occurrences[it]);
                outer.and_then(|it| it.inner.get(&norm.array)).cloned().unwrap_or_default()
            }
        };
        if self.mode == Mode::Real {
            self.repeated.get_or_insert_default();
        }
        let found =
            |&it: &usize| (self.registers.slots[it].clone(), self.registers.is_assigned[it]);
        let found = Vec::from_iter(norm.slots.iter().map(found));
        let is_used = |it: &Occurrence| !norm.stops_at_blank || !array.is_blank(&it.row);
        for occurrence in occurrences.into_iter().take_while(is_used) {
            for (&slot, (value, is_assigned)) in norm.slots.iter().zip(&found) {
                self.registers.slots[slot].clone_from(value);
                self.registers.is_assigned[slot] = *is_assigned;
            }
            self.registers.occurrences.push(occurrence);
            self.steps(&norm.steps)?;
            self.registers.occurrences.pop();
        }
        Ok(())
    }

    /// A cascade stands for the rows of a deleted parent, and has only that parent's key. It takes each
    /// arm that those rows may have taken, since deleting rows that are not there does no harm.
    fn branch(&mut self, arms: &[(Expr, Span, Vec<Step>)], otherwise: &[Step]) -> Checked<()> {
        let is_old_occurrence = self.mode != Mode::Real && !self.registers.occurrences.is_empty();
        for (condition, span, steps) in arms {
            let view =
                self.view(self.reads_before || self.mode == Mode::DryRun || is_old_occurrence);
            match condition.evaluate(&view)?.holds() {
                Some(true) => return self.steps(steps),
                Some(false) => {}
                None if self.change.envelope.is_cascade && !self.program.maps_fields() => {
                    self.steps(steps)?
                }
                None => return Err(unsent(*span)),
            }
        }
        self.steps(otherwise)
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
                        span.rejection(message, "declare it longer, or cut the value with LEFT")
                    );
                }
                self.memory.has_changed |= self.memory.variables[position] != new;
                swap(&mut self.memory.variables[position], &mut new);
            }
            Register::UserData => {
                self.has_set_user_data = true;
                self.memory.has_changed |= self.memory.user_data != new;
                swap(&mut self.memory.user_data, &mut new);
            }
            Register::Slot(slot) => {
                self.registers.touched.push(slot);
                self.registers.is_assigned[slot] = true;
                swap(&mut self.registers.slots[slot], &mut new);
            }
            Register::Key(destination) => swap(&mut self.registers.keys[destination], &mut new),
            Register::Url(destination) => {
                let url = KafkaUrl::parse(text)
                    .ok_or_else(|| span.rejection("this makes no Kafka URL", URL_FORM))?;
                let declared = self.script.destinations[destination].url.as_ref();
                if !url.brokers.is_empty() && declared.is_none_or(|it| it.brokers != url.brokers) {
                    let message = "this names other brokers than its DATASTORE does";
                    return Err(span.error(message, "leave them out, as in kafka:///TOPIC"));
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
        // The new value may depend on the before image, so that is changed last.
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

    fn log(&self, parts: &[Expr]) -> Checked<()> {
        let view = self.view(self.reads_before);
        let text =
            |part: &Expr| Ok(part.evaluate(&view)?.cell().value().unwrap_or("NULL").to_owned());
        let message = parts.iter().map(text).collect::<Checked<Vec<_>>>()?.join(" ");
        tracing::info!("{}: {}", self.script.job_name, message.replace(char::is_control, " "));
        Ok(())
    }

    fn send(&mut self, send: usize, span: Span) -> Checked<()> {
        if self.program.sends[send].is_repeated {
            return self.repeat(send, span);
        }
        let content = match (self.mapped(send, span), self.mode) {
            (None, Mode::Real) => Content::Record,
            (Some(row), Mode::Real) if self.change.operation == Operation::Delete => {
                Content::Mapped { before: row?, after: Row::default() }
            }
            (Some(row), Mode::Real) => Content::Mapped { before: Row::default(), after: row? },
            // An old row that was not wholly mapped was not sent by this path.
            (row, _) => {
                self.old_rows.extend(row.and_then(Result::ok).map(|row| (send, row)));
                return Ok(());
            }
        };
        let address = self.address(send);
        self.sent.push(Sent { send, address, content });
        Ok(())
    }

    fn repeat(&mut self, send: usize, span: Span) -> Checked<()> {
        let Some(row) = self.mapped(send, span).filter(|_| self.mode != Mode::DryRun) else {
            return Ok(());
        };
        let is_old = self.mode != Mode::Real || self.change.operation == Operation::Delete;
        let tagged = (row?, self.address(send));
        let rows = self.repeated.get_or_insert_default().entry(send).or_default();
        rows.span = span;
        if is_old { &mut rows.old } else { &mut rows.new }.push(tagged);
        Ok(())
    }

    /// `None` for a send that maps nothing.
    fn mapped(&self, send: usize, span: Span) -> Option<Checked<Row>> {
        let send = &self.program.sends[send];
        let slots = &self.registers.slots[send.slots.clone()?];
        if let Some(column) = slots.iter().position(|slot| !slot.is_set()) {
            let name = &self.script.descriptions[send.description?].table.columns[column].name;
            let message = format!("nothing was mapped to {name} on the way here");
            return Some(Err(span.error(message, "assign to it in every branch")));
        }
        let bytes = slots.iter().filter_map(|slot| slot.cell().value()).map(str::len).sum();
        let mut row = Row::with_capacity(slots.len(), bytes);
        // A cascade must test nothing but the key, where a field such as a time may not match.
        let key = &self.script.descriptions[send.description?].table.key;
        let is_sent = |column| !self.change.envelope.is_cascade || key.contains(&column);
        for (column, slot) in slots.iter().enumerate() {
            row.push(if is_sent(column) { slot.cell() } else { Cell::Absent });
        }
        Some(Ok(row))
    }

    /// The key of the record's root segment, if the destination's URL asks for that.
    fn root_key(&self, destination: usize) -> Option<String> {
        let declared = self.script.destinations[destination].url.as_ref();
        self.registers.urls[destination].as_ref().or(declared).filter(|url| url.has_root_key)?;
        let length = self.script.descriptions[self.program.description?].root_key_length?;
        let (image, columns) =
            (self.view(false).image(false), self.record.table.key.iter().take(length));
        Some(MessageKey::nul_ended(columns.map(|&it| image.cell(it))).collect())
    }

    fn address(&mut self, position: usize) -> Arc<Address> {
        let (script, send) = (self.script, &self.program.sends[position]);
        let is_own = self.view(false).has_own_user_data();
        let root_key = self.root_key(send.destination);
        let user_data = self.memory.user_data.cell().value().filter(|_| is_own);
        let usual = &mut self.addresses[position];
        if usual.user_data.as_deref() != user_data {
            *usual =
                Address { user_data: user_data.map(Arc::from), ..Address::clone(usual) }.into();
        }
        let (url, key) =
            (&self.registers.urls[send.destination], &self.registers.keys[send.destination]);
        if url.is_none() && !key.is_set() && root_key.is_none() {
            return usual.clone();
        }
        let mut address = Address::clone(usual);
        if let Some(url) = url {
            let description = send.description.or(self.program.description);
            let description = description.map(|at| &script.descriptions[at]);
            script.direct(&mut address, url, description);
        }
        match key.cell() {
            Cell::Absent => address.key = root_key.map_or(address.key, MessageKey::Given),
            Cell::Null => address.key = MessageKey::None,
            Cell::Value(text) => address.key = MessageKey::Given(text.to_owned()),
        }
        address.into()
    }
}
