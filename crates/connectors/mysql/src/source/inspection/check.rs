//! All that would stop a run at the source.

use afterimage_capture::{Discovered, check_plan};
use afterimage_engine::inspection::{Finding, Findings, ProposedRun};
use afterimage_model::{Error, Result, TableName, TableSelection};

use crate::address::Address;
use crate::connection::{Connection, Flavor};
use crate::error::with_setting;
use crate::source::catalog::{self, Scope};
use crate::source::position::Position;
use crate::source::state::TableStates;
use crate::source::{MysqlSource, preflight, semisync};
use crate::target::inspection::grants::{self, Grants};

/// Less would not outlast a weekend's outage.
const ADVISED_RETENTION_SECONDS: u64 = 3 * 86_400;

/// After a login that failed. One that may not enter the database can still ask the server.
pub fn explain_refusal(url: &str, run: &ProposedRun, error: Error, findings: &mut Findings) {
    let address = Address::new(url, run.settings).ok();
    let outside =
        address.and_then(|it| Some((grants::connect_outside_database(&it, &error)?, it.database)));
    let Some((mut sql, database)) = outside else { return findings.problem(error) };
    let grants = check_server(&mut sql, &database, run, findings);
    let lacking = findings.keep(grants).and_then(|grants| grants.lacking(&["SELECT"], None));
    findings.problem(lacking.unwrap_or_else(|| error.into()));
}

/// Returns the selected tables that can be read.
pub fn check(url: &str, run: &ProposedRun, findings: &mut Findings) -> Result<Vec<TableName>> {
    let source = &mut MysqlSource::connect(url, &run.options.name, run.settings)?;
    let grants = check_server(&mut source.sql, &source.address.database, run, findings)?;
    let everything = source.scope(&TableSelection::default());
    let selected = source.scope(&run.options.tables);
    let names = catalog::list(&mut source.sql, &everything)?;
    let states = run.checkpoint.map(TableStates::read).transpose()?.unwrap_or_default();
    run.check_patterns(&Vec::from_iter(names.iter().chain(states.names()).cloned()), findings);
    if names.is_empty() {
        findings
            .warning(Finding::new("the account sees no table").advice("check the URL's database"));
    }
    let names = catalog::list(&mut source.sql, &selected)?;
    check_plan(names.iter().cloned().map(Discovered::sound).collect(), &states, run, findings)?;
    let mut readable = Vec::new();
    for name in names {
        if let Some(lacking) = grants.lacking(&["SELECT"], Some(&name.table)) {
            findings.problem(lacking);
            continue;
        }
        let described = catalog::describe(&mut source.sql, &name, &source.keys);
        let Some(table) = findings.keep(described) else { continue };
        if !table.omitted.is_empty() {
            let columns = table.omitted.join(", ");
            findings
                .warning(Finding::new(format!("{name}: the virtual {columns} will be left out")));
        }
        if run.follows_changes() {
            let may_lock = source.sql.flavor == Flavor::MySql && table.key.is_empty();
            if let Some(lacking) = grants.lacking(&["LOCK TABLES"], None).filter(|_| may_lock) {
                let message = format!(
                    "{name} has no key, so its load waits for a pause in its writes while {}",
                    lacking.message
                );
                findings.warning(Finding { message, ..lacking });
            }
            for reference in table.references.iter().flatten() {
                if !run.target_can_heal || !run.options.tables.includes(&reference.parent) {
                    preflight::warn_of_cascade(&name, reference);
                }
            }
        }
        readable.push(name);
    }
    Ok(readable)
}

fn check_server(
    sql: &mut Connection,
    database: &str,
    run: &ProposedRun,
    findings: &mut Findings,
) -> Result<Grants> {
    let grants = Grants::read(sql, database)?;
    if !run.follows_changes() {
        return Ok(grants);
    }
    let lacking = [
        grants.lacking_on_server(&["REPLICATION SLAVE", "REPLICATION REPLICA"]),
        grants.lacking_on_server(&["REPLICATION CLIENT", "BINLOG MONITOR", "SUPER"]),
    ];
    let scope = Scope::new(database, &TableSelection::default(), sql.folds_names);
    let settings = preflight::wrong_settings(sql, Some(&scope).filter(|_| lacking[1].is_none()))?;
    if settings.is_empty() && lacking[1].is_none() {
        preflight::warnings(sql)?.into_iter().for_each(|it| findings.warning(it));
        check_failover(sql, findings)?;
    }
    settings.into_iter().chain(lacking.into_iter().flatten()).for_each(|it| findings.problem(it));

    let retention = sql.rows("SHOW GLOBAL VARIABLES LIKE 'binlog_expire_logs_seconds'")?;
    if let Some(seconds @ 1..ADVISED_RETENTION_SECONDS) =
        retention.first().and_then(|it| it.get(1).ok())
    {
        let message = format!("the log is kept for {seconds} seconds, so a longer outage is a gap");
        let (name, value) = ("binlog_expire_logs_seconds", ADVISED_RETENTION_SECONDS.to_string());
        findings.warning(with_setting(Finding::new(message), sql.flavor, name, &value));
    }
    Ok(grants)
}

/// What would keep the pipeline from going on at another server of the URL.
fn check_failover(sql: &mut Connection, findings: &mut Findings) -> Result<()> {
    if let Some((name, _)) = semisync::wait_point(sql)?.filter(|(_, it)| it != "AFTER_SYNC") {
        let message = "the pipeline may get ahead of the replicas, and a failover is then a gap";
        findings.warning(with_setting(Finding::new(message), sql.flavor, &name, "'AFTER_SYNC'"));
    }
    if sql.address.is_list() && Position::end_of_log(sql)?.gtids.is_none() {
        let finding =
            Finding::new("the server has no GTIDs that we can use, so a failover is a gap");
        findings.warning(finding.advice("set gtid_mode to ON, and use no tags"));
    }
    for other in sql.address.each_server().filter(|it| it.server != sql.address.server) {
        let Ok(mut standby) = Connection::open(&other).map_err(|it| findings.warning(it)) else {
            continue;
        };
        for finding in preflight::wrong_settings(&mut standby, None)? {
            let message = format!("a failover to {} would fail: {}", other.server, finding.message);
            findings.warning(Finding { message, ..finding });
        }
    }
    Ok(())
}
