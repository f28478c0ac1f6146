//! What each operation does to a table, including one that is not as the source had it.
//!
//! The rules are written once, against a [`Runner`]. Row by row, the runner reports how many rows
//! each statement matched. In a batch, it reports the number that the statement would match if the
//! target were in step with the source. The database checks all of those numbers when it runs the
//! batch, and if any is wrong, the batch is rolled back and applied row by row. So the two ways
//! cannot differ in their outcome.

use afterimage_engine::{MismatchKind, OnMissingRow};
use afterimage_model::{
    Change, Error, ErrorKind, Misfit, Mode, Operation, OutOfStep, Remedy, Result,
};

use self::Presence::{Found, Missing};
use crate::binding::Side;
use crate::key_clash::{self, KeySearch};
use crate::plan::{Action, Planner};
use crate::runner::{Request, Runner};
use crate::settings::Policy;
use crate::{Database, Dialect, Effects, Writable, deletion, values};

/// Whether a statement found its row.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Presence {
    Found,
    Missing,
}

/// What is known of a change's row before the change is applied.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Expectation {
    /// It is as the source had it.
    InStep,
    /// Its table is being loaded, so it may be missing or out of date.
    Loading,
    /// The rest are for the merges of a load. This one has been found to have no row.
    Missing,
    Differs,
    /// So many rows have its key.
    Repeated(u64),
    /// The source has no key to look for.
    Unkeyed,
}

/// A kind of mismatch, and how many rows it concerns.
pub(crate) type Counted = (MismatchKind, u64);

/// Applies one change.
pub(crate) struct Rules<'a, 'c, D> {
    pub runner: Runner<'a, 'c, D>,
    pub planner: &'a mut Planner,
    pub policy: Policy,
    pub change: &'c Change,
    pub expectation: Expectation,
    pub occasion: Occasion,
}

/// What a change is a part of.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Occasion {
    Stream,
    FirstLoad,
    /// Its table is being reloaded, so the row that an insert finds is out of date.
    Reload,
}

impl<D: Database> Rules<'_, '_, D> {
    pub fn apply(mut self) -> Result<Option<Counted>> {
        let outcome = match (self.expectation, self.change.operation) {
            _ if self.planner.binding.mode() == Mode::Log => self.append().map(|()| None),
            (Expectation::Missing | Expectation::Differs | Expectation::Repeated(_), _) => {
                self.load().map(|()| None)
            }
            (Expectation::Unkeyed, _) | (_, Operation::Insert) => self.insert().map(|()| None),
            (_, Operation::Update | Operation::Merge) => {
                self.update().map(|kind| kind.map(|it| (it, 1)))
            }
            (_, Operation::Delete) => self.delete(),
            (_, Operation::Clear) => Err(Error::new("a clear is not a change to one row")),
        };
        outcome.map_err(|error| error.at(self.planner.binding.describe(self.change)))
    }

    fn append(&mut self) -> Result<()> {
        self.check_for_rounding()?;
        self.run(Action::Insert, false, 1).map(drop)
    }

    fn insert(&mut self) -> Result<()> {
        if self.planner.binding.mode() == Mode::History {
            return self.insert_version();
        }
        self.check_for_rounding()?;
        let binding = &self.planner.binding;
        let keyed = binding.is_keyed(self.change, Side::New)?;
        // Where the key is enforced, an insert that succeeds proves that there was no such row.
        let proven =
            matches!(self.runner, Runner::Batched(_)) && binding.enforces(self.change, Side::New);
        // Where a statement costs no round trip, a SELECT is cheaper than an UPDATE of no row.
        let is_new = !keyed
            || proven
            || (!D::BATCHES && self.run(Action::Find(Side::New), keyed, 0)? == Missing);
        if !is_new {
            self.refuse_other_row()?;
        }
        if is_new || self.rewrite(Action::Overwrite, keyed, 0)? == Missing {
            let inserted = self.run(Action::Insert, keyed, 1);
            // `Find` misses a row that only the index's collation takes for this one.
            if keyed
                && is_new
                && inserted.as_ref().is_err_and(|it| it.kind() == ErrorKind::Rejected)
            {
                self.refuse_other_row()?;
            }
            inserted?;
        }
        Ok(())
    }

