//! Finds many of a table's rows by their keys, to compare or to note them.

use afterimage_model::{Cell, Change, Mode, Result};

use crate::binding::{Binding, Side};
use crate::draft::join;
use crate::settings::OnNul;
use crate::{Dialect, Parameter, StoredColumn, StoredTable, values};

/// Each row that is looked up has a parameter for each column of `key`, and then of `compared`.
pub struct Lookup<'a> {
    pub table: &'a StoredTable,
    pub key: Vec<&'a StoredColumn>,
    pub compared: Vec<&'a StoredColumn>,
    /// Whether an index finds the rows.
    pub is_indexed: bool,
    /// The columns of the key that are NULL in all of these rows, and a history's end stamp. They take
    /// no parameter.
    nulls: Vec<&'a StoredColumn>,
    binding: &'a Binding,
    /// The field that each parameter takes.
    fields: Vec<usize>,
}

/// A row of the table that a lookup has found.
pub struct Match {
    /// The position of the parameters that found it.
    pub row: usize,
    /// Whether every compared column has its parameter's value.
    pub is_same: bool,
}

impl<'a> Lookup<'a> {
    /// For the changes that are [alike](have_one_shape) to this one. It compares nothing.
    pub(crate) fn by_key(binding: &'a Binding, change: &Change, side: Side) -> Self {
        let (fields, mut nulls): (Vec<_>, Vec<_>) =
            binding.key.iter().partition(|&&field| side.cell(change, field).value().is_some());
        nulls.extend(binding.end().filter(|_| binding.mode() == Mode::History));
        let columns = |fields: &[usize]| fields.iter().map(|&it| binding.column(it)).collect();
        Self {
            table: &binding.stored,
            key: columns(&fields),
            compared: Vec::new(),
            is_indexed: binding.key_is_indexed(),
            nulls: columns(&nulls),
            binding,
            fields,
        }
    }

    /// As [`Lookup::by_key`], and compares all that a merge would write.
    pub(crate) fn comparing(binding: &'a Binding, change: &Change) -> Self {
        let mut lookup = Self::by_key(binding, change, Side::New);
        // A row that was soft-deleted differs from the source's, and a version's stamps do not count.
        let deleted_at = binding.end().filter(|_| binding.mode() == Mode::SoftDelete);
        for field in binding.own_fields().chain(deleted_at) {
            let is_settled = binding.key.contains(&field) && !binding.may_respell_key(field);
            if !(is_settled || binding.is_computed(field) || change.new_cell(field).is_absent()) {
                lookup.compared.push(binding.column(field));
                lookup.fields.push(field);
            }
        }
        lookup
    }

    pub(crate) fn parameters<'c, D: Dialect>(
        &self,
        change: &'c Change,
        side: Side,
        on_nul: OnNul,
    ) -> Result<Vec<Parameter<'c>>> {
        let parameter = |&field: &usize| {
            values::parameter::<D>(self.binding, field, side.cell(change, field), on_nul)
        };
        self.fields.iter().map(parameter).collect()
    }

    /// The column that each parameter is for.
    pub fn columns(&self) -> impl Iterator<Item = &'a StoredColumn> {
        self.key.iter().chain(&self.compared).copied()
    }

    /// The test that finds a row. `value` gives the SQL for a parameter, counting from 1.
    pub fn finds<D: Dialect>(&self, value: impl Fn(usize) -> String) -> String {
        let tests = self.key.iter().zip(1..).map(|(column, at)| D::equals(column, &value(at)));
        let nulls = self.nulls.iter().map(|column| format!("{} IS NULL", D::quote(&column.name)));
        join(tests.chain(nulls), " AND ")
    }

    /// The test that a row is the same as its parameters. It is never NULL.
    pub fn is_same<D: Dialect>(&self, value: impl Fn(usize) -> String) -> String {
        if self.compared.is_empty() {
            return "1 = 1".to_owned();
        }
        let numbered = self.compared.iter().zip(self.key.len() + 1..);
        join(numbered.map(|(column, at)| D::holds(column, &value(at))), " AND ")
    }

    /// SQL for the [mark](Dialect::mark) of a row.
    pub fn mark<D: Dialect>(&self) -> String {
        self.binding.mark::<D>()
    }
}

/// Whether one [`Lookup`] serves for both: the same cells are absent, and the same parts of the key
/// are NULL.
pub(crate) fn have_one_shape(binding: &Binding, a: &Change, b: &Change) -> bool {
    let agree = |field, test: fn(Cell) -> bool| test(a.new_cell(field)) == test(b.new_cell(field));
    binding.fields().all(|field| agree(field, |cell| cell.is_absent()))
        && binding.key.iter().all(|&field| agree(field, |cell| cell == Cell::Null))
}
