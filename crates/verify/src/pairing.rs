//! Which of the source's tables make each of the target's, and how their columns compare.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use afterimage_model::{Lineage, Result, Table, TableSelection};

use crate::spelling::Spelling;
use crate::{Comparison, Kind, Tally};

/// A table as the target gets it.
pub(crate) struct Plan {
    pub table: Arc<Table>,
    feeders: Vec<Feeder>,
    /// Why it cannot be compared.
    pub obstacle: Option<&'static str>,
}

pub(crate) struct Feeder {
    pub table: Arc<Table>,
    /// As [`Lineage::copies`].
    pub copies: Vec<Option<usize>>,
}

pub(crate) struct Pairing {
    pub table: Arc<Table>,
    pub feeders: Vec<Feeder>,
    /// As the target's reader describes it.
    pub stored: Arc<Table>,
    /// The key's first.
    pub columns: Vec<PairedColumn>,
    /// How many of `columns` tell one row from another: the key's, or all.
    pub identifying: usize,
    pub nul: Option<&'static str>,
    /// New for each run, so that no difference stays hidden behind a collision.
    pub seed: u64,
}

pub(crate) struct PairedColumn {
    pub field: usize,
    pub stored: usize,
    pub spelling: Spelling,
}

pub(crate) const STILL_LOADING: &str = "its load is not finished";

/// Returns too the tables that only one of the source and the pipeline has.
pub(crate) fn plan(
    comparison: &mut Comparison,
    selection: &TableSelection,
) -> Result<(Vec<Plan>, Vec<Tally>)> {
    let carried = comparison.flight.replicated_tables(&*comparison.source)?;
    let (mut plans, mut strays) = (Vec::<Plan>::new(), Vec::new());
    let sources = comparison.source.tables(selection)?;
    for (name, _) in carried.iter().flatten().filter(|(name, _)| selection.includes(name)) {
        if sources.iter().all(|source| source.name != *name) {
            strays.push(Tally::not_compared(name.clone(), "the source no longer has it"));
        }
    }
    for source in sources {
        let entry = carried.as_ref().map(|all| all.iter().find(|(name, _)| *name == source.name));
        let obstacle = match entry {
            Some(None) => {
                let reason = "the pipeline does not carry it";
                strays.push(Tally::not_compared(source.name.clone(), reason));
                continue;
            }
            Some(Some((_, false))) => Some(STILL_LOADING),
            _ => None,
        };
        let lineages = match &mut comparison.transform {
            Some(transform) => transform.lineage(&source)?,
            None => {
                let copies = (0..source.columns.len()).map(Some).collect();
                vec![Lineage { table: source.clone(), copies, is_historical: false }]
            }
        };
        for Lineage { table, copies, is_historical } in lineages {
            let history = "the rules or script make it depend on past changes";
            let obstacle = obstacle.or(is_historical.then_some(history));
            let feeder = Feeder { table: source.clone(), copies };
            match plans.iter_mut().find(|plan| plan.table.name == table.name) {
                Some(plan) => {
                    plan.feeders.push(feeder);
                    plan.obstacle = plan.obstacle.or(obstacle);
                }
                None => plans.push(Plan { table, feeders: vec![feeder], obstacle }),
            }
        }
    }
    Ok((plans, strays))
}

impl Pairing {
    /// The inner error says what the target lacks.
    pub fn new(comparison: &mut Comparison, plan: Plan) -> Result<Result<Self, Vec<Kind>>> {
        let Plan { table, feeders, .. } = plan;
        let Some(counterpart) = comparison.repairer()?.target_table(&table)? else {
            return Ok(Err(vec![Kind::MissingTable]));
        };
        let stored = comparison.copy.table(&counterpart.name)?;
        let (mut columns, mut lacks) = (Vec::new(), Vec::new());
        let others = (0..table.columns.len()).filter(|field| !table.key.contains(field));
        for field in table.key.iter().copied().chain(others) {
            let (column, name) = (&table.columns[field], &counterpart.columns[field]);
            match name.as_ref().map(|name| stored.position_of(name)) {
                Some(Some(at)) => {
                    let spelling = Spelling::of(column, &stored.columns[at], comparison.are_alike);
                    columns.push(PairedColumn { field, stored: at, spelling });
                }
                // The target computes it.
                Some(None) if !table.key.contains(&field) => {}
                _ => lacks.push(Kind::MissingColumn(column.name.clone())),
            }
        }
        if !lacks.is_empty() {
            return Ok(Err(lacks));
        }
        let identifying = if table.key.is_empty() { columns.len() } else { table.key.len() };
        let (nul, seed) = (counterpart.nul, RandomState::new().hash_one(()));
        Ok(Ok(Self { table, feeders, stored, columns, identifying, nul, seed }))
    }

    /// A column by which a database can find a suspect again without reading the whole table.
    pub fn landmark(&self) -> Option<&PairedColumn> {
        self.columns[..self.identifying].iter().find(|column| column.spelling.is_searchable())
    }
}
