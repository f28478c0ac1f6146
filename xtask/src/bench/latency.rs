//! The time from a commit to its line in a file, at 500 transactions a second.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use afterimage_testbed::{Database, unique, wait_until};
use anyhow::{Context, Result, ensure};

use super::arena::{self, Arena, peer_slot};
use super::race::{median, sorted};
use super::workload::{COLUMNS, ROW};

const PAUSE: Duration = Duration::from_millis(2);
/// The first transactions are not counted, which gives the JVM's compiler ten seconds.
const WARM_UP: u32 = 5_000;
const COUNTED: u32 = 5_000;

pub fn run(arena: &Arena, runs: usize) -> Result<()> {
    let mut results = [Vec::new(), Vec::new()];
    for _ in 0..runs {
        results[0].push(delays(arena, |source, file| {
            arena::debezium(source, &peer_slot(source), "no_data", u64::MAX / 2, file)
        })?);
        results[1].push(delays(arena, |source, file| {
            Ok(arena.afterimage(&["replicate", &source.url(), file, "--name", &unique("bench")]))
        })?);
    }
    let [theirs, ours] = results.map(|runs| {
        [50, 99].map(|percent| {
            let each = runs.iter().map(|delays| delays[delays.len() * percent / 100]);
            median(&sorted(each)).unwrap_or_default()
        })
    });
    println!("\n| Latency | Debezium, ms | Afterimage, ms | Ratio |\n|---|---|---|---|");
    for ((title, theirs), ours) in ["Median", "99th percentile"].into_iter().zip(theirs).zip(ours) {
        println!("| {title} | {theirs:.1} | {ours:.1} | {:.2} |", ours / theirs);
    }
    Ok(())
}

/// Returns each row's time from commit to arrival, in milliseconds and sorted.
fn delays(arena: &Arena, program: impl Fn(&Database, &str) -> Result<Command>) -> Result<Vec<f64>> {
    let (source, file) = (arena.source.database(), arena.new_path());
    source.execute(&format!("CREATE TABLE client0 {COLUMNS}"));
    let mut program = program(&source, &file.display().to_string())?;
    let mut reader = program.stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
    let streams = "SELECT FROM pg_stat_replication WHERE state = 'streaming'";
    wait_until("the reader streams", || file.exists() && !source.rows(streams).is_empty());

    let (commits, arrivals) = thread::scope(|scope| {
        let arrivals = scope.spawn(|| arrivals(&file));
        (commits(&source), arrivals.join())
    });
    reader.kill()?;
    reader.wait()?;
    let pairs = commits?.into_iter().zip(arrivals.ok().context("the file's reader panicked")??);
    let delay = |(commit, arrival): (Instant, Instant)| {
        arrival.duration_since(commit).as_secs_f64() * 1000.0
    };
    Ok(sorted(pairs.skip(WARM_UP as usize).map(delay)))
}

fn commits(source: &Database) -> Result<Vec<Instant>> {
    let mut session = source.client();
    let insert = session
        .prepare(&format!("INSERT INTO client0 SELECT {ROW} FROM (SELECT $1::bigint AS n) _"))?;
    let began = Instant::now();
    (0..WARM_UP + COUNTED)
        .map(|number| {
            sleep((began + PAUSE * number).saturating_duration_since(Instant::now()));
            session.execute(&insert, &[&i64::from(number)])?;
            Ok(Instant::now())
        })
        .collect()
}

fn arrivals(file: &Path) -> Result<Vec<Instant>> {
    let mut input = BufReader::new(File::open(file)?);
    let (mut line, mut arrivals, mut last) = (String::new(), Vec::new(), Instant::now());
    while arrivals.len() < (WARM_UP + COUNTED) as usize {
        input.read_line(&mut line)?;
        if line.ends_with('\n') {
            ensure!(line.contains(&format!("shop{}@", arrivals.len())), "out of order: {line}");
            last = Instant::now();
            arrivals.push(last);
            line.clear();
        } else {
            ensure!(last.elapsed() < Duration::from_secs(30), "the rows stopped coming");
            sleep(Duration::from_micros(200));
        }
    }
    Ok(arrivals)
}
