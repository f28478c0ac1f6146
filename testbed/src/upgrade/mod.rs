//! Upgrades: a released binary begins a pipeline, and today's binary must resume it.
//!
//! A [`Scenario`] is run in one of two ways. [`Scenario::upgrade`] runs both binaries, one after
//! the other. [`Scenario::freeze`] runs only the release and saves what it stored as a fixture,
//! which [`Scenario::resume_fixture`] restores for today's binary with no need of the release.

mod begin;
mod deployment;
mod dump;
mod fixture;
mod placeholders;
mod resume;
mod scenario;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::harness::{catch_panic, in_parallel};
use crate::host::paths;
use deployment::Deployment;
pub use scenario::{Scenario, Situation};

const SCENARIOS_AT_A_TIME: usize = 6;

/// The folder that holds a folder of fixtures for each release.
pub fn releases() -> PathBuf {
    paths::workspace().join("crates/afterimage/tests/stored/releases")
}

/// Does `work` for several scenarios at a time, prints each outcome, and returns the failures.
pub fn for_each(
    scenarios: Vec<Scenario>,
    work: impl Fn(Scenario) -> Result<()> + Sync,
) -> Vec<anyhow::Error> {
    in_parallel(scenarios, SCENARIOS_AT_A_TIME, |scenario| {
        let outcome = catch_panic(|| work(scenario));
        eprintln!("{scenario}: {}", if outcome.is_ok() { "ok" } else { "FAILED" });
        outcome.context(scenario)
    })
}

impl Scenario {
    /// Begins the pipeline with `released`, and resumes it with `current`.
    pub fn upgrade(self, released: &Path, current: &Path) -> Result<()> {
        let mut deployment = Deployment::create(self, released)?;
        begin::begin(&mut deployment)?;
        deployment.replace_binary(current);
        resume::resume(&mut deployment)
    }

    /// Begins the pipeline with `released`, and saves both of its ends in the new folder `fixture`.
    pub fn freeze(self, released: &Path, fixture: &Path) -> Result<()> {
        let mut deployment = Deployment::create(self, released)?;
        begin::begin(&mut deployment)?;
        fixture::save(&deployment, fixture)
    }

    /// Restores both ends from `fixture`, and resumes the pipeline with `current`.
    pub fn resume_fixture(self, fixture: &Path, current: &Path) -> Result<()> {
        let mut deployment = Deployment::create(self, current)?;
        fixture::restore(&mut deployment, fixture)?;
        resume::resume(&mut deployment)
    }
}
