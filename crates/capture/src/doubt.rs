//! Doubt: a table's rows may have changed in a way that the log does not report.
//!
//! A log reader that finds cause for doubt [records](Capture::doubt) it and reads on. The doubt is
//! committed with the table's state, and the next plan [heals](crate::heal) the table. A reader
//! asks for that plan once it has caught up, so that a backlog of migrations costs one reload.

use std::sync::Arc;

use afterimage_engine::Start;
use afterimage_model::{Error, Result, Slice, Table, TableName};
use serde::{Deserialize, Serialize};
use tracing::warn;

use crate::{Capture, SourceTable};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Doubt {
    /// A clause about the table, such as "it was rewritten".
    pub(crate) cause: String,
    pub(crate) extent: Extent,
    /// The only rows that it concerns.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) slice: Option<Slice>,
    #[serde(skip)]
    is_remote: bool,
}

/// What may differ at the target. Each includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Extent {
    Values,
    Rows,
    Definition,
}

impl Doubt {
    /// Rows may have other values, and there may be more of them, but no key has gone.
    pub fn values(cause: impl Into<String>) -> Self {
        Self { cause: cause.into(), extent: Extent::Values, slice: None, is_remote: false }
    }

    /// Any row may have come or gone.
    pub fn rows(cause: impl Into<String>) -> Self {
        Self { extent: Extent::Rows, ..Self::values(cause) }
    }

    /// The table's later changes cannot be applied. It is *suspended*: none is sent, and the reload
    /// describes it anew.
    pub fn definition(cause: impl Into<String>) -> Self {
        Self { extent: Extent::Definition, ..Self::values(cause) }
    }

    #[must_use]
    pub fn within(self, slice: Option<Slice>) -> Self {
        Self { slice, ..self }
    }

    /// Says that it takes unusual statements to bring about, and that usual ones look the same.
    /// Where it cannot be healed, it is then a warning and does not stop the run.
    #[must_use]
    pub fn remote(self) -> Self {
        Self { is_remote: true, ..self }
    }

    pub(crate) fn merge(self, later: Self) -> Self {
        let slice = self.slice.zip(later.slice).and_then(|(earlier, later)| earlier.union(later));
        let cause = if later.extent > self.extent { later.cause } else { self.cause };
        Self { cause, extent: self.extent.max(later.extent), slice, is_remote: false }
    }

    pub(crate) fn suspends(&self) -> bool {
        self.extent == Extent::Definition
    }
}

/// Whether the pipeline may replace a table's rows without being asked to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Healing {
    Allowed,
    /// By `on_doubt=stop`.
    Declined,
    /// It would take a clear, which consumers of messages get only when the user asks.
    NeedsClear,
}

impl Healing {
    pub fn new(reloads_on_doubt: bool, needs_no_clear: bool) -> Self {
        match (reloads_on_doubt, needs_no_clear) {
            (false, _) => Self::Declined,
            (true, true) => Self::Allowed,
            (true, false) => Self::NeedsClear,
        }
    }

    /// A trail is sent a clear too, which it only records.
    pub fn of(Start { options, target, .. }: &Start) -> Self {
        Self::new(options.reloads_on_doubt, target.reconciles || target.keeps_history)
    }

    /// The error for a table whose changes can still be sent.
    pub fn gap(self, name: &TableName, cause: &str) -> Error {
        Error::gap(format!("there is a gap in {name}: {cause}")).fix(format!(
            "load it again with --reload {name}, or go on without what was missed with \
             --accept-gap{}",
            self.advice()
        ))
    }

    /// The error for one whose changes cannot.
    pub fn unfollowable(self, name: &TableName, cause: &str) -> Error {
        Error::new(format!("cannot follow {name}: {cause}"))
            .fix(format!("load it again with --reload {name}{}", self.advice()))
    }

    fn advice(self) -> &'static str {
        match self {
            Self::NeedsClear => {
                "; a reload sends consumers a clear, and with --set rows.store=PATH the pipeline \
                 would send only the differences, by itself"
            }
            Self::Allowed | Self::Declined => "",
        }
    }
}

impl<T: SourceTable> Capture<'_, '_, T> {
    /// Has a followed table healed. If that is not allowed it fails, with nothing recorded.
    pub fn doubt(&mut self, table: &Arc<Table>, mut doubt: Doubt) -> Result<()> {
        let (name, healing) = (&table.name, Healing::of(self.start));
        if !self.sends_changes_of(name) {
            return Ok(());
        }
        if !doubt.suspends() && self.is_outbox(table)? {
            warn!("{name}: {}; its rows are events, so they are not sent again", doubt.cause);
            return Ok(());
        }
        let can_resend = healing == Healing::NeedsClear && self.can_resend(table)?;
        if healing == Healing::Allowed || (can_resend && doubt.extent == Extent::Values) {
            self.record_doubt(table, doubt);
        } else if doubt.is_remote {
            warn!("{name}: {}; if the copy then differs, use --reload {name}", doubt.cause);
            if can_resend && !doubt.suspends() {
                doubt.extent = Extent::Values;
                self.record_doubt(table, doubt);
            }
        } else if doubt.suspends() {
            return Err(healing.unfollowable(name, &doubt.cause));
        } else {
            self.accept_gap(healing.gap(name, &doubt.cause))?;
        }
        Ok(())
    }

    /// Whether the table's rows can be sent again with no clear, each to replace its earlier self.
    pub(crate) fn can_resend(&mut self, table: &Arc<Table>) -> Result<bool> {
        Ok(!table.key.is_empty() && self.outlet.takes_merges(table)?)
    }

    pub(crate) fn record_doubt(&mut self, table: &Table, mut doubt: Doubt) {
        // With no key, a change would find the wrong row or none.
        if table.key.is_empty() && self.start.target.is_database {
            doubt.extent = Extent::Definition;
        }
        if doubt.suspends() {
            self.tables.end_load(&table.name);
            self.windows.discard(&table.name);
        }
        self.tables.add_doubt(&table.name, doubt);
    }

    /// Whether the table is followed and not suspended.
    pub fn sends_changes_of(&self, name: &TableName) -> bool {
        self.tables.get(name).is_some_and(|it| it.is_followed()) && !self.tables.is_suspended(name)
    }

    /// Whether the pipeline reloads a table by itself, whatever has become of it.
    pub fn heals(&self) -> bool {
        Healing::of(self.start) == Healing::Allowed
    }
}
