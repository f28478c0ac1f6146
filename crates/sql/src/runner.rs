//! Runs a change's statements at once, or adds them to a batch.

use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;

use afterimage_model::{Change, Result, Type};

use crate::batch::Footprint;
use crate::binding::Binding;
use crate::plan::{Action, Plan, Planner};
use crate::settings::OnNul;
use crate::{Batch, Database, Dialect, Effects, Parameter, Statement, values};

pub(crate) enum Runner<'a, 'c, D> {
    /// Runs each statement, and learns how many rows it matched.
    RowByRow(&'a mut D),
    /// Adds each statement to a batch, and assumes that it will match the rows expected.
    Batched(&'a mut Batch<'c>),
}

/// One statement of a change.
#[derive(Clone, Copy)]
pub(crate) struct Request {
    pub action: Action,
    pub keyed: bool,
    /// The rows that it matches when the target is as the source was, if that is known.
    pub expected: Option<u64>,
}

impl<'c, D: Database> Runner<'_, 'c, D> {
    pub fn run(
        &mut self,
        planner: &mut Planner,
        request: Request,
        change: &'c Change,
        on_nul: OnNul,
    ) -> Result<u64> {
        let plan = planner.plan::<D::Dialect>(request.action, request.keyed, change);
        let binding = &planner.binding;
        let bind = |bound: &mut Vec<Parameter<'c>>| {
            values::bind::<D::Dialect>(binding, &plan.slots, change, on_nul, bound)
        };
        match self {
            Runner::RowByRow(database) => {
                let mut bound = Vec::with_capacity(plan.slots.len());
                bind(&mut bound)?;
                database.execute(&plan.statement, &bound)
            }
            Runner::Batched(batch) => {
                let footprint =
                    |bound: &[Parameter]| footprint(binding, &plan, request, change, bound);
                batch.push_with(plan.statement.clone(), bind, request.expected, footprint)?;
                Ok(request.expected.unwrap_or_default())
            }
        }
    }

    /// Asks the database whether a field's column would keep the new value as it is.
    pub fn is_kept_exactly(
        &mut self,
        binding: &Binding,
        field: usize,
        change: &'c Change,
        on_nul: OnNul,
    ) -> Result<bool> {
        let column = binding.column(field);
        let parameter =
            values::parameter::<D::Dialect>(binding, field, change.new_cell(field), on_nul)?;
        let sql = D::Dialect::rounding_test(column);
        let statement = Statement { columns: vec![column.clone()], ..Statement::new(sql) };
        match self {
            Runner::RowByRow(database) => Ok(database.execute(&statement, &[parameter])? == 1),
            Runner::Batched(batch) => {
                batch.push(Arc::new(statement), [Ok(parameter)], 1, |_| Footprint::Anything)?;
                Ok(true)
            }
        }
    }
}

fn footprint(
    binding: &Binding,
    plan: &Plan,
    request: Request,
    change: &Change,
    bound: &[Parameter],
) -> Footprint {
    if binding.stored.effects != Effects::None {
        return Footprint::Anything;
    }
    let table = Arc::as_ptr(&binding.source).addr();
    let one_row = plan.key_slots.len() == binding.key.len()
        && binding.enforces(change, request.action.side())
        && !binding.changes_key(change);
    if !one_row {
        return Footprint::Table(table);
    }
    let mut hasher = foldhash::fast::FixedState::default().build_hasher();
    for (&field, &slot) in binding.key.iter().zip(&plan.key_slots) {
        match &bound[slot] {
            _ if !has_one_spelling(binding.column(field).ty) => {}
            // Trailing spaces do not count in a padded column.
            Parameter::Text(text) | Parameter::Hex(text) => text.trim_end().hash(&mut hasher),
            Parameter::Integer(number) => number.hash(&mut hasher),
            Parameter::Null | Parameter::Real(_) => {}
        }
    }
    Footprint::Row(table, hasher.finish())
}

/// Equal keys must hash alike, so a type that has both `1.0` and `1.00` is left out of the hash.
fn has_one_spelling(ty: Type) -> bool {
    use Type::{Binary, Boolean, Char, Decimal, Text, Uuid};
    ty.is_integer() || matches!(ty, Text(_) | Char(_) | Uuid | Binary | Boolean | Decimal(Some(_)))
}
