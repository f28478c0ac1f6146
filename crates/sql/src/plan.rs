//! Chooses the statement for a change. Changes of one shape, which is to say with the same cells
//! absent, share a statement.

use std::sync::Arc;

use afterimage_model::{Cell, Change, Stamp};
use foldhash::HashMap;

use crate::binding::{Binding, Side};
use crate::eviction::Evictor;
use crate::key_clash::KeySearch;
use crate::{Dialect, Draft, Statement, Term, Verb, Writable};

/// A feed that sends only the changed columns can have any number of shapes.
const MOST_PLANS: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Action {
    Insert,
    /// Makes the row that has the new key what an insert would have made it.
    Overwrite,
    Update,
    /// An update that also gives the key the spelling that it has in the change.
    Replace,
    Delete,
    Find(Side),
    /// The rest are for the [modes](crate::modes). This one finds a live row that has the new key.
    FindLive,
    /// Gives the live row its end stamp.
    End,
    /// The same, for a version that began before this change's time.
    Supersede(Side),
    /// As `Supersede` for the new key, where the table has several live versions of it.
    SupersedeAll,
    /// Turns a live version into the record of its delete.
    Bury,
    /// Deletes the row that is in the way of a new one: a version that began at this change's time, or
    /// with soft deletes the row that has the new key.
    Discard,
    /// Inserts a copy of the row that has just ended: with the old side's stamps as the record of its
    /// delete, or with all that the new side has as its next version.
    Copy(Side),
}

impl Action {
    /// The side of the change that names the row.
    pub fn side(self) -> Side {
        match self {
            Action::Insert | Action::Overwrite | Action::Replace => Side::New,
            Action::FindLive | Action::SupersedeAll | Action::Discard => Side::New,
            Action::Update | Action::Delete | Action::End | Action::Bury | Action::Copy(_) => {
                Side::Old
            }
            Action::Find(side) | Action::Supersede(side) => side,
        }
    }
}

/// Everything about a change that its statement depends on.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Shape {
    action: Action,
    keyed: bool,
    /// For each field, a sum of the parts below. Bytes, because they are hashed for every change.
    parts: Vec<u8>,
}

const WRITTEN: u8 = 1;
const RESET: u8 = 2;
const TESTED: u8 = 4;
const TESTED_FOR_NULL: u8 = 8;
/// It cannot be updated, so it is tested for having its new value already.
const PINNED: u8 = 16;
/// It is written with its cell of the old side.
const WRITTEN_AS_OLD: u8 = 32;
/// It is copied from another row.
const KEPT: u8 = 64;
const TESTED_FOR_LESS: u8 = 128;

pub(crate) struct Plan {
    pub statement: Arc<Statement>,
    /// The cell that each parameter takes.
    pub slots: Vec<(usize, Side)>,
    /// The parameters that hold the row's key, in the key's order.
    pub key_slots: Vec<usize>,
}

pub(crate) struct Planner {
    pub binding: Binding,
    /// Made when a reload first writes to the table.
    pub evictor: Option<Arc<Evictor>>,
    /// Made when an insert first meets a row.
    pub key_search: Option<KeySearch>,
    plans: HashMap<Shape, Arc<Plan>>,
    /// Reused, so that finding a plan allocates nothing.
    shape: Shape,
}

impl Planner {
    pub fn new(binding: Binding) -> Self {
        let shape = Shape { action: Action::Insert, keyed: false, parts: Vec::new() };
        Self { binding, evictor: None, key_search: None, plans: HashMap::default(), shape }
    }

    pub fn plan<D: Dialect>(&mut self, action: Action, keyed: bool, change: &Change) -> Arc<Plan> {
        let Self { binding, plans, shape, .. } = self;
        (shape.action, shape.keyed) = (action, keyed);
        shape.parts.clear();
        shape.parts.extend(binding.own_fields().map(|field| {
            let is_key = keyed && binding.key.contains(&field);
            let tested = match action {
                Action::Insert => Cell::Absent,
                _ if is_key => action.side().cell(change, field),
                _ if keyed || binding.is_computed(field) => Cell::Absent,
                _ => change.before.get(field),
            };
            test_part(tested) | write_part(binding, action, change, field, is_key)
        }));
        let stamps = binding.mode().stamps().iter();
        shape.parts.extend(stamps.map(|&stamp| stamp_part(action, keyed, stamp, binding)));
        if let Some(plan) = plans.get(shape) {
            return plan.clone();
        }
        if plans.len() == MOST_PLANS {
            plans.clear();
        }
        plans.entry(shape.clone()).or_insert(Arc::new(shape.plan::<D>(binding))).clone()
    }
}

fn test_part(cell: Cell) -> u8 {
    match cell {
        Cell::Absent => 0,
        Cell::Null => TESTED_FOR_NULL,
        Cell::Value(_) => TESTED,
    }
}

#[inline]
fn write_part(
    binding: &Binding,
    action: Action,
    change: &Change,
    field: usize,
    is_key: bool,
) -> u8 {
    let cell = match action {
        Action::Delete | Action::Find(_) | Action::FindLive | Action::Discard => return 0,
        Action::End | Action::Supersede(_) | Action::SupersedeAll | Action::Bury => return 0,
        Action::Copy(_) if binding.is_computed(field) => return 0,
        Action::Copy(Side::New) if !change.after.get(field).is_absent() => return WRITTEN,
        Action::Copy(_) => return KEPT,
        Action::Overwrite if is_key => return 0,
        Action::Update if is_key && change.old_cell(field) == change.new_cell(field) => return 0,
        Action::Replace if is_key && !binding.may_respell_key(field) => return 0,
        Action::Update | Action::Replace => change.after.get(field),
        Action::Insert | Action::Overwrite => change.new_cell(field),
    };
    match (binding.column(field).writable, cell) {
        (Writable::Never, _) => 0,
        (_, Cell::Absent) if action == Action::Overwrite => RESET,
        (_, Cell::Absent) => 0,
        (Writable::OnInsert, _) if action != Action::Insert => PINNED,
        _ => WRITTEN,
    }
}

