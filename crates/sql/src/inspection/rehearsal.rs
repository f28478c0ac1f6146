//! Finds each table's counterpart as a run would, and stops short of making or changing it.

use std::collections::BTreeMap;
use std::sync::Arc;

use afterimage_engine::inspection::{DryRun, Finding, Findings, ProposedRun, TableLoad};
use afterimage_model::{Event, Occupancy, Result, Table, TableName};

use super::fitting::Fitting;
use super::{Inspected, Need};
use crate::owners::Owners;
use crate::parked::PARKED_TABLE;
use crate::{CHECKPOINT_TABLE, Dialect, SqlTarget, Statement, StoredTable, tables};

struct SqlDryRun<D> {
    target: SqlTarget<D>,
    /// The version of each source table that was seen last, and how it fits unless it cannot.
    tables: BTreeMap<TableName, (Arc<Table>, Option<Fitting>)>,
}

/// Checks the rights on the pipeline's own tables at once, and on others as they come.
pub fn dry_run<D: Inspected + 'static>(
    database: D,
    ProposedRun { settings, options, .. }: &ProposedRun,
    findings: &mut Findings,
) -> Result<Box<dyn DryRun>> {
    let mut target = SqlTarget::new(database, &options.name, settings);
    let (database, mut may_read) = (&mut target.database, true);
    for own in
        [CHECKPOINT_TABLE].into_iter().chain(options.parks_transactions.then_some(PARKED_TABLE))
    {
        let name = database.place(&TableName::new("", own));
        let exists = database.tables_like(&name)?.contains(&name);
        let need = if exists { Need::Write } else { Need::Create };
        may_read &= database.check_rights(need, &name, findings)?;
    }
    if may_read {
        target.tables.owners = Owners::read(&target.checkpoint.peek_all(&mut target.database)?)?;
    }
    Ok(Box::new(SqlDryRun { target, tables: BTreeMap::new() }))
}

impl<D: Inspected> DryRun for SqlDryRun<D> {
    fn take(
        &mut self,
        event: &Event,
        load: Option<&TableLoad>,
        findings: &mut Findings,
    ) -> Result<()> {
        let (table, occupancy) = match event {
            Event::Create(table, occupancy) => (table, *occupancy),
            Event::Change(change) => (&change.table, Occupancy::Any),
            _ => return Ok(()),
        };
        if !self.tables.get(&table.name).is_some_and(|(seen, _)| Arc::ptr_eq(seen, table)) {
            let fitting = self.examine(table, occupancy, load, findings);
            let fitting = findings.keep(fitting.map_err(|error| error.at(&table.name))).flatten();
            let former = self.tables.insert(table.name.clone(), (table.clone(), fitting));
            if let Some((_, Some(former))) = former {
                former.report(&self.target.database, findings);
            }
        }
        if let (Event::Change(change), Some((_, Some(fitting)))) =
            (event, self.tables.get_mut(&table.name))
        {
            fitting.try_values::<D::Dialect>(change, self.target.policy.nul);
        }
        Ok(())
    }

    fn finish(&mut self, findings: &mut Findings) {
        for fitting in std::mem::take(&mut self.tables).into_values().filter_map(|it| it.1) {
            fitting.report(&self.target.database, findings);
        }
    }
}

impl<D: Inspected> SqlDryRun<D> {
    fn examine(
        &mut self,
        source: &Arc<Table>,
        occupancy: Occupancy,
        load: Option<&TableLoad>,
        findings: &mut Findings,
    ) -> Result<Option<Fitting>> {
        let SqlTarget { database, tables, .. } = &mut self.target;
        let Some(name) = tables.find(database, source)? else {
            return self.plan_creation(source, load, findings);
        };
        tables.owners.record(name.clone(), &source.name);
        let may_write = database.check_rights(Need::Write, &name, findings)?;
        let stored = match database.describe(&name) {
            Err(_) if !may_write => return Ok(None),
            stored => stored?,
        };
        if may_write && occupancy == Occupancy::MustBeEmpty && has_rows(database, &stored)? {
            findings.problem(Finding::occupied(&source.name, load));
        }
        let (required, width) = (database.required_columns(&name)?, stored.columns.len());
        let fitting = Fitting::new::<D::Dialect>(source, name.clone(), Some(stored), required)?;
        if fitting.binding.stored.columns.len() > width {
            database.check_rights(Need::AddColumns, &name, findings)?;
        }
        warn_of_key::<D>(&fitting, findings);
        Ok(Some(fitting))
    }

    fn plan_creation(
        &mut self,
        source: &Arc<Table>,
        load: Option<&TableLoad>,
        findings: &mut Findings,
    ) -> Result<Option<Fitting>> {
        let (SqlTarget { database, tables, .. }, own) = (&mut self.target, &source.name);
        let name = database.place(own);
        if tables.owners.table_of(own).is_some() && !load.is_some_and(|load| load.is_reloaded) {
            let gap = Finding::new(format!("there is a gap: {own} is gone from the target"));
            findings
                .problem(gap.reload(load).advice("from a feed, read it all under another --name"));
        }
        let shares_it = |other: &&TableName| {
            let place = database.place(other);
            *other != own
                && place.schema == name.schema
                && D::Dialect::same_name(&place.table, &name.table)
        };
        if let Some(other) = self.tables.keys().find(shares_it) {
            let finding = Finding::new(format!("{own} and {other} would share the table {name}"));
            findings
                .problem(finding.advice("rename one with a rule, or leave it out with --tables"));
        }
        database.check_rights(Need::Create, &name, findings)?;
        let fitting = Fitting::new::<D::Dialect>(source, name, None, Vec::new())?;
        warn_of_key::<D>(&fitting, findings);
        Ok(Some(fitting))
    }
}

fn has_rows(database: &mut impl Inspected, table: &StoredTable) -> Result<bool> {
    let any_row = format!("SELECT 1 FROM {} LIMIT 1", table.relation);
    Ok(database.execute(&Statement::new(any_row), &[])? > 0)
}

fn warn_of_key<D: Inspected>(fitting: &Fitting, findings: &mut Findings) {
    if let Some(warning) = tables::warning::<D::Dialect>(&fitting.binding) {
        findings.warning(match warning.split_once("; add one with: ") {
            Some((message, sql)) => Finding::new(message).sql(sql),
            None => Finding::new(warning),
        });
    }
}
