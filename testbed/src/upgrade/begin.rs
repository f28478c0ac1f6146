//! The release's part of each scenario.

use std::fs;

use anyhow::{Context, Result, ensure};
use rustix::process::Signal;

use super::Situation;
use super::deployment::Deployment;
use crate::harness::bank;
use crate::harness::ledger::Ledger;
use crate::harness::process::Launcher;
use crate::host::poll;

const NO_NOTE: &str = "NULL";
/// The note that makes a transfer fail while the release runs.
const REFUSED_NOTE: &str = "'refused'";
/// A row with a note this long fills a run of the load, after which the target may commit.
const LONG_NOTE_BYTES: usize = 200_000;
/// All but the last of this many such rows fill the largest chunk that a source hands to a target.
const LONG_ROWS: usize = 8;

/// A column of each of these types puts the type's stored name in checkpoints and trails.
const POSTGRES_TYPES: &[&str] = &[
    "boolean",
    "smallint",
    "integer",
    "numeric",
    "numeric(12, 2)",
    "real",
    "double precision",
    "varchar(5)",
    "char(4)",
    "bytea",
    "date",
    "time(3)",
    "timetz",
    "timestamp",
    "timestamptz",
    "interval",
    "uuid",
    "json",
    "jsonb",
    "xml",
    "inet",
    "integer[]",
];
/// Only the types that MariaDB and MySQL share, so that a fixture suits both.
const MYSQL_TYPES: &[&str] = &[
    "mediumint",
    "int unsigned",
    "bit(3)",
    "year",
    "decimal(12, 2)",
    "float",
    "double(7, 2)",
    "char(4)",
    "varchar(5) CHARACTER SET latin1",
    "binary(4)",
    "blob",
    "geometry",
    "enum('a', 'b')",
    "set('a', 'b')",
    "date",
    "time(3)",
    "datetime",
    "timestamp(6) NULL",
];
const SQLITE_TYPES: &[&str] = &["blob", "real", "numeric", "boolean", "datetime", ""];

/// Opens the bank, and runs the release until the pipeline is in the scenario's situation.
pub fn begin(deployment: &mut Deployment) -> Result<()> {
    deployment.open_bank()?;
    match deployment.scenario.situation {
        Situation::Streaming | Situation::Script => stream(deployment)?,
        Situation::MidLoad => interrupt_load(deployment)?,
        Situation::Sharing => share_partitions(deployment)?,
        Situation::LoadOnly => return deliver_transfer(deployment),
        Situation::Parked => park_transaction_and_message(deployment)?,
        Situation::ParkedRow => park_row(deployment)?,
    }
    // One transfer is left undelivered, where a fixture can hold the source's log.
    if !matches!(deployment.bank()?, Ledger::Postgres(_) | Ledger::Mysql(_)) {
        deployment.transfer(NO_NOTE)?;
        deployment.feed_source()?;
    }
    Ok(())
}

fn deliver_transfer(deployment: &mut Deployment) -> Result<()> {
    deployment.transfer(NO_NOTE)?;
    deployment.feed_source()?;
    deployment.pipeline.catch_up().map(drop)
}

/// The first transfer arrives in the load, and the second in the stream.
fn stream(deployment: &mut Deployment) -> Result<()> {
    if deployment.scenario.passes_over_a_table() {
        deployment.bank()?.connect()?.execute(
            "CREATE TABLE unselected (id bigint PRIMARY KEY, cents bigint, transfer bigint);
             INSERT INTO unselected VALUES (0, 0, 0)",
        )?;
    }
    add_columns_of_every_type(deployment)?;
    deliver_transfer(deployment)?;
    deliver_transfer(deployment)
}

fn add_columns_of_every_type(deployment: &Deployment) -> Result<()> {
    let Some(source) = deployment.source.ledger() else { return Ok(()) };
    let types = match source {
        Ledger::Postgres(_) => POSTGRES_TYPES,
        Ledger::Mysql(_) => MYSQL_TYPES,
        Ledger::Sqlite(_) => SQLITE_TYPES,
    };
    let mut session = source.connect()?;
    let mut add = |(at, ty)| session.execute(&format!("ALTER TABLE savings ADD c{at} {ty}"));
    types.iter().enumerate().try_for_each(&mut add)
}