fn stamp_part(action: Action, keyed: bool, stamp: Stamp, binding: &Binding) -> u8 {
    let (is_start, is_end) = (stamp == Stamp::ValidFrom, binding.mode().end() == Some(stamp));
    // With no key, the row that has just ended is known by its end stamp.
    let finds_ended = if is_end && !keyed { TESTED } else { 0 };
    match action {
        Action::Insert | Action::Overwrite | Action::Replace => WRITTEN,
        Action::Copy(Side::New) => WRITTEN | finds_ended,
        Action::Copy(Side::Old) => WRITTEN_AS_OLD | finds_ended,
        Action::Update | Action::FindLive if is_end => TESTED_FOR_NULL,
        Action::End | Action::Bury if is_end => WRITTEN_AS_OLD | TESTED_FOR_NULL,
        Action::Bury if !is_start => WRITTEN_AS_OLD,
        // Its end is the start of the next version, which an insert has too.
        Action::Supersede(_) | Action::SupersedeAll if is_end => TESTED_FOR_NULL,
        Action::Supersede(_) | Action::SupersedeAll if is_start => TESTED_FOR_LESS,
        Action::Discard if is_start => TESTED,
        _ => 0,
    }
}

impl Shape {
    fn fields(&self, part: u8) -> impl Iterator<Item = usize> {
        (0..self.parts.len()).filter(move |&field| self.parts[field] & part != 0)
    }

    fn plan<D: Dialect>(&self, binding: &Binding) -> Plan {
        let side = self.action.side();
        let mut slots = Vec::new();
        let mut slot = |field, side| {
            slots.push((field, side));
            slots.len()
        };
        let start = binding.stamp(Stamp::ValidFrom);
        let mut writes = Vec::new();
        if let (Action::Supersede(_) | Action::SupersedeAll, Some(start), Some(end)) =
            (self.action, start, binding.end())
        {
            writes.push((binding.column(end), Term::Parameter(slot(start, Side::New))));
        }
        let mut bind = |field, side| (binding.column(field), Term::Parameter(slot(field, side)));
        writes.extend(self.fields(WRITTEN).map(|field| bind(field, Side::New)));
        writes.extend(self.fields(WRITTEN_AS_OLD).map(|field| bind(field, Side::Old)));
        let mut tests: Vec<_> = self.fields(TESTED).map(|field| bind(field, side)).collect();
        let key_tests = tests.len();
        tests.extend(self.fields(PINNED).map(|field| bind(field, Side::New)));
        let below = |field| (binding.column(field), Term::Below(slot(field, Side::New)));
        tests.extend(self.fields(TESTED_FOR_LESS).map(below));
        let finds_live_version = start.is_some()
            && binding.end().is_some_and(|end| self.parts[end] & TESTED_FOR_NULL != 0)
            && self.action != Action::SupersedeAll;
        let has_whole_key = self.keyed && key_tests == binding.key.len();
        if D::UPDATES_BY_SUBQUERY && finds_live_version && has_whole_key {
            // A key's versions may be many, and only its latest can be live.
            tests.extend(start.map(|field| (binding.column(field), Term::Greatest(key_tests))));
        }
        if let Action::Copy(_) = self.action {
            let kept = self.fields(KEPT).map(|field| binding.position(field));
            let kept = kept.chain(binding.carried.iter().copied());
            writes.extend(kept.map(|position| (&binding.stored.columns[position], Term::Kept)));
        }
        tests.extend(self.fields(TESTED_FOR_NULL).map(|field| (binding.column(field), Term::Null)));
        if self.action == Action::Overwrite {
            let absent = self.fields(RESET).filter(|&field| binding.default(field).is_some());
            let absent = absent.map(|field| binding.column(field));
            let unseen = binding.unseen.iter().map(|&position| &binding.stored.columns[position]);
            for column in absent.chain(unseen) {
                writes.extend(column.default.as_deref().map(|sql| (column, Term::Default(sql))));
            }
        }
        let verb = match self.action {
            Action::Insert => Verb::Insert,
            Action::Delete | Action::Discard => Verb::Delete,
            Action::Copy(_) => Verb::Copy,
            _ if writes.is_empty() => Verb::Select,
            _ => Verb::Update,
        };
        // A new row must collide with such a row, and not take its place.
        let is_exact =
            matches!(self.action, Action::Overwrite | Action::Replace) && binding.key_is_enforced;
        let (table, keyless) = (&binding.stored, !self.keyed);
        let latest_by = start.filter(|_| self.keyed).map(|field| binding.column(field));
        let draft = Draft { verb, table, writes, tests, keyless, is_exact, latest_by };
        let statement = Statement {
            columns: draft.parameters().cloned().collect(),
            bulk_form: D::bulk_form(&draft),
            ..Statement::new(draft.sql::<D>())
        };
        let slot_of = |&field: &usize| slots.iter().position(|&slot| slot == (field, side));
        let key_slots = binding.key.iter().filter_map(slot_of).collect();
        Plan { statement: Arc::new(statement), slots, key_slots }
    }
}
