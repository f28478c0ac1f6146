//! One file a command.

mod check;
mod completions;
mod cutover;
mod examples;
mod man;
mod outcome;
mod parked;
mod reload;
mod remove;
mod replicate;
mod schema;
mod sql;
mod status;
mod trail;
mod verify;

use afterimage_model::{Error, Result};
use clap::{Arg, ArgMatches, Command};

use crate::job::Job;
use crate::{console, settings};

pub use outcome::Outcome;

const EXAMPLES: &str = "\
Examples:
  afterimage check postgres://localhost/shop sqlite:copy.db
  afterimage replicate postgres://localhost/shop sqlite:copy.db --listen 9464
  afterimage replicate --help";

pub fn definition() -> Command {
    let log_format = Arg::new("log_format")
        .long("log-format")
        .value_name("FORMAT")
        .value_parser(["text", "json"])
        .help("How standard error is written: for people, or as one JSON object a line.");
    Command::new("afterimage")
        .arg(log_format.global(true).display_order(900))
        .version(env!("CARGO_PKG_VERSION"))
        .about(env!("CARGO_PKG_DESCRIPTION"))
        .subcommands([
            replicate::definition(),
            check::definition(),
            verify::definition(),
            status::definition(),
            reload::definition(),
            cutover::definition(),
            remove::definition(),
            parked::definition(),
            schema::definition(),
            trail::definition(),
            sql::definition(),
            completions::definition(),
            man::definition(),
        ])
        .after_help(EXAMPLES)
        .arg_required_else_help(true)
}

pub fn run(matches: &ArgMatches) -> Result<Outcome> {
    if let Some("check" | "verify" | "reload" | "cutover") = matches.subcommand_name() {
        console::outlive_reader();
    }
    let done = match matches.subcommand() {
        Some(("replicate", matches)) => replicate::run(matches),
        Some(("check", matches)) => check::run(matches),
        Some(("verify", matches)) => return verify::run(matches),
        Some(("status", matches)) => status::run(matches),
        Some(("reload", matches)) => reload::run(matches),
        Some(("cutover", matches)) => return cutover::run(matches),
        Some(("remove", matches)) => remove::run(Job::read(matches)?.settings),
        Some(("parked", matches)) => parked::run(matches),
        Some(("schema", matches)) => schema::run(matches, Job::read_without_target(matches)?),
        Some(("trail", matches)) => trail::run(matches),
        Some(("sql", matches)) => sql::run(matches, &settings::gather(matches)?),
        Some(("completions", matches)) => completions::run(matches, definition()),
        Some(("man", _)) => man::run(definition()),
        _ => Err(Error::usage("no command was given").fix("see afterimage --help")),
    };
    done.map(|()| Outcome::Done)
}
