//! `cargo xtask chaos`: the fault campaign.

use std::path::PathBuf;
use std::time::{Duration, Instant, UNIX_EPOCH};

use afterimage_testbed::chaos::{Campaign, Outcome, Pair};
use anyhow::{Result, ensure};
use clap::Args;

use crate::{cargo, install, services};

#[derive(Args)]
pub struct Plan {
    /// Fixes each pair's faults and their order [default: the time]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// The time under faults, which the pairs share
    #[arg(long = "minutes", value_name = "M", default_value = "10", value_parser = minutes)]
    duration: Duration,
    /// Keep only the pairs, such as mysql-to-kafka, that have this word
    #[arg(long, value_name = "WORD", value_parser = word_of_a_pair)]
    only: Vec<String>,
    /// Run this binary instead of a debug build
    #[arg(long, value_name = "PATH")]
    binary: Option<PathBuf>,
}

impl Plan {
    pub fn run(self) -> Result<()> {
        let Self { seed, duration, only, binary } = self;
        let seed = seed.unwrap_or(UNIX_EPOCH.elapsed()?.as_secs());
        let is_chosen = |pair: &Pair| {
            only.is_empty() || only.iter().any(|word| pair.to_string().contains(word))
        };
        let pairs = Pair::all().filter(is_chosen).collect();

        install::missing_packages()?;
        let binary =
            binary.map_or_else(cargo::debug_binary, |path| Ok(std::path::absolute(path)?))?;
        services::during(|| report(&Campaign { binary, seed, pairs, duration }))
    }
}

fn minutes(text: &str) -> Result<Duration> {
    Ok(Duration::try_from_secs_f64(text.parse::<f64>()? * 60.0)?)
}

fn word_of_a_pair(word: &str) -> Result<String> {
    ensure!(
        Pair::all().any(|pair| pair.to_string().contains(word)),
        "no pair has `{word}` in its name; they are named like postgres-to-kafka"
    );
    Ok(word.to_owned())
}

fn report(campaign: &Campaign) -> Result<()> {
    let (seed, started) = (campaign.seed, Instant::now());
    eprintln!("Running the campaign with --seed {seed}");
    let Outcome { counts, failures } = campaign.run()?;
    println!("\n{counts}\nseed {seed}, {} seconds", started.elapsed().as_secs());
    ensure!(failures.is_empty(), "the campaign failed:\n  {}", failures.join("\n  "));
    Ok(())
}
