//! `cargo xtask chaos`: the fault campaign, and with `--schema` the schema campaign.

use std::num::NonZeroU64;
use std::path::PathBuf;
use std::time::{Duration, Instant, UNIX_EPOCH};

use afterimage_testbed::chaos::{Campaign, Outcome, Pair};
use afterimage_testbed::migrations;
use anyhow::{Result, ensure};
use clap::Args;

use crate::{cargo, install, services};

#[derive(Args)]
pub struct Plan {
    /// Run generated DML and DDL on each source database, while its pipeline is killed
    #[arg(long, conflicts_with = "duration")]
    schema: bool,
    /// Fixes each pair's faults and their order, or is the first seed of --schema [default: the time]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// How many seeds --schema tries on each source
    #[arg(long, value_name = "COUNT", default_value = "30", requires = "schema")]
    seeds: NonZeroU64,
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
        let Self { schema, seed, seeds, duration, only, binary } = self;
        let seed = seed.unwrap_or(UNIX_EPOCH.elapsed()?.as_secs());
        let is_chosen = |pair: &Pair| {
            only.is_empty() || only.iter().any(|word| pair.to_string().contains(word))
        };
        let pairs = Pair::all().filter(is_chosen).collect();

        install::missing_packages()?;
        let binary =
            binary.map_or_else(cargo::debug_binary, |path| Ok(std::path::absolute(path)?))?;
        if schema {
            let seeds = seed..seed.saturating_add(seeds.get());
            services::during(|| report_migrations(&migrations::Campaign { binary, seeds, pairs }))
        } else {
            services::during(|| report(&Campaign { binary, seed, pairs, duration }))
        }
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

fn report_migrations(campaign: &migrations::Campaign) -> Result<()> {
    let (first, last, started) = (campaign.seeds.start, campaign.seeds.end - 1, Instant::now());
    eprintln!("Running the schema campaign with seeds {first} to {last}");
    let migrations::Outcome { counts, failures } = campaign.run()?;
    println!("\n{counts}\nseeds {first} to {last}, {} seconds", started.elapsed().as_secs());
    ensure!(failures.is_empty(), "the campaign failed:\n  {}", failures.join("\n  "));
    Ok(())
}
