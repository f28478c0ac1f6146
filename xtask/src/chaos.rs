//! `cargo xtask chaos`: the fault campaign.

use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use afterimage_testbed::chaos::{Campaign, Outcome, Pair};
use afterimage_testbed::host::paths;
use anyhow::{Context, Result, bail, ensure};

use crate::test::cargo;
use crate::{install, services};

pub fn run(arguments: &[&str]) -> Result<()> {
    let mut seed = SystemTime::now().duration_since(UNIX_EPOCH)?.as_secs();
    let (mut minutes, mut only, mut binary) = (10.0, Vec::new(), None);
    for option in arguments.chunks(2) {
        match *option {
            ["--seed", value] => seed = value.parse().context("--seed must be a number")?,
            ["--minutes", value] => {
                minutes = value.parse().context("--minutes must be a number")?
            }
            ["--only", word] => only.push(word),
            ["--binary", path] => binary = Some(std::path::absolute(path)?),
            _ => bail!("cannot understand `{}`; see cargo xtask help", option.join(" ")),
        }
    }
    let duration = Duration::try_from_secs_f64(minutes * 60.0).context("--minutes is negative")?;
    let has_word = |pair: &Pair, word: &str| pair.to_string().contains(word);
    if let Some(word) = only.iter().find(|word| !Pair::all().any(|pair| has_word(&pair, word))) {
        bail!("no pair has `{word}` in its name; they are named like postgres-to-kafka");
    }
    let is_chosen = |pair: &Pair| only.is_empty() || only.iter().any(|word| has_word(pair, word));
    let pairs = Pair::all().filter(is_chosen).collect();

    install::missing_packages()?;
    let binary = binary.map_or_else(debug_binary, Ok)?;
    services::during(|| report(&Campaign { binary, seed, pairs, duration }))
}

fn debug_binary() -> Result<PathBuf> {
    let built = cargo()?.args(["build", "--workspace", "--bin", "afterimage"]).status()?;
    ensure!(built.success(), "the build failed");
    Ok(paths::workspace().join("target/debug/afterimage"))
}

fn report(campaign: &Campaign) -> Result<()> {
    let (seed, started) = (campaign.seed, Instant::now());
    eprintln!("Running the campaign with --seed {seed}");
    let Outcome { counts, failures } = campaign.run()?;
    println!("\n{counts}\nseed {seed}, {} seconds", started.elapsed().as_secs());
    ensure!(failures.is_empty(), "the campaign failed:\n  {}", failures.join("\n  "));
    Ok(())
}
