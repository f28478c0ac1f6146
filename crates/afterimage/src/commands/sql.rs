//! `afterimage sql sqlite:PATH [SQL]`

use std::io;

use afterimage_model::{Error, Result};
use afterimage_settings::Settings;
use clap::{Arg, ArgMatches, Command};

use crate::console::rows::{JsonLines, TextTable};
use crate::endpoint::Endpoint;
use crate::settings::{self, JSON};

pub fn definition() -> Command {
    Command::new("sql")
        .about("Run SQL on a SQLite file and print the rows")
        .arg(Arg::new("database").value_name("sqlite:PATH").required(true).help("The file."))
        .arg(
            Arg::new("sql")
                .value_name("SQL")
                .help("One or more statements; by default, standard input."),
        )
        .args(settings::flag(&JSON))
        .after_help("Example:\n  afterimage sql sqlite:parts.db 'SELECT * FROM PART'")
}

pub fn run(matches: &ArgMatches, settings: &Settings) -> Result<()> {
    let database = matches.get_one::<String>("database").map_or("", String::as_str);
    let Endpoint::Sqlite(path) = Endpoint::parse(database)? else {
        return Err(Error::usage("sql runs on SQLite only").fix("name the file as sqlite:PATH"));
    };
    let sql = match matches.get_one::<String>("sql") {
        Some(sql) => sql.clone(),
        None => io::read_to_string(io::stdin())
            .map_err(|error| Error::new(format!("cannot read standard input: {error}")))?,
    };
    if settings.switch(&JSON) {
        return afterimage_sqlite::query(path, &sql, &mut JsonLines::default());
    }
    let mut table = TextTable::default();
    afterimage_sqlite::query(path, &sql, &mut table).and(table.flush())
}
