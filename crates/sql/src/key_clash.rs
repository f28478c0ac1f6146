//! Keys that differ in a source database or an extract, and are one key at the target.
//!
//! The target's collation may take `ELM` for `elm`, and its type may store both `7` and `007` as 7.
//! An insert overwrites the row that it finds, since a feed may repeat itself. From a database that
//! row may be another key's, and one of the two would be lost. An extract may repeat a key, so its
//! rows are refused only where the other key is plainly another.

use std::collections::HashMap;

use afterimage_model::{Affinity, Change, Error, Result, Type};

use crate::binding::Binding;
use crate::draft::join;
use crate::settings::OnNul;
use crate::{Database, Dialect, Parameter, Statement, values};

const REMEDY: &str = "give the target's key a type and a collation that keep them apart, such as \
                      text that is compared byte by byte";
pub(crate) const NOT_UNIQUE: &str =
    "name a key that is unique with --key, and give the target that key";

/// Whether the table comes from a database, and a row of it is found by a key.
pub(crate) fn concerns(binding: &Binding) -> bool {
    !binding.key.is_empty() && binding.source.is_from_database()
}

/// Whether the rows of a load from elsewhere are found by a key that the source has too.
pub(crate) fn concerns_load(binding: &Binding) -> bool {
    !binding.key.is_empty() && !binding.source.key.is_empty()
}

/// An extract is searched for two records with one key only if it knows that key.
pub(crate) fn warn_of_borrowed_key(binding: &Binding) {
    if binding.source.key.is_empty() && !binding.key.is_empty() && !concerns(binding) {
        let (name, columns) = (&binding.source.name, &binding.source.columns);
        let key = join(binding.key.iter().map(|&field| columns[field].name.clone()), ",");
        tracing::warn!(
            "{name} has a key only at the target, where rows that share one overwrite each other; \
             with --key {name}={key} they are refused"
        );
    }
}

/// Whether a part of the key is converted to a type that has one value for several of the source's.
pub(crate) fn is_converted(binding: &Binding) -> bool {
    binding.key.iter().any(|&field| {
        match (binding.source.columns[field].ty, binding.column(field).ty) {
            (Type::Text(_), Type::Text(_) | Type::Untyped | Type::Binary) => false,
            (Type::Text(_), _) => true,
            (Type::Mixed(Affinity::Blob), stored) => {
                !matches!(stored, Type::Untyped | Type::Binary)
            }
            _ => false,
        }
    })
}

/// The source's keys that have been seen, by what the target makes of them.
#[derive(Default)]
pub(crate) struct SeenKeys(HashMap<Vec<String>, (Vec<String>, String)>);

impl SeenKeys {
    /// Fails if another key has been converted to the same value. A key that the target refuses is
    /// left for the write to report.
    pub fn add<D: Dialect>(
        &mut self,
        binding: &Binding,
        change: &Change,
        nul: OnNul,
    ) -> Result<()> {
        let Some(stored) = stored_key::<D>(binding, change, nul) else { return Ok(()) };
        let sent = sent_key(binding, change);
        let (first, description) =
            self.0.entry(stored).or_insert_with(|| (sent.clone(), binding.describe(change)));
        if *first == sent { Ok(()) } else { Err(clash(description, &binding.describe(change))) }
    }
}

pub(crate) fn clash(first: &str, second: &str) -> Error {
    Error::rejected(format!("{first} and {second} would be one row at the target")).fix(REMEDY)
}

/// Whether the target stores the change's key as other text than the source's.
pub(crate) fn is_respelled<D: Dialect>(binding: &Binding, change: &Change, nul: OnNul) -> bool {
    stored_key::<D>(binding, change, nul).is_some_and(|stored| stored != sent_key(binding, change))
}

pub(crate) fn sent_key(binding: &Binding, change: &Change) -> Vec<String> {
    let text = |&field: &usize| change.new_cell(field).value().unwrap_or_default().to_owned();
    binding.key.iter().map(text).collect()
}

/// `None` if a part of it is NULL, absent or refused.
fn stored_key<D: Dialect>(binding: &Binding, change: &Change, nul: OnNul) -> Option<Vec<String>> {
    let text = |&field: &usize| {
        Some(match values::parameter::<D>(binding, field, change.new_cell(field), nul).ok()? {
            Parameter::Null => return None,
            Parameter::Integer(number) => number.to_string(),
            Parameter::Real(number) => number.to_string(),
            Parameter::Text(text) if matches!(binding.column(field).ty, Type::Char(_)) => {
                text.trim_end_matches(' ').to_owned()
            }
            Parameter::Text(text) | Parameter::Hex(text) => text.into_owned(),
        })
    };
    binding.key.iter().map(text).collect()
}

/// Finds the row that the target takes a key for.
pub(crate) struct KeySearch {
    /// The field that each of `test`'s parameters takes.
    fields: Vec<usize>,
    test: String,
    holder: Statement,
}

