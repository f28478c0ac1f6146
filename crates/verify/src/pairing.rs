//! Which of the source's tables make each of the target's, and how their columns compare.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use afterimage_model::{Lineage, Mode, Result, Table, TableSelection};

use crate::normalize::Normalizer;
use crate::{Comparison, DifferenceKind, SkipReason, TableSummary};

/// A table as it is after the rules, with the source's tables that its rows come from.
pub(crate) struct TablePlan {
    pub table: Arc<Table>,
    inputs: Vec<SourceTable>,
    /// As [`Lineage::from_metadata`].
    from_metadata: Vec<usize>,
    /// Why it cannot be compared.
    pub skip_reason: Option<SkipReason>,
}

pub(crate) struct SourceTable {
    pub table: Arc<Table>,
    /// As [`Lineage::copies`].
    pub copies: Vec<Option<usize>>,
}

/// A planned table, paired with the target's table that holds it.
pub(crate) struct Pairing {
    pub table: Arc<Table>,
    pub inputs: Vec<SourceTable>,
    /// The target's table, as its reader describes it.
    pub stored: Arc<Table>,
    /// The columns to compare, with those of the key first.
    pub columns: Vec<PairedColumn>,
    /// How many of `columns` tell one row from another: the key's, or all.
    pub identifying: usize,
    /// The position in `stored` of the stamp that is NULL in a live row. No other row is compared.
    pub end: Option<usize>,
    /// Positions in `columns`, each with the normalized value that this pipeline's rows have there.
    pub tenant: Vec<(usize, String)>,
    /// What the target gets in place of a NUL in text.
    pub nul: Option<&'static str>,
    /// The seed of the row hashes. It is new for each run, so a collision cannot hide a difference
    /// twice.
    pub seed: u64,
}

pub(crate) struct PairedColumn {
    /// Its position in [`Pairing::table`].
    pub field: usize,
    /// Its position in [`Pairing::stored`].
    pub stored: usize,
    pub normalizer: Normalizer,
}

/// The lineage of a table that no rule touches.
pub fn unchanged(table: Arc<Table>) -> Lineage {
    let (copies, is_historical) =
        ((0..table.columns.len()).map(Some).collect(), table.storage.mode == Mode::Log);
    Lineage { table, copies, is_historical, from_metadata: Vec::new() }
}

/// Returns the plans, and a summary of each table that only the source or only the pipeline has.
pub(crate) fn plan(
    comparison: &mut Comparison,
    selection: &TableSelection,
) -> Result<(Vec<TablePlan>, Vec<TableSummary>)> {
    let replicated = comparison.pipeline.replicated_tables(&*comparison.source)?;
    let (mut plans, mut skipped) = (Vec::<TablePlan>::new(), Vec::new());
    let sources = comparison.source.tables(selection)?;
    for (name, _) in replicated.iter().flatten().filter(|(name, _)| selection.includes(name)) {
        if sources.iter().all(|source| source.name != *name) {
            skipped.push(TableSummary::not_compared(name.clone(), SkipReason::DroppedAtSource));
        }
    }
    for source in sources {
        let entry =
            replicated.as_ref().map(|all| all.iter().find(|(name, _)| *name == source.name));
        let skip_reason = match entry {
            Some(None) => {
                skipped.push(TableSummary::not_compared(
                    source.name.clone(),
                    SkipReason::NotReplicated,
                ));
                continue;
            }
            Some(Some((_, false))) => Some(SkipReason::StillLoading),
            _ => None,
        };
        let lineages = match &mut comparison.transform {
            Some(transform) => transform.lineage(&source)?,
            None => vec![unchanged(source.clone())],
        };
        for Lineage { table, copies, mut is_historical, from_metadata } in lineages {
            is_historical |= from_metadata.iter().any(|field| table.key.contains(field));
            let skip_reason = skip_reason.or(is_historical.then_some(SkipReason::DependsOnHistory));
            let input = SourceTable { table: source.clone(), copies };
            match plans.iter_mut().find(|plan| plan.table.name == table.name) {
                Some(plan) => {
                    plan.inputs.push(input);
                    plan.skip_reason = plan.skip_reason.or(skip_reason);
                }
                None => {
                    plans.push(TablePlan { table, inputs: vec![input], from_metadata, skip_reason })
                }
            }
        }
    }
    Ok((plans, skipped))
}

impl Pairing {
    /// The inner error says what the target lacks.
    pub fn new(
        comparison: &mut Comparison,
        plan: TablePlan,
    ) -> Result<Result<Self, Vec<DifferenceKind>>> {
        let TablePlan { table, inputs, from_metadata, .. } = plan;
        let Some(target_table) = comparison.repairer()?.target_table(&table)? else {
            return Ok(Err(vec![DifferenceKind::MissingTable]));
        };
        let stored = comparison.copy.table(&target_table.name)?;
        let (mut columns, mut lacks) = (Vec::new(), Vec::new());
        let others = (0..table.columns.len())
            .filter(|field| !table.key.contains(field) && !from_metadata.contains(field));
        for field in table.key.iter().copied().chain(others) {
            let (column, name) = (&table.columns[field], &target_table.columns[field]);
            match name.as_ref().map(|name| stored.position_of(name)) {
                Some(Some(at)) => {
                    let normalizer =
                        Normalizer::of(column, &stored.columns[at], comparison.are_alike);
                    columns.push(PairedColumn { field, stored: at, normalizer });
                }
                // The target computes it.
                Some(None) if !table.key.contains(&field) => {}
                _ => lacks.push(DifferenceKind::MissingColumn(column.name.clone())),
            }
        }
        let stamped = table.with_stamps();
        let end = table.storage.mode.end().and_then(|stamp| stamped.position_of_stamp(stamp));
        let end = end.and_then(|field| {
            let found = target_table.columns[field].as_ref().and_then(|it| stored.position_of(it));
            let name = || DifferenceKind::MissingColumn(stamped.columns[field].name.clone());
            lacks.extend(found.is_none().then(name));
            found
        });
        let paired = |field| columns.iter().position(|it: &PairedColumn| it.field == field);
        let tenant = table.tenant().filter_map(|(field, value)| {
            let at = paired(field)?;
            Some((at, columns[at].normalizer.apply(value).into_owned()))
        });
        let tenant = tenant.collect();
        if !lacks.is_empty() {
            return Ok(Err(lacks));
        }
        let identifying = if table.key.is_empty() { columns.len() } else { table.key.len() };
        let (nul, seed) = (target_table.nul, RandomState::new().hash_one(()));
        Ok(Ok(Self { table, inputs, stored, columns, identifying, end, tenant, nul, seed }))
    }

    /// A column by which a database can find a candidate again without reading the whole table.
    pub fn lookup_column(&self) -> Option<&PairedColumn> {
        let is_constant = |at: usize| self.tenant.iter().any(|(column, _)| *column == at);
        let mut columns = self.columns[..self.identifying].iter().enumerate();
        columns
            .find(|(at, it)| it.normalizer.is_searchable() && !is_constant(*at))
            .map(|(_, it)| it)
    }
}
