//! Tries values against the columns that a table has, or would be given.

use std::collections::BTreeMap;
use std::sync::Arc;

use afterimage_engine::inspection::{Finding, Findings};
use afterimage_model::{Cell, Change, Column, Error, Operation, Result, Table, TableName, Type};

use super::key_check::KeyCheck;
use super::{InspectableDatabase, RequiredColumn};
use crate::binding::Binding;
use crate::settings::OnNul;
use crate::{Dialect, Effects, StoredColumn, StoredTable, Writable, definition, names, values};

pub(super) struct TableCheck {
    pub binding: Binding,
    exists: bool,
    required: Vec<RequiredColumn>,
    pub keys: KeyCheck,
    /// The first refusal of each kind in each field.
    refusals: BTreeMap<(usize, Refusal), String>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Refusal {
    Null,
    Nul,
    /// A date that is not in the calendar, with the source's setting that keeps it from coming.
    InvalidDate(&'static str),
    Type,
}

impl TableCheck {
    pub fn new<D: Dialect>(
        source: &Arc<Table>,
        name: TableName,
        stored: Option<StoredTable>,
        required: Vec<RequiredColumn>,
    ) -> Result<Self> {
        let exists = stored.is_some();
        let mut stored = stored.unwrap_or_else(|| StoredTable {
            relation: D::qualified(&name),
            name,
            columns: Vec::new(),
            primary_key: source.key.clone(),
            unique_keys: Vec::new(),
            indexed: source.key.clone(),
            conflict_clause: "",
            row_id: String::new(),
            effects: Effects::None,
            has_foreign_keys: false,
        });
        let (mut positions, width) = (Vec::new(), stored.columns.len());
        for (field, found) in names::match_columns(source, &stored)?.into_iter().enumerate() {
            positions.push(found.unwrap_or(stored.columns.len()));
            if found.is_none() {
                stored.columns.push(new_column::<D>(source, field, !exists)?);
            }
        }
        let binding = Binding::new(source.clone(), stored, positions);
        let keys = KeyCheck::new(binding.key.iter().all(|&field| binding.position(field) < width));
        Ok(Self { binding, exists, required, keys, refusals: BTreeMap::new() })
    }

    pub fn try_values<D: Dialect>(
        &mut self,
        change: &Change,
        on_nul: OnNul,
        invalid_date_setting: Option<&'static str>,
    ) {
        if matches!(change.operation, Operation::Delete | Operation::Clear) {
            return;
        }
        for field in self.binding.fields() {
            let cell = change.after.get(field);
            if let Some((refusal, why)) =
                self.refusal::<D>(field, cell, on_nul, invalid_date_setting)
            {
                let describe = || format!("{}: {why}", self.binding.describe(change));
                self.refusals.entry((field, refusal)).or_insert_with(describe);
            }
        }
    }

    fn refusal<D: Dialect>(
        &self,
        field: usize,
        cell: Cell,
        nul: OnNul,
        invalid_date_setting: Option<&'static str>,
    ) -> Option<(Refusal, String)> {
        let column = self.binding.column(field);
        if cell.is_absent() || self.binding.is_computed(field) {
            return None;
        }
        let tried = values::parameter::<D>(&self.binding, field, cell, nul);
        let Some(text) = cell.value() else {
            let is_required = self.required.iter().any(|it| it.name == column.name);
            return (is_required || tried.is_err())
                .then(|| (Refusal::Null, format!("column {} cannot be NULL", column.name)));
        };
        // A run leaves it to the server to refuse a date that is not in the calendar.
        let error = tried.err().or_else(|| {
            let tried = is_date(column.ty).then(|| D::parameter(Type::Text(None), column.ty, text));
            Some(values::misfit(column, text, tried?.err()?))
        })?;
        let from = self.binding.source.columns[field].ty;
        let refusal = if nul == OnNul::Error && !D::HOLDS_NUL && text.contains('\0') {
            Refusal::Nul
        } else if is_date(from) && from.canonical(text).is_err() {
            invalid_date_setting.map_or(Refusal::Type, Refusal::InvalidDate)
        } else {
            Refusal::Type
        };
        Some((refusal, error.message().to_owned()))
    }

    pub fn report<D: InspectableDatabase>(
        mut self,
        database: &mut D,
        on_nul: OnNul,
        findings: &mut Findings,
    ) {
        self.keys.report(database, &self.binding, on_nul, findings);
        let Binding { source, stored, .. } = &self.binding;
        let allow_null = |message: &str, column| {
            Finding::from(Error::rejected(message).fix(D::allow_null_by_hand(stored, column)))
        };
        for RequiredColumn { name, .. } in self.required.iter().filter(|it| !it.has_default) {
            let is_sent = self.binding.fields().any(|at| self.binding.column(at).name == *name);
            let column = stored.columns.iter().find(|column| column.name == *name);
            if let Some(column) = column.filter(|_| !is_sent) {
                let message = format!("{} has no {name}, which the target requires", source.name);
                findings.problem(allow_null(&message, column));
            }
        }
        let mut creation = self.creation_with_text(database).filter(|_| !self.exists);
        let has_creation = creation.is_some();
        for (&(field, refusal), message) in &self.refusals {
            let finding = Finding::new(message);
            findings.problem(match refusal {
                Refusal::Null => allow_null(message, self.binding.column(field)),
                Refusal::Nul => finding
                    .option(&["--set", "text.nul=replace"])
                    .advice("that writes U+FFFD for it, and text.nul=strip drops it"),
                Refusal::InvalidDate(setting) => finding.option(&["--set", setting]),
                Refusal::Type if has_creation && creation.is_none() => {
                    finding.advice("the CREATE TABLE above makes this column text too")
                }
                Refusal::Type => {
                    let widening = self.exists.then(|| self.widening::<D::Dialect>(field));
                    match widening.unwrap_or_else(|| Vec::from_iter(creation.take())) {
                        sql if sql.is_empty() => {
                            finding.advice("give it a type at the target that holds the value")
                        }
                        sql => Finding { sql, ..finding },
                    }
                }
            });
        }
    }

    /// The statements that give a column the source's type if its values convert to that, and
    /// otherwise text.
    fn widening<D: Dialect>(&self, field: usize) -> Vec<String> {
        let (Binding { source, stored, .. }, old) = (&self.binding, self.binding.column(field));
        let own = D::stored_type(source.columns[field].ty);
        let converts = (own.is_number() && old.ty.is_number()) || (is_date(own) && is_date(old.ty));
        let mut wider = Table::clone(source);
        if !converts || own == old.ty {
            wider.columns[field] = Column::new(&old.name, Type::Text(None));
        }
        let statements =
            new_column::<D>(&wider, field, true).map(|it| D::retype(stored, old, &it.declared));
        statements.into_iter().flatten().map(|sql| format!("{};", sql.trim_end())).collect()
    }

    /// A `CREATE TABLE` that has text for each column that cannot hold its values.
    fn creation_with_text<D: InspectableDatabase>(&self, database: &D) -> Option<String> {
        let (name, mut wider) = (&self.binding.stored.name, Table::clone(&self.binding.source));
        let usual = definition::create_table::<D::Dialect>(name, &wider).ok()?;
        for (field, _) in self.refusals.keys().filter(|(_, refusal)| *refusal == Refusal::Type) {
            wider.columns[*field] = Column::new(&wider.columns[*field].name, Type::Text(None));
        }
        let sql = definition::create_table::<D::Dialect>(name, &wider).ok()?;
        database.create_table_by_hand(&sql).filter(|_| sql != usual)
    }
}

fn is_date(ty: Type) -> bool {
    matches!(ty, Type::Date | Type::Timestamp(_) | Type::TimestampTz(_))
}

fn new_column<D: Dialect>(source: &Table, field: usize, may_be_key: bool) -> Result<StoredColumn> {
    let column = &source.columns[field];
    let declared = match may_be_key || !source.key.contains(&field) {
        true => D::type_within(source, field),
        false => D::column_type(column),
    };
    let declared = declared.map_err(|error| error.at(format!("column {}", column.name)))?;
    // Text in a key may be given a length.
    let length =
        declared.strip_prefix("varchar(").and_then(|it| it.strip_suffix(')')?.parse().ok());
    Ok(StoredColumn {
        name: column.name.clone(),
        ty: length.map_or(D::stored_type(column.ty), |length| Type::Text(Some(length))),
        unbounded: declared.clone(),
        declared,
        attributes: String::new(),
        may_round: false,
        writable: Writable::Always,
        default: None,
        replaces_null: false,
    })
}
