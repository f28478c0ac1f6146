//! `afterimage status SOURCE TARGET`

use afterimage_engine::inspection::{IdleSlot, Status, TableStatus};
use afterimage_engine::reload::Request;
use afterimage_engine::to_json;
use afterimage_model::{Error, Result};
use clap::{ArgMatches, Command};
use indicatif::HumanBytes;

use crate::console::{self, columns, progress};
use crate::inspectors;
use crate::job::Job;
use crate::settings::{self, JSON, SOURCE, TARGET};

const EXAMPLES: &str = "\
Examples:
  afterimage status postgres://localhost/shop sqlite:copy.db --name nightly
  afterimage status --config shop.toml --json";

pub fn definition() -> Command {
    Command::new("status")
        .about("Show a pipeline's position, lag and loads, whether it is running or not")
        .args([&*SOURCE, &*TARGET].map(settings::positional))
        .args(settings::flags(|key| matches!(key, "name" | "json")))
        .after_help(EXAMPLES)
}

pub fn run(matches: &ArgMatches) -> Result<()> {
    let mut job = Job::read_without_schemas(matches)?;
    if !job.endpoint(&TARGET)?.capabilities.is_stream {
        job = job.with_schemas()?;
    }
    let status = inspectors::full_status(&job)?;
    console::print(&match job.settings.switch(&JSON) {
        true => to_json(&status),
        false => for_people(&job.options.name, &status),
    })?;
    status.target_error.map_or(Ok(()), Err)
}

fn for_people(name: &str, status: &Status) -> String {
    let state = match (status.exists, status.is_running) {
        (Some(false), _) => "has never run to this target",
        (_, Some(true)) => "is running",
        (_, Some(false)) => "is stopped",
        (_, None) => "may be running or stopped",
    };
    let facts = [
        ("pipeline", Some(format!("{name} {state}"))),
        ("position", status.position.clone()),
        ("lag", lag(status)),
        ("load", status.load.as_ref().map(progress::describe)),
        ("retained", status.retained_bytes.map(|it| format!("{} at the source", HumanBytes(it)))),
        ("parked", status.parked.map(|count| count.to_string())),
        ("warning", status.gap.clone()),
    ];
    let notes = status.notes.iter().map(|note| ("note", Some(note.clone())));
    let reloads = status.reloads.iter().map(|request| ("reload", Some(reload(request))));
    let facts = facts.into_iter().chain(reloads).chain(notes);
    let mut parts = vec![table(facts.filter_map(|(label, fact)| Some([label.into(), fact?])))];
    if !status.tables.is_empty() {
        let heading = ["table", "phase", ""].map(String::from);
        parts.push(table([heading].into_iter().chain(status.tables.iter().map(table_row))));
    }
    if status.exists == Some(false) && !status.idle_slots.is_empty() {
        parts
            .push("if you meant another pipeline, give its --name before you drop any slot".into());
    }
    parts.extend(status.idle_slots.iter().map(idle_slot));
    parts.join("\n\n")
}

fn table_row(TableStatus { name, phase, rows_read, rows_expected }: &TableStatus) -> [String; 3] {
    let is_known = phase.is_unfinished() && rows_read.or(*rows_expected).is_some();
    let rows = is_known.then(|| progress::rows(rows_read.unwrap_or(0), *rows_expected));
    [name.to_string(), phase.name().into(), rows.unwrap_or_default()]
}

fn reload(Request { tables, requested_at, refusal, .. }: &Request) -> String {
    let state = match refusal.clone() {
        Some(refusal) => format!("was refused: {}", Error::from(refusal).on_one_line()),
        None => "is waiting".to_owned(),
    };
    format!("{}, requested at {requested_at:.0}, {state}", tables.join(", "))
}

fn lag(status: &Status) -> Option<String> {
    if status.is_behind == Some(false) {
        return Some("none".to_owned());
    }
    let measures = [
        status.is_loading().then(|| "the load is unfinished".to_owned()),
        status.lag_seconds.map(duration),
        status.lag_bytes.map(|bytes| HumanBytes(bytes).to_string()),
        status.lag_messages.map(|n| format!("{n} message{}", if n == 1 { "" } else { "s" })),
    ];
    Some(measures.into_iter().flatten().collect::<Vec<_>>().join(", ")).filter(|it| !it.is_empty())
}

fn duration(seconds: f64) -> String {
    match seconds as u64 {
        ..60 => format!("{seconds:.1} s"),
        whole => progress::whole_duration(whole),
    }
}

fn idle_slot(IdleSlot { name, database, retained_bytes, removal }: &IdleSlot) -> String {
    let (database, bytes) = (columns::printable(database), HumanBytes(retained_bytes.unwrap_or(0)));
    format!(
        "the slot {name} is idle, and retains {bytes}; if its pipeline is gone for good, \
         run in the database {database}:\n  {removal}"
    )
}

fn table<const N: usize>(rows: impl Iterator<Item = [String; N]>) -> String {
    let cells = |row: [String; N]| row.map(|text| (columns::printable(&text), false)).to_vec();
    columns::align(&rows.map(cells).collect::<Vec<_>>(), &mut Vec::new())
}
