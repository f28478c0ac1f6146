//! The part of each scenario that today's binary plays, and all that is required of it.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::Situation;
use super::deployment::{ACCOUNTS, Deployment};
use crate::harness::check;

/// Resumes the pipeline that the release left, judges the target, and removes the pipeline.
pub fn resume(deployment: &mut Deployment) -> Result<()> {
    let situation = deployment.scenario.situation;
    check_status(deployment).context("in `status`")?;
    if deployment.scenario.passes_over_a_table() {
        check_passed_over_table(deployment)?;
    }
    replay_parked(deployment).context("in `parked`")?;

    // The second run starts from what the first one stored.
    let mut summaries = Vec::new();
    for _ in 0..2 {
        if situation != Situation::LoadOnly && deployment.bank().is_ok() {
            deployment.transfer("NULL")?;
            deployment.feed_source()?;
        }
        summaries.push(deployment.pipeline.catch_up()?);
    }

    let transfers = check::compare(&deployment.expected_books()?, &deployment.target)?;
    check_counts(situation, &summaries, transfers)?;
    if situation == Situation::Script {
        check_script_variable(deployment)?;
    }
    deployment.pipeline.run(&["remove"])
}

/// What the release parked, in order, as `parked list` names it.
fn parked_subjects(situation: Situation) -> &'static [&'static str] {
    match situation {
        Situation::Streaming | Situation::MidLoad | Situation::Sharing => &[],
        Situation::LoadOnly | Situation::Script => &[],
        Situation::Parked => &["transaction", "message"],
        Situation::ParkedRow => &["row"],
    }
}

fn check_status(deployment: &Deployment) -> Result<()> {
    let situation = deployment.scenario.situation;
    let status = deployment.pipeline.json(&["status"])?.pop().context("it printed nothing")?;
    ensure!(status["exists"] == true, "the pipeline is not found: {status}");
    ensure!(status["gap"].is_null(), "there is a gap: {status}");
    ensure!(status["parked"] == parked_subjects(situation).len(), "wrong `parked`: {status}");
    if deployment.scenario.pair.source.is_database() {
        let expected = match situation {
            Situation::MidLoad => ["following", "loading", "waiting"],
            Situation::LoadOnly => ["copied"; 3],
            Situation::Streaming | Situation::Sharing | Situation::Script => ["following"; 3],
            Situation::Parked | Situation::ParkedRow => ["following"; 3],
        };
        let tables = tables(&status);
        let phases = ["checking", "journal", "savings"].map(|it| tables.get(it)?["phase"].as_str());
        ensure!(phases == expected.map(Some), "the phases are {phases:?}, and not {expected:?}");
    }
    Ok(())
}

/// Selecting a table that the release passed over must be refused as a gap.
fn check_passed_over_table(deployment: &Deployment) -> Result<()> {
    let mut everything = deployment.pipeline.clone();
    everything.settings.retain(|setting| !setting.starts_with("tables="));
    let status = everything.exit_status(&["replicate", "--once"])?;
    ensure!(status.code() == Some(1), "selecting the table passed over ended with {status}");
    Ok(())
}

fn replay_parked(deployment: &Deployment) -> Result<()> {
    let (pipeline, expected) =
        (&deployment.pipeline, parked_subjects(deployment.scenario.situation));
    if expected.is_empty() {
        return Ok(());
    }
    let listed = pipeline.json(&["parked", "list"])?;
    let subjects: Vec<_> = listed.iter().map(|heading| &heading["subject"]).collect();
    ensure!(subjects.iter().copied().eq(expected), "it lists {subjects:?}, and not {expected:?}");
    pipeline.run(&["parked", "replay"])?;
    let left = pipeline.json(&["parked", "list"])?;
    ensure!(left.is_empty(), "a replay left {left:?}");
    Ok(())
}

/// A reload leaves a database target equal too, so only the counts show that the runs resumed.
fn check_counts(situation: Situation, summaries: &[Value], transfers: usize) -> Result<()> {
    let count = |table: &str, field: &str| -> i64 {
        summaries.iter().filter_map(|it| tables(it).get(table)?[field].as_i64()).sum()
    };
    let expect = |table, field, expected: i64| {
        let found = count(table, field);
        ensure!(
            found == expected,
            "{table} has {field}={found}, and not {expected}: {summaries:?}"
        );
        Ok(())
    };
    expect("checking", "loaded", 0)?;
    expect("checking", "cleared", 0)?;
    let delivered_by_release = match situation {
        Situation::MidLoad => return expect("savings", "loaded", ACCOUNTS),
        Situation::LoadOnly => 1,
        Situation::Streaming | Situation::Sharing | Situation::Script | Situation::ParkedRow => 2,
        Situation::Parked => 3,
    };
    for table in ["journal", "savings"] {
        expect(table, "loaded", 0)?;
        expect(table, "cleared", 0)?;
    }
    let undelivered = transfers as i64 - delivered_by_release;
    ensure!(undelivered > 0 || situation == Situation::LoadOnly, "there was nothing to deliver");
    expect("journal", "inserted", undelivered)
}

/// The script numbers the journal's rows, so a variable that was lost starts again at 1.
fn check_script_variable(deployment: &Deployment) -> Result<()> {
    let mut copy = deployment.target.ledger().context("the target is no database")?.connect()?;
    for [transfer, count] in copy.rows("SELECT transfer, CAST(note AS integer) FROM journal")? {
        ensure!(transfer == count, "the script counted transfer {transfer} as {count}");
    }
    Ok(())
}

/// The `tables` of a summary or a status, by name.
fn tables(report: &Value) -> BTreeMap<&str, &Value> {
    let tables = report["tables"].as_array().into_iter().flatten();
    tables.filter_map(|table| Some((table["table"].as_str()?, table))).collect()
}
