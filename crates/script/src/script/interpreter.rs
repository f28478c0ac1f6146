//! Runs a program for one record.
//!
//! A mapped update needs the mapped row as it was, or the target could not find it when its key
//! changes. So after the real run, the program has a dry run on the before image, from the same
//! variables and with no effects, to see what it would have mapped. That never reaches an `APPLY`
//! under a condition such as `IF A <> A@BEFORE`. For those there is a second dry run, whose
//! conditions read the new image while its assignments read the old.
//!
//! `NORM` maps a record to any number of rows. The second dry run gives those that it mapped before,
//! with the conditions inside its procedure reading the old image too, and what is sent is the
//! difference between the two sets.

use std::collections::BTreeMap;
use std::mem::{swap, take};
use std::sync::Arc;

use afterimage_model::{Address, Cell, Change, MessageKey, Operation, Row};

use super::destination::{KafkaUrl, URL_FORM};
use super::differences::{Tagged, differences, remove_duplicates};
use super::memory::StoredValue;
use super::program::{Norm, Register, Step};
use super::record::View;
use super::{Memory, Occurrence, Program, Record, Script};
use crate::diagnostic::{Checked, Span};
use crate::expression::{Expr, Value};
use crate::mapping::{Formula, unsent};

/// The buffers that every run uses.
pub(crate) struct Interpreter {
    pub memory: Memory,
    /// The variables as they were when the open transaction began.
    committed: Memory,
    /// The variables as they were before this record, and the copy of them that a dry run uses.
    found: Memory,
    spare: Memory,
    registers: Registers,
    pub sent: Vec<Sent>,
    old_rows: Vec<(usize, Row)>,
    /// By send. It is `None` unless the real run has come to a `NORM`.
    repeated: Option<BTreeMap<usize, RepeatedRows>>,
}

/// The rows that one `APPLY` inside a `NORM` has mapped.
#[derive(Default)]
struct RepeatedRows {
    old: Vec<Tagged<Arc<Address>>>,
    new: Vec<Tagged<Arc<Address>>>,
    span: Span,
}

struct Registers {
    slots: Vec<StoredValue>,
    /// The slots that the last run set, so that a script with many descriptions costs no more.
    touched: Vec<usize>,
    /// Whether an assignment has set each slot, so that `AUTOMAP` leaves it alone.
    is_assigned: Vec<bool>,
    occurrences: Vec<Occurrence>,
    /// By destination.
    urls: Vec<Option<KafkaUrl>>,
    keys: Vec<StoredValue>,
    scratch: StoredValue,
    old_scratch: StoredValue,
}

pub(crate) struct Sent {
    /// Among the program's sends.
    pub send: usize,
    pub address: Arc<Address>,
    pub content: Content,
}

pub(crate) enum Content {
    /// The record as the run leaves it.
    Record,
    /// The record as it was sent, before a later statement assigned to it.
    Earlier(Change),
    Mapped {
        before: Row,
        after: Row,
    },
    /// A row that `NORM` has mapped, whose operation need not be the record's.
    Repeated {
        operation: Operation,
        before: Row,
        after: Row,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    Real,
    DryRun,
    DryRunOfNewPath,
}

struct Execution<'a> {
    script: &'a Script,
    program: &'a Program,
    record: Record<'a>,
    change: &'a mut Change,
    /// The address of each send, unless the run sets another.
    addresses: &'a mut [Arc<Address>],
    mode: Mode,
    reads_before: bool,
    has_set_user_data: bool,
    memory: &'a mut Memory,
    registers: &'a mut Registers,
    sent: &'a mut Vec<Sent>,
    old_rows: &'a mut Vec<(usize, Row)>,
    repeated: &'a mut Option<BTreeMap<usize, RepeatedRows>>,
}

impl Interpreter {
    pub fn new(script: &Script, memory: Memory) -> Self {
        let slots = script.descriptions.iter().map(|it| it.table.columns.len()).sum();
        let destinations = script.destinations.len();
        let registers = Registers {
            slots: vec![StoredValue::default(); slots],
            touched: Vec::new(),
            is_assigned: vec![false; slots],
            occurrences: Vec::new(),
            urls: vec![None; destinations],
            keys: vec![StoredValue::default(); destinations],
            scratch: StoredValue::default(),
            old_scratch: StoredValue::default(),
        };
        let (committed, found, spare, sent, old_rows, repeated) = Default::default();
        let mut interpreter =
            Self { memory, committed, found, spare, registers, sent, old_rows, repeated };
        interpreter.begin();
        interpreter
    }

