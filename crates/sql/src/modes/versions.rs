//! What each operation does to a history, and to a table with soft deletes.
//!
//! A history ends the live version of a key, and inserts the next. A version that began in the same
//! transaction was never visible at the source, so that one is changed in place. A delete leaves a
//! last version that ends as it begins, which says who deleted the row and is current at no time.
//! Where a change lacks some of its row, the database copies the rest from the version before.

use afterimage_model::{Mode, Result, Stamp};

use crate::Database;
use crate::binding::Side;
use crate::plan::Action;
use crate::rules::Presence::{self, Found, Missing};
use crate::rules::{Expectation, Rules};
use crate::runner::Runner;

impl<D: Database> Rules<'_, '_, D> {
    /// Inserts into a history, in the place of any live version of the key.
    pub(crate) fn insert_version(&mut self) -> Result<()> {
        self.check_for_rounding()?;
        let keyed = self.planner.binding.is_keyed(self.change, Side::New)?;
        if keyed {
            self.refuse_other_row()?;
            let (action, expected) = match self.expectation {
                Expectation::InStep | Expectation::Missing => {
                    (Action::Supersede(Side::New), Some(0))
                }
                Expectation::Repeated(_) => (Action::SupersedeAll, None),
                _ => (Action::Supersede(Side::New), None),
            };
            self.count(action, keyed, expected)?;
            if !self.would_collide(Side::New) {
                self.count(Action::Discard, keyed, None)?;
            }
        }
        self.run(Action::Insert, keyed, 1).map(drop)
    }

    /// Updates a history, or changes a key in either mode.
    pub(crate) fn update_version(&mut self, keyed: bool) -> Result<Presence> {
        let binding = &self.planner.binding;
        if keyed && binding.changes_key(self.change) {
            let is_history = binding.mode() == Mode::History;
            if self.end_row(keyed)? == Missing {
                return Ok(Missing);
            } else if is_history {
                self.count(Action::Supersede(Side::New), keyed, None)?;
            }
            self.count(Action::Discard, keyed, None)?;
        } else if self.supersede(keyed)? == Missing {
            return if keyed { self.rewrite(Action::Update, keyed, 1) } else { Ok(Missing) };
        }
        let (change, binding) = (self.change, &self.planner.binding);
        let is_sent = |field| binding.is_computed(field) || !change.after.get(field).is_absent();
        let is_whole = binding.fields().all(is_sent)
            && (binding.carried.is_empty() || (change.whole_row && binding.unseen.is_empty()));
        self.run(if is_whole { Action::Insert } else { Action::Copy(Side::New) }, keyed, 1)
    }

    /// Deletes in either mode.
    pub(crate) fn end_row(&mut self, keyed: bool) -> Result<Presence> {
        if self.planner.binding.mode() == Mode::SoftDelete {
            self.run(Action::End, keyed, 1)
        } else if self.supersede(keyed)? == Found {
            self.run(Action::Copy(Side::Old), keyed, 1)
        } else if keyed {
            self.run(Action::Bury, keyed, 1)
        } else {
            Ok(Missing)
        }
    }

    /// Whether a batch would fail, if it wrongly took this change for its transaction's first to the row.
    fn would_collide(&self, side: Side) -> bool {
        matches!(self.runner, Runner::Batched(_))
            && !self.is_rewritten()
            && self.planner.binding.enforces(self.change, side)
    }

    /// With no key, versions of one transaction cannot collide, and each is kept.
    fn supersede(&mut self, keyed: bool) -> Result<Presence> {
        let tests_start = keyed && !self.would_collide(Side::Old);
        let action = if tests_start { Action::Supersede(Side::Old) } else { Action::End };
        self.run(action, keyed, u64::from(!self.is_rewritten()))
    }

    /// See the [`Stamper`](super::Stamper).
    fn is_rewritten(&self) -> bool {
        let start = self.planner.binding.stamp(Stamp::ValidFrom);
        start.is_some_and(|field| !self.change.before.get(field).is_absent())
    }
}
