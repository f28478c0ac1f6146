//! Goes through all that a run would meet, changing nothing and stopping at no problem.

mod feed;
pub mod report;
mod rows;
mod sample;

use afterimage_engine::connector::Sampling;
use afterimage_engine::inspection::{Finding, Inspector, ProposedRun};
use afterimage_engine::{Checkpoint, Endpoints, Load, Source, Target};
use afterimage_model::{Error, Result, TableSelection, UnmatchedPattern};

use self::report::Report;
use self::sample::Sampler;
use super::warnings;
use crate::inspectors::status::status;
use crate::job::Job;

/// `unread` is why the job lacks its rules and script, if it does. At most `limit` rows are read
/// of each table, or of a feed.
pub fn check(mut job: Job, unread: Option<Error>, limit: u64, report: &mut Report) -> Result<()> {
    let (outcome, warnings) = warnings::collect(|| examine(&mut job, unread, limit, report));
    warnings.into_iter().for_each(|it| report.pipeline.warning(Finding::new(it)));
    outcome
}

fn examine(job: &mut Job, unread: Option<Error>, limit: u64, report: &mut Report) -> Result<()> {
    job.endpoints()?;
    let source = job.source();
    let bound = if source.is_ok() { job.bind_rules() } else { Ok(()) };
    let rules_error = unread.or(bound.err());

    let job = &*job;
    let (Job { settings, options, .. }, [from, to]) = (job, job.endpoints()?);
    let mut target = to.connector.check_target(&to, &mut report.target);
    let info = target.as_ref().map(|target| target.describe());
    let needs_whole_rows =
        info.as_ref().and_then(|it| it.needs_whole_rows).or(job.needs_whole_rows());
    let invalid_date_setting = from.connector.invalid_date_setting();
    let target_can_heal = info.as_ref().is_none_or(|it| it.reconciles || it.keeps_history)
        || settings.is_given(&afterimage_rows::STORE);
    let mut run = ProposedRun {
        settings,
        options,
        checkpoint: None,
        needs_whole_rows,
        target_can_heal,
        invalid_date_setting,
    };
    let dry_run = info.as_ref().map(|_| to.connector.dry_run(&to, &run, &mut report.target));
    let mut sampler = Sampler::new(dry_run.and_then(|it| report.target.keep(it)), limit);

    if let Ok(source) = &source {
        report.pipeline.keep(source.check(options));
    }
    if options.parks_transactions && target.as_mut().is_some_and(|it| it.parking_lot().is_none()) {
        let finding = Finding::new("nothing can be parked in this target");
        report.pipeline.problem(finding.option(&["--on-error", "stop"]));
    }
    let (source_error, checkpoint) = match (source, target) {
        (Ok(source), Some(target)) => {
            let are_apart = report.pipeline.keep(job.check_endpoints()).is_some();
            (None, if are_apart { check_name(job, source, target, report)? } else { None })
        }
        (source, _) => (source.err(), None),
    };
    run.checkpoint = checkpoint.as_ref();
    if let (Ok(Some(rows)), Some(info)) = (job.row_store(), &info) {
        rows.check(info, &checkpoint.clone().unwrap_or_default(), &mut report.target);
    }
    let sampling = match source_error {
        Some(error) => {
            from.connector.explain_source_error(&from, &run, error, &mut report.source);
            None
        }
        None => {
            let sampling = from.connector.check_source(&from, &run, &mut report.source);
            // With no tables to sample, the rules can still be checked against the checkpoint.
            let no_tables = from.capabilities.is_database.then(|| Sampling::Tables(Vec::new()));
            report.source.keep(sampling).or(no_tables)
        }
    };
    // Rows are not sampled without their rules, since the target would never get them so.
    match sampling.filter(|_| rules_error.is_none()) {
        Some(Sampling::Tables(tables)) => {
            if let Some(transform) = report.pipeline.keep(run.transform(job)) {
                rows::sample(job, &run, &tables, transform, &mut sampler, report);
            }
        }
        Some(Sampling::Feed) => sampler = feed::sample(job, &run, info, sampler, report),
        Some(Sampling::Destructive) => {
            report.source.unchecked.push("the source's messages, as reading them would take them");
        }
        Some(Sampling::Nothing) | None => {}
    }
    if from.capabilities.is_database {
        check_for_gap(job, checkpoint.as_ref(), report);
    }
    sampler.finish(report);
    // The source lists every pattern that matches nothing, and the rules only the first.
    let is_listed = |error: &Error| {
        error.cause_as::<UnmatchedPattern>().is_some() && !report.source.problems.is_empty()
    };
    if let Some(error) = rules_error.filter(|error| !is_listed(error)) {
        report.pipeline.problem(error);
    }
    Ok(())
}

/// Returns the checkpoint that the run would start from, once it has a name of its own.
fn check_name(
    job: &Job,
    source: Box<dyn Source>,
    mut target: Box<dyn Target>,
    report: &mut Report,
) -> Result<Option<Checkpoint>> {
    let name = &job.options.name;
    let [_, to] = job.endpoints()?;
    let checkpoint = match target.read_checkpoint() {
        // The rights that it lacks have been listed.
        Err(_) if !report.target.problems.is_empty() => None,
        peeked => report.target.keep(peeked),
    };
    if checkpoint.is_some()
        && let Err(error) = Inspector::new(source, target, name).check_name()
    {
        report.pipeline.problem(Finding::from(error).another_name(name));
        return Ok(Some(Checkpoint::default()));
    }
    Ok(match checkpoint {
        Some(stored) if stored != Checkpoint::default() => {
            report.target.keep(to.connector.latest_checkpoint(&to, stored)).flatten()
        }
        new => new,
    })
}

/// A gap that leaves the lag known is one table's, which `--reload` may name.
fn check_for_gap(job: &Job, checkpoint: Option<&Checkpoint>, report: &mut Report) {
    let options = &job.options;
    let reloads_all = options.reload.as_ref().is_some_and(TableSelection::is_everything);
    let has_run = checkpoint.is_some_and(|it| *it != Checkpoint::default());
    if has_run
        && !(reloads_all || options.accept_gap || options.load == Load::Only)
        && report.source.problems.is_empty()
        && let Some(status) = report.source.keep(status(job))
        && let Some(gap) =
            status.gap.filter(|_| options.reload.is_none() || status.is_behind.is_none())
    {
        let advice = "for one run only, as it loads every table again; --accept-gap goes on \
                      without what was missed";
        report.source.problem(Finding::new(gap).option(&["--reload"]).advice(advice));
    }
}
