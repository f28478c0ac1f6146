//! Goes through all that a run would meet, changing nothing and stopping at no problem.

mod ends;
mod feed;
mod messages;
mod rows;
mod stage;
mod warnings;

use afterimage_engine::inspection::{Finding, Findings, Onlooker, Proposal};
use afterimage_engine::{Checkpoint, Endpoints, Load, Source, Target};
use afterimage_model::{Error, Result, TableName, TableSelection};

use self::stage::Stage;
use crate::connectors::Connectors;
use crate::endpoint::Endpoint;
use crate::job::Job;
use crate::listen;
use crate::settings::{SOURCE, TARGET};

#[derive(Default)]
pub struct Report {
    pub source: Findings,
    pub target: Findings,
    /// Of the name, the options, the rules and the script.
    pub pipeline: Findings,
    pub sampled: Vec<Sample>,
    /// What could not be looked into, and why.
    pub unchecked: Vec<String>,
}

pub struct Sample {
    pub table: TableName,
    pub rows: u64,
    /// Whether those are all that there are.
    pub is_whole: bool,
}

/// `unread` is why the job lacks its rules and script, if it does. At most `limit` rows are read
/// of each table, or of a feed.
pub fn check(mut job: Job, unread: Option<Error>, limit: u64) -> Result<Report> {
    let mut report = Report::default();
    let (outcome, warnings) = warnings::collect(|| examine(&mut job, unread, limit, &mut report));
    warnings.into_iter().for_each(|it| report.pipeline.warning(Finding::new(it)));
    outcome.map(|()| report)
}

fn examine(job: &mut Job, unread: Option<Error>, limit: u64, report: &mut Report) -> Result<()> {
    let source = Connectors::new(&job.settings, &job.options)?.source();
    let surveyed = if source.is_ok() { job.survey_if_reshaped() } else { Ok(()) };
    let fault = unread.or(surveyed.err());
    let has_rules = fault.is_none();

    let job = &*job;
    let Job { settings, options, reshaping } = job;
    let connectors = Connectors::new(settings, options)?.reshaped(reshaping);
    report.pipeline.keep(listen::check(settings));
    let mut target = ends::connect_to_target(job, &connectors, report)?;
    let info = target.as_ref().map(|target| target.describe());
    let needs_whole_rows =
        info.as_ref().and_then(|it| it.needs_whole_rows).or(reshaping.needs_whole_rows);
    let mut proposal = Proposal { settings, options, checkpoint: None, needs_whole_rows };
    let rehearsal = info.as_ref().map(|_| ends::rehearsal(job, &proposal, &mut report.target));
    let rehearsal = rehearsal.and_then(|it| report.target.keep(it));

    if let Ok(source) = &source {
        report.pipeline.keep(source.check(options));
    }
    if options.parks_transactions && target.as_mut().is_some_and(|it| it.parking_lot().is_none()) {
        let finding = Finding::new("nothing can be parked in this target");
        report.pipeline.problem(finding.option(&["--on-error", "stop"]));
    }
    let (refusal, checkpoint) = match (source, target) {
        (Ok(source), Some(target)) => {
            let are_apart = report.pipeline.keep(connectors.check()).is_some();
            (None, if are_apart { check_name(job, source, target, report)? } else { None })
        }
        (source, _) => (source.err(), None),
    };
    proposal.checkpoint = checkpoint.as_ref();
    let mut stage = Stage::new(rehearsal, limit);
    match refusal {
        Some(error) => ends::explain_source_refusal(job, &proposal, error, &mut report.source)?,
        None if Endpoint::from_setting(settings, &SOURCE)?.is_database() => {
            let tables = ends::check_database(job, &proposal, &mut report.source);
            let tables = report.source.keep(tables).filter(|_| has_rules).unwrap_or_default();
            let transform = if has_rules { proposal.transform(&connectors) } else { Ok(None) };
            if let Some(transform) = report.pipeline.keep(transform) {
                rows::sample(job, &proposal, &tables, transform, &mut stage, report);
            }
            check_for_gap(job, checkpoint.as_ref(), report);
        }
        None if has_rules => {
            stage = feed::sample(job, &connectors, &proposal, info, stage, report)?;
        }
        None => {}
    }
    stage.finish(report);
    // The source lists every pattern that matches nothing, and the rules only the first.
    let is_of_pattern = |message: &str| message.starts_with("--tables");
    let is_listed = report.source.problems.iter().any(|it| is_of_pattern(&it.message));
    if let Some(fault) = fault.filter(|it| !(is_listed && is_of_pattern(it.message()))) {
        report.pipeline.problem(fault);
    }
    Ok(())
}

/// Returns the checkpoint that the run would start from, once it has a name of its own.
fn check_name(
    job: &Job,
    mut source: Box<dyn Source>,
    mut target: Box<dyn Target>,
    report: &mut Report,
) -> Result<Option<Checkpoint>> {
    let name = &job.options.name;
    if let Endpoint::Jms(_) = Endpoint::from_setting(&job.settings, &TARGET)? {
        let why = "the queues and the checkpoint, as looking for a JMS queue makes it";
        report.unchecked.push(why.to_owned());
        let owner = report.source.keep(source.owner()).flatten();
        if let Some(owner) = owner.filter(|owner| owner.target != target.describe().address) {
            let taken =
                format!("the source has a pipeline named {name} that goes to {}", owner.target);
            report.pipeline.problem(Finding::new(taken).another_name(name));
        }
        return Ok(None);
    }
    let checkpoint = match target.peek() {
        // The rights that it lacks have been listed.
        Err(_) if !report.target.problems.is_empty() => None,
        peeked => report.target.keep(peeked),
    };
    if checkpoint.is_some()
        && let Err(error) = Onlooker::new(source, target, name).check_name()
    {
        report.pipeline.problem(Finding::from(error).another_name(name));
        return Ok(Some(Checkpoint::default()));
    }
    Ok(checkpoint)
}

/// A gap that leaves the lag known is one table's, which `--reload` may name.
fn check_for_gap(job: &Job, checkpoint: Option<&Checkpoint>, report: &mut Report) {
    let options = &job.options;
    let reloads_all = options.reload.as_ref().is_some_and(TableSelection::is_everything);
    let has_run = checkpoint.is_some_and(|it| *it != Checkpoint::default());
    if has_run
        && !(reloads_all || options.accept_gap || options.load == Load::Only)
        && report.source.problems.is_empty()
        && let Some(status) = report.source.keep(super::status(job))
        && let Some(gap) =
            status.gap.filter(|_| options.reload.is_none() || status.is_behind.is_none())
    {
        let advice = "for one run only, as it loads every table again; --accept-gap goes on \
                      without what was missed";
        report.source.problem(Finding::new(gap).option(&["--reload"]).advice(advice));
    }
}