    pub fn begin(&mut self) {
        self.committed.copy_from(&self.memory);
    }

    /// Forgets all that the open transaction has done.
    pub fn roll_back(&mut self) {
        self.memory.copy_from(&self.committed);
        self.sent.clear();
        self.old_rows.clear();
    }

    /// Runs the program, and adds what it sends to `sent`.
    pub fn run(
        &mut self,
        (script, program): (&Script, &Program),
        record: Record,
        change: &mut Change,
        addresses: &mut [Arc<Address>],
    ) -> Checked<()> {
        let maps_update = matches!(change.operation, Operation::Update | Operation::Merge)
            && program.maps_fields();
        if maps_update {
            self.found.copy_from(&self.memory);
        }
        self.repeated = None;
        for mode in [Mode::Real, Mode::DryRun, Mode::DryRunOfNewPath] {
            let Self { memory, found, spare, registers, sent, old_rows, repeated, .. } = self;
            if mode != Mode::Real {
                let lacks_before = !change.before.is_empty()
                    && sent.iter_mut().any(|it| lacking_before(it).is_some());
                let lacks_old_rows = mode == Mode::DryRunOfNewPath
                    && repeated.is_some()
                    && program.sends.iter().any(|send| send.is_repeated);
                if !maps_update || !(lacks_before || lacks_old_rows) {
                    continue;
                }
                spare.copy_from(found);
            }
            registers.reset();
            let memory = if mode == Mode::Real { memory } else { spare };
            let reads_before = false;
            Execution {
                script,
                program,
                record,
                change,
                addresses,
                mode,
                reads_before,
                has_set_user_data: false,
                memory,
                registers,
                sent,
                old_rows,
                repeated,
            }
            .steps(&program.steps)?;
            for (send, row) in old_rows.drain(..) {
                let mut waiting =
                    sent.iter_mut().filter(|it| it.send == send).filter_map(lacking_before);
                if let Some(before) = waiting.next() {
                    *before = row;
                }
            }
        }
        self.send_repeated((script, program), change.operation)
    }

    /// The rows of a deleted record's occurrences go before its own, for the sake of foreign keys.
    fn send_repeated(
        &mut self,
        (script, program): (&Script, &Program),
        of_record: Operation,
    ) -> Checked<()> {
        let own_count = self.sent.len();
        for (send, RepeatedRows { mut old, mut new, span }) in
            self.repeated.take().unwrap_or_default()
        {
            let Some(description) = program.sends[send].description else { continue };
            let table = &script.descriptions[description].table;
            let is_known = |row: &Row| table.key.iter().all(|&it| !row.get(it).is_absent());
            if !old.iter().chain(&new).all(|(row, _)| is_known(row)) {
                return Err(unsent(span));
            }
            remove_duplicates(&mut old, &table.key);
            if let Some((row, _)) = remove_duplicates(&mut new, &table.key) {
                let row = Change::insert(table.clone(), row).describe();
                let fix = "put the array's index in the key, or leave out the unused occurrences";
                return Err(span.rejection(format!("two occurrences are mapped to {row}"), fix));
            }
            self.sent.extend(differences(old, new, &table.key).into_iter().map(|it| Sent {
                send,
                address: it.tag,
                content: Content::Repeated {
                    operation: it.operation,
                    before: it.before,
                    after: it.after,
                },
            }));
        }
        if of_record == Operation::Delete {
            self.sent[own_count..].reverse();
            self.sent.rotate_left(own_count);
        }
        Ok(())
    }
}

fn lacking_before(sent: &mut Sent) -> Option<&mut Row> {
    match &mut sent.content {
        Content::Mapped { before, .. } if before.is_empty() => Some(before),
        _ => None,
    }
}

impl Registers {
    fn reset(&mut self) {
        for slot in self.touched.drain(..) {
            self.slots[slot].unset();
            self.is_assigned[slot] = false;
        }
        self.occurrences.clear();
        self.urls.fill(None);
        self.keys.iter_mut().for_each(StoredValue::unset);
    }

    fn clear(&mut self, slot: usize) {
        self.touched.push(slot);
        self.slots[slot].set(Cell::Null);
        self.is_assigned[slot] = false;
    }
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

    fn steps(&mut self, steps: &[Step]) -> Checked<()> {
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
        Some(columns.flat_map(|&it| [image.cell(it).value().unwrap_or_default(), "\0"]).collect())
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
