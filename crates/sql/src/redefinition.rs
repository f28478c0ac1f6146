//! Brings a table that the pipeline made up to date with its source, as a reload begins. For a
//! table that the user made, it says which statement would.
//!
//! The reload is about to compare every row, so values need not survive. They are kept wherever
//! the database can convert them, so that readers lose nothing. Only what the source has changed
//! is changed: a column that a user added, or gave another type, stays as it is. Each step looks at
//! the table as it stands, so it can be repeated where DDL commits implicitly.

use std::sync::Arc;

use afterimage_model::{Error, ErrorKind, Mode, Remedy, Result, Stamp, Table, Type};

use crate::binding::Binding;
use crate::condition::Condition;
use crate::definition::SentDefinition;
use crate::drops::PendingDrops;
use crate::modes::retirement;
use crate::plan::Planner;
use crate::tables::Tables;
use crate::undo::Ddl;
use crate::{Database, Dialect, StoredTable, Writable, deletion, tenants};

/// What is to change in a table's definition.
pub struct Redefinition<'a> {
    pub table: &'a StoredTable,
    pub types: Vec<NewType>,
    /// The positions of the columns of the primary key, if that changes. It may be empty.
    pub key: Option<Vec<usize>>,
}

pub struct NewType {
    pub position: usize,
    pub declared: String,
    /// Whether it holds every value of the old type as it is.
    pub is_wider: bool,
}

impl<'a> Redefinition<'a> {
    /// Gives these fields the source's types, and the table the source's key if it `is_rekeyed`.
    /// It is `None` if there is nothing to change.
    fn new<D: Dialect>(
        binding: &'a Binding,
        fields: impl Iterator<Item = usize>,
        is_rekeyed: bool,
    ) -> Result<Option<Self>> {
        let new_type = |field| {
            let (position, is_wider) = (binding.position(field), is_widened::<D>(binding, field));
            Ok(NewType { position, declared: D::type_within(&binding.source, field)?, is_wider })
        };
        let types = fields.map(new_type).collect::<Result<Vec<_>>>()?;
        let key = is_rekeyed.then(|| key_positions(binding));
        Ok((is_rekeyed || !types.is_empty()).then_some(Self { table: &binding.stored, types, key }))
    }

    /// The primary key as it is to be.
    pub fn primary_key(&self) -> &[usize] {
        self.key.as_deref().unwrap_or(&self.table.primary_key)
    }

    /// `PRIMARY KEY ("a", "b")`, unless there is to be none.
    pub fn key_definition<D: Dialect>(&self) -> Option<String> {
        let names = self.primary_key().iter().map(|&at| D::quote(&self.table.columns[at].name));
        let names = Vec::from_iter(names);
        (!names.is_empty()).then(|| format!("PRIMARY KEY ({})", names.join(", ")))
    }
}

/// Where the columns of the source's key lie in the table.
fn key_positions(binding: &Binding) -> Vec<usize> {
    binding.source.as_defined().key.iter().map(|&field| binding.position(field)).collect()
}

pub(crate) fn is_widened<D: Dialect>(binding: &Binding, field: usize) -> bool {
    let (old, new) = (binding.column(field).ty, D::stored_type(binding.source.columns[field].ty));
    old != new && old.fits_in(new)
}

/// Whether the column, as it is, can hold every value of the source's type.
pub(crate) fn holds_new_type<D: Dialect>(binding: &Binding, field: usize) -> bool {
    let (old, new) = (binding.column(field), &binding.source.columns[field]);
    match (old.ty, D::stored_type(new.ty)) {
        (Type::Text(None) | Type::Untyped, _) => true,
        (Type::Other, Type::Other) => D::column_type(new).is_ok_and(|usual| usual == old.declared),
        (old, new) => new.fits_in(old),
    }
}

