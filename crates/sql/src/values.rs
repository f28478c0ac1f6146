//! Turns cells into parameters, and refuses any that the column would not hold exactly.

use std::borrow::Cow;

use afterimage_model::{Cell, Error, Misfit, Remedy, Result, Type};

use crate::binding::Binding;
use crate::settings::OnNul;
use crate::{Dialect, Parameter, StoredColumn};

pub(crate) fn parameter<'a, D: Dialect>(
    binding: &Binding,
    field: usize,
    cell: Cell<'a>,
    on_nul: OnNul,
) -> Result<Parameter<'a>> {
    let Some(text) = cell.value().filter(|text| !D::HOLDS_NUL && text.contains('\0')) else {
        return parameter_as_it_is::<D>(binding, field, cell);
    };
    let text = without_nul::<D>(text, binding.column(field), on_nul)?;
    Ok(match parameter_as_it_is::<D>(binding, field, Cell::Value(&text))? {
        Parameter::Null => Parameter::Null,
        Parameter::Integer(number) => Parameter::Integer(number),
        Parameter::Real(number) => Parameter::Real(number),
        Parameter::Text(text) => Parameter::Text(Cow::Owned(text.into_owned())),
        Parameter::Hex(hex) => Parameter::Hex(Cow::Owned(hex.into_owned())),
    })
}

/// For a cell with no NUL that the database cannot hold.
#[inline(always)]
pub(crate) fn parameter_as_it_is<'a, D: Dialect>(
    binding: &Binding,
    field: usize,
    cell: Cell<'a>,
) -> Result<Parameter<'a>> {
    let (from, column) = (binding.source.columns[field].ty, binding.column(field));
    match cell.value() {
        None if column.replaces_null => Err(null_is_replaced(column)),
        None => Ok(Parameter::Null),
        Some(text) => exact::<D>(from, column, text),
    }
}

#[cold]
fn null_is_replaced(StoredColumn { name, .. }: &StoredColumn) -> Error {
    Error::rejected(format!("column {name} cannot be NULL: the target would choose a value"))
        .fix("let it hold NULL there; if it is the key, name another with --key")
}

#[inline(always)]
fn exact<'a, D: Dialect>(
    from: Type,
    column: &StoredColumn,
    text: &'a str,
) -> Result<Parameter<'a>> {
    let parameter = D::parameter(from, column.ty, text);
    let checked = parameter.and_then(|parameter| D::check(column, &parameter).map(|()| parameter));
    checked.map_err(|why| misfit(column, text, why))
}

#[cold]
pub(crate) fn misfit(column: &StoredColumn, text: &str, why: Misfit) -> Error {
    let StoredColumn { name, declared, .. } = column;
    // The model has no name for some types, and the user knows each by the catalog's.
    Error::rejected(format!("column {name}: {}", why.explain(text, declared)))
        .fix(format!("give {name} a type at the target that holds the value, such as text"))
}

fn without_nul<D: Dialect>(text: &str, column: &StoredColumn, on_nul: OnNul) -> Result<String> {
    on_nul.replacement().map(|replacement| text.replace('\0', replacement)).ok_or_else(|| {
        let (name, product) = (&column.name, D::PRODUCT);
        let effect = "writes U+FFFD for it, and text.nul=strip drops it";
        Error::rejected(format!("column {name}: {product} cannot hold the NUL in this text"))
            .fix(Remedy::Setting { key: "text.nul", value: "replace", effect })
    })
}
