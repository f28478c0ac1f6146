//! The rows of one table that a window has read, and holds until the log has caught up with them.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use afterimage_model::{Error, Row, Table};

use super::Cursor;
use super::scan::weight;
use crate::RowKey;
use crate::key::key_of;

pub(super) struct Stretch {
    /// The definition that the rows were read with.
    pub table: Arc<Table>,
    /// It has the rows from the load's cursor to here, and those of the `requested` keys.
    pub end: Cursor,
    pub requested: BTreeSet<RowKey>,
    /// Keys within it whose rows it lacks. See [`Progress::missing`](super::Progress::missing).
    pub missing: BTreeSet<RowKey>,
    /// Why it could not be read. That matters only if the log shows no alteration to explain it.
    pub failure: Option<Error>,
    /// The weight of all its rows, and of those that the log has added.
    pub bytes: usize,
    pub bytes_received: usize,
    /// Whether a row may be other than its snapshot showed.
    pub is_touched: bool,
    rows: Vec<Option<Row>>,
    /// Where each key is in `rows`. Most stretches meet no change, so it is made at the first.
    places: Option<HashMap<RowKey, usize>>,
}

impl Stretch {
    pub fn new(table: Arc<Table>, end: Cursor) -> Self {
        let (requested, missing, failure, bytes, bytes_received, rows, places) = Default::default();
        Self {
            table,
            end,
            requested,
            missing,
            failure,
            bytes,
            bytes_received,
            is_touched: false,
            rows,
            places,
        }
    }

    /// Adds a row whose key it does not have.
    pub fn push(&mut self, row: Row) {
        if let Some(places) = &mut self.places {
            places.insert(key_of(&self.table, |column| row.get(column)), self.rows.len());
        }
        self.bytes += weight(&row);
        self.rows.push(Some(row));
    }

    /// Takes a row that has been inserted or moved to `key`, or notes that it is not known whole.
    pub fn receive(&mut self, key: &RowKey, row: Option<&Row>) {
        self.remove(key);
        self.is_touched = true;
        self.bytes_received += row.map_or(size_of::<RowKey>(), weight);
        match row {
            Some(row) => {
                self.missing.remove(key);
                self.push(row.clone());
            }
            None => _ = self.missing.insert(key.clone()),
        }
    }

    pub fn contains(&mut self, key: &RowKey) -> bool {
        self.places().contains_key(key)
    }

    pub fn remove(&mut self, key: &RowKey) {
        if let Some(place) = self.places().remove(key) {
            (self.rows[place], self.is_touched) = (None, true);
        }
    }

    /// Gives the row, if it is there, the cells that an update has sent.
    pub fn update(&mut self, key: &RowKey, after: &Row) {
        let Some(&place) = self.places().get(key) else { return };
        if let Some(row) = &mut self.rows[place] {
            self.is_touched = true;
            let old_weight = weight(row);
            *row = (0..self.table.columns.len()).map(|at| after.get(at).or(row.get(at))).collect();
            self.bytes = self.bytes + weight(row) - old_weight;
        }
    }

    pub fn into_rows(self) -> impl Iterator<Item = Row> {
        self.rows.into_iter().flatten()
    }

    fn places(&mut self) -> &mut HashMap<RowKey, usize> {
        self.places.get_or_insert_with(|| {
            let place = |(place, row): (usize, &Option<Row>)| {
                row.as_ref().map(|row| (key_of(&self.table, |column| row.get(column)), place))
            };
            self.rows.iter().enumerate().filter_map(place).collect()
        })
    }
}
