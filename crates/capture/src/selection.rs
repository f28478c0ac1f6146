//! Tables that `--tables` selects, and that are left out all the same.

use std::collections::BTreeSet;

use afterimage_model::{Error, Result, TableName};
use tracing::warn;

use crate::{Capture, SourceTable};

/// The tables that cannot be taken on as they are. They are tried again, and reported once.
#[derive(Default)]
pub struct Refusals(BTreeSet<TableName>);

impl Refusals {
    pub fn contains(&self, name: &TableName) -> bool {
        self.0.contains(name)
    }

    /// Returns whether a table that is new, or is to be described anew, has passed its `check`.
    ///
    /// A failure is an error only if the user is there to see it and has asked for this table.
    /// Otherwise one odd table of someone else's would stop all the others.
    pub fn admit<T: SourceTable>(
        &mut self,
        name: &TableName,
        check: Result<()>,
        capture: &Capture<T>,
    ) -> Result<bool> {
        let Err(error) = check else {
            self.0.remove(name);
            return Ok(true);
        };
        let (start, is_known) = (capture.start, capture.tables.contains(name));
        let is_asked_for = start.is_new || is_known || start.options.tables.names(name);
        let must_end = start.options.once && is_known;
        if error.is_transient()
            || (capture.is_starting() && is_asked_for)
            || must_end
            || capture.is_reloaded(name)
        {
            return Err(error);
        }
        if self.0.insert(name.clone()) {
            warn!("{}", describe(name, is_known, &error));
        }
        Ok(false)
    }
}

fn describe(name: &TableName, is_known: bool, error: &Error) -> String {
    match is_known {
        true => format!("{name} must be reloaded, and cannot be yet: {error}"),
        false => format!("{name} is new, and is not carried yet: {error}"),
    }
}
