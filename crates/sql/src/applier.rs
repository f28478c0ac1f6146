//! Applies a run of changes whose tables are all bound: in batches if it can, else row by row.
//!
//! The merges of a load are first compared with the rows that are there, many at a time, so that
//! only those that differ are written. In a table that is being reconciled, each row that a change
//! leaves behind is then noted.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::iter::once;
use std::sync::Arc;

use afterimage_engine::MismatchKind;
use afterimage_model::{Change, Error, Operation, Result, TableName};

use crate::binding::Side;
use crate::eviction::Evictor;
use crate::key_clash::{self, SeenKeys};
use crate::lookup::{Lookup, have_one_shape};
use crate::plan::Planner;
use crate::rules::{Expectation, Occasion, Rules};
use crate::runner::Runner;
use crate::settings::{OnNul, Policy};
use crate::tables::Tables;
use crate::{Batch, BatchOutcome, Database, Match};

const CHANGES_IN_A_BATCH: usize = 1000;
const ROWS_IN_A_LOOKUP: usize = 4000;

pub(crate) type Mismatches = BTreeMap<(TableName, MismatchKind), u64>;

type Work<'c> = (&'c Change, Expectation);

pub(crate) struct Applier<'a, 'c, D> {
    pub database: &'a mut D,
    pub tables: &'a mut Tables,
    pub policy: Policy,
    pub mismatches: &'a mut Mismatches,
    /// The changes that have been applied to tables that are being reconciled, and not yet noted.
    pub unnoted: Vec<&'c Change>,
    /// Whether the changes are a load's.
    pub is_bulk: bool,
}

