//! `afterimage cutover SOURCE TARGET`

mod drain;
mod report;
mod reverse;

use std::time::{Duration, Instant};

use afterimage_engine::Endpoints;
use afterimage_engine::schema::Readiness;
use afterimage_model::{Error, Result};
use afterimage_schema::Omission;
use afterimage_verify::{Difference, SkipReason, TableSummary};
use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};
use tracing::info;

use self::drain::{Drain, Drained};
use self::report::Verdict;
use self::reverse::WayBack;
use super::outcome::Outcome;
use super::verify;
use crate::job::Job;
use crate::settings::{self, JSON, SOURCE, TARGET};

const EXAMPLES: &str = "\
Examples:
  afterimage cutover mysql://ann@localhost/shop postgres://localhost/shop
  afterimage cutover mysql://ann@localhost/shop postgres://localhost/shop --reverse

Stop the application first. The exit status is 3 if the target is not ready.";

pub fn definition() -> Command {
    let seconds = |name: &'static str, default: &'static str| {
        let arg = Arg::new(name).long(name).value_name("SECONDS").default_value(default);
        arg.value_parser(value_parser!(u32).range(1..))
    };
    let reverse = Arg::new("reverse").long("reverse").action(ArgAction::SetTrue);
    let is_shown =
        |key: &str| matches!(key, "name" | "tables" | "key" | "script" | "param" | "json");
    Command::new("cutover")
        .about(
            "Drain and verify a pipeline between two databases, and ready the target to take over",
        )
        .args(
            [&*SOURCE, &*TARGET]
                .map(|it| settings::positional(it).help("postgres://…, mysql://… or sqlite:PATH.")),
        )
        .arg(reverse.help(
            "Prepare the pipeline that carries the target's changes back, and print its command.",
        ))
        .arg(seconds("quiet-for", "2").help("How long the source must have had no change."))
        .arg(
            seconds("wait", "60")
                .help("How long to wait for the source to be quiet and the pipeline to drain."),
        )
        .args(settings::flags(is_shown))
        .after_help(EXAMPLES)
}

pub fn run(matches: &ArgMatches) -> Result<Outcome> {
    let mut job = Job::read(matches)?;
    if job.endpoints()?.iter().any(|end| !end.capabilities.is_database) {
        return Err(Error::usage("cutover is for a pipeline between two databases")
            .fix("name the database that the application leaves, and the one that it goes to"));
    }
    job.check_endpoints()?;
    job.bind_rules()?;
    let seconds =
        |name| Duration::from_secs(matches.get_one::<u32>(name).copied().unwrap_or(1).into());
    let drain = Drain::new(&job, seconds("quiet-for"), Instant::now() + seconds("wait"))?;
    let way_back = matches.get_flag("reverse").then(|| WayBack::new(&job, matches)).transpose()?;

    let mut verdict = loop {
        let drained = match drain.wait()? {
            Ok(drained) => drained,
            Err(obstacle) => break Verdict::refusing(obstacle),
        };
        let verdict = examine(&job, &drained)?;
        if drain.is_still(&drained)? {
            break verdict;
        }
        info!("the source has changed meanwhile, so starting again");
    };
    if let Some(way_back) = way_back.filter(|_| verdict.is_ready()) {
        match way_back.prepare() {
            Ok(command) => verdict.reverse_command = Some(command),
            Err(error) => {
                verdict.readiness.obstacles.push(error.at("the way back cannot be prepared"))
            }
        }
    }
    verdict.print(job.settings.switch(&JSON))?;
    Ok(if verdict.is_ready() { Outcome::Done } else { Outcome::Different })
}

/// The schema comes first, since giving a column its type may change values.
fn examine(job: &Job, drained: &Drained) -> Result<Verdict> {
    info!("the source is quiet and the pipeline has drained; completing the schema");
    let mut target = job.target()?;
    let mut readiness =
        target.schema_target().map_or(Ok(Readiness::default()), |it| it.prepare_takeover())?;
    if drained.parked > 0 {
        let error =
            Error::new(format!("{} of the source's transactions are parked", drained.parked));
        readiness.obstacles.push(error.fix("replay or discard them with `afterimage parked`"));
    }
    info!("comparing the rows");
    let mut examples = Vec::<Difference>::new();
    let tables = verify::compare(job, &mut |difference| {
        if examples.last().is_none_or(|last| last.table != difference.table) {
            examples.push(difference);
        }
        Ok(())
    })?;
    for table in &tables {
        if let Some(reason @ SkipReason::DependsOnHistory) = table.not_compared {
            readiness
                .omissions
                .push(Omission::new(format!("the comparison of {}", table.table), reason.text()));
        }
        readiness
            .obstacles
            .extend(objection(table, examples.iter().find(|it| it.table == table.table)));
    }
    Ok(Verdict { readiness, tables, reverse_command: None })
}

fn objection(summary: &TableSummary, example: Option<&Difference>) -> Option<Error> {
    let table = &summary.table;
    match (summary.not_compared, example) {
        (Some(SkipReason::DependsOnHistory), _) => None,
        (Some(reason), _) => Some(
            Error::new(format!("{table} was not compared, as {}", reason.text()))
                .fix("let `afterimage replicate` catch up, or give the pipeline's --tables"),
        ),
        (None, Some(example)) => Some(
            Error::new(format!("the rows differ, such as {}", verify::sentence(example)))
                .fix("`afterimage verify` lists them all, and with --repair mends them"),
        ),
        (None, None) if summary.unsettled > 0 => Some(
            Error::new(format!("the rows of {table} are still changing"))
                .fix("stop what writes to it"),
        ),
        (None, None) => None,
    }
}
