//! What the server must be set to, and what its log leaves out whatever it is set to.

use afterimage_engine::inspection::Finding;
use afterimage_model::{Error, Result, TableName};
use tracing::warn;

use super::catalog::Scope;
use super::position::log_status;
use crate::connection::{Connection, Flavor, TextRow};
use crate::error::with_setting;
use crate::role::{self, Replication};
use crate::syntax::Reference;

const REQUIRED: [(&str, &str); 3] =
    [("binlog_format", "ROW"), ("binlog_row_image", "FULL"), ("binlog_row_metadata", "FULL")];

/// Reports every problem at once.
pub(super) fn check_server(sql: &mut Connection, scope: &Scope) -> Result<()> {
    refuse(wrong_settings(sql, Some(scope))?)
}

/// For a server that has passed [`check_server`], and may have become a replica since.
pub(super) fn check_replica(sql: &mut Connection, scope: &Scope) -> Result<()> {
    let variables = Variables::read(sql)?;
    refuse(Vec::from_iter(unlogged_replication(sql, &variables, Some(scope))?))
}

fn refuse(problems: Vec<Finding>) -> Result<()> {
    let fix = |it: &Finding| Vec::from_iter(it.sql.iter().chain(&it.advice).cloned()).join(" ");
    let (fixes, problems): (Vec<_>, Vec<_>) =
        problems.into_iter().map(|it| (fix(&it), it.message)).unzip();
    if problems.is_empty() {
        return Ok(());
    }
    Err(Error::new(format!("the server's log cannot be followed: {}", problems.join(", ")))
        .fix(fixes.join("\n       ")))
}

/// Asking whether the `scope` is logged takes a privilege.
pub(super) fn wrong_settings(sql: &mut Connection, scope: Option<&Scope>) -> Result<Vec<Finding>> {
    let variables = Variables::read(sql)?;
    let mut problems = Vec::new();
    let partial_json = (sql.flavor == Flavor::MySql).then_some(("binlog_row_value_options", ""));
    for (name, wanted) in REQUIRED.into_iter().chain(partial_json) {
        if variables.get(name) != wanted {
            let problem = Finding::new(format!("{name} is {}", variables.get(name)));
            problems.push(with_setting(problem, sql.flavor, name, &format!("'{wanted}'")));
        }
    }
    if variables.get("log_bin") != "ON" {
        problems.push(needs_restart("log_bin is OFF", "add log_bin to"));
    } else if let Some(problem) = unlogged_replication(sql, &variables, scope)? {
        problems.push(problem);
    } else if let Some(scope) = scope {
        let status = log_status(sql)?;
        if !passes_filters(scope, status.text(2), status.text(3)) {
            let change = "mend binlog_do_db or binlog_ignore_db in";
            problems.push(needs_restart("this database is not logged", change));
        }
    }
    Ok(problems)
}

fn unlogged_replication(
    sql: &mut Connection,
    variables: &Variables,
    scope: Option<&Scope>,
) -> Result<Option<Finding>> {
    let [only, ignored] = ["replicate_do_db", "replicate_ignore_db"].map(|it| variables.get(it));
    if variables.logs_replicated() || scope.is_some_and(|it| !passes_filters(it, only, ignored)) {
        return Ok(None);
    }
    // Each node of a Galera cluster is a replica of the others.
    let is_replica = variables.get("wsrep_on") == "ON"
        || matches!(role::replication(sql)?, Replication::Stopped | Replication::Running);
    let problem = "it is a replica that does not log what it replicates";
    let change = "connect to its primary; or add log_slave_updates to";
    Ok(is_replica.then(|| needs_restart(problem, change)))
}

fn needs_restart(problem: &str, change: &str) -> Finding {
    Finding::new(problem).advice(format!("{change} the server's configuration, and restart it"))
}

fn passes_filters(scope: &Scope, only: &str, ignored: &str) -> bool {
    let lists_us = |list: &str| list.split(',').any(|name| scope.is_database(name));
    if only.is_empty() { !lists_us(ignored) } else { lists_us(only) }
}

/// What may keep changes from the log of a server that has no wrong setting.
pub(super) fn warnings(sql: &mut Connection) -> Result<Vec<Finding>> {
    let (status, mut warnings) = (log_status(sql)?, Vec::new());
    let filters = [("binlog_do_db", status.text(2)), ("binlog_ignore_db", status.text(3))];
    if let Some((name, list)) = filters.into_iter().find(|(_, list)| !list.is_empty()) {
        let message = format!(
            "{name} is {list}, so a TRUNCATE, ALTER or DROP is missed if its session is using a \
             database that is not logged"
        );
        let advice = format!(
            "remove {name} from the server's configuration, or always USE this database first"
        );
        warnings.push(Finding::new(message).advice(advice));
    }
    warnings.extend(match role::replication(sql)? {
        Replication::Stopped => Some(
            Finding::new("it is a replica whose replication is stopped, so it gets no changes")
                .advice("start its replication; or, if it has been promoted, RESET REPLICA ALL"),
        ),
        Replication::Past if !Variables::read(sql)?.logs_replicated() => Some(
            Finding::new(
                "it has been a replica, and would not log what it replicates if it still is",
            )
            .advice("grant this account SLAVE MONITOR, with which it can tell"),
        ),
        _ => None,
    });
    Ok(warnings)
}

struct Variables(Vec<TextRow>);

impl Variables {
    fn read(sql: &mut Connection) -> Result<Self> {
        let query =
            "SHOW GLOBAL VARIABLES WHERE variable_name REGEXP '^(binlog|log|replicate|wsrep)_'";
        sql.rows(query).map(Self)
    }

    fn logs_replicated(&self) -> bool {
        ["log_slave_updates", "log_replica_updates"].iter().any(|name| self.get(name) == "ON")
    }

    /// Empty if the server has no such variable.
    fn get(&self, name: &str) -> &str {
        self.0.iter().find(|row| row.text(0) == name).map_or("", |row| row.text(1))
    }
}

/// Warns of a foreign key whose changes to the table will not reach the target.
pub(super) fn warn_of_cascade(table: &TableName, Reference { name, parent, .. }: &Reference) {
    let name = name.as_ref().map(|name| format!(" {name}")).unwrap_or_default();
    warn!(
        "{table} will miss the deletes and updates that its foreign key{name} cascades from \
         {parent}, as the server does not log them; they are followed only from a table that is \
         carried, and to a database or with rows.store; or use --reload {table} afterwards"
    );
}