    /// A batch that meets any such row fails, and so comes here row by row.
    pub fn refuse_other_row(&mut self) -> Result<()> {
        let has_past = self.planner.binding.end().is_some();
        if matches!(self.runner, Runner::Batched(_))
            || (has_past && self.count(Action::FindLive, true, None)? == 0)
        {
            return Ok(());
        }
        let Planner { binding, key_search, .. } = &mut *self.planner;
        let Runner::RowByRow(database) = &mut self.runner else { return Ok(()) };
        let is_load =
            self.occasion == Occasion::FirstLoad && self.change.operation == Operation::Insert;
        let is_checked =
            key_clash::concerns(binding) || (is_load && key_clash::concerns_load(binding));
        if self.occasion == Occasion::Reload || !is_checked {
            return Ok(());
        }
        let search = match key_search {
            Some(search) => search,
            None => key_search.insert(KeySearch::new(*database, binding)?),
        };
        search.refuse_other_row(*database, binding, self.change, (is_load, self.policy.nul))
    }

    /// Writes a merge that has been compared with the table.
    fn load(&mut self) -> Result<()> {
        if self.planner.binding.mode() == Mode::History {
            return self.insert_version();
        }
        self.check_for_rounding()?;
        let keyed = self.planner.binding.is_keyed(self.change, Side::New)?;
        if let Expectation::Repeated(expected) = self.expectation {
            self.count(Action::Delete, keyed, Some(expected))?;
        }
        if self.expectation != Expectation::Differs
            || self.rewrite(Action::Replace, keyed, 1)? == Missing
        {
            self.run(Action::Insert, keyed, 1)?;
        }
        Ok(())
    }

    fn update(&mut self) -> Result<Option<MismatchKind>> {
        let keyed = self.is_found_by_key()?;
        self.check_for_rounding()?;
        let binding = &self.planner.binding;
        let leaves_a_past = binding.mode() == Mode::History
            || (binding.mode() == Mode::SoftDelete && keyed && binding.changes_key(self.change));
        let row = match leaves_a_past {
            true => self.update_version(keyed)?,
            false => self.rewrite(Action::Update, keyed, 1)?,
        };
        if row == Missing {
            return self.update_missing_row();
        }
        let binding = &self.planner.binding;
        if !leaves_a_past
            && keyed
            && binding.changes_key(self.change)
            && !binding.enforces(self.change, Side::New)
        {
            // Nothing at the target keeps the row from landing on another's key.
            self.run(Action::Find(Side::New), keyed, 1)?;
        }
        Ok(None)
    }

    fn update_missing_row(&mut self) -> Result<Option<MismatchKind>> {
        let (change, binding) = (self.change, &self.planner.binding);
        let lacks = |field| !binding.is_computed(field) && change.new_cell(field).is_absent();
        let partial =
            binding.fields().any(lacks) || !(change.whole_row || binding.unseen.is_empty());
        if self.expectation == Expectation::Loading {
            // The load sends the whole of a row that it could not carry here.
            return if partial { Ok(None) } else { self.insert().map(|()| None) };
        }
        if change.operation == Operation::Update && !change.whole_row {
            match self.policy.missing_row {
                OnMissingRow::Insert => {}
                OnMissingRow::Skip => return Ok(Some(MismatchKind::UpdateSkipped)),
                OnMissingRow::Stop => {
                    let cause = OutOfStep::Possible(change.table.name.clone());
                    return Err(Error::rejected("the target has no such row to update")
                        .with_cause(cause)
                        .fix(
                            "load the table first; or --on-missing-row skip passes over such \
                         updates, and --on-missing-row insert makes rows of what they carry",
                        ));
                }
            }
        }
        self.insert()?;
        // A feed with no schema calls a row whole by the columns that it has seen lately.
        let partial = partial || !self.planner.binding.unseen.is_empty();
        Ok(partial.then_some(MismatchKind::PartialRowInserted))
    }

