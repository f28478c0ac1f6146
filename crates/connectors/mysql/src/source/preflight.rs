//! What the server must be set to, and what its log leaves out whatever it is set to.

use afterimage_model::{Error, Result, TableName};
use tracing::warn;

use super::catalog::{self, Scope};
use super::position::log_status;
use super::state::TableStates;
use crate::connection::{Connection, Flavor};

const REQUIRED: [(&str, &str); 3] =
    [("binlog_format", "ROW"), ("binlog_row_image", "FULL"), ("binlog_row_metadata", "FULL")];

/// Reports every problem at once.
pub(super) fn check_server(sql: &mut Connection, scope: &Scope) -> Result<()> {
    let variables = sql.rows(
        "SHOW GLOBAL VARIABLES WHERE variable_name LIKE 'binlog%' OR variable_name LIKE 'log%'
                                  OR variable_name = 'read_only'",
    )?;
    let value =
        |name| variables.iter().find(|row| row.text(0) == name).map_or("", |row| row.text(1));
    let (set, lasting) = match sql.flavor {
        Flavor::MySql => ("SET PERSIST", ""),
        Flavor::MariaDb => ("SET GLOBAL", " and the same in the server's configuration"),
    };
    let mut problems = Vec::new();
    let partial_json = (sql.flavor == Flavor::MySql).then_some(("binlog_row_value_options", ""));
    for (name, wanted) in REQUIRED.into_iter().chain(partial_json) {
        if value(name) != wanted {
            let fix = format!("{set} {name} = '{wanted}';{lasting}");
            problems.push((format!("{name} is {}", value(name)), fix));
        }
    }
    let restart = |change: &str| format!("{change} the server's configuration, and restart it");
    let logs_replicated =
        value("log_slave_updates") == "ON" || value("log_replica_updates") == "ON";
    if value("log_bin") != "ON" {
        problems.push(("log_bin is OFF".to_owned(), restart("add log_bin to")));
    } else if value("read_only") == "ON" && !logs_replicated {
        let problem = "it is a replica that does not log what it replicates";
        problems.push((problem.to_owned(), restart("add log_slave_updates to")));
    } else if is_filtered_out(sql, scope)? {
        let problem = "this database is not logged";
        problems.push((problem.to_owned(), restart("mend binlog_do_db or binlog_ignore_db in")));
    }
    if problems.is_empty() {
        return Ok(());
    }
    let (problems, fixes): (Vec<_>, Vec<_>) = problems.into_iter().unzip();
    Err(Error::new(format!("the server's log cannot be followed: {}", problems.join(", ")))
        .fix(fixes.join("\n       ")))
}

fn is_filtered_out(sql: &mut Connection, scope: &Scope) -> Result<bool> {
    let status = log_status(sql)?;
    let lists_us = |column| status.text(column).split(',').any(|name| scope.is_database(name));
    Ok(if status.text(2).is_empty() { lists_us(3) } else { !lists_us(2) })
}

pub(super) fn warn_of_cascades(
    sql: &mut Connection,
    states: &TableStates,
    existing: &[TableName],
) -> Result<()> {
    for name in existing.iter().filter(|name| states.contains_key(name)) {
        for constraint in catalog::cascades(sql, name)? {
            warn_of_cascade(name, &format!("its foreign key {constraint}"));
        }
    }
    Ok(())
}

pub(super) fn warn_of_cascade(table: &TableName, constraint: &str) {
    warn!(
        "{table} will miss the deletes and updates that {constraint} cascades, as the server does \
         not log them; have the application make them, or use --reload {table} afterwards"
    );
}