/// Leaves the table bound.
pub(crate) fn bring_up_to_date<D: Database>(
    tables: &mut Tables,
    database: &mut D,
    source: &Arc<Table>,
) -> Result<()> {
    tables.schema.make_way(database, &tables.owners, &source.name, Some(source))?;
    tables.unbind(&source.name);
    tables.bind(database, source)?;
    let Some(name) = tables.owners.table_of(&source.name).cloned() else { return Ok(()) };
    let (is_ours, storage) = (tables.owners.is_created_by_pipeline(&name), &source.storage);
    if is_ours && storage.mode != Mode::Mirror {
        retirement::follow(tables, database, source).map_err(|error| explain(error, source))?;
    }
    let mut sent = tables.owners.sent(&name).cloned().unwrap_or_default();
    if let Some(Planner { binding, .. }) = tables.planners.get(&source.name).filter(|_| is_ours) {
        let retyped = binding.fields().filter(|&it| sent.is_retyped::<D::Dialect>(binding, it));
        let columns = Vec::from_iter(retyped.map(|field| binding.column(field).name.clone()));
        if !columns.is_empty() || !sent.has_key_of(binding) {
            tables.undo.record(database, source, Ddl::Redefine { table: name.clone(), columns })?;
        }
    }
    let steps: &[Step<D>] = match is_ours {
        true if storage.mode != Mode::Mirror => &[loosen_and_keep],
        true => &[rename_key, change_types_and_key, loosen_and_drop],
        false if storage.is_shared() => &[widen, ask_for_same_change, loosen_and_keep],
        false if storage.mode != Mode::Mirror => &[ask_for_same_change, loosen_and_keep],
        false => &[ask_for_same_change, warn_of_unsent_columns],
    };
    for step in steps {
        let Some(planner) = tables.planners.get(&source.name) else { break };
        let outcome = step(database, &planner.binding, &mut sent, &mut tables.drops);
        if outcome.map_err(|error| explain(error, source))? == Outcome::Altered {
            tables.unbind(&source.name);
            tables.bind(database, source)?;
        }
    }
    tables.owners.record_sent(&name, sent);
    Ok(())
}

type Step<D> = fn(&mut D, &Binding, &mut SentDefinition, &mut PendingDrops) -> Result<Outcome>;

#[derive(PartialEq)]
enum Outcome {
    Altered,
    Unchanged,
}

fn explain(error: Error, source: &Table) -> Error {
    let name = &source.name;
    let error =
        error.at(format_args!("{name} has changed at the source, and the target cannot follow"));
    if error.is_transient() || matches!(error.remedy(), Some(Remedy::Sql { .. })) {
        return error;
    }
    error.fix(how_to_follow(source))
}

/// For a change that the target has refused. Only a plain mirror has nothing that a reload would not
/// bring back.
pub(crate) fn how_to_follow(Table { name, storage, .. }: &Table) -> String {
    match storage.is_plain() {
        true => format!(
            "make the same change at the target, or drop the table there and use --reload {name}"
        ),
        false => {
            "make the same change at the target, keeping the table's rows, and run again".to_owned()
        }
    }
}

/// A key column that has gone, where an empty one has come, is taken to be renamed. The table would
/// otherwise have to be emptied. If the guess is wrong, the reload still corrects every row.
fn rename_key<D: Database>(
    database: &mut D,
    binding: &Binding,
    sent: &mut SentDefinition,
    _: &mut PendingDrops,
) -> Result<Outcome> {
    let (Binding { source, stored, .. }, mut outcome) = (binding, Outcome::Unchanged);
    for (&position, &field) in stored.primary_key.iter().zip(&source.key) {
        let (old, new) = (&stored.columns[position].name, &binding.column(field).name);
        if binding.field_at(position).is_some()
            || !sent.columns.contains_key(old)
            || database.has_values(stored, new)?
        {
            continue;
        }
        database.run_ddl(&D::Dialect::drop_column(&stored.name, new))?;
        database.run_ddl(&D::Dialect::rename_column(&stored.name, old, new))?;
        sent.rename(old, new);
        outcome = Outcome::Altered;
    }
    Ok(outcome)
}

