//! `afterimage remove SOURCE TARGET`

use afterimage_engine::{Pipeline, Report, Stop};
use afterimage_formats::FORMAT;
use afterimage_model::Result;
use afterimage_settings::Settings;
use clap::Command;

use crate::console;
use crate::job::Job;
use crate::settings::{self, JSON, SOURCE, TARGET};

pub fn definition() -> Command {
    Command::new("remove")
        .about("Remove a pipeline's slot, publication and checkpoint; its data stays")
        .args([&*SOURCE, &*TARGET].map(settings::positional))
        .args(settings::flags(|key| matches!(key, "name" | "json")))
        .after_help(
            "Example:\n  afterimage remove postgres://localhost/shop sqlite:copy.db --name nightly",
        )
}

pub fn run(mut settings: Settings) -> Result<()> {
    // No message is written, so the user need not say in what format.
    settings.add(FORMAT.key, "unisys")?;
    let job = &Job::without_rules(settings)?;
    let Job { settings, options, .. } = job;
    job.endpoints()?;
    let (report, stop) = (&Report::default(), &Stop::default());
    let removed = Pipeline { endpoints: job, options, report, stop }.remove()?;

    if settings.switch(&JSON) {
        return console::print(&serde_json::json!({ "removed": removed }).to_string());
    }
    if removed.is_empty() {
        tracing::info!("there is no pipeline named {} here", options.name);
    }
    removed.iter().for_each(|thing| tracing::info!("removed {thing}"));
    Ok(())
}
