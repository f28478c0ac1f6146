//! Compares a copy with what a load of its source would give, and repairs it.
//!
//! Neither database is asked to sort, so their collations do not matter. Each table goes through
//! these steps:
//!
//! 1. Both sides are read into [`checksums`], one for each bucket of keys.
//! 2. If any differ, both sides are read again, and the rows of those buckets are matched by key
//!    in a temporary file. The rows that differ there are the [`candidates`].
//! 3. A running pipeline may simply not have delivered a change yet, so [`recheck`] reads each
//!    candidate again until it agrees or is confirmed as a difference.
//! 4. With `--repair`, [`repair`] writes the source's version of each confirmed row.
//!
//! A [`feed`] is first replayed into a temporary file, which then stands for the source.

mod candidates;
mod checksums;
mod difference;
mod feed;
mod normalize;
mod pairing;
mod pipeline;
mod recheck;
mod repair;
mod sides;

use afterimage_engine::{Repairer, TableReader, Target};
use afterimage_model::{Error, Result, TableName, TableSelection, Transform};

pub use difference::{ColumnDifference, Difference, DifferenceKind, SkipReason, TableSummary};
pub use feed::{Coverage, Replay, ReplayPolicy};
pub use pairing::unchanged;
pub use pipeline::{FeedProbe, PipelineProbe, PipelineState};

use candidates::Pass;
use checksums::Checksums;
use pairing::{Pairing, TablePlan};
use sides::Sides;

pub struct Comparison<'a> {
    pub source: Box<dyn TableReader>,
    pub copy: Box<dyn TableReader>,
    /// The same database as `copy`, for its checkpoint and for repairs.
    pub target: Box<dyn Target>,
    pub transform: Option<Box<dyn Transform>>,
    /// Whether both databases are of one kind, and so print each type alike.
    pub are_alike: bool,
    pub pipeline: PipelineState<'a>,
    pub repairs: bool,
    /// Whether the source may lack rows that the table really has, so that a row which only the
    /// target has cannot be judged.
    pub has_unknown_rows: &'a dyn Fn(&TableName) -> bool,
}

pub type DifferenceVisitor<'a> = dyn FnMut(Difference) -> Result<()> + 'a;

impl Comparison<'_> {
    pub fn run(
        &mut self,
        tables: &TableSelection,
        report: &mut DifferenceVisitor,
    ) -> Result<Vec<TableSummary>> {
        if self.repairs {
            self.pipeline.check_repair_is_safe(&mut *self.target)?;
        }
        let (plans, skipped) = pairing::plan(self, tables)?;
        let summaries = plans.into_iter().map(|plan| self.compare(plan, report));
        summaries.chain(skipped.into_iter().map(Ok)).collect()
    }

    fn compare(&mut self, plan: TablePlan, report: &mut DifferenceVisitor) -> Result<TableSummary> {
        if let Some(reason) = plan.skip_reason {
            return Ok(TableSummary::not_compared(plan.table.name.clone(), reason));
        }
        let mut summary = TableSummary::new(plan.table.name.clone());
        match Pairing::new(self, plan)? {
            Ok(pairing) => self.compare_rows(&pairing, &mut summary, report)?,
            Err(lacks) => lacks.into_iter().try_for_each(|kind| {
                report(summary.count(Difference::of_table(summary.table.clone(), kind)))
            })?,
        }
        Ok(summary)
    }

    fn compare_rows(
        &mut self,
        pairing: &Pairing,
        summary: &mut TableSummary,
        report: &mut DifferenceVisitor,
    ) -> Result<()> {
        let checksums = Checksums::compute(self.sides(pairing))?;
        (summary.source_rows, summary.target_rows) = (checksums.source_rows, checksums.target_rows);
        let Some(candidates) = checksums.candidates(self.sides(pairing))? else { return Ok(()) };
        // Extra rows go first, as one may hold a unique value that a missing row needs.
        for pass in [Pass::Extra, Pass::Rest] {
            candidates.each_page(pass, |page| {
                if pass == Pass::Extra && (self.has_unknown_rows)(&pairing.table.name) {
                    let extra = page.iter().map(|it| it.target.count - it.source.count);
                    summary.unsettled += extra.sum::<u64>();
                    return Ok(());
                }
                let mut confirmed = recheck::confirm(self, pairing, page, &mut summary.unsettled)?;
                if self.repairs {
                    repair::run(self, pairing, &mut confirmed, &mut summary.unsettled)?;
                }
                confirmed
                    .iter()
                    .try_for_each(|it| report(summary.count(Difference::of_row(pairing, it))))
            })?;
        }
        Ok(())
    }

    fn sides<'s>(&'s mut self, pairing: &'s Pairing) -> Sides<'s> {
        Sides::new(pairing, &mut *self.source, &mut self.transform, &mut *self.copy)
    }

    fn repairer(&mut self) -> Result<&mut dyn Repairer> {
        self.target.repairer().ok_or_else(|| Error::usage("the target is no database"))
    }
}
