//! Keeps the parts in step with the tables and columns that the pipeline makes, renames and drops.
//! All of it happens in the open transaction.

use std::collections::HashMap;

use afterimage_model::{Alteration, Error, Result, Table, TableName};

use super::creation::Creation;
use super::ledger::Built;
use super::round::{make_prerequisite, present_parts, read_tables};
use super::{Keeper, Part, PartKind, SchemaDialect, UNKNOWN_TYPE, column_part};
use crate::owners::Owners;
use crate::{Database, Dialect};

impl Keeper {
    pub fn is_active(&self) -> bool {
        self.active_ledger().is_some()
    }

    /// Makes the plan and its prerequisites, unless that has been done for these events. A round reports
    /// a prerequisite that is refused.
    fn prepare<D: Database>(&mut self, database: &mut D, owners: &Owners) -> Result<()> {
        self.is_settled = false;
        if self.is_plan_fresh {
            return Ok(());
        }
        self.replan(database, owners)?;
        for prerequisite in &self.plan.prerequisites {
            tolerate(make_prerequisite(database, prerequisite).map(drop))?;
        }
        Ok(())
    }

    /// Returns whether it has made the table. It does not if the source has none of that name any more.
    pub fn create_table<D: Database>(
        &mut self,
        database: &mut D,
        owners: &Owners,
        source: &Table,
    ) -> Result<bool> {
        let Some(ledger) = self.active_ledger().filter(|_| source.storage.is_plain()) else {
            return Ok(false);
        };
        self.prepare(database, owners)?;
        let Some(plan) = self.plan.tables.get(&source.name) else { return Ok(false) };
        let [whole, essential, plain] = Creation::attempts::<D::SchemaDialect>(plan, source)?;
        let mut create =
            |it: &Creation| database.create_tables(std::slice::from_ref(&it.statement));
        let creation = if tolerate(create(&whole))? {
            whole
        } else if tolerate(create(&essential))? {
            essential
        } else {
            let is_forced = plan.columns.iter().any(|it| it.is_forced);
            let explain = |error: Error| match is_forced && error.remedy().is_none() {
                true => error.fix("check the types that copy.type gives its columns"),
                false => error,
            };
            create(&plain).map(|()| plain).map_err(explain)?
        };
        let follow_up = creation.follow_up(&database.schema_dialect()?)?;
        let is_whole = follow_up.is_empty() || tolerate(database.try_ddl(&follow_up))?;
        let parts = if is_whole { &creation.parts } else { creation.inline_parts() };
        ledger.write(database, &plan.name, Some(&Built { parts: parts.to_vec(), pause: None }))?;
        Ok(true)
    }

    /// Returns whether it has added the column, with its type and nothing else.
    pub fn add_column<D: Database>(
        &mut self,
        database: &mut D,
        owners: &Owners,
        source: &Table,
        field: usize,
    ) -> Result<bool> {
        let table = owners.table_of(&source.name).filter(|it| owners.is_created_by_pipeline(it));
        let Some((ledger, table)) =
            self.active_ledger().zip(table).filter(|_| source.storage.is_plain())
        else {
            return Ok(false);
        };
        self.prepare(database, owners)?;
        let (column, sent_type) =
            (&source.columns[field].name, D::Dialect::column_type(&source.columns[field])?);
        let plan = self.plan.tables.get(&source.name);
        let plan = plan.filter(|plan| {
            plan.column(column).is_some_and(|it| it.is_forced || it.sent_type == sent_type)
        });
        let Some(ty) = plan.and_then(|plan| column_part(&plan.parts, PartKind::Type, column))
        else {
            return Ok(false);
        };
        let statement =
            D::Dialect::add_column(table, &format!("{} {ty}", D::Dialect::quote(column)));
        if !tolerate(database.try_ddl(&[statement]))? {
            return Ok(false);
        }
        let mut built = ledger.read_all(database)?.remove(table).unwrap_or_default();
        built.parts.retain(|it| !it.columns.contains(column));
        built.parts.push(Part::new(PartKind::Type, column, ty));
        ledger.write(database, table, Some(&built)).map(|()| true)
    }

    /// Has the ledger follow the renames of an alteration, which were made on the table `from`.
    pub fn rename<D: Database>(
        &mut self,
        database: &mut D,
        from: &TableName,
        to: &TableName,
        change: &Alteration,
    ) -> Result<()> {
        let is_renamed = from != to || change.renamed().next().is_some();
        let Some(ledger) = self.active_ledger().filter(|_| is_renamed) else { return Ok(()) };
        self.is_settled = false;
        let quote = D::Dialect::quote;
        let rename = |name: &mut String| {
            let renamed = change.renamed().find(|(was, _)| was.name == *name);
            renamed.into_iter().for_each(|(_, is)| name.clone_from(&is.name));
        };
        for (table, mut built) in ledger.read_all(database)? {
            let before = built.clone();
            for part in &mut built.parts {
                if let Some((parent, columns)) = part.parent.as_mut().filter(|(it, _)| it == from) {
                    part.sql =
                        part.sql.replace(&D::Dialect::qualified(from), &D::Dialect::qualified(to));
                    parent.clone_from(to);
                    columns.iter_mut().for_each(rename);
                }
                if table == *from {
                    // If this is not how the plan spells it, the part is only made again.
                    for (was, is) in change.renamed().filter(|(was, _)| {
                        part.kind > PartKind::Comment && part.columns.contains(&was.name)
                    }) {
                        part.sql = part.sql.replace(&quote(&was.name), &quote(&is.name));
                    }
                    part.columns.iter_mut().for_each(rename);
                    if part.kind.is_of_column() {
                        rename(&mut part.name);
                    }
                }
            }
            if table == *from && from != to {
                ledger.write(database, from, None)?;
                ledger.write(database, to, Some(&built))?;
            } else if built != before {
                ledger.write(database, &table, Some(&built))?;
            }
        }
        Ok(())
    }

