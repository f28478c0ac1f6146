//! `afterimage replicate SOURCE TARGET`

use std::sync::Arc;

use afterimage_engine::{Control, Pipeline, Report, Stop, before_start};
use afterimage_model::{Error, Result};
use clap::{ArgMatches, Command};
use signal_hook::consts::{SIGINT, SIGTERM};

use crate::console::{progress, summary};
use crate::hangup::Hangups;
use crate::job::Job;
use crate::listen;
use crate::settings::{self, JSON, SOURCE, TARGET};

const EXAMPLES: &str = "\
Examples:
  afterimage replicate examples/parts.xml sqlite:parts.db
  afterimage replicate postgres://localhost/shop sqlite:copy.db --listen 9464
  afterimage replicate postgres://localhost/shop kafka://localhost:9092/shop --format unisys
  afterimage replicate kafka://localhost:9092/shop postgres://localhost/copy --schema shop.xsd";

pub fn definition() -> Command {
    Command::new("replicate")
        .about("Load the source's tables into the target, then follow every change")
        .args([&*SOURCE, &*TARGET].map(settings::positional))
        .args(settings::flags(|_| true))
        .after_help(EXAMPLES)
}

pub fn run(matches: &ArgMatches) -> Result<()> {
    let hangups = Hangups::catch(matches)?;
    let mut job = Job::read(matches)?;
    let stop = stop_on_signals()?;
    before_start(&job.options.clone(), &stop, || {
        job.check_endpoints()?;
        job.bind_rules()
    })?;
    let job = Arc::new(job);
    let Job { settings, options, .. } = &*job;
    let [_, target] = job.endpoints()?;
    let report = Arc::new(Report::default());
    listen::serve_pipeline(&job, &report)?;
    let control = Arc::new(Control::default());
    if let Some(hangups) = hangups {
        hangups.serve(job.clone(), control.clone());
    }
    let pipeline = Pipeline { endpoints: &*job, options, report: &report, stop: &stop };
    let outcome = progress::show_loads(&report, || pipeline.replicate_under(&control));
    summary::show(&report, settings.switch(&JSON), target.capabilities.is_standard_stream, outcome)
}

/// The first signal stops at a transaction boundary, and a second at once, which is as safe.
pub fn stop_on_signals() -> Result<Stop> {
    let stop = Stop::default();
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register_conditional_default(signal, stop.0.clone())
            .and_then(|_| signal_hook::flag::register(signal, stop.0.clone()))
            .map_err(|error| Error::new(format!("cannot handle signals: {error}")))?;
    }
    Ok(stop)
}
