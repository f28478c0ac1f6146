//! How to read one table's changes, and what their values show of migrations that the catalog has
//! no trace of any more.

use std::collections::HashSet;
use std::sync::Arc;

use afterimage_capture::Doubt;
use afterimage_model::{Cell, Change, Operation, Result, Table};

use super::alterations::Description;
use super::state::{Capture, PostgresTable};
use super::{PostgresSource, alterations};

pub(super) struct Layout {
    pub table: Arc<Table>,
    pub logs_whole_rows: bool,
    /// The columns that may be NOT NULL at the target.
    required: Vec<usize>,
    /// Each column of an enum, with the labels that have been accounted for.
    labels: Vec<(usize, HashSet<String>)>,
    /// In a table with no key, whose partitions do not all log whole rows, the columns that none of
    /// those logs. An old row that has a value in one of them is whole.
    proof_of_whole_row: Option<Vec<usize>>,
}

impl Layout {
    /// `keys_only` has the columns that each partition logs, if it does not log them all.
    pub fn new<'a>(
        table: Arc<Table>,
        state: &PostgresTable,
        Description { relation, now, .. }: &Description,
        keys_only: impl Iterator<Item = &'a Vec<String>>,
        capture: &Capture,
    ) -> Self {
        let (keys_only, numbers) = (Vec::from_iter(keys_only), state.numbers());
        let is_required = |at: &usize| {
            capture.target_keeps_definitions()
                && !table.key.contains(at)
                && state.seen.numbered(numbers[*at]).is_some_and(|it| it.is_required)
        };
        let enums =
            (0..numbers.len()).filter(|at| now.is_some_and(|it| it.is_enum(state.columns[*at].1)));
        let labels = enums.map(|at| (at, state.known_labels(at)));
        let is_unlogged =
            |at: &usize| keys_only.iter().all(|key| !key.contains(&relation.columns[*at].0));
        let (has_key, has_keys_only) = (!table.key.is_empty(), !keys_only.is_empty());
        Self {
            logs_whole_rows: relation.logs_whole_rows && !(has_key && has_keys_only),
            required: (0..numbers.len()).filter(is_required).collect(),
            labels: labels.collect(),
            proof_of_whole_row: (!has_key && has_keys_only)
                .then(|| (0..numbers.len()).filter(is_unlogged).collect()),
            table,
        }
    }

    /// Readies the target for a change, or suspends the table if it could not be applied.
    #[inline]
    pub fn examine(
        &mut self,
        change: &Change,
        source: &mut PostgresSource,
        capture: &mut Capture,
    ) -> Result<()> {
        let name = &change.table.name;
        if let Some(columns) = &self.proof_of_whole_row
            && change.operation != Operation::Insert
            && columns.iter().all(|&at| change.before.get(at).value().is_none())
        {
            let cause = "it has no key, and a partition that does not log whole rows";
            return capture.doubt(&self.table, Doubt::definition(cause));
        }
        for (at, known) in &mut self.labels {
            if let Some(label) = change.after.get(*at).value().filter(|it| !known.contains(*it)) {
                known.insert(label.to_owned());
                capture.tables.edit(name).into_iter().for_each(|it| it.note_label(*at, label));
            }
        }
        // The column may have been made NOT NULL again since.
        let is_null = |at: &usize| change.after.get(*at) == Cell::Null;
        if self.required.iter().any(is_null)
            && let Some(mut table) = capture.tables.get(name).map(|state| state.table.clone())
        {
            let numbers = table.numbers();
            let nulls = self.required.extract_if(.., |at| is_null(at)).map(|at| numbers[at]);
            let nulls = Vec::from_iter(nulls);
            let loosened = table.loosen(|number| nulls.contains(&number));
            alterations::send_loosening(source, table, &loosened, capture)?;
        }
        Ok(())
    }
}
