//! `--on-error park`, and the `parked` commands.

#[path = "../support/mod.rs"]
mod support;

mod brokers;
mod later_changes;
mod messages;
mod rules;
mod transactions;

use serde_json::Value;
use support::Afterimage;

fn parking(pipeline: Afterimage) -> Afterimage {
    pipeline.with(&["--on-error", "park"])
}

#[track_caller]
fn json_lines(command: Afterimage) -> Vec<Value> {
    let printed = command.run().succeeds().stdout;
    printed.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// This field of each thing that is parked.
#[track_caller]
fn listed(pipeline: &Afterimage, field: &str) -> Vec<String> {
    let headings = json_lines(pipeline.parked("list").with(&["--json"]));
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    headings.iter().map(|heading| text(&heading[field])).collect()
}
