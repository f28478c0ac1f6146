//! Project chores, run as `cargo xtask`.

mod bench;
mod cargo;
mod chaos;
mod dist;
mod install;
mod services;
mod test;
mod upgrade;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

const VARIABLES: &str = "AFTERIMAGE_POSTGRES_BIN and AFTERIMAGE_MYSQL_BIN name the directories of other binaries to use.";

/// The project's chores
#[derive(Parser)]
#[command(bin_name = "cargo xtask", after_help = VARIABLES)]
enum Task {
    /// Check formatting and lints, then run the tests against real servers
    Test {
        /// Run the slow suites instead: failovers, clusters of brokers and outside programs
        #[arg(long)]
        slow: bool,
    },
    /// Start or stop the databases and brokers that the tests use
    #[command(subcommand)]
    Services(Services),
    /// Compare the release binary's speed and memory with its peers'
    Bench(bench::Plan),
    /// Replicate a bank's transfers between every source and target under seeded faults, or
    /// with --schema, generated migrations between the databases
    Chaos(chaos::Plan),
    /// Resume pipelines that the last release began, between every source and target
    Upgrade(upgrade::Upgrade),
    /// Save what a release stores, as fixtures for the tests
    Freeze(upgrade::Freeze),
    /// Make a tarball and a Debian package in target/dist
    Dist {
        /// Package this binary instead of a release build
        #[arg(long, value_name = "PATH")]
        binary: Option<PathBuf>,
    },
    /// Install a server from conda-forge, and print the directory of its binaries
    Fetch {
        server: install::Server,
        /// Such as 8.4 or 18
        version: String,
    },
}

#[derive(Subcommand)]
enum Services {
    /// Install what is missing, then start them
    Up,
    /// Stop them and delete their data
    Down,
}

fn main() -> ExitCode {
    let outcome = match Task::parse() {
        Task::Test { slow: false } => test::run(),
        Task::Test { slow: true } => test::run_slow(),
        Task::Services(Services::Up) => {
            install::missing_packages().and_then(|()| services::up().map(drop))
        }
        Task::Services(Services::Down) => services::down(),
        Task::Bench(plan) => plan.run(),
        Task::Chaos(plan) => plan.run(),
        Task::Upgrade(upgrade) => upgrade.run(),
        Task::Freeze(freeze) => freeze.run(),
        Task::Dist { binary } => dist::run(binary.as_deref()),
        Task::Fetch { server, version } => install::fetch(server, &version),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

#[test]
fn the_documented_invocations_parse_and_wrong_ones_do_not() {
    let parses = |line: &str| Task::try_parse_from(format!("xtask {line}").split(' ')).is_ok();
    for line in [
        "test",
        "test --slow",
        "services up",
        "services down",
        "bench",
        "bench a b load feed tables latency verify seek memory",
        "bench a --only Kafka --only trail --runs 5 --rows 200000 load",
        "chaos",
        "chaos --seed 7 --minutes 0.5 --only to-kafka --only mysql-to-trail --binary afterimage",
        "chaos --schema",
        "chaos --schema --seed 1 --seeds 200 --only postgres-to-sqlite --binary afterimage",
        "upgrade",
        "upgrade --release v0.1.0",
        "upgrade --binary afterimage --current afterimage --only mid-load",
        "freeze 0.1.0 --binary afterimage",
        "dist",
        "dist --binary afterimage",
        "fetch mysql 8.4",
        "fetch postgres 18",
    ] {
        assert!(parses(line), "{line}");
    }
    for line in [
        "services",
        "bench c",
        "bench --rows 0",
        "bench --rows 150000",
        "chaos --minutes=-1",
        "chaos --only oracle",
        "chaos --seeds 5",
        "chaos --schema --seeds 0",
        "chaos --schema --minutes 1",
        "upgrade --release v0.1.0 --binary afterimage",
        "freeze",
        "fetch oracle 23",
    ] {
        assert!(!parses(line), "{line}");
    }
}
