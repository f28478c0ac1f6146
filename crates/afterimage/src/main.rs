//! The `afterimage` command.

mod arguments;
mod commands;
mod connectors;
mod console;
mod copy_members;
mod file_mode;
mod formats;
mod hangup;
mod implied;
mod inspectors;
mod job;
mod listen;
mod script_folder;
mod settings;
mod source_catalog;
mod target_name;
mod target_tables;

use std::process::ExitCode;

use afterimage_model::{Error, ErrorKind};

use crate::commands::Outcome;

/// Rows are made on one thread and freed on another, which the system's allocator is slow at.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const FAILED: u8 = 1;
const WRONG_USAGE: u8 = 2;
const DIFFERENT: u8 = 3;

fn main() -> ExitCode {
    let arguments = arguments::from_environment();
    let logs_json = arguments::ask_for_json_logs(&arguments);
    console::start_logging(logs_json);
    if let Err(error) = arguments::check_pairs(&arguments) {
        console::print_error(&error);
        return WRONG_USAGE.into();
    }
    let matches = match commands::definition().try_get_matches_from(arguments) {
        Ok(matches) => matches,
        Err(error) if error.use_stderr() => {
            let complaint = arguments::without_passwords(error.to_string().trim_end());
            match complaint.strip_prefix("error: ") {
                Some(message) => console::print_error(&Error::usage(message)),
                None => console::say(&complaint),
            }
            return WRONG_USAGE.into();
        }
        Err(help) => help.exit(),
    };
    let error = match commands::run(&matches) {
        Ok(Outcome::Done) => return ExitCode::SUCCESS,
        Ok(Outcome::Different) => return DIFFERENT.into(),
        Err(error) if error.kind() == ErrorKind::OutputClosed => return ExitCode::SUCCESS,
        Err(error) => error,
    };
    console::print_error(&error);
    if error.kind() == ErrorKind::Usage { WRONG_USAGE } else { FAILED }.into()
}