fn change_types_and_key<D: Database>(
    database: &mut D,
    binding: &Binding,
    sent: &mut SentDefinition,
    _: &mut PendingDrops,
) -> Result<Outcome> {
    let Binding { source, stored, .. } = binding;
    let is_rekeyed = !sent.has_key_of(binding) && key_positions(binding) != stored.primary_key;
    // A database may give a column a narrower type while it is in the key.
    let follows_key = |field: usize| {
        let usual = D::Dialect::column_type(&source.columns[field]);
        (source.key.contains(&field) && D::Dialect::type_within(source, field).ok() != usual.ok())
            || (is_widened::<D::Dialect>(binding, field)
                && stored.primary_key.contains(&binding.position(field)))
    };
    let fields = binding.fields().filter(|&field| {
        sent.is_retyped::<D::Dialect>(binding, field) || (is_rekeyed && follows_key(field))
    });
    let change = Redefinition::new::<D::Dialect>(binding, fields, is_rekeyed)?;
    sent.update::<D::Dialect>(binding);
    let Some(change) = change else { return Ok(Outcome::Unchanged) };
    let statements = database.redefinition(&change)?;
    let mut has_null_key = false;
    for &position in change.key.iter().flatten() {
        let column = D::Dialect::quote(&stored.columns[position].name);
        has_null_key |=
            database.has_rows(&format!("{} WHERE {column} IS NULL", stored.relation))?;
    }
    if !has_null_key {
        match database.try_ddl(&statements) {
            Err(error) if error.kind() == ErrorKind::Rejected => {}
            outcome => return outcome.map(|()| Outcome::Altered),
        }
    }
    discard_misfits(database, binding, &change)?;
    let table = database.describe(&stored.name)?;
    let statements = database.redefinition(&Redefinition { table: &table, ..change })?;
    database.try_ddl(&statements).map(|()| Outcome::Altered)
}

/// Empties the columns whose types change, or the whole table if its key is among the changes. It
/// goes as DDL, so that it is not undone where an alteration rolls the transaction back.
fn discard_misfits<D: Database>(
    database: &mut D,
    Binding { source, stored, .. }: &Binding,
    change: &Redefinition,
) -> Result<()> {
    let (name, relation) = (&source.name, &stored.relation);
    if change.key.is_some()
        || change.types.iter().any(|it| stored.primary_key.contains(&it.position))
    {
        deletion::check_clear(database, stored, &Condition::always())?;
        deletion::check_row_security(database, stored)?;
        tracing::warn!("{name} is emptied at the target, as its rows do not fit its new key");
        return database.run_ddl(&format!("DELETE FROM {relation}"));
    }
    for NewType { position, .. } in change.types.iter().filter(|it| !it.is_wider) {
        let column = &stored.columns[*position];
        tracing::warn!(
            "{name}: {} is NULL until it is reloaded, as its type has changed",
            column.name
        );
        if column.default.is_none() {
            database.run_ddl(&D::Dialect::allow_null(stored, column))?;
        }
        database.run_ddl(&format!(
            "UPDATE {relation} SET {} = NULL",
            D::Dialect::quote(&column.name)
        ))?;
    }
    Ok(())
}

fn loosen_and_drop<D: Database>(
    database: &mut D,
    binding: &Binding,
    sent: &mut SentDefinition,
    drops: &mut PendingDrops,
) -> Result<Outcome> {
    let (Binding { source, stored, .. }, mut statements) = (binding, Vec::new());
    for (position, column) in stored.columns.iter().enumerate() {
        let field = binding.field_at(position);
        if field.is_none() && sent.columns.remove(&column.name).is_some() {
            database.drop_own_index(&stored.name, &column.name)?;
            statements.extend(drops.column::<D>(stored, column));
        } else if field.is_none() && column.writable == Writable::Always {
            warn_of_kept_column(source, &column.name);
        } else if field.is_some_and(|field| source.columns[field].nullable)
            && column.default.is_none()
            && column.writable == Writable::Always
            && !stored.primary_key.contains(&position)
        {
            statements.push(D::Dialect::allow_null(stored, column));
        }
    }
    statements.iter().try_for_each(|sql| database.run_ddl(sql))?;
    Ok(if statements.is_empty() { Outcome::Unchanged } else { Outcome::Altered })
}

/// Widens the columns of a shared table, which changes no tenant's values.
fn widen<D: Database>(
    database: &mut D,
    binding: &Binding,
    sent: &mut SentDefinition,
    _: &mut PendingDrops,
) -> Result<Outcome> {
    let mut outcome = Outcome::Unchanged;
    for field in binding.own_fields() {
        if sent.is_retyped::<D::Dialect>(binding, field) && is_widened::<D::Dialect>(binding, field)
        {
            widen_column(database, binding, field)?;
            outcome = Outcome::Altered;
        }
    }
    Ok(outcome)
}

