//! `afterimage status SOURCE TARGET`

use afterimage_model::{Error, Result};
use clap::{ArgMatches, Command};

pub fn definition() -> Command {
    Command::new("status").hide(true)
}

pub fn run(_: &ArgMatches) -> Result<()> {
    Err(Error::usage("this version has no status command"))
}
