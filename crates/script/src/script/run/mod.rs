//! Runs a program for one record.
//!
//! A mapped update needs the mapped row as it was, or the target could not find it when its key
//! changes. So the program is rehearsed on the before image, from the same memory and with no
//! effects, to see what it would have mapped. An `APPLY` that this never reaches, as under
//! `IF A <> A@BEFORE`, is found by a second rehearsal whose conditions read the new image.

mod steps;

use std::sync::Arc;

use afterimage_model::{Address, Change, Operation, Row};

use super::destination::KafkaUrl;
use super::memory::Held;
use super::{Memory, Program, Record, Script};
use crate::fault::Checked;

/// The buffers that every run uses.
pub(crate) struct Machine {
    pub memory: Memory,
    /// The memory as the record found it, and the copy that a rehearsal spoils.
    found: Memory,
    spare: Memory,
    registers: Registers,
    pub sent: Vec<Sent>,
    rehearsed: Vec<(usize, Row)>,
}

struct Registers {
    slots: Vec<Held>,
    /// The slots that the last run set, so that a script with many descriptions costs no more.
    touched: Vec<usize>,
    /// By destination.
    urls: Vec<Option<KafkaUrl>>,
    keys: Vec<Held>,
    scratch: Held,
    old_scratch: Held,
}

pub(crate) struct Sent {
    /// Among the program's sends.
    pub send: usize,
    pub address: Arc<Address>,
    pub content: Content,
}

pub(crate) enum Content {
    /// As the run leaves it.
    Record,
    /// As it stood before it was assigned to.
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
    RehearsalOfNewPath,
}

struct Run<'a> {
    script: &'a Script,
    program: &'a Program,
    record: Record<'a>,
    change: &'a mut Change,
    /// That of each send, unless the run sets another.
    addresses: &'a mut [Arc<Address>],
    mode: Mode,
    reads_before: bool,
    memory: &'a mut Memory,
    registers: &'a mut Registers,
    sent: &'a mut Vec<Sent>,
    rehearsed: &'a mut Vec<(usize, Row)>,
}

impl Machine {
    pub fn new(script: &Script, memory: Memory) -> Self {
        let slots = script.descriptions.iter().map(|it| it.table.columns.len()).sum();
        let destinations = script.destinations.len();
        let registers = Registers {
            slots: vec![Held::default(); slots],
            touched: Vec::new(),
            urls: vec![None; destinations],
            keys: vec![Held::default(); destinations],
            scratch: Held::default(),
            old_scratch: Held::default(),
        };
        let (found, spare, sent, rehearsed) = Default::default();
        Self { memory, found, spare, registers, sent, rehearsed }
    }

    /// Adds to `sent`.
    pub fn run(
        &mut self,
        (script, program): (&Script, &Program),
        record: Record,
        change: &mut Change,
        addresses: &mut [Arc<Address>],
    ) -> Checked<()> {
        let rehearses = matches!(change.operation, Operation::Update | Operation::Merge)
            && program.sends.iter().any(|send| send.slots.is_some())
            && !change.before.is_empty();
        if rehearses {
            self.found.copy_from(&self.memory);
        }
        for mode in [Mode::Real, Mode::DryRun, Mode::RehearsalOfNewPath] {
            let Self { memory, found, spare, registers, sent, rehearsed } = self;
            if mode != Mode::Real {
                if !rehearses || !sent.iter_mut().any(|it| lacking_before(it).is_some()) {
                    break;
                }
                spare.copy_from(found);
            }
            registers.reset();
            let memory = if mode == Mode::Real { memory } else { spare };
            let reads_before = false;
            Run {
                script,
                program,
                record,
                change,
                addresses,
                mode,
                reads_before,
                memory,
                registers,
                sent,
                rehearsed,
            }
            .steps(&program.steps)?;
            for (send, row) in rehearsed.drain(..) {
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
        self.keys.iter_mut().for_each(Held::unset);
    }
}
