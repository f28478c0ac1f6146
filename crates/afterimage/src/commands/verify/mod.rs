//! `afterimage verify SOURCE TARGET`

mod feed;
mod guard;
mod report;

use afterimage_engine::{Checkpoint, Endpoints, Lease};
use afterimage_model::{Error, Result};
use afterimage_verify::{
    Comparison, DifferenceVisitor, PipelineProbe, PipelineState, TableSummary,
};
use clap::{Arg, ArgAction, ArgMatches, Command};
use tracing::{info, warn};

use self::report::Report;
pub use self::report::sentence;
use super::outcome::Outcome;
use crate::inspectors;
use crate::job::Job;
use crate::settings::{self, JSON, SOURCE, TARGET};

const EXAMPLES: &str = "\
Examples:
  afterimage verify postgres://localhost/shop mysql://ann@localhost/copy
  afterimage verify postgres://localhost/shop sqlite:copy.db --config shop.toml --repair
  afterimage verify kafka://localhost:9092/shop postgres://localhost/copy --schema shop.sql

The exit status is 3 if any difference is left.";

pub fn definition() -> Command {
    let repair = Arg::new("repair").long("repair").action(ArgAction::SetTrue);
    let force = Arg::new("force").long("force").action(ArgAction::SetTrue).requires("repair");
    let is_shown = |key: &str| {
        matches!(key, "name" | "tables" | "key" | "script" | "param" | "json")
            || matches!(key, "schema" | "from_format" | "nested" | "extract")
    };
    Command::new("verify")
        .about("Compare a copy with its database or feed row by row, and name each difference")
        .arg(
            settings::positional(&SOURCE)
                .help("A database, a Kafka topic, or a file or folder of messages or extracts."),
        )
        .arg(settings::positional(&TARGET).help("postgres://…, mysql://… or sqlite:PATH."))
        .arg(repair.help("Make the rows that differ at the target what the source has."))
        .arg(force.help("Repair even though what is on its way to the target is not known."))
        .args(settings::flags(is_shown))
        .after_help(EXAMPLES)
}

pub fn run(matches: &ArgMatches) -> Result<Outcome> {
    let (mut job, repairs) = (Job::read(matches)?, matches.get_flag("repair"));
    let [from, to] = job.endpoints()?.map(|end| end.capabilities);
    if !to.is_database || !from.is_database && from.framing.is_none() {
        return Err(Error::usage("verify compares two databases, or a feed and a database")
            .fix("name the database that sends the changes, and the one that receives them"));
    } else if !from.is_database && repairs {
        return Err(Error::usage("--repair needs a database as the source")
            .fix("read a table from the feed or the extract again with `afterimage replicate --reload TABLE`"));
    } else if !from.is_database {
        return feed::run(&job);
    }
    job.check_endpoints()?;
    job.bind_rules()?;

    let probe = JobProbe { job: &job };
    let mut comparison = Comparison { repairs, ..probe.comparison()? };
    if repairs && !matches.get_flag("force") {
        guard::refuse_blind_repair(&job, &comparison.pipeline, &mut *comparison.target)?;
    }
    let mut report = Report::new(job.settings.switch(&JSON));
    let summaries =
        comparison.run(&job.options.tables, &mut |difference| report.print(&difference))?;
    report.finish(&summaries)?;
    outcome(&summaries)
}

/// Compares two databases, whose rules are bound, and repairs nothing.
pub fn compare(job: &Job, report: &mut DifferenceVisitor) -> Result<Vec<TableSummary>> {
    JobProbe { job }.comparison()?.run(&job.options.tables, report)
}

pub fn require_rules(job: &Job, checkpoint: &Checkpoint, command: &str) -> Result<()> {
    if !job.has_rules() && checkpoint.transform_state()?.is_some() {
        return Err(Error::usage(format!(
            "the pipeline runs with rules or a script, and {command} has none"
        ))
        .fix("give the same --config or --script"));
    }
    Ok(())
}

struct JobProbe<'a> {
    job: &'a Job,
}

impl JobProbe<'_> {
    fn comparison(&self) -> Result<Comparison<'_>> {
        let (job, mut target) = (self.job, self.job.target()?);
        let checkpoint = target.read_checkpoint()?;
        require_rules(job, &checkpoint, "verify")?;
        Ok(Comparison {
            transform: job.transform(checkpoint.transform_state()?.as_deref(), &job.options)?,
            source: job.reader(&SOURCE)?,
            copy: job.reader(&TARGET)?,
            target,
            are_alike: job.has_one_connector()?,
            pipeline: self.state(checkpoint)?,
            repairs: false,
            has_unknown_rows: &|_| false,
        })
    }

    fn state(&self, checkpoint: Checkpoint) -> Result<PipelineState<'_>> {
        let name = &self.job.options.name;
        let Some(identity) = checkpoint.source_identity()? else {
            info!("the target has no pipeline named {name}, so no change is taken to be in flight");
            return Ok(PipelineState::Absent);
        };
        if identity != self.job.source()?.describe().identity {
            warn!("the pipeline {name} reads {identity}; a change is given seconds to arrive");
            return Ok(PipelineState::OtherSource);
        }
        if self.is_running()? {
            return Ok(PipelineState::Running(checkpoint, self));
        }
        if self.is_behind()? == Some(true) {
            warn!("the pipeline {name} is stopped; its undelivered changes show as differences");
        }
        Ok(PipelineState::Stopped(checkpoint, self))
    }
}

fn outcome(summaries: &[TableSummary]) -> Result<Outcome> {
    if summaries.iter().any(|it| it.still_differs) {
        Ok(Outcome::Different)
    } else if summaries.iter().any(TableSummary::is_still_loading) {
        Err(Error::new("a load is not finished").fix("verify again when it is"))
    } else if summaries.iter().all(|it| it.not_compared.is_some()) {
        Err(Error::new("no table was compared").fix("check the source, --tables and the rules"))
    } else {
        Ok(Outcome::Done)
    }
}

impl PipelineProbe for JobProbe<'_> {
    fn is_running(&self) -> Result<bool> {
        Ok(self.job.source()?.lease()? == Lease::Busy)
    }

    fn is_behind(&self) -> Result<Option<bool>> {
        Ok(inspectors::status(self.job)?.is_behind)
    }
}
