//! Makes room for a row whose unique value an out-of-date row still holds.
//!
//! During a reload, a value may have moved between rows at the source while the target still has
//! the old holder. A row that has not been noted is either still to be merged or gone from the
//! source, so it can be deleted. A row that has been noted is current, and is never touched: the
//! conflict is then real, and the database reports it. So it is with another tenant's row, and with
//! any row of a table that keeps its past.

use afterimage_model::{Change, Error, Mode, Operation, Result};

use crate::binding::{Binding, Side};
use crate::deletion::AS_A_REPLICA;
use crate::draft::{equals_exactly, join};
use crate::lookup::Lookup;
use crate::marks::Marks;
use crate::settings::OnNul;
use crate::{
    Database, Dialect, Parameter, Referrer, Statement, StoredColumn, UniqueIndex, Writable, values,
};

/// A table's unique indexes, leaving out those on columns that the source does not send.
pub(crate) struct Evictor(Vec<Index>);

struct Index {
    definition: UniqueIndex,
    /// The field for each of its columns.
    fields: Vec<usize>,
    /// Selects the other rows that hold the value. Its parameters are `fields`, and then the key.
    holders: Statement,
    is_holder: String,
}

/// A value that another row holds.
pub(crate) struct Collision<'a> {
    index: &'a Index,
    parameters: Vec<Parameter<'a>>,
}

impl Evictor {
    pub fn new<D: Database>(database: &mut D, binding: &Binding) -> Result<Self> {
        if binding.mode() != Mode::Mirror {
            return Ok(Self(Vec::new()));
        }
        let index = |definition: UniqueIndex| {
            let fields = definition.columns.iter().map(|&position| binding.field_at(position));
            let fields: Vec<_> = fields.collect::<Option<_>>()?;
            let key = binding.key.iter().copied().zip(fields.len() + 1..);
            let has_value = |(field, at)| {
                equals_exactly::<D::Dialect>(binding.column(field), &D::Dialect::placeholder(at))
            };
            let is_tenants =
                key.clone().filter(|it| binding.source.tenant().any(|(at, _)| at == it.0));
            let holds = [definition.test.clone()].into_iter().chain(is_tenants.map(has_value));
            let (holds, is_itself) = (join(holds, " AND "), join(key.map(has_value), " AND "));
            let is_holder = format!("{holds} AND ({is_itself}) IS NOT TRUE");
            let select = format!("SELECT 1 FROM {} WHERE {is_holder}", binding.stored.relation);
            let columns = fields.iter().chain(&binding.key).map(|&it| binding.column(it).clone());
            let holders = Statement { columns: columns.collect(), ..Statement::new(select) };
            Some(Index { definition, fields, holders, is_holder })
        };
        Ok(Self(database.unique_indexes(&binding.stored)?.into_iter().filter_map(index).collect()))
    }

    /// Whether a collision would show only at the commit, so that each row must be looked at.
    pub fn has_deferred_index(&self) -> bool {
        self.0.iter().any(|index| index.definition.is_deferred)
    }

    pub fn collisions<'a, D: Database>(
        &'a self,
        database: &mut D,
        binding: &Binding,
        change: &'a Change,
        on_nul: OnNul,
    ) -> Result<Vec<Collision<'a>>> {
        if change.operation == Operation::Delete {
            return Ok(Vec::new());
        }
        let mut own_side = Side::New;
        if binding.changes_key(change) {
            let lookup = Lookup::by_key(binding, change, Side::Old);
            let key = lookup.parameters::<D::Dialect>(change, Side::Old, on_nul)?;
            if !database.compare(&lookup, &[key])?.is_empty() {
                own_side = Side::Old;
            }
        }
        let mut collisions = Vec::new();
        for index in &self.0 {
            let is_own_key = own_side == Side::New
                && index.fields == binding.key
                && !binding.key.iter().any(|&field| binding.may_respell_key(field));
            if is_own_key || index.fields.iter().any(|&field| change.new_cell(field).is_absent()) {
                continue;
            }
            let value = index.fields.iter().map(|&field| (field, change.new_cell(field)));
            let key = binding.key.iter().map(|&field| (field, own_side.cell(change, field)));
            let parameters = (value.chain(key))
                .map(|(field, cell)| values::parameter::<D::Dialect>(binding, field, cell, on_nul))
                .collect::<Result<Vec<_>>>()?;
            if database.execute(&index.holders, &parameters)? > 0 {
                collisions.push(Collision { index, parameters });
            }
        }
        Ok(collisions)
    }
}

impl Collision<'_> {
    /// Deletes the holder, unless it has been noted. If a foreign key refers to it, or it has
    /// values that a merge would not bring back, it stays and gives up the value for NULL.
    pub fn evict<D: Database>(
        &self,
        database: &mut D,
        binding: &Binding,
        marks: &Marks,
    ) -> Result<()> {
        let Index { definition, holders, is_holder, .. } = self.index;
        if let Some(sql) = D::Dialect::index_marks(&marks.table) {
            database.run_ddl(&sql)?;
        }
        let referrers = database.referrers(&binding.stored.name)?;
        let mut run = |sql: String| {
            let statement = Statement { columns: holders.columns.clone(), ..Statement::new(sql) };
            database.execute(&statement, &self.parameters)
        };
        let relation = &binding.stored.relation;
        let is_stale = format!("{is_holder} AND {}", marks.lacks::<D::Dialect>(binding));
        let referred = referrers.iter().map(|Referrer { table, test, .. }| {
            (test.clone(), format!("{table} refers to it"), format!("; {AS_A_REPLICA}"))
        });
        let own_columns = (binding.stored.columns.iter().enumerate())
            .filter(|(at, it)| binding.field_at(*at).is_none() && it.writable != Writable::Never);
        let filled = own_columns.map(|(_, StoredColumn { name, .. })| {
            let test = format!("{} IS NOT NULL", D::Dialect::quote(name));
            (test, format!("it has a value in {name}, which only the target has"), String::new())
        });
        for (test, obstacle, other_remedy) in referred.chain(filled) {
            if run(format!("SELECT 1 FROM {relation} WHERE {is_stale} AND {test}"))? == 0 {
                continue;
            }
            let is_key =
                |position| binding.field_at(position).is_some_and(|it| binding.key.contains(&it));
            let Some(&position) = definition.clearable.iter().find(|&&it| !is_key(it)) else {
                return Err(Error::rejected(format!(
                    "an out-of-date row holds its value in the index {}, and cannot be deleted \
                     while {obstacle}",
                    definition.name
                ))
                .fix(format!("give that row another value at the target{other_remedy}")));
            };
            let column = D::Dialect::quote(&binding.stored.columns[position].name);
            return run(format!("UPDATE {relation} SET {column} = NULL WHERE {is_stale}"))
                .map(drop);
        }
        run(format!("DELETE FROM {relation} WHERE {is_stale}")).map(drop)
    }
}
