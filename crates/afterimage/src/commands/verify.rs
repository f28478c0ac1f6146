//! `afterimage verify SOURCE TARGET`

use afterimage_model::{Error, Result};
use clap::{ArgMatches, Command};

pub fn definition() -> Command {
    Command::new("verify").hide(true)
}

pub fn run(_: &ArgMatches) -> Result<super::Outcome> {
    Err(Error::usage("this version has no verify command"))
}
