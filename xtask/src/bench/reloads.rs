//! What a reload of a large table costs the changes to a small one, and the target.

use std::process::Stdio;
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use afterimage_testbed::host::output_of;
use afterimage_testbed::{Database, unique, wait_until};
use anyhow::{Result, ensure};

use super::arena::Arena;
use super::race::{median, sorted};
use super::workload::{self, Tables};

const PAUSE: Duration = Duration::from_millis(10);
const QUIET_TIME: Duration = Duration::from_secs(5);
/// Both servers are on this machine, so they have one clock.
const LAGS: &str =
    "SELECT extract(epoch FROM pg_xact_commit_timestamp(xmin) - at) * 1000 FROM tick";

pub fn run(arena: &Arena, rows: u64, runs: usize) -> Result<()> {
    let (source, copy, name) = (arena.source.database(), arena.target.database(), unique("bench"));
    source.execute("CREATE TABLE tick (at timestamptz PRIMARY KEY)");
    Tables { count: 1, rows }.fill(&source);
    let command = |words: &[&str]| {
        let mut command = arena.afterimage(words);
        command.args([&source.url(), &copy.url(), "--name", &name]);
        command
    };
    output_of(&mut command(&["replicate", "--once"]))?;
    let mut pipeline = command(&["replicate"]).stderr(Stdio::null()).spawn()?;
    let measure = || -> Result<()> {
        println!(
            "\n| Lag of another table | Seconds | Median, ms | Worst, ms | Rows written | Fewest rows seen |"
        );
        println!("|---|---|---|---|---|---|");
        let show = |title, work: &(dyn Fn() -> Result<u64> + Sync)| -> Result<()> {
            let (newest, began) = (copy.value("SELECT txid_current()::text::xid"), Instant::now());
            let (fewest, lags) = lags_during(&source, &copy, work)?;
            let written =
                format!("SELECT count(*) FROM client0 WHERE age(xmin) < age('{newest}'::xid)");
            let (seconds, written) = (began.elapsed().as_secs_f64(), copy.value(&written));
            let [median, worst] =
                [median(&lags), lags.last().copied()].map(Option::unwrap_or_default);
            println!(
                "| {title} | {seconds:.1} | {median:.0} | {worst:.0} | {written} | {fewest} |"
            );
            Ok(())
        };
        let count = || copy.value("SELECT count(*) FROM client0").parse::<u64>();
        show("With no reload", &|| {
            sleep(QUIET_TIME);
            Ok(count()?)
        })?;
        for _ in 0..runs {
            copy.execute(
                "UPDATE client0 SET owed = -1 WHERE id % 100000 = 1;
                 INSERT INTO client0 (id, firm) VALUES (0, 'stray')",
            );
            show("During a reload", &|| {
                output_of(&mut command(&["reload", "client0"]))?;
                let mut fewest = count()?;
                while !copy.rows("SELECT FROM client0 WHERE id = 0").is_empty() {
                    sleep(Duration::from_millis(500));
                    fewest = fewest.min(count()?);
                }
                Ok(fewest)
            })?;
            ensure!(workload::digest(&copy) == workload::digest(&source), "the copy differs");
        }
        Ok(())
    };
    let measured = measure();
    pipeline.kill()?;
    pipeline.wait()?;
    measured
}

/// Commits a tick at intervals while `work` runs. Returns its result, and each tick's lag in
/// milliseconds, sorted.
fn lags_during(
    source: &Database,
    copy: &Database,
    work: &(dyn Fn() -> Result<u64> + Sync),
) -> Result<(u64, Vec<f64>)> {
    let has_caught_up = || {
        let [theirs, ours] = [source, copy].map(|it| it.value("SELECT count(*) FROM tick"));
        theirs == ours
    };
    source.execute("TRUNCATE tick; INSERT INTO tick VALUES (now())");
    wait_until("the pipeline follows", has_caught_up);
    source.execute("DELETE FROM tick");
    let outcome = thread::scope(|scope| {
        let (working, mut session) = (scope.spawn(work), source.client());
        while !working.is_finished() {
            session.batch_execute("INSERT INTO tick VALUES (clock_timestamp())")?;
            sleep(PAUSE);
        }
        working.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })?;
    wait_until("every tick has come", has_caught_up);
    let lags = copy.rows(LAGS).into_iter().flatten().flatten().map(|lag| lag.parse());
    Ok((outcome, sorted(lags.collect::<Result<Vec<_>, _>>()?.into_iter())))
}
