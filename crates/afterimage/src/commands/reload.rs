//! `afterimage reload TABLES SOURCE TARGET`

use std::time::{Duration, Instant};

use afterimage_engine::inspection::Inspector;
use afterimage_engine::reload::{Answer, Request, Requests, check_patterns};
use afterimage_engine::{Endpoints, timeout};
use afterimage_model::{Error, Result};
use clap::{Arg, ArgMatches, Command};
use serde_json::json;
use tracing::info;

use crate::console;
use crate::job::Job;
use crate::settings::{self, JSON, SOURCE, TARGET};

const EXAMPLES: &str = "\
Examples:
  afterimage reload orders postgres://localhost/shop sqlite:copy.db
  afterimage reload 'sales.*,customer' --config shop.toml --json";

const PATTERNS: &str = "patterns";
const POLL_INTERVAL: Duration = Duration::from_millis(200);

pub fn definition() -> Command {
    let tables = Arg::new(PATTERNS).value_name("TABLES").required(true);
    Command::new("reload")
        .about("Have a pipeline load tables again, without stopping it")
        .arg(tables.help("Tables that the pipeline carries, as A,B*; '*' is all of them."))
        .args([&*SOURCE, &*TARGET].map(settings::positional))
        .args(settings::flags(|key| matches!(key, "name" | "json")))
        .after_help(EXAMPLES)
}

pub fn run(matches: &ArgMatches) -> Result<()> {
    let patterns = patterns(matches)?;
    let job = Job::read_without_schemas(matches)?;
    let ([source, target], name) = (job.endpoints()?, &job.options.name);
    if !source.capabilities.is_database {
        return Err(Error::usage("only a database can be asked to load a table again").fix(
            "reload the pipeline that writes this source, or read it all under another --name",
        ));
    }
    let open = job.mailbox()?.ok_or_else(|| {
        Error::usage("this target keeps no checkpoint, so no request can be left there")
            .fix("start the pipeline again, with --reload")
    })?;

    let stored = Inspector::new(job.source()?, job.target()?, name).checkpoint()?;
    let pipeline_id = stored.pipeline_id()?.ok_or_else(|| {
        Error::new(format!("the pipeline {name} has never run to this target"))
            .fix("check --name, or start it with `afterimage replicate`")
    })?;
    // A writer that holds the checkpoint is running, and refuses a wrong pattern itself.
    if let Some(checkpoint) = target.connector.latest_checkpoint(&target, stored)? {
        check_patterns(&patterns, &job.carried_tables(&checkpoint)?)?;
    }
    let is_running = match target.connector.is_target_leased(&target)? {
        // A running pipeline lets go of the target for a moment between two attempts.
        Some(false) | None => source.connector.source_status(&source, None)?.is_running,
        leased => leased,
    };

    let mut requests = Requests::new(open, pipeline_id);
    let request = requests.post(patterns)?;
    let is_stopped = is_running == Some(false);
    let patience = if is_stopped { Duration::ZERO } else { timeout(&job.settings) };
    let answer = await_answer(&mut requests, &request, patience).map_err(|error| {
        error
            .at("the request is stored, but its answer cannot be read")
            .fix("see `afterimage status`")
    })?;

    let (state, refusal) = match answer {
        Some(Answer::Taken) => ("taken", None),
        Some(Answer::Refused(refusal)) => ("refused", Some(refusal)),
        None => ("waiting", None),
    };
    let tables = request.tables.join(", ");
    if job.settings.switch(&JSON) {
        let report = json!({ "tables": request.tables, "state": state, "refusal": refusal });
        console::print(&report.to_string())?;
    } else if state == "taken" {
        info!("the pipeline {name} is reloading {tables}; `afterimage status` shows its progress");
    } else if refusal.is_none() && is_stopped {
        info!("the pipeline {name} is stopped, and will reload {tables} when it starts");
    } else if refusal.is_none() {
        info!(
            "the pipeline {name} has not answered yet; the request waits, as `afterimage status` shows"
        );
    }
    refusal.map_or(Ok(()), |it| Err(Error::from(it).at(format!("the pipeline {name} refuses"))))
}

fn patterns(matches: &ArgMatches) -> Result<Vec<String>> {
    let list = matches.get_one::<String>(PATTERNS).map_or("", String::as_str);
    let patterns = list.split(',').map(str::trim).filter(|it| !it.is_empty()).map(String::from);
    let patterns = Vec::from_iter(patterns);
    if patterns.is_empty() || list.contains("://") || list.starts_with("sqlite:") {
        return Err(Error::usage("TABLES is missing")
            .fix("name the tables before SOURCE and TARGET, or '*' for all of them"));
    }
    Ok(patterns)
}

fn await_answer(
    requests: &mut Requests,
    request: &Request,
    patience: Duration,
) -> Result<Option<Answer>> {
    let began = Instant::now();
    while began.elapsed() < patience {
        std::thread::sleep(POLL_INTERVAL);
        if let Some(answer) = requests.collect_answer(request)? {
            return Ok(Some(answer));
        }
    }
    Ok(None)
}