impl<'c, D: Database> Applier<'_, 'c, D> {
    pub fn apply(mut self, changes: &[&'c Change]) -> Result<()> {
        let is_bulk = self.is_bulk;
        if is_bulk {
            let mut tables = changes.chunk_by(|a, b| Arc::ptr_eq(&a.table, &b.table));
            tables.try_for_each(|rows| self.compare_keys(rows))?;
        }
        if self.tables.loads.is_empty() {
            return self
                .write(&Vec::from_iter(changes.iter().map(|&it| (it, Expectation::InStep))));
        }
        let expect = |&change: &&'c Change| match self.tables.loads.is_open(&change.table.name) {
            false => (change, Expectation::InStep),
            true if is_bulk && change.operation == Operation::Merge => {
                (change, Expectation::Differs)
            }
            true => (change, Expectation::Loading),
        };
        let work: Vec<_> = changes.iter().map(expect).collect();
        let is_merge = |work: &Work| work.1 == Expectation::Differs;
        for run in work.chunk_by(|a, b| is_merge(a) == is_merge(b)) {
            if is_merge(&run[0]) {
                let merges = by_table(run.iter().map(|&(change, _)| change));
                merges.iter().try_for_each(|merges| self.merge(merges))?;
            } else {
                self.write(run)?;
            }
        }
        self.note()
    }

    /// Finds two keys among a load's rows that are converted to one. Of two that are further apart,
    /// an insert finds the first at the target. A merge cannot tell that row from its own, and nor can
    /// the insert of an extract, which may repeat a key.
    fn compare_keys(&mut self, rows: &[&Change]) -> Result<()> {
        let Some(Planner { binding, .. }) = self.tables.current(&rows[0].table) else {
            return Ok(());
        };
        let is_from_database = key_clash::concerns(binding);
        let is_checked = is_from_database || key_clash::concerns_load(binding);
        if !(is_checked && key_clash::is_converted(binding)) {
            return Ok(());
        }
        let (mut seen, nul) = (SeenKeys::default(), self.policy.nul);
        rows.iter().try_for_each(|row| seen.add::<D::Dialect>(binding, row, nul))?;
        let is_doubtful = |row: &&Change| {
            (row.operation == Operation::Merge || !is_from_database)
                && key_clash::is_respelled::<D::Dialect>(binding, row, nul)
        };
        if rows.iter().any(is_doubtful) {
            self.tables.warn_once(format!(
                "{} has keys that the target spells otherwise, so this load may take two rows for \
                 one; `afterimage verify` shows whether it has",
                rows[0].table.name
            ));
        }
        Ok(())
    }

    /// Takes the merges of one table. A key that comes again starts a new lookup, which must see
    /// what the first merge wrote.
    fn merge(&mut self, mut merges: &[&'c Change]) -> Result<()> {
        while let Some(first) = merges.first() {
            let Tables { planners, loads, .. } = &mut *self.tables;
            let binding = &planner_of(planners, first)?.binding;
            if first.table.key.is_empty() {
                let inserts = merges.iter().map(|&it| (it, Expectation::Unkeyed));
                return self.write(&Vec::from_iter(inserts));
            }
            let mut keys = HashSet::new();
            let belongs = |merge: &&&'c Change| {
                have_one_shape(binding, first, merge)
                    && keys.insert(Vec::from_iter(
                        binding.key.iter().map(|&it| merge.new_cell(it).value()),
                    ))
            };
            let part;
            (part, merges) =
                merges.split_at(merges.iter().take(ROWS_IN_A_LOOKUP).take_while(belongs).count());

            // Few of a first load's rows are there, so their values are sent only if one is.
            let is_reconciled = loads.marks(&first.table.name).is_some();
            let (database, nul) = (&mut *self.database, self.policy.nul);
            let mut found = Vec::new();
            if !is_reconciled {
                found = compare(database, &Lookup::by_key(binding, first, Side::New), part, nul)?;
            }
            if is_reconciled || found.iter().any(|it| *it != Some(Expectation::Missing)) {
                found = compare(database, &Lookup::comparing(binding, first), part, nul)?;
            }
            let mut work = Vec::new();
            for (&merge, expectation) in part.iter().zip(found) {
                match expectation {
                    Some(expectation) => work.push((merge, expectation)),
                    None if is_reconciled => self.unnoted.push(merge),
                    None => {}
                }
            }
            self.write(&work)?;
            self.note()?;
        }
        Ok(())
    }

    /// Tries the changes in batches. A batch that fails is rolled back and applied row by row,
    /// which finds the row at fault or counts the mismatch.
    fn write(&mut self, work: &[Work<'c>]) -> Result<()> {
        let (policy, may_batch) = (self.policy, self.prepare_evictors(work)? && D::BATCHES);
        let parts = work.chunks(CHANGES_IN_A_BATCH);
        if may_batch && D::PIPELINES_BATCHES && parts.len() > 1 {
            let batches = parts.clone().map(|part| plan::<D>(self.tables, policy, part));
            if self.database.attempt(batches)? == BatchOutcome::Applied {
                self.record(work);
                return Ok(());
            }
        }
        for part in parts {
            let batch = may_batch.then(|| plan::<D>(self.tables, policy, part)).flatten();
            if batch.is_some() && self.database.attempt(once(batch))? == BatchOutcome::Applied {
                self.record(part);
            } else {
                for &work in part {
                    let written = self.write_row(work);
                    written.inspect_err(|_| self.tables.refused = Some(work.0.clone()))?;
                }
            }
        }
        Ok(())
    }

    /// Returns whether a batch would fail at once on a collision.
    fn prepare_evictors(&mut self, work: &[Work]) -> Result<bool> {
        let Tables { planners, loads, .. } = &mut *self.tables;
        let mut fails_at_once = true;
        for (change, expectation) in work {
            if *expectation != Expectation::InStep && loads.marks(&change.table.name).is_some() {
                let Planner { binding, evictor, .. } = planner_of(planners, change)?;
                if evictor.is_none() {
                    *evictor = Some(Arc::new(Evictor::new(self.database, binding)?));
                }
                fails_at_once &= !evictor.as_ref().is_some_and(|it| it.has_deferred_index());
            }
        }
        Ok(fails_at_once)
    }

    fn write_row(&mut self, work: Work<'c>) -> Result<()> {
        let (change, expectation) = work;
        if expectation != Expectation::InStep {
            self.make_room(change)?;
        }
        let occasion = match self.tables.loads.marks(&change.table.name) {
            Some(_) => Occasion::Reload,
            None if self.is_bulk => Occasion::FirstLoad,
            None => Occasion::Stream,
        };
        let planner = planner_of(&mut self.tables.planners, change)?;
        let (runner, policy) = (Runner::RowByRow(&mut *self.database), self.policy);
        if let Some((kind, rows)) =
            (Rules { runner, planner, policy, change, expectation, occasion }).apply()?
        {
            *self.mismatches.entry((change.table.name.clone(), kind)).or_default() += rows;
        }
        self.record(&[work]);
        Ok(())
    }

    fn make_room(&mut self, change: &Change) -> Result<()> {
        let Tables { planners, loads, .. } = &mut *self.tables;
        let Planner { binding, evictor, .. } = planner_of(planners, change)?;
        let Some(evictor) = evictor.clone().filter(|_| loads.marks(&change.table.name).is_some())
        else {
            return Ok(());
        };
        let collisions = evictor.collisions(self.database, binding, change, self.policy.nul);
        for collision in collisions.map_err(|error| error.at(change.describe()))? {
            self.note()?;
            let Tables { planners, loads, .. } = &mut *self.tables;
            if let Some(marks) = loads.marks(&change.table.name) {
                let binding = &planner_of(planners, change)?.binding;
                let evicted = collision.evict(self.database, binding, marks);
                evicted.map_err(|error| error.at(change.describe()))?;
            }
        }
        Ok(())
    }

    fn record(&mut self, work: &[Work<'c>]) {
        let leaves_a_row = |(change, expectation): &&Work| {
            *expectation != Expectation::InStep
                && change.operation != Operation::Delete
                && self.tables.loads.marks(&change.table.name).is_some()
        };
        self.unnoted.extend(work.iter().filter(leaves_a_row).map(|&(change, _)| change));
    }

    pub fn note(&mut self) -> Result<()> {
        let Tables { planners, loads, .. } = &mut *self.tables;
        for changes in by_table(self.unnoted.drain(..)) {
            let name = &changes[0].table.name;
            if let Some(marks) = loads.marks(name) {
                let binding = &planner_of(planners, changes[0])?.binding;
                let noted = marks.note(self.database, binding, &changes, self.policy.nul);
                noted.map_err(|error| error.at(name))?;
            }
        }
        Ok(())
    }
}

fn planner_of<'a>(
    planners: &'a mut HashMap<TableName, Planner>,
    change: &Change,
) -> Result<&'a mut Planner> {
    let name = &change.table.name;
    let planner = planners.get_mut(name);
    planner.filter(|it| Arc::ptr_eq(&it.binding.source, &change.table)).ok_or_else(|| {
        Error::new(format!("{name}: a table cannot be made with no columns"))
            .fix("create it at the target, or leave it out with --tables")
    })
}

