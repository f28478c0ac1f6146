//! One version of a source's table, paired with the target's table that receives it.
//!
//! A *field* is a position in the source's columns, and so in a change's rows.

use std::sync::Arc;

use afterimage_model::{Cell, Change, Error, Mode, Result, Stamp, Table, Type};

use crate::{Dialect, StoredColumn, StoredTable, Writable};

pub(crate) struct Binding {
    pub source: Arc<Table>,
    pub stored: StoredTable,
    /// For each field, its position in the stored table.
    positions: Vec<usize>,
    /// The fields that find a row: the source's key, else the target's. May be empty.
    pub key: Vec<usize>,
    /// The target itself refuses a second row with the same key, or in a history a second one that
    /// begins at the same time.
    pub key_is_enforced: bool,
    /// Stored columns that a feed has not shown lately, which a row's next version inherits.
    pub carried: Vec<usize>,
    /// Stored columns that are taken as absent from every change. A feed with no schema knows
    /// only the columns that it has seen lately, and the outcome must not depend on which.
    pub unseen: Vec<usize>,
    /// The fields for which the database must be asked whether it would round each value.
    pub may_round: Vec<usize>,
}

/// Which of a change's two states a cell is taken from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Side {
    Old,
    New,
}

impl Side {
    #[inline(always)]
    pub fn cell(self, change: &Change, field: usize) -> Cell<'_> {
        match self {
            Side::Old => change.old_cell(field),
            Side::New => change.new_cell(field),
        }
    }
}

impl Binding {
    pub fn new(source: Arc<Table>, stored: StoredTable, positions: Vec<usize>) -> Self {
        let field_at = |position: &usize| positions.iter().position(|at| at == position);
        let key = match source.key.as_slice() {
            [] => stored.primary_key.iter().map(field_at).collect::<Option<_>>(),
            key => Some(key.to_vec()),
        };
        let (mut key, start) =
            (key.unwrap_or_default(), source.position_of_stamp(Stamp::ValidFrom));
        let own_fields = positions.len() - source.storage.stamp_names.len();
        key.retain(|&field| field < own_fields);
        let in_key =
            |position| field_at(position).is_some_and(|it| key.contains(&it) || Some(it) == start);
        let key_is_enforced = stored.unique_keys.iter().any(|unique| unique.iter().all(in_key));

        let schemaless = source.columns.iter().any(|column| column.ty == Type::Untyped);
        let is_from_feed = !source.is_from_database();
        let others = (0..stored.columns.len())
            .filter(|position| field_at(position).is_none())
            .filter(|&position| default_of(&stored, position).is_some());
        let unseen = others.clone().filter(|_| schemaless).collect();
        let carried = others.filter(|_| is_from_feed || schemaless).collect();
        let may_round = (0..positions.len())
            .filter(|&field| {
                let column = &stored.columns[positions[field]];
                let native_type = source.columns[field].native_type.as_ref();
                column.may_round && native_type.is_none_or(|ty| ty.name != column.declared)
            })
            .collect();
        Self { source, stored, positions, key, key_is_enforced, carried, unseen, may_round }
    }

    /// The same, once the table has been renamed.
    pub fn moved_to(self, stored: StoredTable) -> Self {
        Self { stored, ..self }
    }

    pub fn mode(&self) -> Mode {
        self.source.storage.mode
    }

    pub fn stamp(&self, stamp: Stamp) -> Option<usize> {
        self.source.position_of_stamp(stamp)
    }

    /// The field that is NULL in a live row, if the mode keeps others.
    pub fn end(&self) -> Option<usize> {
        self.stamp(self.mode().end()?)
    }

    /// The fields that are not the mode's stamps.
    pub fn own_fields(&self) -> std::ops::Range<usize> {
        0..self.positions.len() - self.source.storage.stamp_names.len()
    }

    pub fn fields(&self) -> std::ops::Range<usize> {
        0..self.positions.len()
    }

    pub fn column(&self, field: usize) -> &StoredColumn {
        &self.stored.columns[self.positions[field]]
    }

    pub fn position(&self, field: usize) -> usize {
        self.positions[field]
    }

    /// The field that is stored at this position, if one is.
    pub fn field_at(&self, position: usize) -> Option<usize> {
        self.positions.iter().position(|&at| at == position)
    }

    /// Whether a row that this field of the key finds may yet spell it otherwise, as `A` for `a`.
    pub fn may_respell_key(&self, field: usize) -> bool {
        let StoredColumn { ty, writable, .. } = self.column(field);
        *writable == Writable::Always && !ty.is_integer() && *ty != Type::Uuid
    }

    /// SQL for the [mark](Dialect::mark) of a row.
    pub fn mark<D: Dialect>(&self) -> String {
        D::mark(&Vec::from_iter(self.key.iter().map(|&field| self.column(field))))
    }

    /// What an overwrite puts in a field that the insert lacks.
    pub fn default(&self, field: usize) -> Option<&str> {
        default_of(&self.stored, self.positions[field])
    }

    pub fn is_computed(&self, field: usize) -> bool {
        self.column(field).writable == Writable::Never
    }

    pub fn key_is_indexed(&self) -> bool {
        self.key.iter().any(|&field| self.stored.indexed.contains(&self.positions[field]))
    }

    /// Whether the change's row is found by key. A key that is only the target's may be absent,
    /// as where the target numbers its rows; the source's own may not.
    pub fn is_keyed(&self, change: &Change, side: Side) -> Result<bool> {
        match self.key.iter().find(|&&field| side.cell(change, field).is_absent()) {
            None => Ok(!self.key.is_empty()),
            Some(_) if self.source.key.is_empty() => Ok(false),
            Some(&field) => {
                let name = &self.source.columns[field].name;
                Err(Error::rejected(format!(
                    "the change identifies no row, as it lacks the key {name}"
                ))
                .fix("have the source send every key column, or name another key with --key"))
            }
        }
    }

    /// Whether the target would refuse a second row with this key. NULLs never conflict.
    pub fn enforces(&self, change: &Change, side: Side) -> bool {
        self.key_is_enforced
            && self.key.iter().all(|&field| side.cell(change, field).value().is_some())
    }

    pub fn changes_key(&self, change: &Change) -> bool {
        self.key.iter().any(|&field| change.old_cell(field) != change.new_cell(field))
    }

    /// Names the row for an error, by the target's key where the source has none.
    pub fn describe(&self, change: &Change) -> String {
        let table = Arc::new(Table { key: self.key.clone(), ..Table::clone(&self.source) });
        Change { table, ..change.clone() }.describe()
    }
}

fn default_of(stored: &StoredTable, position: usize) -> Option<&str> {
    stored.columns[position].default.as_deref().filter(|_| !stored.primary_key.contains(&position))
}
