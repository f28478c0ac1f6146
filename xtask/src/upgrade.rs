//! `cargo xtask upgrade` and `cargo xtask freeze`: pipelines that a released binary begins.

use std::fs;
use std::path::{self, Path, PathBuf};
use std::time::Instant;

use afterimage_testbed::host::{command, output_of, paths};
use afterimage_testbed::upgrade::{self, Scenario};
use anyhow::{Context, Result, ensure};
use clap::Args;

use crate::{cargo, install, services};

/// The commit of version 0.1.0.
const LAST_RELEASE: &str = "dd4c9e6";

#[derive(Args)]
pub struct Upgrade {
    #[command(flatten)]
    release: Release,
    /// Resume with this binary, in place of a debug build of the checkout
    #[arg(long, value_name = "PATH")]
    current: Option<PathBuf>,
    /// Keep the scenarios, such as mid-load-mysql-to-kafka, that have this word
    #[arg(long, value_name = "WORD")]
    only: Vec<String>,
}

#[derive(Args)]
pub struct Freeze {
    /// The release's version, which names the folder of its fixtures
    version: String,
    #[command(flatten)]
    release: Release,
}

#[derive(Args)]
struct Release {
    /// Build the release from this commit
    #[arg(long = "release", value_name = "COMMIT", default_value = LAST_RELEASE)]
    commit: String,
    /// Use this binary as the release, and do not build one
    #[arg(long, value_name = "PATH", conflicts_with = "commit")]
    binary: Option<PathBuf>,
}

impl Upgrade {
    pub fn run(self) -> Result<()> {
        let mut scenarios = Scenario::all();
        let has_word = |scenario: &Scenario, word: &str| scenario.to_string().contains(word);
        for word in &self.only {
            let is_known = scenarios.iter().any(|scenario| has_word(scenario, word));
            ensure!(
                is_known,
                "no scenario has `{word}`; they are named like streaming-jms-to-file"
            );
        }
        scenarios
            .retain(|it| self.only.is_empty() || self.only.iter().any(|word| has_word(it, word)));

        install::missing_packages()?;
        let released = self.release.binary()?;
        let current = self.current.as_deref().map_or_else(cargo::debug_binary, existing)?;
        run_all(scenarios, |scenario| scenario.upgrade(&released, &current))
    }
}

impl Freeze {
    /// It adds the fixtures that the release lacks, and never replaces one.
    pub fn run(self) -> Result<()> {
        let folder = upgrade::releases().join(&self.version);
        let fixture = |scenario: Scenario| folder.join(scenario.to_string());
        let mut scenarios = Scenario::frozen();
        scenarios.retain(|scenario| !fixture(*scenario).exists());
        ensure!(!scenarios.is_empty(), "{} has every fixture already", folder.display());

        install::missing_packages()?;
        let released = self.release.binary()?;
        run_all(scenarios, |scenario| {
            // A fixture is kept only once its own release has resumed from it.
            let draft = tempfile::tempdir_in(upgrade::releases())?;
            let made = draft.path().join("fixture");
            scenario.freeze(&released, &made)?;
            scenario.resume_fixture(&made, &released).context("the release cannot resume it")?;
            fs::create_dir_all(&folder)?;
            Ok(fs::rename(made, fixture(scenario))?)
        })
    }
}

impl Release {
    /// A commit is exported to `target/releases/` and built there, once.
    fn binary(&self) -> Result<PathBuf> {
        if let Some(binary) = &self.binary {
            return existing(binary);
        }
        let git = || {
            let mut git = command("git");
            git.current_dir(paths::workspace());
            git
        };
        let commit = format!("{}^{{commit}}", self.commit);
        let hash = output_of(git().args(["rev-parse", "--verify", "--end-of-options", &commit]))
            .with_context(|| format!("git has no commit {}; --binary needs none", self.commit))?;
        let checkout = paths::workspace().join("target/releases").join(&hash);
        eprintln!("Building the release in {}", checkout.display());
        fs::create_dir_all(&checkout)?;
        // The files get the commit's time, so a second export does not cause a second build.
        let archive = tempfile::NamedTempFile::new()?;
        output_of(git().args(["archive", "--format=tar", &hash, "-o"]).arg(archive.path()))?;
        output_of(command("tar").arg("-xf").arg(archive.path()).arg("-C").arg(&checkout))?;
        build(&checkout)
    }
}

/// Makes a debug build of `checkout`, and returns the binary.
fn build(checkout: &Path) -> Result<PathBuf> {
    let mut cargo = cargo::command()?;
    cargo.current_dir(checkout).args(["build", "--locked", "--package", "afterimage"]);
    let status = cargo.args(["--target-dir", "target"]).status()?;
    ensure!(status.success(), "the build of {} failed", checkout.display());
    Ok(checkout.join("target/debug/afterimage"))
}

fn existing(binary: &Path) -> Result<PathBuf> {
    ensure!(binary.is_file(), "there is no binary at {}", binary.display());
    Ok(path::absolute(binary)?)
}

fn run_all(scenarios: Vec<Scenario>, work: impl Fn(Scenario) -> Result<()> + Sync) -> Result<()> {
    services::during(|| {
        let (count, started) = (scenarios.len(), Instant::now());
        let failures = upgrade::for_each(scenarios, work);
        let seconds = started.elapsed().as_secs();
        println!("{} of {count} scenarios passed, in {seconds} seconds", count - failures.len());
        let failures: Vec<_> = failures.iter().map(|error| format!("{error:#}")).collect();
        ensure!(failures.is_empty(), "these failed:\n  {}", failures.join("\n  "));
        Ok(())
    })
}
