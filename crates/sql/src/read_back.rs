//! Reads cells of one row back from the target, to complete a partial update.

use afterimage_model::{Cell, Result, Row, Type};

use crate::binding::Binding;
use crate::condition::Condition;
use crate::draft::join;
use crate::settings::OnNul;
use crate::{Database, Dialect};

/// As [`Target::find_row`](afterimage_engine::Target::find_row).
pub(crate) fn find_row<D: Database>(
    database: &mut D,
    binding: &Binding,
    tested: &[(usize, &str)],
    wanted: &[usize],
    nul: OnNul,
) -> Result<Option<Row>> {
    let is_readable = |&field: &usize| {
        let types = [binding.source.columns[field].ty, binding.column(field).ty];
        !types.iter().any(|ty| matches!(ty, Type::Binary | Type::Other | Type::Mixed(_)))
    };
    let wanted = Vec::from_iter(wanted.iter().copied().filter(is_readable));
    let selected = wanted.iter().map(|&field| {
        let name = D::Dialect::quote(&binding.column(field).name);
        format!(", CASE WHEN {name} IS NULL THEN 0 ELSE 1 END, {name}")
    });
    let mut rows = Condition::of_live_rows::<D::Dialect>(binding)?;
    for &(field, text) in tested {
        let value = rows.bind::<D::Dialect>(binding, field, text, nul)?;
        rows.sql =
            format!("{} AND {}", rows.sql, D::Dialect::equals(binding.column(field), &value));
    }
    let select = format!(
        "SELECT 1{} FROM {} WHERE {}",
        join(selected, ""),
        binding.stored.relation,
        rows.sql
    );
    let query = rows.statement(D::Dialect::limit(&select, 1));
    let Some(texts) = database.first_row(&query, &rows.parameters)? else { return Ok(None) };
    let mut row = Row::default();
    for (&field, pair) in wanted.iter().zip(texts[1..].chunks(2)) {
        let ty = binding.source.columns[field].ty;
        let text = match (ty, binding.column(field).ty) {
            (Type::Char(_), _) => &pair[1],
            (_, Type::Char(_)) => pair[1].trim_end_matches(' '),
            _ => &pair[1],
        };
        if pair[0] == "0" {
            row.set(field, Cell::Null);
        } else if let Ok(text) = ty.canonical(text) {
            row.set(field, Cell::Value(&text));
        }
    }
    Ok(Some(row))
}
