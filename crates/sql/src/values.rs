//! Turns cells into parameters, and refuses any that the column would not hold exactly.

use std::borrow::Cow;

use afterimage_model::{Cell, Change, Error, Misfit, Remedy, Result, Row, Type};

use crate::binding::{Binding, Side};
use crate::settings::OnNul;
use crate::{Dialect, Parameter, StoredColumn};

/// Adds a parameter for each of a plan's slots. Most values need no look, and this is a load's
/// innermost loop.
pub(crate) fn bind<'a, D: Dialect>(
    binding: &Binding,
    slots: &[(usize, Side)],
    change: &'a Change,
    on_nul: OnNul,
    bound: &mut Vec<Parameter<'a>>,
) -> Result<()> {
    let has_nul = |row: &Row| memchr::memchr(0, row.text().as_bytes()).is_some();
    let is_plain = D::HOLDS_NUL || !(has_nul(&change.before) || has_nul(&change.after));
    for &(field, side) in slots {
        let (from, to) = (binding.source.columns[field].ty, binding.column(field).ty);
        match side.cell(change, field) {
            Cell::Value(text) if is_plain && D::takes_unchanged(from, to) => {
                bound.push(Parameter::Text(Cow::Borrowed(text)));
            }
            cell => bound.push(parameter::<D>(binding, field, cell, on_nul)?),
        }
    }
    Ok(())
}

#[inline]
pub(crate) fn parameter<'a, D: Dialect>(
    binding: &Binding,
    field: usize,
    cell: Cell<'a>,
    on_nul: OnNul,
) -> Result<Parameter<'a>> {
    let (from, column) = (binding.source.columns[field].ty, binding.column(field));
    match cell.value() {
        None if column.replaces_null => {
            let name = &column.name;
            Err(Error::rejected(format!(
                "column {name} cannot be NULL: the target would choose a value"
            ))
            .fix("let it hold NULL there; if it is the key, name another with --key"))
        }
        None => Ok(Parameter::Null),
        Some(text) if !D::HOLDS_NUL && text.contains('\0') => {
            let text = without_nul::<D>(text, column, on_nul)?;
            exact::<D>(from, column, &text).map(Parameter::into_owned)
        }
        Some(text) => exact::<D>(from, column, text),
    }
}

#[inline]
fn exact<'a, D: Dialect>(
    from: Type,
    column: &StoredColumn,
    text: &'a str,
) -> Result<Parameter<'a>> {
    if let Some(translated) = D::translate(from, column, text) {
        return Ok(Parameter::Text(translated.into()));
    }
    let parameter = D::parameter(from, column.ty, text);
    let checked = parameter.and_then(|parameter| D::check(column, &parameter).map(|()| parameter));
    checked.map_err(|why| misfit(column, text, why))
}

#[cold]
pub(crate) fn misfit(column: &StoredColumn, text: &str, why: Misfit) -> Error {
    let StoredColumn { name, declared, .. } = column;
    // The model has no name for some types, and the user knows each by the catalog's.
    let mut fix = format!("give {name} a type at the target that holds the value, such as text");
    if let (
        Misfit::TooPrecise,
        Type::Time(digits) | Type::Timestamp(digits) | Type::TimestampTz(digits),
    ) = (why, column.ty)
    {
        let digits = digits / 3 * 3;
        fix += &format!("; or cut a feed's times short with --set time.fraction_digits={digits}");
    }
    Error::rejected(format!("column {name}: {}", why.explain(text, declared))).fix(fix)
}

fn without_nul<D: Dialect>(text: &str, column: &StoredColumn, on_nul: OnNul) -> Result<String> {
    on_nul.replacement().map(|replacement| text.replace('\0', replacement)).ok_or_else(|| {
        let (name, product) = (&column.name, D::PRODUCT);
        let effect = "writes U+FFFD for it, and text.nul=strip drops it";
        Error::rejected(format!("column {name}: {product} cannot hold the NUL in this text"))
            .fix(Remedy::Setting { key: "text.nul", value: "replace", effect })
    })
}