    /// Removes the parts that are in the way of the table's new definition, or with `None` of its drop.
    pub fn make_way<D: Database>(
        &mut self,
        database: &mut D,
        owners: &Owners,
        source: &TableName,
        new: Option<&Table>,
    ) -> Result<()> {
        let table = owners.table_of(source).filter(|it| owners.is_created_by_pipeline(it));
        let Some((ledger, table)) = self.active_ledger().zip(table) else { return Ok(()) };
        self.is_settled = false;
        let sent = owners.sent(table).cloned().unwrap_or_default();
        let (mut gone, mut retyped) = (Vec::new(), Vec::new());
        for (name, ty) in &sent.columns {
            match new.and_then(|new| new.column(name)) {
                Some(column) if D::Dialect::column_type(column).is_ok_and(|it| it == *ty) => {}
                Some(_) => retyped.push(name.clone()),
                None => gone.push(name.clone()),
            }
        }
        let is_rekeyed = new.is_none_or(|new| new.key_names().ne(&sent.key));
        if gone.is_empty() && retyped.is_empty() && !is_rekeyed {
            return Ok(());
        }
        let is_remade = D::SchemaDialect::REMAKES_TABLES && (is_rekeyed || !retyped.is_empty());
        let mut all = ledger.read_all(database)?;
        let own = all.get(table).map_or(&[][..], |it| &it.parts);
        // A generated column that is not carried goes with its inputs, and so does all that has it.
        let is_generated =
            |it: &&Part| it.kind == PartKind::Generation && !sent.columns.contains_key(&it.name);
        let has_changed = |name: &String| gone.contains(name) || retyped.contains(name);
        let derived = own
            .iter()
            .filter(is_generated)
            .filter(|it| is_remade || it.columns.iter().any(has_changed));
        let derived = Vec::from_iter(derived.map(|it| it.name.clone()));
        let is_in_the_way = |owner: &TableName, part: &Part| {
            let has = |names: &[String]| {
                owner == table && part.columns.iter().any(|it| names.contains(it))
            };
            let refers = part.parent.as_ref().is_some_and(|(parent, columns)| {
                parent == table
                    && part.kind == PartKind::ForeignKey
                    && (is_rekeyed || columns.iter().any(has_changed))
            });
            match part.kind {
                _ if new.is_none() => refers && owner != table,
                _ if has(&derived) => true,
                PartKind::Generation if is_remade && owner == table => true,
                PartKind::Type | PartKind::NotNull | PartKind::Comment => false,
                PartKind::Identity => {
                    has(&retyped) && !D::DDL_COMMITS || (is_rekeyed && owner == table)
                }
                PartKind::Index | PartKind::Unique if !D::SchemaDialect::REMAKES_TABLES => {
                    has(&gone)
                }
                _ => refers || has(&gone) || has(&retyped),
            }
        };
        let mut affected = HashMap::new();
        for (owner, built) in all.extract_if(|owner, it| {
            owner == table || it.parts.iter().any(|part| is_in_the_way(owner, part))
        }) {
            affected.insert(owner, built);
        }
        let (dialect, mut tables) =
            (database.schema_dialect()?, read_tables(database, affected.keys().cloned())?);
        tables.sort_by_key(|it| it.name == *table);
        for current in tables {
            let (name, mut built) =
                (&current.name, affected.remove(&current.name).unwrap_or_default());
            let before = present_parts::<D::Dialect>(&current, &built.parts, None);
            built.parts =
                Vec::from_iter(before.iter().filter(|it| !is_in_the_way(name, it)).cloned());
            let statements = dialect.alter_table(&current, &before, &built.parts)?;
            statements
                .iter()
                .try_for_each(|sql| database.run_ddl(sql))
                .map_err(|it| it.at(name))?;
            if name == table {
                // Whatever type the migration leaves these with, the next round gives them the plan's.
                let types = built.parts.iter_mut().filter(|it| it.kind == PartKind::Type);
                let types = types.filter(|it| is_remade || retyped.contains(&it.name));
                types.for_each(|it| UNKNOWN_TYPE.clone_into(&mut it.sql));
            }
            ledger.write(
                database,
                name,
                Some(&built).filter(|_| name != table || new.is_some()),
            )?;
        }
        Ok(())
    }
}

/// Whether it succeeded. Only a transient error is one.
fn tolerate(outcome: Result<()>) -> Result<bool> {
    match outcome {
        Err(error) if error.is_transient() => Err(error),
        outcome => Ok(outcome.is_ok()),
    }
}
