//! What the server must be set to, and what its log leaves out whatever it is set to.

use afterimage_engine::inspection::Finding;
use afterimage_model::{Error, Result, TableName};
use tracing::warn;

use super::catalog::Scope;
use super::position::log_status;
use crate::connection::{Connection, Flavor};
use crate::error::with_setting;
use crate::syntax::Reference;

const REQUIRED: [(&str, &str); 3] =
    [("binlog_format", "ROW"), ("binlog_row_image", "FULL"), ("binlog_row_metadata", "FULL")];

/// Reports every problem at once.
pub(super) fn check_server(sql: &mut Connection, scope: &Scope) -> Result<()> {
    let fix = |it: &Finding| Vec::from_iter(it.sql.iter().chain(&it.advice).cloned()).join(" ");
    let (fixes, problems): (Vec<_>, Vec<_>) =
        wrong_settings(sql, Some(scope))?.into_iter().map(|it| (fix(&it), it.message)).unzip();
    if problems.is_empty() {
        return Ok(());
    }
    Err(Error::new(format!("the server's log cannot be followed: {}", problems.join(", ")))
        .fix(fixes.join("\n       ")))
}

/// Asking whether the `scope` is logged takes a privilege.
pub(super) fn wrong_settings(sql: &mut Connection, scope: Option<&Scope>) -> Result<Vec<Finding>> {
    let variables = sql.rows(
        "SHOW GLOBAL VARIABLES WHERE variable_name LIKE 'binlog%' OR variable_name LIKE 'log%'
                                  OR variable_name = 'read_only'",
    )?;
    let value =
        |name| variables.iter().find(|row| row.text(0) == name).map_or("", |row| row.text(1));
    let mut problems = Vec::new();
    let partial_json = (sql.flavor == Flavor::MySql).then_some(("binlog_row_value_options", ""));
    for (name, wanted) in REQUIRED.into_iter().chain(partial_json) {
        if value(name) != wanted {
            let problem = Finding::new(format!("{name} is {}", value(name)));
            problems.push(with_setting(problem, sql.flavor, name, &format!("'{wanted}'")));
        }
    }
    let mut restart = |problem: &str, change: &str| {
        let advice = format!("{change} the server's configuration, and restart it");
        problems.push(Finding::new(problem).advice(advice));
    };
    let logs_replicated =
        value("log_slave_updates") == "ON" || value("log_replica_updates") == "ON";
    if value("log_bin") != "ON" {
        restart("log_bin is OFF", "add log_bin to");
    } else if value("read_only") == "ON" && !logs_replicated {
        restart("it is a replica that does not log what it replicates", "add log_slave_updates to");
    } else if scope.map_or(Ok(false), |scope| is_filtered_out(sql, scope))? {
        restart("this database is not logged", "mend binlog_do_db or binlog_ignore_db in");
    }
    Ok(problems)
}

fn is_filtered_out(sql: &mut Connection, scope: &Scope) -> Result<bool> {
    let status = log_status(sql)?;
    let lists_us = |column| status.text(column).split(',').any(|name| scope.is_database(name));
    Ok(if status.text(2).is_empty() { lists_us(3) } else { !lists_us(2) })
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
