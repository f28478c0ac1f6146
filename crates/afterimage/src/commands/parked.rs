//! `afterimage parked list|export|replay|discard TARGET`

use afterimage_engine::parking::{Consent, Heading, Records, Replayer, Subject};
use afterimage_engine::{EXTRACTED, Endpoints, Report, to_json};
use afterimage_feed::is_of_feed;
use afterimage_model::{Error, Result};
use afterimage_settings::Settings;
use clap::{Arg, ArgAction, ArgGroup, ArgMatches, Command, value_parser};
use tracing::{info, warn};

use crate::console::{self, columns, summary};
use crate::job::Job;
use crate::settings::{self, JSON, TARGET};

const EXAMPLES: &str = "\
Examples:
  afterimage parked list sqlite:copy.db
  afterimage parked export sqlite:copy.db 7 > parked.jsonl
  afterimage parked replay sqlite:copy.db 7 8
  afterimage parked discard sqlite:copy.db --all";

pub fn definition() -> Command {
    let action = |name, about| {
        let flags = settings::flags(|key| match key {
            "name" | "json" | "format" => true,
            "schema" | "key" | "on_missing_row" => name == "replay",
            "partial_rows" => matches!(name, "replay" | "discard"),
            _ => false,
        });
        let command = Command::new(name)
            .about(about)
            .after_help(super::examples::examples_of(name, EXAMPLES));
        command.arg(settings::positional(&TARGET)).args(flags)
    };
    let numbers = |help| {
        Arg::new("numbers")
            .value_name("NUMBER")
            .num_args(1..)
            .value_parser(value_parser!(u64))
            .help(help)
    };
    let all = Arg::new("all").long("all").action(ArgAction::SetTrue).help("Delete them all.");
    let overwrite = Arg::new("overwrite")
        .long("overwrite")
        .action(ArgAction::SetTrue)
        .help("Apply every change, even over a newer one to the same row.");
    Command::new("parked")
        .about("See, replay or discard what --on-error park has set aside")
        .subcommands([
            action("list", "List what is parked, with the reasons"),
            action("export", "Print what is parked, as lines of JSON")
                .arg(numbers("Which to print; all by default.")),
            action(
                "replay",
                "Apply what is parked, in order, and stop at the first that fails again",
            )
            .args([numbers("Which to apply; all by default."), overwrite]),
            action("discard", "Delete what is parked, without applying it")
                .args([numbers("Which to delete."), all])
                .group(ArgGroup::new("which").args(["numbers", "all"]).required(true)),
        ])
        .subcommand_required(true)
        .after_help(EXAMPLES)
}

pub fn run(matches: &ArgMatches) -> Result<()> {
    let (action, matches) =
        matches.subcommand().ok_or_else(|| Error::usage("no action was given"))?;
    let job = &read_job(matches)?;
    let Job { settings, options, .. } = job;
    let numbers = matches.try_get_many::<u64>("numbers").ok().flatten();
    let wanted: Vec<u64> = numbers.into_iter().flatten().copied().collect();
    let report = &Report::default();
    match action {
        "list" => list(Records::of(&mut *job.target()?, &options.name)?, settings),
        "export" => export(Records::of(&mut *job.target()?, &options.name)?, &wanted),
        "replay" => {
            let overwrites = matches.get_flag("overwrite");
            let consent = Consent { clears: !wanted.is_empty(), overwrites };
            let outcome = replay(Replayer::new(job, options, report)?, &wanted, consent, job);
            summary::show(report, settings.switch(&JSON), false, outcome)
        }
        "discard" => discard(Replayer::new(job, options, report)?, &wanted),
        other => Err(Error::usage(format!("parked has no action {other}"))),
    }
}

/// The target's checkpoint says whether the source, which is not given, is a feed or an extract. That
/// decides where cleaning rules and `partial_rows=complete` act.
fn read_job(matches: &ArgMatches) -> Result<Job> {
    let job = Job::read(matches)?;
    let at = job.endpoint(&TARGET)?;
    let checkpoint = at.connector.target(&at)?.read_checkpoint()?;
    let is_decoded = is_of_feed(&checkpoint)? || checkpoint.read(&EXTRACTED)?.is_some();
    if is_decoded { Job::read_for_feed(matches) } else { Ok(job) }
}

fn list(mut records: Records, settings: &Settings) -> Result<()> {
    let headings = records.numbers().into_iter().map(|number| records.heading(number));
    let headings: Vec<_> = headings.collect::<Result<_>>()?;
    if settings.switch(&JSON) {
        return headings.iter().try_for_each(|heading| console::print(&to_json(heading)));
    }
    if headings.is_empty() {
        info!("nothing is parked");
        return Ok(());
    }
    let title = ["number", "parked", "what", "reason"].map(String::from);
    let row = |cells: [String; 4]| cells.map(|text| (columns::printable(&text), false)).to_vec();
    let rows: Vec<_> =
        [title].into_iter().chain(headings.into_iter().map(cells)).map(row).collect();
    console::print(&columns::align(&rows, &mut Vec::new()))
}

fn cells(heading: Heading) -> [String; 4] {
    let what = match (heading.subject, heading.transaction_id) {
        (Subject::Transaction, Some(id)) => format!("transaction {id}"),
        (Subject::Transaction, None) => "transaction".to_owned(),
        (Subject::Row, _) => "loaded row".to_owned(),
        (Subject::Message, _) => "message".to_owned(),
    };
    [heading.number.to_string(), format!("{:.0}", heading.parked_at), what, heading.reason]
}

fn export(mut records: Records, wanted: &[u64]) -> Result<()> {
    for number in records.select(wanted)? {
        records.text(number)?.try_for_each(|line| console::print(&line?))?;
    }
    Ok(())
}

fn replay(mut replayer: Replayer, wanted: &[u64], consent: Consent, job: &Job) -> Result<()> {
    let numbers = replayer.records.select(wanted)?;
    if numbers.iter().any(|&number| consent.overwrites || !replayer.knows_later_changes(number)) {
        warn!("what was parked may be stale: it overwrites any later change to the same rows");
    }
    (numbers.into_iter())
        .try_for_each(|number| replayer.replay(number, &mut *job.formats.decoders()()?, consent))
}

fn discard(mut replayer: Replayer, wanted: &[u64]) -> Result<()> {
    for number in replayer.records.select(wanted)? {
        replayer.discard(number)?;
        info!("discarded number {number}");
    }
    Ok(())
}
