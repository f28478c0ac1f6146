//! Chooses the statement for a change. Changes of one shape, which is to say with the same cells
//! absent, share a statement.

use std::sync::Arc;

use afterimage_model::{Cell, Change};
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
}

impl Action {
    /// The side of the change that names the row.
    pub fn side(self) -> Side {
        match self {
            Action::Insert | Action::Overwrite | Action::Replace => Side::New,
            Action::Update | Action::Delete => Side::Old,
            Action::Find(side) => side,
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
        shape.parts.extend(binding.fields().map(|field| {
            let is_key = keyed && binding.key.contains(&field);
            let tested = match action {
                Action::Insert => Cell::Absent,
                _ if is_key => action.side().cell(change, field),
                _ if keyed || binding.is_computed(field) => Cell::Absent,
                _ => change.before.get(field),
            };
            test_part(tested) | write_part(binding, action, change, field, is_key)
        }));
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
        Action::Delete | Action::Find(_) => return 0,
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

impl Shape {
    fn fields(&self, part: u8) -> impl Iterator<Item = usize> {
        (0..self.parts.len()).filter(move |&field| self.parts[field] & part != 0)
    }

    fn plan<D: Dialect>(&self, binding: &Binding) -> Plan {
        let side = self.action.side();
        let mut slots = Vec::new();
        let mut bind = |field, side| {
            slots.push((field, side));
            (binding.column(field), Term::Parameter(slots.len()))
        };
        let mut writes: Vec<_> = self.fields(WRITTEN).map(|field| bind(field, Side::New)).collect();
        let mut tests: Vec<_> = self.fields(TESTED).map(|field| bind(field, side)).collect();
        tests.extend(self.fields(PINNED).map(|field| bind(field, Side::New)));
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
            Action::Delete => Verb::Delete,
            _ if writes.is_empty() => Verb::Select,
            _ => Verb::Update,
        };
        // A new row must collide with such a row, and not take its place.
        let is_exact =
            matches!(self.action, Action::Overwrite | Action::Replace) && binding.key_is_enforced;
        let (table, keyless) = (&binding.stored, !self.keyed);
        let draft = Draft { verb, table, writes, tests, keyless, is_exact };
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
