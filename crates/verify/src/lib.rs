//! Compares a copy with what a load of its source would give, and mends it.
//!
//! Nothing is sorted by either database, so no collation matters. Both tables are read once into
//! sums of row hashes, one for each bucket of keys. Only if some sums differ are they read again,
//! and the rows of those buckets matched in a temporary file. What differs there is a *suspect*,
//! since a running pipeline may simply not have delivered it yet; [`trial`] decides.

mod census;
mod finding;
mod flight;
mod pairing;
mod repair;
mod sides;
mod spelling;
mod suspects;
mod trial;

use afterimage_engine::{Repairer, TableReader, Target};
use afterimage_model::{Error, Result, TableSelection, Transform};

pub use finding::{ColumnDifference, Finding, Kind, Tally};
pub use flight::{Flight, Pipeline};

use pairing::{Pairing, Plan};
use sides::Sides;
use suspects::Sweep;

pub struct Comparison<'a> {
    pub source: Box<dyn TableReader>,
    pub copy: Box<dyn TableReader>,
    /// The same database as `copy`.
    pub target: Box<dyn Target>,
    pub transform: Option<Box<dyn Transform>>,
    /// Whether the two are of one kind, and so spell each type alike.
    pub are_alike: bool,
    pub flight: Flight<'a>,
    pub repairs: bool,
}

pub type Findings<'a> = dyn FnMut(Finding) -> Result<()> + 'a;

impl Comparison<'_> {
    pub fn run(&mut self, tables: &TableSelection, report: &mut Findings) -> Result<Vec<Tally>> {
        if self.repairs {
            self.flight.allow_repair(&mut *self.target)?;
        }
        let (plans, strays) = pairing::plan(self, tables)?;
        let tallies = plans.into_iter().map(|plan| self.compare(plan, report));
        tallies.chain(strays.into_iter().map(Ok)).collect()
    }

    fn compare(&mut self, plan: Plan, report: &mut Findings) -> Result<Tally> {
        if let Some(reason) = plan.obstacle {
            return Ok(Tally::not_compared(plan.table.name.clone(), reason));
        }
        let mut tally = Tally::new(plan.table.name.clone());
        match Pairing::new(self, plan)? {
            Ok(pairing) => self.compare_rows(&pairing, &mut tally, report)?,
            Err(lacks) => lacks.into_iter().try_for_each(|kind| {
                report(tally.count(Finding::of_table(tally.table.clone(), kind)))
            })?,
        }
        Ok(tally)
    }

    fn compare_rows(
        &mut self,
        pairing: &Pairing,
        tally: &mut Tally,
        report: &mut Findings,
    ) -> Result<()> {
        let census = census::take(self.sides(pairing))?;
        (tally.source_rows, tally.target_rows) = (census.source_rows, census.target_rows);
        let Some(suspects) = census.suspects(self.sides(pairing))? else { return Ok(()) };
        // Extra rows go first, as one may hold a unique value that a missing row needs.
        for sweep in [Sweep::Extra, Sweep::Rest] {
            suspects.each_page(sweep, |page| {
                let mut guilty = trial::hold(self, pairing, page, &mut tally.unsettled)?;
                if self.repairs {
                    repair::run(self, pairing, &mut guilty, &mut tally.unsettled)?;
                }
                guilty.iter().try_for_each(|it| report(tally.count(Finding::of_row(pairing, it))))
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
