//! One file a command.

mod check;
mod parked;
mod remove;
mod replicate;
mod schema;
mod sql;
mod status;
mod trail;
mod verify;

use afterimage_model::{Error, Result};
use clap::{ArgMatches, Command};

use crate::job::Job;
use crate::settings;

pub enum Outcome {
    Done,
    /// `verify` found differences.
    Different,
}

pub fn definition() -> Command {
    Command::new("afterimage")
        .version(env!("CARGO_PKG_VERSION"))
        .about(env!("CARGO_PKG_DESCRIPTION"))
        .subcommands([
            replicate::definition(),
            check::definition(),
            verify::definition(),
            status::definition(),
            remove::definition(),
            parked::definition(),
            schema::definition(),
            trail::definition(),
            sql::definition(),
        ])
        .arg_required_else_help(true)
}

pub fn run(matches: &ArgMatches) -> Result<Outcome> {
    let done = match matches.subcommand() {
        Some(("replicate", matches)) => replicate::run(Job::read(matches)?),
        Some(("check", matches)) => check::run(matches),
        Some(("verify", matches)) => return verify::run(matches),
        Some(("status", matches)) => status::run(matches),
        Some(("remove", matches)) => remove::run(Job::read(matches)?.settings),
        Some(("parked", matches)) => parked::run(matches),
        Some(("schema", matches)) => schema::run(matches, Job::read_without_target(matches)?),
        Some(("trail", matches)) => trail::run(matches),
        Some(("sql", matches)) => sql::run(matches, &settings::gather(matches)?),
        _ => Err(Error::usage("no command was given").fix("see afterimage --help")),
    };
    done.map(|()| Outcome::Done)
}