    fn delete(&mut self) -> Result<Option<Counted>> {
        let has_past = self.planner.binding.end().is_some();
        let rows = if self.change.deletes_by_part_of_key()
            || (self.change.tests_its_criteria() && !has_past)
        {
            self.delete_every_match()?
        } else {
            let keyed = self.is_found_by_key()?;
            let row =
                if has_past { self.end_row(keyed) } else { self.run(Action::Delete, keyed, 1) };
            u64::from(row? == Found)
        };
        // A parent may have any number of child rows.
        let is_cascade = self.change.envelope.is_cascade;
        if rows > 0 {
            return Ok((rows > 1 && !is_cascade).then_some((MismatchKind::DeletedByCriteria, rows)));
        }
        let table = &self.planner.binding.stored;
        if let (Runner::RowByRow(database), Effects::Unknown) = (&mut self.runner, table.effects) {
            deletion::check_row_security(*database, table)?;
        }
        Ok((self.expectation == Expectation::InStep && !is_cascade)
            .then_some((MismatchKind::DeleteOfMissingRow, 1)))
    }

    /// The statement tests those of the key's columns that the change has.
    fn delete_every_match(&mut self) -> Result<u64> {
        // A cascade's rows are not counted, unless row security may be why it finds none.
        let is_uncounted = self.change.envelope.is_cascade
            && self.planner.binding.stored.effects != Effects::Unknown;
        let is_batched = matches!(self.runner, Runner::Batched(_));
        if self.change.deletes_by_part_of_key() && is_batched && !is_uncounted {
            return Err(Error::new("a batch cannot count the rows that criteria match"));
        }
        let action =
            if self.planner.binding.end().is_some() { Action::End } else { Action::Delete };
        self.count(action, true, (!is_uncounted).then_some(1))
    }

    /// Whether the old row is found by its key, rather than by its before image.
    fn is_found_by_key(&self) -> Result<bool> {
        let (binding, before) = (&self.planner.binding, &self.change.before);
        let keyed = binding.is_keyed(self.change, Side::Old)?;
        let is_tested = |field| !binding.is_computed(field) && !before.get(field).is_absent();
        if keyed || binding.own_fields().any(is_tested) {
            return Ok(keyed);
        }
        Err(Error::rejected("the change identifies no row, as it has no key and no before image")
            .fix(format!("name the key with --key {}=COLUMN", binding.source.name)))
    }

    /// Updates or overwrites a row.
    pub fn rewrite(&mut self, action: Action, keyed: bool, expected: u64) -> Result<Presence> {
        if self.run(action, keyed, expected)? == Found {
            return Ok(Found);
        }
        // A row whose identity column would have to change is not matched, yet is not missing.
        let binding = &self.planner.binding;
        let may_change = |&field: &usize| {
            let (old, new) = (self.change.old_cell(field), self.change.new_cell(field));
            let finds_row = keyed && binding.key.contains(&field) && old == new;
            binding.column(field).writable == Writable::OnInsert && !new.is_absent() && !finds_row
        };
        let Some(identity) = binding.fields().find(may_change) else { return Ok(Missing) };
        let name = binding.column(identity).name.clone();
        let remedy = D::Dialect::allow_identity_update(&binding.stored.name, &name) + ";";
        if self.run(Action::Find(action.side()), keyed, 0)? == Missing {
            return Ok(Missing);
        }
        Err(Error::rejected(format!("column {name} changes, but the target always generates it"))
            .fix(Remedy::sql(remedy)))
    }

    pub fn check_for_rounding(&mut self) -> Result<()> {
        let binding = &self.planner.binding;
        for &field in &binding.may_round {
            if let Some(text) = self.change.new_cell(field).value()
                && !self.runner.is_kept_exactly(binding, field, self.change, self.policy.nul)?
            {
                return Err(values::misfit(binding.column(field), text, Misfit::TooPrecise));
            }
        }
        Ok(())
    }

    /// Runs a statement that may match any number of rows.
    pub fn count(&mut self, action: Action, keyed: bool, expected: Option<u64>) -> Result<u64> {
        let request = Request { action, keyed, expected };
        self.runner.run(self.planner, request, self.change, self.policy.nul)
    }

    pub fn run(&mut self, action: Action, keyed: bool, expected: u64) -> Result<Presence> {
        match self.count(action, keyed, Some(expected))? {
            0 => Ok(Missing),
            1 => Ok(Found),
            rows => Err(Error::rejected(format!("{rows} rows at the target would have one key"))
                .fix("delete the extra rows, or name a key that is unique with --key")),
        }
    }
}
