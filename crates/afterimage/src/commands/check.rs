//! `afterimage check SOURCE TARGET`

use afterimage_model::{Error, Result};
use clap::{ArgMatches, Command};

pub fn definition() -> Command {
    Command::new("check").hide(true)
}

pub fn run(_: &ArgMatches) -> Result<()> {
    Err(Error::usage("this version has no check command"))
}