/// For a field that [`is_widened`].
pub(crate) fn widen_column<D: Database>(
    database: &mut D,
    binding: &Binding,
    field: usize,
) -> Result<()> {
    let ty = D::Dialect::type_within(&binding.source.as_defined(), field)?;
    let statements = D::Dialect::retype(&binding.stored, binding.column(field), &ty);
    statements.iter().try_for_each(|sql| database.run_ddl(sql))
}

/// In a table that keeps its past or is shared, a column that the source has lost stays.
fn loosen_and_keep<D: Database>(
    database: &mut D,
    binding: &Binding,
    sent: &mut SentDefinition,
    _: &mut PendingDrops,
) -> Result<Outcome> {
    let (Binding { source, stored, .. }, mut outcome) = (binding, Outcome::Unchanged);
    for (position, column) in stored.columns.iter().enumerate() {
        let field = binding.field_at(position);
        let is_lost = field.is_none() && sent.columns.contains_key(&column.name);
        let is_nullable =
            |field| binding.own_fields().contains(&field) && source.columns[field].nullable;
        if stored.primary_key.contains(&position) || column.writable != Writable::Always {
            continue;
        } else if column.default.is_none() && (is_lost || field.is_some_and(is_nullable)) {
            database.run_ddl(&D::Dialect::allow_null(stored, column))?;
            outcome = Outcome::Altered;
        }
        if is_lost && binding.mode() == Mode::Mirror {
            sent.columns.remove(&column.name);
            tenants::empty_column(database, binding, column)?;
        }
    }
    Ok(outcome)
}

/// Fails if the source has changed a type to one that the table's column cannot hold, or has
/// changed the key that the table had too.
fn ask_for_same_change<D: Database>(
    database: &mut D,
    binding: &Binding,
    sent: &mut SentDefinition,
    _: &mut PendingDrops,
) -> Result<Outcome> {
    let Binding { source, stored, .. } = binding;
    let start = source.storage.name_of(Stamp::ValidFrom);
    let primary_key = stored.primary_key.iter().map(|&at| &stored.columns[at].name);
    let primary_key = primary_key.filter(|name| Some(name.as_str()) != start);
    let is_rekeyed = !sent.has_key_of(binding) && !sent.key.is_empty() && primary_key.eq(&sent.key);
    let fields = binding.fields();
    let fields = fields.filter(|&it| {
        sent.is_retyped::<D::Dialect>(binding, it) && !holds_new_type::<D::Dialect>(binding, it)
    });
    let change = Redefinition::new::<D::Dialect>(binding, fields, is_rekeyed)?;
    sent.update::<D::Dialect>(binding);
    let Some(change) = change else { return Ok(Outcome::Unchanged) };
    let statements = database.redefinition(&change)?.into_iter().map(|sql| sql + ";").collect();
    let advice = match source.storage.is_plain() {
        true => {
            "at the target, and run again. If its old rows or a column's default are in the way, \
             remove those first, as the reload brings the rows back"
        }
        false => "at the target, if all of its rows fit that, and run again",
    };
    let types =
        change.types.iter().map(|it| format!("the type of {}", stored.columns[it.position].name));
    let changes =
        Vec::from_iter(types.chain(is_rekeyed.then(|| "the key".to_owned()))).join(" and ");
    let why = if source.storage.is_shared() { "shares" } else { "did not make" };
    let advice = Some(advice.to_owned());
    Err(Error::new(format!("this pipeline {why} its table there, and so does not alter {changes}"))
        .fix(Remedy::Sql { statements, advice }))
}

/// A rule may now hide such a column, and the user may count on the reload to remove its values.
fn warn_of_unsent_columns<D>(
    _: &mut D,
    binding: &Binding,
    sent: &mut SentDefinition,
    _: &mut PendingDrops,
) -> Result<Outcome> {
    for (position, column) in binding.stored.columns.iter().enumerate() {
        if binding.field_at(position).is_none() && sent.columns.remove(&column.name).is_some() {
            warn_of_kept_column(&binding.source, &column.name);
        }
    }
    Ok(Outcome::Unchanged)
}

fn warn_of_kept_column(source: &Table, column: &str) {
    tracing::warn!(
        "{} has no {column}; the reload leaves that column at the target as it is",
        source.name
    );
}
