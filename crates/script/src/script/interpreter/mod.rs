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

mod execution;

use std::collections::BTreeMap;
use std::sync::Arc;

use afterimage_model::{Address, Cell, Change, Operation, Row};

use self::execution::Execution;
use super::destination::KafkaUrl;
use super::differences::{Tagged, differences, remove_duplicates};
use super::memory::StoredValue;
use super::{Memory, Occurrence, Program, Record, Script};
use crate::diagnostic::{Checked, Span};
use crate::mapping::unsent;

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
