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
        let binding = &self.planner.binding;
        let keyed = binding.is_keyed(self.change, Side::New)?;
        if keyed {
            let is_new = matches!(self.runner, Runner::Batched(_)) && !self.is_rewritten();
            let is_free = matches!(self.expectation, Expectation::InStep | Expectation::Missing);
            // An insert that succeeds then proves that there was no such version.
            let would_collide = is_new && binding.enforces(self.change, Side::New);
            let is_proven = would_collide && is_free && binding.has_one_live_row;
            self.refuse_other_row()?;
            if !is_proven {
                self.count(Action::Supersede(Side::New), keyed, is_free.then_some(0))?;
            }
            if !would_collide {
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

    /// With no key, versions of one transaction cannot collide, and each is kept.
    fn supersede(&mut self, keyed: bool) -> Result<Presence> {
        let action = if keyed { Action::Supersede(Side::Old) } else { Action::End };
        self.run(action, keyed, u64::from(!self.is_rewritten()))
    }

    /// See the [`Stamper`](super::Stamper).
    fn is_rewritten(&self) -> bool {
        let start = self.planner.binding.stamp(Stamp::ValidFrom);
        start.is_some_and(|field| !self.change.before.get(field).is_absent())
    }
}