/// The tables are in the order of their first changes.
fn by_table<'c>(changes: impl Iterator<Item = &'c Change>) -> Vec<Vec<&'c Change>> {
    let (mut groups, mut positions) = (Vec::<Vec<_>>::new(), HashMap::new());
    for change in changes {
        let position = *positions.entry(Arc::as_ptr(&change.table)).or_insert(groups.len());
        if position == groups.len() {
            groups.push(Vec::new());
        }
        groups[position].push(change);
    }
    groups
}

/// What each merge will find, or `None` if its row is the same. A row that cannot be compared, for
/// a value that its column refuses, is taken to differ: writing it then reports why.
fn compare<D: Database>(
    database: &mut D,
    lookup: &Lookup,
    merges: &[&Change],
    on_nul: OnNul,
) -> Result<Vec<Option<Expectation>>> {
    let rows = merges.iter().map(|it| lookup.parameters::<D::Dialect>(it, Side::New, on_nul));
    let matches =
        match rows.collect::<Result<Vec<_>>>().and_then(|it| database.compare(lookup, &it)) {
            Ok(matches) => matches,
            Err(error) if error.is_transient() => return Err(error),
            Err(_) if merges.len() == 1 => return Ok(vec![Some(Expectation::Differs)]),
            Err(_) => {
                let (first, second) = merges.split_at(merges.len() / 2);
                let first = compare(database, lookup, first, on_nul)?;
                return Ok([first, compare(database, lookup, second, on_nul)?].concat());
            }
        };
    let mut found = vec![Some(Expectation::Missing); merges.len()];
    for Match { row, is_same } in matches {
        found[row] = match found[row] {
            Some(Expectation::Missing) => (!is_same).then_some(Expectation::Differs),
            Some(Expectation::Repeated(count)) => Some(Expectation::Repeated(count + 1)),
            _ => Some(Expectation::Repeated(2)),
        };
    }
    Ok(found)
}

/// Plans a batch on the assumption that the target is as expected. It returns `None` if a change is
/// refused, and applying row by row then reports why.
fn plan<'c, D: Database>(
    tables: &mut Tables,
    policy: Policy,
    work: &[Work<'c>],
) -> Option<Batch<'c>> {
    let mut batch = Batch::default();
    for same_table in work.chunk_by(|a, b| Arc::ptr_eq(&a.0.table, &b.0.table)) {
        let planner = tables.current(&same_table[0].0.table)?;
        batch.reserve(same_table.len(), planner.binding.source.columns.len());
        for &(change, expectation) in same_table {
            let runner = Runner::<D>::Batched(&mut batch);
            // Only a change that is applied row by row depends on its occasion.
            let occasion = Occasion::Stream;
            Rules { runner, planner, policy, change, expectation, occasion }.apply().ok()?;
        }
    }
    batch.regroup();
    Some(batch)
}
