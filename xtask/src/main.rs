//! Project chores, run as `cargo xtask`.

mod bench;
mod install;
mod services;
mod test;

use std::process::ExitCode;

use anyhow::{Context, Result};

const USAGE: &str = "\
usage: cargo xtask COMMAND

  test           check formatting and lints, then run every test against real servers
  services up    install what is missing, then start the databases and brokers
  services down  stop them and delete their data
  fetch mysql|postgres VERSION
                 install that server from conda-forge, and print the directory of its binaries
  bench memory [ROWS]
                 measure peak memory under one huge transaction

AFTERIMAGE_POSTGRES_BIN and AFTERIMAGE_MYSQL_BIN name the directories of other binaries to use.";

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let outcome = match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["test"] => test::run(),
        ["services", "up"] => services_up(),
        ["services", "down"] => services::down(),
        ["fetch", server, version] => install::fetch(server, version),
        ["bench", "memory"] => bench_memory(Ok(bench::memory::ROWS)),
        ["bench", "memory", rows] => bench_memory(rows.parse().context("ROWS must be a number")),
        ["help" | "--help" | "-h"] => {
            println!("{USAGE}");
            Ok(())
        }
        _ => {
            eprintln!("{USAGE}");
            return ExitCode::from(2);
        }
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn services_up() -> Result<()> {
    install::missing_packages()?;
    services::up().map(drop)
}

fn bench_memory(rows: Result<u64>) -> Result<()> {
    let rows = rows?;
    install::missing_packages()?;
    services::during(|| bench::memory::run(rows))
}
