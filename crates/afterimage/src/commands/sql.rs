//! `afterimage sql sqlite:PATH [SQL]`

use std::io;

use afterimage_engine::connector::{Connector, path_in};
use afterimage_model::{Error, Result};
use afterimage_settings::Settings;
use afterimage_sqlite::{RowSink, run_statement};
use afterimage_trail::{Audit, AuditedConnection, Outcome, Selection, Status};
use clap::{Arg, ArgAction, ArgMatches, Command};
use tracing::info;

use crate::console::rows::{JsonLines, TextTable};
use crate::settings::{self, JSON};
use crate::{connectors, console};

const EXAMPLES: &str = "\
Examples:
  afterimage sql sqlite:parts.db 'SELECT * FROM PART'
  afterimage sql sqlite:bank.db --trail audit --user ada 'UPDATE account SET cents = 0'";

pub fn definition() -> Command {
    let option = |name, value, help| Arg::new(name).long(name).value_name(value).help(help);
    let audit = [
        option("user", "USER", "Who makes the changes [default: $USER]"),
        option("session", "SESSION", "The program that makes them [default: afterimage]"),
        option("tables", "A,B*", "Audit only these tables, from now on.").action(ArgAction::Append),
        option("fields", "TABLE=COL[,COL]", "Audit only these fields and the key, from now on.")
            .action(ArgAction::Append),
        option("set", "KEY=VALUE", "A setting, such as trail.file_bytes.")
            .action(ArgAction::Append),
    ];
    Command::new("sql")
        .about("Run SQL on a SQLite file and print the rows")
        .arg(Arg::new("database").value_name("sqlite:PATH").required(true).help("The file."))
        .arg(
            Arg::new("sql")
                .value_name("SQL")
                .help("One or more statements; by default, standard input."),
        )
        .args(settings::flag(&JSON))
        .arg(option("trail", "DIR", "Record the changes in this audit trail."))
        .args(audit.map(|arg| arg.requires("trail")))
        .after_help(EXAMPLES)
}

pub fn run(matches: &ArgMatches, settings: &Settings) -> Result<()> {
    let database = matches.get_one::<String>("database").map_or("", String::as_str);
    let connector = connectors::find(database)?;
    connector.capabilities(database)?;
    if connector.descriptor().name != afterimage_sqlite::Sqlite.descriptor().name {
        return Err(Error::usage("sql runs on SQLite only").fix("name the file as sqlite:PATH"));
    }
    let path = path_in(database);
    let audit = audit(matches, settings)?;
    let sql = match matches.get_one::<String>("sql") {
        Some(sql) => sql.clone(),
        None => io::read_to_string(io::stdin())
            .map_err(|error| Error::new(format!("cannot read standard input: {error}")))?,
    };
    if may_write_after_printing(&sql) {
        console::outlive_reader();
    }
    let query = |out: &mut dyn RowSink| match matches.get_one::<String>("trail") {
        Some(trail) => {
            audited(&AuditedConnection::open(path, super::trail::folder(trail)?, audit)?, &sql, out)
        }
        None => afterimage_sqlite::query(path, &sql, out),
    };
    if settings.switch(&JSON) {
        return query(&mut JsonLines::default());
    }
    let mut table = TextTable::default();
    query(&mut table).and(table.flush())
}

/// Such SQL must run to its end even if the output is closed. A wrong yes costs only the time to
/// finish a query that nobody reads.
fn may_write_after_printing(sql: &str) -> bool {
    sql.trim_end().trim_end_matches(';').contains(';') || sql.to_lowercase().contains("returning")
}

fn audit(matches: &ArgMatches, settings: &Settings) -> Result<Audit> {
    let mut audit =
        Audit { file_bytes: afterimage_trail::file_bytes(settings), ..Audit::default() };
    let given = |name| matches.get_one::<String>(name).cloned();
    audit.user = given("user").unwrap_or(audit.user);
    audit.session = given("session").unwrap_or(audit.session);

    let tables = settings.list(&afterimage_engine::TABLES).into_iter().map(String::from).collect();
    let mut selection = Selection { tables, ..Selection::default() };
    for pair in matches.get_many::<String>("fields").into_iter().flatten() {
        let (table, fields) = pair.split_once('=').ok_or_else(|| {
            Error::usage("--fields needs TABLE=COL[,COL]").fix("for example --fields account=cents")
        })?;
        let fields = fields.split(',').map(|field| field.trim().to_owned());
        selection.fields.entry(table.trim().to_owned()).or_default().extend(fields);
    }
    let is_given = !selection.tables.is_empty() || !selection.fields.is_empty();
    Ok(Audit { selection: is_given.then_some(selection), ..audit })
}

fn audited(connection: &AuditedConnection, sql: &str, out: &mut dyn RowSink) -> Result<()> {
    let ended = &mut |Outcome { transaction_id, status }| match status {
        Status::Committed => info!("committed transaction {transaction_id}"),
        Status::Aborted | Status::Prepared => info!("aborted transaction {transaction_id}"),
    };
    let outcome = connection.run(sql, &mut |statement| run_statement(statement, out), ended);
    if !connection.in_transaction() {
        return outcome;
    }
    outcome.and(connection.roll_back(ended))?;
    Err(Error::new("the SQL left a transaction open, so it was rolled back")
        .fix("end it with COMMIT"))
}
