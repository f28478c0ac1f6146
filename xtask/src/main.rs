//! Project chores, run as `cargo xtask`.

mod bench;
mod chaos;
mod dist;
mod install;
mod services;
mod test;

use std::process::ExitCode;

use anyhow::Result;

const USAGE: &str = "\
usage: cargo xtask COMMAND

  test           check formatting and lints, then run every test against real servers
  services up    install what is missing, then start the databases and brokers
  services down  stop them and delete their data
  bench [NAME…] [--runs N] [--rows N] [--only WORD]
                 race the release binary against its peers: a, b, load, feed, tables, latency,
                 verify, seek or memory; --only keeps the contenders whose titles have that word
  chaos [--seed N] [--minutes M] [--only WORD] [--binary PATH]
                 replicate a bank's transfers between every source and target under seeded
                 faults; --only keeps the pairs, such as mysql-to-kafka, that have that word
  dist [--binary PATH]
                 make a tarball and a Debian package in target/dist, of a release build or PATH
  fetch mysql|postgres VERSION
                 install that server from conda-forge, and print the directory of its binaries

AFTERIMAGE_POSTGRES_BIN and AFTERIMAGE_MYSQL_BIN name the directories of other binaries to use.";

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let outcome = match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["test"] => test::run(),
        ["services", "up"] => services_up(),
        ["services", "down"] => services::down(),
        ["bench", ref arguments @ ..] => bench(arguments),
        ["chaos", ref arguments @ ..] => chaos::run(arguments),
        ["dist"] => dist::run(None),
        ["dist", "--binary", path] => dist::run(Some(path.as_ref())),
        ["fetch", server, version] => install::fetch(server, version),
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

fn bench(arguments: &[&str]) -> Result<()> {
    let plan = bench::Plan::parse(arguments)?;
    install::missing_packages()?;
    services::during(|| plan.run())
}
