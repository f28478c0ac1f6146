//! `afterimage check SOURCE TARGET`

use afterimage_engine::inspection::{Finding, Findings};
use afterimage_model::{Error, Result};
use clap::{Arg, ArgMatches, Command};
use serde_json::json;

use crate::console::{self, columns::printable};
use crate::inspectors::{self, Report, Sample};
use crate::job::Job;
use crate::listen;
use crate::settings::{self, JSON, SOURCE, TARGET};

const EXAMPLES: &str = "\
Examples:
  afterimage check postgres://localhost/shop kafka://localhost:9092/shop --format unisys
  afterimage check postgres://localhost/shop mysql://localhost/copy --sample all --json";

pub fn definition() -> Command {
    let sample = Arg::new("sample")
        .long("sample")
        .value_name("ROWS")
        .default_value("1000")
        .value_parser(|text: &str| if text == "all" { Ok(u64::MAX) } else { text.parse::<u64>() })
        .help("How many rows to try, of each table or of a feed: a number, or all.");
    Command::new("check")
        .about("List what would stop `replicate`, each with its remedy, and change nothing")
        .args([&*SOURCE, &*TARGET].map(settings::positional))
        .arg(sample)
        .args(settings::flags(|_| true))
        .after_help(EXAMPLES)
}

pub fn run(matches: &ArgMatches) -> Result<()> {
    let (job, unread) = match Job::read(matches) {
        Ok(job) => (job, None),
        // The script may have been meant to name the target.
        Err(error) => match Job::without_rules(settings::gather(matches)?)? {
            job if job.settings.is_given(&TARGET) => (job, Some(error)),
            _ => return Err(error),
        },
    };
    let in_json = job.settings.switch(&JSON);
    let mut report = Report::default();
    report.pipeline.keep(listen::check(&job.settings));
    inspectors::check(job, unread, matches.get_one("sample").copied().unwrap_or(0), &mut report)?;
    console::print(&if in_json { as_json(&report) } else { for_people(&report) })?;
    match listed(&report, |it| &it.problems).count() {
        0 => Ok(()),
        count => Err(Error::new(format!("found {}", counted(count as u64, "problem")))
            .fix("apply the remedies, and check again: one problem can hide another")),
    }
}

/// Each with where it was found.
fn listed(
    report: &Report,
    kind: fn(&Findings) -> &Vec<Finding>,
) -> impl Iterator<Item = (&'static str, &Finding)> {
    let parts =
        [("source", &report.source), ("target", &report.target), ("pipeline", &report.pipeline)];
    parts.into_iter().flat_map(move |(at, all)| kind(all).iter().map(move |it| (at, it)))
}

fn as_json(report: &Report) -> String {
    let finding = |(at, finding): (&str, &Finding)| {
        let mut finding = json!(finding);
        finding["at"] = at.into();
        finding
    };
    let sample = |Sample { table, rows, is_whole }: &Sample| json!({ "schema": table.schema, "table": table.table, "rows": rows, "is_whole": is_whole });
    json!({
        "problems": Vec::from_iter(listed(report, |it| &it.problems).map(finding)),
        "warnings": Vec::from_iter(listed(report, |it| &it.warnings).map(finding)),
        "sampled": Vec::from_iter(report.sampled.iter().map(sample)),
        "unchecked": report.unchecked(),
    })
    .to_string()
}

fn for_people(report: &Report) -> String {
    let problems =
        Vec::from_iter(listed(report, |it| &it.problems).map(|it| paragraph("problem", it)));
    let warnings = listed(report, |it| &it.warnings).map(|it| paragraph("warning", it));
    let mut summary = vec![sampled(&report.sampled)];
    summary.extend(report.unchecked().iter().map(|what| format!("not checked: {what}")));
    summary.extend(problems.is_empty().then(|| "no problems".to_owned()));
    Vec::from_iter(problems.into_iter().chain(warnings).chain([summary.join("\n")])).join("\n\n")
}

fn paragraph(kind: &str, (at, finding): (&str, &Finding)) -> String {
    let Finding { message, sql, shell, options, advice } = finding;
    // A script's faults take several lines.
    let prose = |text: &str| Vec::from_iter(text.lines().map(printable)).join("\n");
    let mut lines = vec![format!("{kind} in the {at}: {}", prose(message))];
    for (label, commands) in [("sql", sql), ("run", shell), ("add", options)] {
        lines.extend(commands.iter().map(|command| format!("  {label}: {}", printable(command))));
    }
    let label = if lines.len() == 1 { "fix:" } else { "    " };
    lines.extend(advice.iter().map(|advice| format!("  {label} {}", prose(advice))));
    lines.join("\n")
}

fn sampled(samples: &[Sample]) -> String {
    let rows = counted(samples.iter().map(|sample| sample.rows).sum(), "row");
    let tried = format!("tried {rows} of {}", counted(samples.len() as u64, "table"));
    let partial =
        samples.iter().filter(|it| !it.is_whole).map(|it| printable(&it.table.to_string()));
    match Vec::from_iter(partial).join(", ") {
        _ if samples.is_empty() => "tried no rows".to_owned(),
        partial if partial.is_empty() => format!("{tried}, which is all that they have"),
        partial => format!("{tried}; --sample all tries the rest of {partial}"),
    }
}

fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
