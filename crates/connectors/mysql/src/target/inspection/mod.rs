//! What `check` and `status` ask of a MySQL target.

pub(crate) mod grants;

use afterimage_engine::inspection::{DryRun, Finding, Findings, ProposedRun};
use afterimage_model::{Error, Result, TableName};
use afterimage_settings::Settings;
use afterimage_sql::inspection::{self, Inspected, Need};

use self::grants::Grants;
use super::session::Session;
use crate::address::Address;
use crate::connection::{Connection, Flavor, lock_name};
use crate::fault::with_setting;
use crate::lease::SEATS;
use crate::quote::{identifier, literal};

pub fn is_leased(url: &str, pipeline_name: &str, settings: &Settings) -> Result<bool> {
    let whole = format!("target {pipeline_name}");
    let seats = (0..SEATS).map(|seat| format!("{whole} seat {seat}"));
    let is_free = |name: String| format!("IS_FREE_LOCK({})", lock_name(&name));
    let are_free = Vec::from_iter(seats.chain([whole.clone()]).map(is_free)).join(" AND ");
    let mut connection = Connection::open(&Address::new(url, settings)?)?;
    Ok(connection.row(&format!("SELECT {are_free}"))?.text(0) == "0")
}

const WRITING: [&str; 4] = ["SELECT", "INSERT", "UPDATE", "DELETE"];
const DEFINING: [&str; 3] = ["CREATE", "ALTER", "DROP"];

/// What to do about a login that failed.
pub fn explain_refusal(url: &str, settings: &Settings, error: Error) -> Finding {
    let Ok(address) = Address::new(url, settings) else { return error.into() };
    if error.message().ends_with("(1049)") {
        let creation = format!("CREATE DATABASE {};", identifier(&address.database));
        return Finding::from(error).sql(creation).advice("or correct the URL's database");
    }
    let grants = grants::outside(&address, &error)
        .and_then(|mut sql| Grants::read(&mut sql, &address.database).ok());
    let all = [&WRITING[..], &DEFINING].concat();
    grants.and_then(|grants| grants.lacking(&all, None)).unwrap_or_else(|| error.into())
}

pub fn dry_run(
    url: &str,
    proposal: &ProposedRun,
    findings: &mut Findings,
) -> Result<Box<dyn DryRun>> {
    let mut session = Session::open(Address::new(url, proposal.settings)?, &proposal.options.name)?;
    let grants = Grants::read(&mut session.connection, &session.address.database)?;
    let server = session.connection.row(
        "SELECT CONCAT(@@read_only) NOT IN ('0', 'OFF'),
                @@log_bin AND @@binlog_format = 'STATEMENT',
                @@innodb_flush_log_at_trx_commit <> 1",
    )?;
    let [is_read_only, logs_statements, is_lax] = [0, 1, 2].map(|at| server.text(at) == "1");
    if is_read_only && !grants.has_on_server(&["READ_ONLY ADMIN", "CONNECTION_ADMIN", "SUPER"]) {
        findings.problem(Finding::new("it is read-only").advice("connect to its primary"));
    }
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
        findings
            .warning(finding.advice("they are needed to follow schema changes, and for `remove`"));
    }
    inspection::dry_run(session, proposal, findings)
}

impl Inspected for Session {
    fn check_rights(
        &mut self,
        need: Need,
        table: &TableName,
        findings: &mut Findings,
    ) -> Result<bool> {
        let needed = match need {
            Need::Create => [&WRITING[..], &["CREATE"]].concat(),
            Need::Write => WRITING.to_vec(),
            Need::AddColumns => vec!["ALTER"],
        };
        let grants = Grants::read(&mut self.connection, &self.address.database)?;
        Ok(grants.lacking(&needed, Some(&table.table)).map(|it| findings.problem(it)).is_none())
    }

    fn required_columns(&mut self, table: &TableName) -> Result<Vec<(String, bool)>> {
        let rows = self.connection.rows(&format!(
            "SELECT column_name, column_default IS NOT NULL OR extra <> '' OR data_type = 'enum'
             FROM information_schema.columns
             WHERE table_schema = DATABASE() AND table_name = {} AND is_nullable = 'NO'",
            literal(&table.table)
        ))?;
        Ok(rows.iter().map(|row| (row.text(0).to_owned(), row.text(1) == "1")).collect())
    }

    fn creation_by_hand(&self, sql: &str) -> Option<String> {
        let collation = match self.connection.flavor {
            Flavor::MySql => "utf8mb4_0900_bin",
            Flavor::MariaDb => "utf8mb4_nopad_bin",
        };
        Some(format!("{sql} ENGINE InnoDB CHARSET utf8mb4 COLLATE {collation};"))
    }
}
