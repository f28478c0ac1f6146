//! Runs a program for one record.
//!
//! A mapped update needs the mapped row as it was, or the target could not find it when its key
//! changes. So after the real run, the program has a dry run on the before image, from the same
//! variables and with no effects, to see what it would have mapped. That never reaches an `APPLY`
//! under a condition such as `IF A <> A@BEFORE`. For those there is a second dry run, whose
//! conditions read the new image while its assignments read the old.

use std::mem::{swap, take};
use std::sync::Arc;

use afterimage_model::{Address, Cell, Change, MessageKey, Operation, Row};

use super::destination::{KafkaUrl, URL_FORM};
use super::memory::StoredValue;
use super::program::{Register, Step};
use super::record::View;
use super::{Memory, Program, Record, Script};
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
}

struct Registers {
    slots: Vec<StoredValue>,
    /// The slots that the last run set, so that a script with many descriptions costs no more.
    touched: Vec<usize>,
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
}

impl Interpreter {
    pub fn new(script: &Script, memory: Memory) -> Self {
        let slots = script.descriptions.iter().map(|it| it.table.columns.len()).sum();
        let destinations = script.destinations.len();
        let registers = Registers {
            slots: vec![StoredValue::default(); slots],
            touched: Vec::new(),
            urls: vec![None; destinations],
            keys: vec![StoredValue::default(); destinations],
            scratch: StoredValue::default(),
            old_scratch: StoredValue::default(),
        };
        let (committed, found, spare, sent, old_rows) = Default::default();
        let mut interpreter = Self { memory, committed, found, spare, registers, sent, old_rows };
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
        let needs_dry_run = matches!(change.operation, Operation::Update | Operation::Merge)
            && program.sends.iter().any(|send| send.slots.is_some())
            && !change.before.is_empty();
        if needs_dry_run {
            self.found.copy_from(&self.memory);
        }
        for mode in [Mode::Real, Mode::DryRun, Mode::DryRunOfNewPath] {
            let Self { memory, found, spare, registers, sent, old_rows, .. } = self;
            if mode != Mode::Real {
                if !needs_dry_run || !sent.iter_mut().any(|it| lacking_before(it).is_some()) {
                    break;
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
        self.touched.drain(..).for_each(|slot| self.slots[slot].unset());
        self.urls.fill(None);
        self.keys.iter_mut().for_each(StoredValue::unset);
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
        }
    }

    fn steps(&mut self, steps: &[Step]) -> Checked<()> {
        let is_real = self.mode == Mode::Real;
        for step in steps {
            match step {
                Step::Branch(arms, otherwise) => {
                    self.steps(self.choose(arms)?.unwrap_or(otherwise))?
                }
                Step::Set(Register::Url(_) | Register::Key(_), ..) | Step::Log(_) if !is_real => {}
                Step::Set(register, expr, span) => self.set(*register, expr, *span)?,
                Step::Rewrite(column, formula) => self.rewrite(*column, formula)?,
                Step::ReadBefore(reads_before) => self.reads_before = *reads_before,
                Step::Log(parts) => self.log(parts)?,
                Step::Send(send, span) => self.send(*send, *span)?,
                Step::Fail(diagnostic) => return Err(diagnostic.clone()),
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
        slots.iter().for_each(|slot| row.push(slot.cell()));
        Some(Ok(row))
    }

    fn address(&mut self, position: usize) -> Arc<Address> {
        let (script, send) = (self.script, &self.program.sends[position]);
        let is_own = self.view(false).has_own_user_data();
        let user_data = self.memory.user_data.cell().value().filter(|_| is_own);
        let usual = &mut self.addresses[position];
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
