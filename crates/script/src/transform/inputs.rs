//! Finds the columns of a source's table that its rules read from every row.

use std::collections::BTreeSet;

use afterimage_model::RuleInputs;

use super::Plan;
use crate::mapping::Mapping;

pub(super) fn of(plan: &Plan) -> RuleInputs {
    let mut chains = plan.rule_chains();
    if chains.len() == 1 {
        chains = vec![plan.steps.iter().collect()];
    }
    let (of_filters, all): (Vec<_>, Vec<_>) = chains.iter().map(|steps| of_chain(steps)).unzip();
    let union =
        |sets: Vec<BTreeSet<_>>| Vec::from_iter(BTreeSet::from_iter(sets.into_iter().flatten()));
    RuleInputs { of_filters: union(of_filters), all: union(all) }
}

/// What the filters read, and all that is read.
fn of_chain(steps: &[&Mapping]) -> (BTreeSet<usize>, BTreeSet<usize>) {
    let (mut of_filters, mut all) = (BTreeSet::new(), BTreeSet::new());
    for step in steps.iter().rev() {
        for columns in [&mut of_filters, &mut all] {
            *columns = columns.iter().flat_map(|&column| step.inputs_of(column)).copied().collect();
            columns.extend(step.filter.iter().flat_map(|filter| &filter.0.inputs));
        }
        let outputs = 0..step.output.columns.len();
        let needed =
            outputs.filter(|at| step.inputs_of(*at).len() > 1 || step.output.key.contains(at));
        all.extend(needed.flat_map(|column| step.inputs_of(column)));
    }
    (of_filters, all)
}
