//! Follows a new type or key in a table that keeps its past.
//!
//! A mirror's values are converted or emptied, since a reload brings them back. No reload brings back
//! the past. So a column that cannot hold its new type is *retired*: it keeps its values under another
//! name, and a new column takes its place. For a new key, the whole table is retired.

use std::sync::Arc;

use afterimage_model::{Error, Result, Table, TableName};
use tracing::warn;

use crate::binding::Binding;
use crate::condition::Condition;
use crate::redefinition::{holds_new_type, is_widened, widen_column};
use crate::tables::Tables;
use crate::undo::Ddl;
use crate::{Database, Dialect, deletion};

/// The table is bound, and one that the pipeline made. It is bound again at the end.
pub(crate) fn follow<D: Database>(
    tables: &mut Tables,
    database: &mut D,
    source: &Arc<Table>,
) -> Result<()> {
    let Some(binding) = tables.planners.remove(&source.name).map(|it| it.binding) else {
        return Ok(());
    };
    let (Binding { stored, .. }, defined) = (&binding, source.as_defined());
    let mut sent = tables.owners.sent(&stored.name).cloned().unwrap_or_default();
    let outgrown = binding.own_fields().filter(|&field| {
        sent.is_retyped::<D::Dialect>(&binding, field)
            && !holds_new_type::<D::Dialect>(&binding, field)
    });
    let (widened, replaced): (Vec<_>, Vec<_>) =
        outgrown.partition(|&field| is_widened::<D::Dialect>(&binding, field));
    if !sent.has_key_of(&binding) || replaced.iter().any(|field| defined.key.contains(field)) {
        retire_table(tables, database, binding)?;
        return tables.bind(database, source);
    }
    for field in widened {
        widen_column(database, &binding, field)?;
    }
    for field in replaced {
        let (column, table) = (binding.column(field), &stored.name);
        let stored = database.describe(table)?;
        let is_taken =
            |name: &str| Ok(stored.columns.iter().any(|it| it.name.eq_ignore_ascii_case(name)));
        let (from, to) = (column.name.clone(), retired_name(&column.name, is_taken)?);
        if column.default.is_none() {
            database.run_ddl(&D::Dialect::allow_null(&stored, column))?;
        }
        let sql = D::Dialect::rename_column(table, &from, &to);
        sent.rename(&from, &to);
        warn!(
            "{}: {from} has another type now, and its earlier values are kept in {to}",
            source.name
        );
        tables.undo.record(
            database,
            source,
            Ddl::RenameColumn { table: table.clone(), from, to },
        )?;
        database.run_ddl(&sql)?;
    }
    sent.update::<D::Dialect>(&binding);
    tables.owners.record_sent(&stored.name, sent);
    tables.bind(database, source)
}

fn retire_table<D: Database>(tables: &mut Tables, database: &mut D, table: Binding) -> Result<()> {
    let (source, from) = (table.source.clone(), table.stored.name.clone());
    let named = |name: &str| TableName::new(&from.schema, name);
    let is_taken = |name: &str| Ok(!database.tables_like(&named(name))?.is_empty());
    let to = named(&retired_name(&from.table, is_taken)?);
    tables.undo.record(
        database,
        &source,
        Ddl::RenameTable { from: from.clone(), to: to.clone() },
    )?;
    D::Dialect::rename_table(&from, &to).iter().try_for_each(|sql| database.run_ddl(sql))?;
    let retired = table.moved_to(database.describe(&to)?);
    let live = Condition::of_live_rows::<D::Dialect>(&retired)?;
    deletion::remove(database, &retired, &live, tables.stamper.time_of_drop(&source))?;
    tables.owners.release(&source.name);
    warn!("{} has another key now, and its earlier rows are kept in {to}", source.name);
    Ok(())
}

/// `amount_old`, or else `amount_old2` and so on.
fn retired_name(name: &str, mut is_taken: impl FnMut(&str) -> Result<bool>) -> Result<String> {
    const LONGEST_STEM: usize = 56;
    let stem = &name[..name.floor_char_boundary(LONGEST_STEM)];
    let numbered = (2..1000).map(|number| format!("{stem}_old{number}"));
    for candidate in [format!("{stem}_old")].into_iter().chain(numbered) {
        if !is_taken(&candidate)? {
            return Ok(candidate);
        }
    }
    Err(Error::new(format!("every name from {stem}_old to {stem}_old999 is taken")))
}
