//! Finds the columns of a source's table that its rules read from every row.

use std::collections::BTreeSet;

use afterimage_model::RuleInputs;

use crate::mapping::Mapping;

pub(super) fn of(steps: &[Mapping]) -> RuleInputs {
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
    RuleInputs { of_filters: Vec::from_iter(of_filters), all: Vec::from_iter(all) }
}
