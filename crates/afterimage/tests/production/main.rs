//! Servers as they are set up in production: we harm none, and miss nothing that one hides.

#[path = "../support/mod.rs"]
mod support;

mod given_publication;
mod harm;
mod keys;
mod money;
mod mysql_logs;
mod outages;
mod poolers;
mod restores;
mod targets;

use support::Afterimage;

const ENTRIES: &str = "CREATE TABLE entry (id int PRIMARY KEY, note text);
                       INSERT INTO entry VALUES (1, 'one')";
const IDS: &str = "SELECT id FROM entry ORDER BY id";

/// Both `check` and `replicate` must refuse, and with each of the phrases.
#[track_caller]
fn both_refuse(pipeline: &Afterimage, phrases: &[&str]) {
    let report = pipeline.verb("check").run().fails_with(&["found "]).stdout;
    for phrase in phrases {
        assert!(report.contains(phrase), "no {phrase:?} in:\n{report}");
    }
    pipeline.refuses(phrases);
}

/// Runs the statements that `check` prints for its problems, and requires that to be enough.
#[track_caller]
fn repair(pipeline: &Afterimage, execute: impl Fn(&str)) {
    let report = pipeline.verb("check").run().fails_with(&["found "]).stdout;
    let problems = report.split("\n\n").filter(|it| it.starts_with("problem"));
    problems.flat_map(str::lines).filter_map(|it| it.strip_prefix("  sql: ")).for_each(execute);
    pipeline.verb("check").run().succeeds();
}