/// Ends the release when the target has committed only some of the journal's rows.
///
/// The journal is loaded between the two account tables. It has no key, so a later run that fails
/// to clear it leaves a row twice.
fn interrupt_load(deployment: &Deployment) -> Result<()> {
    let (bank, pipeline) = (deployment.bank()?, &deployment.pipeline);
    if let Ledger::Mysql(database) = bank {
        database.execute("ALTER TABLE journal MODIFY note longtext");
    }
    let long_note = format!("'{}'", "x".repeat(LONG_NOTE_BYTES));
    deployment.transfer(&long_note)?;
    if let Some(proxy) = deployment.source.proxy() {
        // The source falls silent inside the last row, and the process is killed.
        (1..LONG_ROWS).try_for_each(|_| deployment.transfer(&long_note))?;
        proxy.stall_in_reply_to(b"journal", LONG_ROWS * LONG_NOTE_BYTES - LONG_NOTE_BYTES / 2);
        let url = proxy.reroute(&deployment.source.url());
        kill_once_journal_has("loaded", &pipeline.with(format!("source.url={url}")))?;
    } else {
        // Nothing can make a SQLite file fall silent, so a row that cannot be read ends the load.
        deployment.transfer("CAST(x'ff' AS text)")?;
        let status = pipeline.exit_status(&["replicate", "--once"])?;
        ensure!(status.code() == Some(1), "the load ended with {status}");
        bank.connect()?.execute("UPDATE journal SET note = NULL WHERE transfer = 2")?;
    }
    Ok(())
}

/// Runs the pipeline until it has committed a journal row that counts as `operation`.
fn kill_once_journal_has(operation: &str, pipeline: &Launcher) -> Result<()> {
    let mut process = pipeline.start()?;
    poll(&format!("the target has {operation} a row of the journal"), || {
        ensure!(!process.has_finished()?, "the pipeline ended unasked");
        let status = process.status()?;
        let mut tables = status["tables"].as_array().into_iter().flatten();
        Ok(tables.any(|it| it["table"] == "journal" && it[operation].as_u64() > Some(0)))
    })?;
    process.signal(Signal::KILL).map(drop)
}

/// Partitions are shared only without `--once`, and only after a pipeline's first commit.
fn share_partitions(deployment: &mut Deployment) -> Result<()> {
    deliver_transfer(deployment)?;
    deployment.transfer(NO_NOTE)?;
    deployment.feed_source()?;
    kill_once_journal_has("inserted", &deployment.pipeline)
}

fn park_transaction_and_message(deployment: &mut Deployment) -> Result<()> {
    deliver_transfer(deployment)?;
    deployment.transfer(REFUSED_NOTE)?;
    deployment.feed_source()?;
    catch_up_while_target_refuses(deployment)?;

    // With this schema, the message that holds the note cannot be read.
    let schema = deployment.folder.path().join("bank.sql");
    deployment.transfer(REFUSED_NOTE)?;
    deployment.feed_source()?;
    fs::write(&schema, bank::SCHEMA.replace("note text", "note date"))?;
    catch_up_and_park(&deployment.pipeline)?;
    Ok(fs::write(&schema, bank::SCHEMA)?)
}

fn park_row(deployment: &Deployment) -> Result<()> {
    deployment.transfer(NO_NOTE)?;
    deployment.transfer(REFUSED_NOTE)?;
    catch_up_while_target_refuses(deployment)
}

/// Catches up while the target, or its format, refuses the journal rows with [`REFUSED_NOTE`].
fn catch_up_while_target_refuses(deployment: &Deployment) -> Result<()> {
    let Some(copy) = deployment.target.ledger() else {
        // Such a column must hold 24 hex digits.
        return catch_up_and_park(&deployment.pipeline.with("unisys.raw_columns=note"));
    };
    let (refuse, relent) = match copy {
        Ledger::Postgres(_) | Ledger::Mysql(_) => (
            format!("ALTER TABLE journal ADD CONSTRAINT picky CHECK (note <> {REFUSED_NOTE})"),
            "ALTER TABLE journal DROP CONSTRAINT picky",
        ),
        Ledger::Sqlite(_) => (
            format!(
                "CREATE TRIGGER picky BEFORE INSERT ON journal WHEN new.note = {REFUSED_NOTE}
                 BEGIN SELECT RAISE(ABORT, 'picky'); END"
            ),
            "DROP TRIGGER picky",
        ),
    };
    copy.connect()?.execute(&refuse)?;
    catch_up_and_park(&deployment.pipeline)?;
    copy.connect()?.execute(relent)
}

fn catch_up_and_park(pipeline: &Launcher) -> Result<()> {
    let parked = pipeline.catch_up()?["parked"].as_u64().context("the summary has no count")?;
    ensure!(parked == 1, "the release parked {parked} things, and should have parked one");
    Ok(())
}
