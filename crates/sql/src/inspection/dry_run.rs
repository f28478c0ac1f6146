//! The dry run of a database target. It finds the table for each of the source's as a run would,
//! but creates and changes nothing.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use afterimage_engine::inspection::{DryRun, Finding, Findings, ProposedRun, TableLoad};
use afterimage_model::{Error, Event, Mode, Occupancy, Operation, Result, Table, TableName};

use super::table_check::TableCheck;
use super::{InspectableDatabase, Need};
use crate::condition::Condition;
use crate::definition::SentDefinition;
use crate::marks::Marks;
use crate::neighbours::Neighbours;
use crate::owners::Owners;
use crate::parked::PARKED_TABLE;
use crate::{CHECKPOINT_TABLE, Dialect, SqlTarget, StoredColumn, StoredTable, tables};

struct SqlDryRun<D> {
    target: SqlTarget<D>,
    /// See [`ProposedRun::invalid_date_setting`].
    invalid_date_setting: Option<&'static str>,
    /// The version of each source table that was seen last, with its check unless that failed.
    tables: BTreeMap<TableName, (Arc<Table>, Option<TableCheck>)>,
    /// The same tables, by their names at the target in lower case.
    alike: HashMap<String, Vec<TableName>>,
    pipeline: String,
}

/// Checks the privileges on the pipeline's own tables at once, and on others as they come.
pub fn dry_run<D: InspectableDatabase + 'static>(
    database: D,
    &ProposedRun { settings, options, invalid_date_setting, .. }: &ProposedRun,
    findings: &mut Findings,
) -> Result<Box<dyn DryRun>> {
    let mut target = SqlTarget::new(database, &options.name, settings);
    let (database, mut may_read) = (&mut target.database, true);
    for own in
        [CHECKPOINT_TABLE].into_iter().chain(options.parks_transactions.then_some(PARKED_TABLE))
    {
        let name = database.target_name(&TableName::new("", own));
        let exists = database.tables_like(&name)?.contains(&name);
        let need = if exists { Need::Write } else { Need::Create };
        may_read &= check_privileges(database, need, &name, findings)? == Access::Granted;
    }
    if may_read {
        let owners = Owners::read(&target.checkpoint.peek_all(&mut target.database)?)?;
        target.tables.neighbours = Neighbours::new(&target.checkpoint, owners.checks_sharing);
        target.tables.owners = owners;
    }
    Ok(Box::new(SqlDryRun {
        target,
        invalid_date_setting,
        tables: BTreeMap::new(),
        alike: HashMap::new(),
        pipeline: options.name.clone(),
    }))
}

impl<D: InspectableDatabase> DryRun for SqlDryRun<D> {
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
            let stamped = self.target.tables.stamper.table(table);
            let check = self.examine(&stamped, occupancy, load, findings);
            let check = findings.keep(check.map_err(|error| error.at(&table.name))).flatten();
            let former = self.tables.insert(table.name.clone(), (table.clone(), check));
            if former.is_none() {
                let name = self.target.database.target_name(&table.name).to_string();
                self.alike.entry(name.to_lowercase()).or_default().push(table.name.clone());
            }
            if let Some((_, Some(former))) = former {
                former.report(&mut self.target.database, self.target.policy.nul, findings);
            }
        }
        if let (Event::Change(change), Some((_, Some(check)))) =
            (event, self.tables.get_mut(&table.name))
        {
            if load.is_some()
                && change.table.storage.mode != Mode::Log
                && change.operation == Operation::Insert
            {
                check.keys.add::<D::Dialect>(&check.binding, change, self.target.policy.nul);
            }
            check.try_values::<D::Dialect>(
                change,
                self.target.policy.nul,
                self.invalid_date_setting,
            );
        }
        Ok(())
    }

    fn finish(&mut self, findings: &mut Findings) {
        for check in std::mem::take(&mut self.tables).into_values().filter_map(|it| it.1) {
            check.report(&mut self.target.database, self.target.policy.nul, findings);
        }
    }
}

