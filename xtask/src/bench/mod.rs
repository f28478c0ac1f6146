//! Benchmarks. They build the release binary and run it beside its peers.

mod accounts;
mod arena;
mod backlogs;
mod counter;
mod distance;
mod ebcdic;
mod latency;
mod loads;
mod measure;
mod memory;
mod moving;
mod race;
mod reloads;
mod seeks;
mod verifying;
mod workload;

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};

use self::arena::Arena;
use self::race::Race;
use self::workload::{Backlog, Tables};
use crate::{cargo, install, services};

#[derive(Args)]
pub struct Plan {
    /// The benchmarks to run [default: all]
    #[arg(value_name = "NAME")]
    benchmarks: Vec<Benchmark>,
    /// How often each contender runs
    #[arg(long, value_name = "N", default_value_t = 3)]
    runs: usize,
    /// The table's rows, a multiple of 100000. Each workload grows with it.
    #[arg(long, value_name = "N", default_value_t = 1_000_000, value_parser = row_count)]
    rows: u64,
    /// Keep only the contenders whose titles have this word
    #[arg(long, value_name = "WORD")]
    only: Vec<String>,
    /// Measure this binary, such as an earlier release, instead of a release build
    #[arg(long, value_name = "PATH")]
    binary: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Benchmark {
    /// A backlog of transactions of 100 changes
    A,
    /// A backlog of transactions of one change
    B,
    /// The first load of a table
    Load,
    /// The first load of 200 small tables, with both servers 20 ms away
    Distance,
    /// A MariaDB database into PostgreSQL, with its indexes
    Move,
    /// The lag of one table while another is reloaded
    Reload,
    /// A file of Unisys messages into SQLite
    Feed,
    /// Backlog A, spread over 1,000 tables
    Tables,
    /// The time from a commit to its message
    Latency,
    /// `verify`, with three differences to find
    Verify,
    /// Finding a transaction in a trail
    Seek,
    /// Peak memory during one huge transaction
    Memory,
    /// An EBCDIC file into CSV: 1 GB at the default --rows
    Ebcdic,
}

fn row_count(text: &str) -> Result<u64> {
    let rows: u64 = text.parse()?;
    ensure!(rows > 0 && rows.is_multiple_of(100_000), "it must be a multiple of 100000");
    Ok(rows)
}

impl Plan {
    pub fn run(&self) -> Result<()> {
        install::missing_packages()?;
        let binary = match &self.binary {
            Some(path) => std::path::absolute(path)?,
            None => cargo::release_binary()?,
        };
        let benchmarks =
            if self.benchmarks.is_empty() { Benchmark::value_variants() } else { &self.benchmarks };
        let run_all = || benchmarks.iter().try_for_each(|&it| self.run_one(it, &binary));
        let needs_servers = benchmarks.iter().any(|it| !matches!(it, Benchmark::Ebcdic));
        if needs_servers { services::during(run_all) } else { run_all() }
    }

    fn run_one(&self, benchmark: Benchmark, binary: &Path) -> Result<()> {
        let Self { rows, runs, ref only, .. } = *self;
        let (race, arena) = (|title, rows| Race { title, rows, runs, only }, || Arena::new(binary));
        let tables = Tables { count: 1, rows };
        let large = Backlog { changes: rows, per_transaction: 100 };
        let small = Backlog { changes: rows / 5, per_transaction: 1 };
        match benchmark {
            Benchmark::A => backlogs::run(&arena()?, &race("Backlog A", rows), tables, large),
            Benchmark::B => {
                backlogs::run(&arena()?, &race("Backlog B", small.changes), tables, small)
            }
            Benchmark::Load => loads::run(&arena()?, &race("Load", rows)),
            Benchmark::Distance => {
                distance::run(&arena()?, &race("Distant load", distance::TABLES.rows))
            }
            Benchmark::Move => moving::run(&arena()?, &race("Move", rows)),
            Benchmark::Reload => reloads::run(&arena()?, rows, runs),
            Benchmark::Feed => {
                loads::run_feed(&arena()?, &race("Unisys file", rows), tables, large)
            }
            Benchmark::Tables => {
                backlogs::run_spread(&arena()?, &race("Backlog A", rows), rows, large)
            }
            Benchmark::Latency => latency::run(&arena()?, runs),
            Benchmark::Verify => verifying::run(&arena()?, &race("Verify", rows)),
            Benchmark::Seek => seeks::run(&arena()?, rows),
            Benchmark::Memory => memory::run(binary, rows * 4),
            Benchmark::Ebcdic => ebcdic::run(binary, rows * 4, runs),
        }
    }
}