impl KeySearch {
    /// An index may have another collation than its columns, so it decides where there is one.
    pub fn new<D: Database>(database: &mut D, binding: &Binding) -> Result<Self> {
        let on_key = database.unique_indexes(&binding.stored)?.into_iter().find_map(|index| {
            let fields = index.columns.iter().map(|&position| binding.field_at(position));
            let fields: Vec<_> = fields.collect::<Option<_>>()?;
            let is_on_key = fields.len() == binding.key.len()
                && fields.iter().all(|it| binding.key.contains(it));
            is_on_key.then_some((fields, index.test))
        });
        let (fields, test) = on_key.unwrap_or_else(|| {
            let equals = |(&field, number): (&usize, usize)| {
                D::Dialect::equals(binding.column(field), &D::Dialect::placeholder(number))
            };
            (binding.key.clone(), join(binding.key.iter().zip(1..).map(equals), " AND "))
        });
        let names = binding.key.iter().map(|&field| D::Dialect::quote(&binding.column(field).name));
        let select =
            format!("SELECT {} FROM {} WHERE {test}", join(names, ", "), binding.stored.relation);
        let columns = fields.iter().map(|&field| binding.column(field).clone()).collect();
        let holder = Statement { columns, ..Statement::new(D::Dialect::limit(&select, 1)) };
        Ok(Self { fields, test, holder })
    }

    /// Fails if the row that an insert would overwrite may have another key at the source. In a
    /// database's first load, `is_load`, any row has.
    pub fn refuse_other_row<D: Database>(
        &self,
        database: &mut D,
        binding: &Binding,
        change: &Change,
        (is_load, nul): (bool, OnNul),
    ) -> Result<()> {
        let Some(parameters) = self.parameters::<D::Dialect>(binding, change, nul) else {
            return Ok(());
        };
        let Some(held) = database.first_row(&self.holder, &parameters)? else { return Ok(()) };
        let is_from_database = concerns(binding);
        let is_other_text = |(&field, held): (&usize, &String)| {
            let is_text = match is_from_database {
                true => matches!(
                    binding.source.columns[field].ty,
                    Type::Text(_) | Type::Char(_) | Type::Mixed(_)
                ),
                false => matches!(binding.column(field).ty, Type::Text(_) | Type::Char(_)),
            };
            match values::parameter::<D::Dialect>(binding, field, change.new_cell(field), nul) {
                Ok(Parameter::Text(new)) if matches!(binding.column(field).ty, Type::Char(_)) => {
                    is_text && new.trim_end_matches(' ') != held.trim_end_matches(' ')
                }
                Ok(Parameter::Text(new)) => is_text && new != *held,
                _ => false,
            }
        };
        let is_other_key = (is_from_database && is_converted(binding))
            || binding.key.iter().zip(&held).any(is_other_text);
        let parts = binding.key.iter().zip(&held);
        let held = join(
            parts.map(|(&at, it)| format!("{}={}", binding.column(at).name, it.escape_debug())),
            ", ",
        );
        let error = Error::rejected(format!(
            "it would replace another row, which the target has as ({held})"
        ));
        match (is_other_key, is_load && is_from_database) {
            (true, _) => Err(error.fix(REMEDY)),
            (false, true) => Err(error.fix(NOT_UNIQUE)),
            (false, false) => Ok(()),
        }
    }

    /// For `check`: whether the target would take the keys of two changes for one.
    pub fn are_equal<D: Database>(
        &self,
        database: &mut D,
        binding: &Binding,
        changes: [&Change; 2],
        nul: OnNul,
    ) -> Result<bool> {
        let [Some(first), Some(second)] =
            changes.map(|change| self.parameters::<D::Dialect>(binding, change, nul))
        else {
            return Ok(false);
        };
        // The union gives the second key the columns' own types and collations.
        let names = join(self.holder.columns.iter().map(|it| D::Dialect::quote(&it.name)), ", ");
        let values = join((first.len() + 1..=2 * first.len()).map(D::Dialect::placeholder), ", ");
        let sql = format!(
            "SELECT 1 FROM (SELECT {names} FROM {} WHERE 1 = 0 UNION ALL SELECT {values}) AS other WHERE {}",
            binding.stored.relation, self.test
        );
        let columns = [&self.holder.columns[..], &self.holder.columns].concat();
        let query = Statement { columns, ..Statement::new(sql) };
        Ok(database.first_row(&query, &[first, second].concat())?.is_some())
    }

    /// `None` if the key has no value that could be another row's.
    fn parameters<'c, D: Dialect>(
        &self,
        binding: &Binding,
        change: &'c Change,
        nul: OnNul,
    ) -> Option<Vec<Parameter<'c>>> {
        let parameter = |&field: &usize| {
            let parameter = values::parameter::<D>(binding, field, change.new_cell(field), nul);
            parameter.ok().filter(|parameter| *parameter != Parameter::Null)
        };
        self.fields.iter().map(parameter).collect()
    }
}
