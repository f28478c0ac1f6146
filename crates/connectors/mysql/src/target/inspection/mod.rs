//! What `check` and `status` ask of a MySQL target.

pub(crate) mod grants;

use afterimage_engine::connector::Endpoint;
use afterimage_engine::inspection::{DryRun, Finding, Findings, ProposedRun};
use afterimage_model::{Error, Result, TableName};
use afterimage_sql::inspection::{self, InspectableDatabase, Need, RequiredColumn};

use self::grants::Grants;
use super::session::{Session, lease_name};
use crate::address::Address;
use crate::connection::{Connection, TextRow};
use crate::error::with_setting;
use crate::lease::shared_locks;
use crate::quote::literal;
use crate::role;

pub fn is_leased(at: &Endpoint) -> Result<bool> {
    let name = lease_name(&at.options.name);
    let locks = [shared_locks(&name), vec![name]].concat();
    Ok(!Connection::open(&Address::new(at.address, at.settings)?)?.are_all_free(&locks)?)
}

const WRITING: [&str; 4] = ["SELECT", "INSERT", "UPDATE", "DELETE"];
const DEFINING: [&str; 3] = ["CREATE", "ALTER", "DROP"];

/// Names the missing grants, if a login failed because the account may not use the database.
pub fn explain_login_error(at: &Endpoint, error: Error) -> Finding {
    let Ok(address) = Address::new(at.address, at.settings) else { return error.into() };
    let grants = grants::connect_outside_database(&address, &error)
        .and_then(|mut sql| Grants::read(&mut sql, &address.database).ok());
    let all = [&WRITING[..], &DEFINING].concat();
    grants.and_then(|grants| grants.lacking(&all, None)).unwrap_or_else(|| error.into())
}

pub fn dry_run(
    at: &Endpoint,
    run: &ProposedRun,
    findings: &mut Findings,
) -> Result<Box<dyn DryRun>> {
    let mut session = Session::open(Address::new(at.address, at.settings)?, &at.options.name)?;
    let grants = Grants::read(&mut session.connection, &session.address.database)?;
    let server = session.connection.row(
        "SELECT @@log_bin AND @@binlog_format = 'STATEMENT', @@innodb_flush_log_at_trx_commit <> 1",
    )?;
    let [logs_statements, is_lax] = [0, 1].map(|at| server.text(at) == "1");
    let binds_everyone = session.connection.rows("SHOW GLOBAL VARIABLES LIKE 'super_read_only'")?;
    let is_exempt = grants.has_on_server(&["READ_ONLY ADMIN", "CONNECTION_ADMIN", "SUPER"])
        && !binds_everyone.iter().any(|row| row.text(1) == "ON")
        && !session.address.is_list();
    if role::is_read_only(&mut session.connection)? && !is_exempt {
        findings.problem(Finding::new("it is read-only").advice("connect to its primary"));
    }
    findings.keep(session.check_not_replica());
    check_other_servers(&session.address, findings);
    let flavor = session.connection.flavor;
    if logs_statements {
        let finding =
            Finding::new("binlog_format is STATEMENT, which READ COMMITTED does not allow");
        findings.problem(with_setting(finding, flavor, "binlog_format", "'ROW'"));
    }
    if is_lax {
        let finding = Finding::new("a crash of the server could lose commits");
        findings.warning(with_setting(finding, flavor, "innodb_flush_log_at_trx_commit", "1"));
    }
    if let Some(finding) = grants.lacking(&["ALTER", "DROP"], None) {
        findings.warning(
            finding.advice(
                "they are needed to follow schema changes, to end a reload, and for `remove`",
            ),
        );
    }
    inspection::dry_run(session, run, findings)
}

/// MySQL shows whether it is a replica only with a privilege, so `read_only` must tell.
fn check_other_servers(address: &Address, findings: &mut Findings) {
    for other in address.each_server().filter(|it| it.server != address.server) {
        match Connection::open(&other).and_then(|mut sql| role::is_read_only(&mut sql)) {
            Ok(true) => {}
            Ok(false) => findings.warning(
                Finding::new(format!(
                    "{} takes writes too, so it could pass for the primary",
                    other.server
                ))
                .advice("set read_only on every server but the primary"),
            ),
            Err(error) => findings.warning(error),
        }
    }
}

impl InspectableDatabase for Session {
    fn missing_privileges(
        &mut self,
        need: Need,
        table: &TableName,
        _: &mut Findings,
    ) -> Result<Vec<Finding>> {
        let needed = match need {
            Need::Create => [&WRITING[..], &["CREATE"]].concat(),
            Need::Write => WRITING.to_vec(),
            Need::AddColumns => vec!["ALTER"],
        };
        let grants = Grants::read(&mut self.connection, &self.address.database)?;
        Ok(Vec::from_iter(grants.lacking(&needed, Some(&table.table))))
    }

    fn required_columns(&mut self, table: &TableName) -> Result<Vec<RequiredColumn>> {
        let rows = self.connection.rows(&format!(
            "SELECT column_name, column_default IS NOT NULL OR extra <> '' OR data_type = 'enum'
             FROM information_schema.columns
             WHERE table_schema = DATABASE() AND table_name = {} AND is_nullable = 'NO'",
            literal(&table.table)
        ))?;
        let column = |row: &TextRow| RequiredColumn {
            name: row.text(0).to_owned(),
            has_default: row.text(1) == "1",
        };
        Ok(rows.iter().map(column).collect())
    }

    fn create_table_by_hand(&self, sql: &str) -> Option<String> {
        Some(format!("{sql} {};", self.table_options()))
    }
}
