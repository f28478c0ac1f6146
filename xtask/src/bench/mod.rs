//! Benchmarks. They build the release binary and run it beside its peers.

mod arena;
mod backlogs;
mod counter;
mod latency;
mod loads;
mod measure;
mod memory;
mod race;
mod seeks;
mod verifying;
mod workload;

use std::path::Path;

use anyhow::{Context, Result, bail};

use self::arena::Arena;
use self::race::Race;
use self::workload::{Backlog, Tables};

const NAMES: [&str; 9] =
    ["a", "b", "load", "feed", "tables", "latency", "verify", "seek", "memory"];

pub struct Plan {
    names: Vec<String>,
    runs: usize,
    /// Of the table; each workload grows with it.
    rows: u64,
    only: Vec<String>,
}

impl Plan {
    pub fn parse(arguments: &[&str]) -> Result<Self> {
        let mut plan = Self { names: Vec::new(), runs: 3, rows: 1_000_000, only: Vec::new() };
        let mut arguments = arguments.iter().copied();
        while let Some(argument) = arguments.next() {
            let mut value =
                || arguments.next().with_context(|| format!("{argument} needs a value"));
            match argument {
                "--runs" => plan.runs = value()?.parse().context("--runs must be a number")?,
                "--rows" => plan.rows = value()?.parse().context("--rows must be a number")?,
                "--only" => plan.only.push(value()?.to_owned()),
                name if NAMES.contains(&name) => plan.names.push(name.to_owned()),
                other => bail!("{other} is none of {}", NAMES.join(", ")),
            }
        }
        if plan.rows == 0 || !plan.rows.is_multiple_of(100_000) {
            bail!("--rows must be a multiple of 100000");
        }
        if plan.names.is_empty() {
            plan.names = NAMES.map(String::from).into();
        }
        Ok(plan)
    }

    pub fn run(&self) -> Result<()> {
        let binary = arena::release_binary()?;
        self.names.iter().try_for_each(|name| self.run_one(name, &binary))
    }

    fn run_one(&self, name: &str, binary: &Path) -> Result<()> {
        let Self { rows, runs, ref only, .. } = *self;
        let (race, arena) = (|title, rows| Race { title, rows, runs, only }, || Arena::new(binary));
        let tables = Tables { count: 1, rows };
        let large = Backlog { changes: rows, per_transaction: 100 };
        let small = Backlog { changes: rows / 5, per_transaction: 1 };
        match name {
            "a" => backlogs::run(&arena()?, &race("Backlog A", rows), tables, large),
            "b" => backlogs::run(&arena()?, &race("Backlog B", small.changes), tables, small),
            "load" => loads::run(&arena()?, &race("Load", rows)),
            "feed" => loads::run_feed(&arena()?, &race("Unisys file", rows), tables, large),
            "tables" => backlogs::run_spread(&arena()?, &race("Backlog A", rows), rows, large),
            "latency" => latency::run(&arena()?, runs),
            "verify" => verifying::run(&arena()?, &race("Verify", rows)),
            "seek" => seeks::run(&arena()?, rows),
            _ => memory::run(binary, rows * 4),
        }
    }
}
