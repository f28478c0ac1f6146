//! Peak memory while one huge transaction passes.

use std::path::Path;
use std::process::{Command, Stdio};

use afterimage_testbed::{Database, Topic, unique};
use anyhow::{Context, Result, ensure};

use super::{arena, measure};

const LIMIT_MEBIBYTES: f64 = 128.0;

struct Leg {
    title: &'static str,
    source: String,
    target: String,
    name: String,
}

pub fn run(binary: &Path, rows: u64) -> Result<()> {
    let (source, copy, topic) = (Database::create(), Database::create(), Topic::unique());
    let folder = tempfile::tempdir()?;
    let file = folder.path().join("messages.xml").display().to_string();
    let sqlite = |name| format!("sqlite:{}", folder.path().join(name).display());
    let legs = [
        ("PostgreSQL to PostgreSQL", source.url(), copy.url()),
        ("PostgreSQL to Kafka", source.url(), topic.url()),
        ("Kafka to SQLite", topic.url(), sqlite("kafka.db")),
        ("PostgreSQL to a file", source.url(), file.clone()),
        ("That file to SQLite", file, sqlite("file.db")),
    ]
    .map(|(title, source, target)| Leg { title, source, target, name: unique("bench") });

    source.execute("CREATE TABLE wide (id bigint PRIMARY KEY, body text); CREATE PUBLICATION peer FOR TABLE wide");
    for leg in &legs {
        ensure!(
            leg.command(binary, "replicate").status()?.success(),
            "{} did not start",
            leg.title
        );
    }
    let peer_slot = unique("peer");
    source
        .execute(&format!("SELECT pg_create_logical_replication_slot('{peer_slot}', 'pgoutput')"));
    source.execute(&format!(
        "INSERT INTO wide SELECT i, left(repeat(md5(i::text), 16), 492) FROM generate_series(1, {rows}) i"
    ));

    let peer = peak_mebibytes(&mut peer_command(&source, &peer_slot)?)?;
    let mut report = format!(
        "| Work | Peak MiB | Ratio |\n|---|---|---|\n| `pg_recvlogical` | {peer:.0} | 1 |\n"
    );
    let mut highest = 0.0;
    for leg in &legs {
        let peak = peak_mebibytes(&mut leg.command(binary, "replicate"))?;
        report += &format!("| {} | {peak:.0} | {:.1} |\n", leg.title, peak / peer);
        highest = peak.max(highest);
    }
    println!("{report}");

    let total = "SELECT count(*) || ' ' || sum(id) || ' ' || sum(length(body)) FROM wide";
    let expected = source.value(total);
    ensure!(copy.value(total) == expected, "the PostgreSQL copy differs");
    for leg in &legs {
        if leg.target.starts_with("sqlite:") {
            let printed = Command::new(binary).args(["sql", &leg.target, total]).output()?.stdout;
            ensure!(
                printed.ends_with(format!("\n{expected}\n").as_bytes()),
                "{} differs",
                leg.title
            );
        }
        leg.command(binary, "remove").stderr(Stdio::null()).status()?;
    }
    topic.delete();
    ensure!(highest < LIMIT_MEBIBYTES, "the peak is over {LIMIT_MEBIBYTES} MiB");
    Ok(())
}

fn peak_mebibytes(command: &mut Command) -> Result<f64> {
    Ok(measure::program(command)?.process.context("it was not measured")?.peak_mebibytes)
}

impl Leg {
    fn command(&self, binary: &Path, verb: &str) -> Command {
        let mut command = Command::new(binary);
        command.args([
            verb,
            &self.source,
            &self.target,
            "--name",
            &self.name,
            "--format",
            "unisys",
            "--once",
        ]);
        command
    }
}

/// PostgreSQL's own reader, which buffers nothing and so gives the baseline.
fn peer_command(source: &Database, slot: &str) -> Result<Command> {
    let end = source.value("SELECT pg_current_wal_flush_lsn()");
    let mut command = Command::new(arena::postgres_program("pg_recvlogical")?);
    command.args([
        "--dbname",
        &source.url(),
        "--slot",
        slot,
        "--endpos",
        &end,
        "--start",
        "--file=-",
    ]);
    command.args(["--option=proto_version=1", "--option=publication_names=peer"]);
    Ok(command)
}
