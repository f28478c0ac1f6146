//! All that would stop a run at the source.

use afterimage_engine::inspection::{Finding, Findings, ProposedRun};
use afterimage_model::{Result, TableName};

use super::{is_leased, privileges};
use crate::source::inheritance::Inheritance;
use crate::source::publication::Publication;
use crate::source::slot::Slot;
use crate::source::state::TableStates;
use crate::source::{PostgresSource, adoption, catalog, continuity, failover};

/// PostgreSQL rejects them in any published table that has no replica identity.
const KEY_MIGRATIONS: &str = "your migrations; one that drops a published table's key must set \
                              REPLICA IDENTITY FULL first, or its UPDATEs and DELETEs fail";

/// Returns the selected tables that can be read.
pub fn check(url: &str, run: &ProposedRun, findings: &mut Findings) -> Result<Vec<TableName>> {
    let ProposedRun { settings, options, checkpoint, .. } = *run;
    let source = &mut PostgresSource::connect(url, &options.name, settings)?;
    checkpoint.into_iter().try_for_each(|checkpoint| source.recall(checkpoint))?;
    if source.is_adopting {
        findings.keep(adoption::check_options(options, false));
    }
    if run.follows_changes() {
        findings.keep(source.check_server());
        check_replication(source, run, findings)?;
        failover::inspect(source, findings)?;
    }
    if let Some(given) = &source.given {
        given.check_exists(&mut source.sql)?;
    }
    let states = checkpoint.map(TableStates::read).transpose()?.unwrap_or_default();
    let existing = catalog::list(&mut source.sql)?;
    let names = existing.iter().map(|(_, name, _)| name).chain(states.names());
    run.check_patterns(&Vec::from_iter(names.clone().cloned()), findings);
    if options.tables.is_everything() {
        findings.keep(catalog::check_selection(&options.tables, names));
    }
    let selected = source.select(&options.tables.with_carried(states.names()), true)?;
    let tables = match findings.keep(source.describe_all(selected.clone())) {
        Some(tables) => tables,
        None => catalog::describe(&mut source.sql, selected)?,
    };
    for table in tables.iter().filter(|table| !table.omitted.is_empty()) {
        let (name, columns) = (&table.name, table.omitted.join(", "));
        findings.warning(Finding::new(format!("{name}: the generated {columns} will be left out")));
    }
    let entries = source.entries()?;
    afterimage_capture::check_plan(
        continuity::check_tables(&mut source.sql, &entries, &tables, &states)?,
        &states,
        run,
        findings,
    )?;
    if run.follows_changes() {
        source.identity_policy.inspect(&tables, run.needs_whole_rows, findings);
        if let Some(given) = &source.given {
            let refusals = given.refusals(&mut source.sql, &Vec::from_iter(&tables))?;
            refusals.into_iter().for_each(|refusal| findings.problem(refusal));
        }
        if tables.iter().any(|table| table.members[0].identity != 'f') {
            findings.unchecked.push(KEY_MIGRATIONS);
        }
    }
    let publishes = run.follows_changes() && source.given.is_none();
    let is_to_publish = |oid| publishes && !entries.contains_key(&oid);
    privileges::check_tables(&mut source.sql, &tables, is_to_publish, findings)
}

fn check_replication(
    source: &mut PostgresSource,
    run: &ProposedRun,
    findings: &mut Findings,
) -> Result<()> {
    let slot_name = &source.slot_name();
    let slot = Slot(slot_name).status(&mut source.sql)?;
    if source.is_adopting && findings.keep(adoption::position(&mut source.sql, slot_name)).is_some()
    {
        let publication = &source.publication_name().to_owned();
        let gap =
            Inheritance { slot: slot_name, publication }.gap(&mut source.sql, &run.options.tables);
        if let Some(gap) = findings.keep(gap).flatten().filter(|_| !run.options.accept_gap) {
            findings.problem(gap);
        }
    }
    let is_foreign =
        !source.is_adopting && continuity::is_foreign(source, slot.as_ref(), run.checkpoint)?;
    let PostgresSource { sql, name, given, .. } = source;
    if is_foreign {
        findings.problem(Finding::from(Slot(slot_name).taken()).another_name(&run.options.name));
    }
    if given.is_none() && !matches!(Publication(name).owner(sql), Ok(Some(_))) {
        privileges::check_database(sql, findings)?;
    }
    let rows = sql.query(
        &format!(
            "SELECT current_setting('max_replication_slots'), (SELECT count(*) FROM pg_replication_slots),
                    current_setting('max_wal_senders'), (SELECT count(*) FROM pg_stat_replication),
                    current_setting('max_slot_wal_keep_size') = '-1', {},
                    rolreplication OR rolsuper, quote_ident(rolname)
             FROM pg_roles WHERE rolname = current_user",
            is_leased("$1")
        ),
        &[name],
    )?;
    let Some(row) = rows.first() else { return Ok(()) };
    let (slots, senders): (i64, i64) = (row.get(0)?, row.get(2)?);
    let raise = |message: String, setting: &str, now: i64| {
        let sql = format!("ALTER SYSTEM SET {setting} = {};", now + 4);
        Finding::new(message).sql(sql).advice("then restart PostgreSQL")
    };
    let spare = slots - row.get::<i64>(1)? - i64::from(slot.is_none() || is_foreign);
    if spare < 0 {
        let message = format!("no replication slot is free, as max_replication_slots is {slots}");
        let advice = "then restart PostgreSQL; or drop an idle slot that `afterimage status` lists";
        findings.problem(raise(message, "max_replication_slots", slots).advice(advice));
    }
    if row.is_true(4) {
        let message = "a stopped pipeline would keep the log until the disk is full";
        let finding =
            Finding::new(message).sql("ALTER SYSTEM SET max_slot_wal_keep_size = '50GB';");
        findings.warning(
            finding.sql("SELECT pg_reload_conf();").advice("choose what the disk can spare"),
        );
    }
    if senders > row.get(3)? {
        // Hosted servers grant replication in ways of their own, so only trying tells.
        findings.keep(source.connect_for_replication());
    } else if !row.is_true(5) {
        let message = format!("no WAL sender is free, as max_wal_senders is {senders}");
        findings.problem(raise(message, "max_wal_senders", senders));
        if !row.is_true(6) {
            let lack = Finding::new(format!("the role {} lacks REPLICATION", row.text(7)));
            findings.problem(lack.sql(format!("ALTER ROLE {} REPLICATION;", row.text(7))));
        }
    }
    Ok(())
}
