//! SIGHUP, which has a pipeline read its `--config` again.
//!
//! The signal also tells a process that its terminal has gone. That still ends the pipeline, unless
//! it was started with the signal ignored, as `nohup` does. With no `--config` there is nothing to
//! read, and the signal is left alone.

use std::fs::{self, File};
use std::io::{self, IsTerminal};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use afterimage_engine::{Configuration, Control, TABLES};
use afterimage_model::{Error, Result};
use clap::ArgMatches;
use signal_hook::consts::SIGHUP;
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;

use crate::job::Job;
use crate::settings::SOURCE;

/// A shell that exits sends the signal first, and gives up the terminal a moment later.
const TERMINAL_DELAY: Duration = Duration::from_millis(200);

/// Catches the signal from when it is made, and keeps it for [`Hangups::serve`].
pub struct Hangups {
    signals: Signals,
    matches: ArgMatches,
    was_ignored: bool,
    had_terminal: bool,
}

impl Hangups {
    pub fn catch(matches: &ArgMatches) -> Result<Option<Self>> {
        if !matches.contains_id("config") {
            return Ok(None);
        }
        let (was_ignored, had_terminal) = (is_ignored(), has_terminal());
        let signals = Signals::new([SIGHUP])
            .map_err(|error| Error::new(format!("cannot handle signals: {error}")))?;
        Ok(Some(Self { signals, matches: matches.clone(), was_ignored, had_terminal }))
    }

    /// Answers each signal, on a thread that lasts as long as the process.
    pub fn serve(mut self, first: Arc<Job>, control: Arc<Control>) {
        thread::spawn(move || {
            for signal in self.signals.forever() {
                if self.had_terminal {
                    thread::sleep(TERMINAL_DELAY);
                    self.had_terminal = has_terminal();
                    if !self.had_terminal {
                        if !self.was_ignored {
                            let _ = emulate_default_handler(signal);
                        }
                        continue;
                    }
                }
                tracing::info!("reading the configuration again");
                match read_again(&self.matches, &first) {
                    Ok(next) => control.propose(next, &first.options.tables),
                    Err(error) => Control::refuse(&error),
                }
            }
        });
    }
}

/// Fails unless the configuration is sound, and has changed in nothing but its tables.
fn read_again(matches: &ArgMatches, first: &Job) -> Result<Configuration> {
    let mut job = Job::read_without_schemas(matches)?;
    let mut changed = first.settings.differences(&job.settings);
    let has_other_tables = changed.contains(&TABLES.key);
    changed.retain(|key| *key != TABLES.key);
    if changed.is_empty() && job.rules_fingerprint() != first.rules_fingerprint() {
        changed.push("the rules or the script");
    }
    if !changed.is_empty() {
        return Err(Error::usage(format!("{} cannot change while it runs", changed.join(", ")))
            .fix("restart it, or change only tables"));
    }
    if has_other_tables && job.endpoints()?.iter().any(|end| end.capabilities.is_stream) {
        return Err(Error::usage("tables cannot change while a stream is read or written")
            .fix("restart it"));
    }
    // The schema files stay as they were read at the start.
    job.formats = first.formats.clone();
    if (has_other_tables || job.has_rules()) && job.endpoint(&SOURCE)?.capabilities.is_database {
        job.target_tables()?;
    }
    Ok(Configuration { options: job.options.clone(), endpoints: Arc::new(job) })
}

fn has_terminal() -> bool {
    File::open("/dev/tty").is_ok()
}

/// Only Linux says so without `unsafe`. Elsewhere the sign of `nohup` is a redirected log.
fn is_ignored() -> bool {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    match mask.and_then(|mask| u128::from_str_radix(mask.trim(), 16).ok()) {
        Some(mask) => mask & (1 << (SIGHUP - 1)) != 0,
        None => !io::stderr().is_terminal(),
    }
}