impl<D: InspectableDatabase> SqlDryRun<D> {
    fn examine(
        &mut self,
        source: &Arc<Table>,
        occupancy: Occupancy,
        load: Option<&TableLoad>,
        findings: &mut Findings,
    ) -> Result<Option<TableCheck>> {
        let SqlTarget { database, tables, .. } = &mut self.target;
        let Some(name) = tables.find(database, source)? else {
            return self.plan_creation(source, load, findings);
        };
        let may_write =
            check_privileges(database, Need::Write, &name, findings)? == Access::Granted;
        let stored = match database.describe(&name) {
            Err(_) if !may_write => return Ok(None),
            stored => stored?,
        };
        let admitted = if may_write { tables.admit(database, source, &stored) } else { Ok(()) };
        tables.owners.record(name.clone(), &source.name);
        admitted?;
        let has_past = !source.storage.is_plain() && tables.owners.is_kept(&source.name);
        if may_write
            && occupancy == Occupancy::MustBeEmpty
            && !has_past
            && has_live_rows(database, source, &stored)?
        {
            findings.problem(Finding::occupied(&source.name, load));
        }
        if let Some(remedy) = database.row_security(&name)?.filter(|_| may_write) {
            let message = format!(
                "row security may hide rows of {name}, so a truncate or a reload would be refused"
            );
            findings.warning(Error::new(message).fix(remedy));
        }
        let is_reloaded = load.is_some_and(|load| load.is_reloaded);
        if is_reloaded && !source.key.is_empty() {
            let marks = Marks::table_for(database, &self.pipeline, &source.name);
            check_privileges(database, Need::Create, &marks, findings)?;
        }
        if is_reloaded && tables.owners.is_created_by_pipeline(&name) {
            let stored = as_reloaded::<D::Dialect>(stored, source, tables.owners.sent(&name));
            return TableCheck::new::<D::Dialect>(source, name, Some(stored), Vec::new()).map(Some);
        }
        let (required, width) = (database.required_columns(&name)?, stored.columns.len());
        let check = TableCheck::new::<D::Dialect>(source, name.clone(), Some(stored), required)?;
        if check.binding.stored.columns.len() > width {
            check_privileges(database, Need::AddColumns, &name, findings)?;
        }
        warn_of_key::<D>(&check, findings);
        Ok(Some(check))
    }

    fn plan_creation(
        &mut self,
        source: &Arc<Table>,
        load: Option<&TableLoad>,
        findings: &mut Findings,
    ) -> Result<Option<TableCheck>> {
        let (SqlTarget { database, tables, .. }, own) = (&mut self.target, &source.name);
        let name = database.target_name(own);
        if tables.owners.table_of(own).is_some() && !load.is_some_and(|load| load.is_reloaded) {
            let gap = Finding::new(format!("there is a gap: {own} is gone from the target"));
            findings
                .problem(gap.reload(load).advice("from a feed, read it all under another --name"));
        }
        let shares_it = |other: &&TableName| {
            let theirs = database.target_name(other);
            *other != own
                && theirs.schema == name.schema
                && D::Dialect::same_name(&theirs.table, &name.table)
        };
        let alike = self.alike.get(&name.to_string().to_lowercase());
        if let Some(other) = alike.into_iter().flatten().find(shares_it) {
            let finding = Finding::new(format!("{own} and {other} would share the table {name}"));
            findings
                .problem(finding.advice("rename one with a rule, or leave it out with --tables"));
        }
        check_privileges(database, Need::Create, &name, findings)?;
        let check = TableCheck::new::<D::Dialect>(source, name, None, Vec::new())?;
        warn_of_key::<D>(&check, findings);
        Ok(Some(check))
    }
}

fn has_live_rows<D: InspectableDatabase>(
    database: &mut D,
    source: &Arc<Table>,
    stored: &StoredTable,
) -> Result<bool> {
    let (name, width) = (stored.name.clone(), stored.columns.len());
    let binding =
        TableCheck::new::<D::Dialect>(source, name, Some(stored.clone()), Vec::new())?.binding;
    let mut tested = source.tenant().map(|(field, _)| field).chain(binding.end());
    let rows = match tested.all(|field| binding.position(field) < width) {
        true => Condition::of_live_rows::<D::Dialect>(&binding)?,
        false => Condition::always(),
    };
    rows.has_rows(database, &binding.stored)
}

/// Leaves out the columns whose type a reload would change, so that they are judged as new ones.
fn as_reloaded<D: Dialect>(
    stored: StoredTable,
    source: &Table,
    sent: Option<&SentDefinition>,
) -> StoredTable {
    let keeps_its_type = |column: &StoredColumn| {
        let was = sent.and_then(|sent| sent.columns.get(&column.name));
        let is = source.column(&column.name).and_then(|column| D::column_type(column).ok());
        was.zip(is).is_none_or(|(was, is)| *was == is)
    };
    let columns = stored.columns.iter().filter(|it| keeps_its_type(it)).cloned().collect();
    let (primary_key, unique_keys, indexed) = Default::default();
    StoredTable { columns, primary_key, unique_keys, indexed, ..stored }
}

#[derive(PartialEq, Eq)]
enum Access {
    Granted,
    Denied,
}

fn check_privileges(
    database: &mut impl InspectableDatabase,
    need: Need,
    table: &TableName,
    findings: &mut Findings,
) -> Result<Access> {
    let missing = database.missing_privileges(need, table, findings)?;
    let access = if missing.is_empty() { Access::Granted } else { Access::Denied };
    missing.into_iter().for_each(|finding| findings.problem(finding));
    Ok(access)
}

fn warn_of_key<D: InspectableDatabase>(check: &TableCheck, findings: &mut Findings) {
    if let Some(warning) = tables::key_warning::<D::Dialect>(&check.binding) {
        findings.warning(warning);
    }
}
