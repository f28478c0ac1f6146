//! The `afterimage` command.

mod arguments;
mod commands;
mod connectors;
mod console;
mod definitions;
mod endpoint;
mod inspectors;
mod job;
mod readers;
mod settings;

use std::process::ExitCode;

use afterimage_model::ErrorKind;

use crate::commands::Outcome;

const FAILED: u8 = 1;
const WRONG_USAGE: u8 = 2;
const DIFFERENT: u8 = 3;

fn main() -> ExitCode {
    console::start_logging();
    let matches = match commands::definition().try_get_matches_from(arguments::from_environment()) {
        Ok(matches) => matches,
        Err(error) if error.use_stderr() => {
            console::say(arguments::without_passwords(&error.to_string()).trim_end());
            return WRONG_USAGE.into();
        }
        Err(help) => help.exit(),
    };
    let error = match commands::run(&matches) {
        Ok(Outcome::Done) => return ExitCode::SUCCESS,
        Ok(Outcome::Different) => return DIFFERENT.into(),
        Err(error) => error,
    };
    console::say(&format!("error: {error}"));
    if error.kind() == ErrorKind::Usage { WRONG_USAGE } else { FAILED }.into()
}
