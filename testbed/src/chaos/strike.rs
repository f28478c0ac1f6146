//! How each fault strikes one pipeline. Each says whether it landed, and only those are counted.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rustix::process::Signal;

use super::crew::Crew;
use super::{Fault, TIMEOUT};
use crate::proxy::{Moment, Proxy};

/// How long a fault lies in wait for the write that it is meant for.
const AMBUSH: Duration = Duration::from_secs(5);

impl Fault {
    pub(super) fn strike(self, crew: &mut Crew, random: &mut StdRng) -> Result<bool> {
        let scene = crew.scene;
        let proxies: Vec<_> = scene.source.proxy.iter().chain(&scene.target.proxy).collect();
        let either = proxies.choose(random).copied().context("neither end has a server");
        let target = scene.target.proxy.as_ref().context("the target has no server");
        match self {
            Self::Kill => kill(crew),
            Self::KillAt(moment) => at_commit(crew, target?, moment, |crew, proxy| {
                kill(crew)?;
                // The commit on its way may yet arrive, while the next copy starts.
                proxy.admit_new();
                crew.await_process()
            }),
            Self::ShortPause => short_pause(crew, up_to(TIMEOUT / 2, random)),
            Self::LongPause => long_pause(crew, random),
            Self::Cut => Ok(either?.cut()),
            Self::CutAt(moment) => at_commit(crew, target?, moment, |_, proxy| {
                proxy.cut();
                Ok(())
            }),
            Self::Stall => {
                let proxy = either?;
                let has_landed = proxy.stall();
                outlast_stall(crew, proxy, random)?;
                proxy.resume();
                Ok(has_landed)
            }
            Self::StallAt(moment) => {
                at_commit(crew, target?, moment, |crew, proxy| outlast_stall(crew, proxy, random))
            }
            Self::FullDisk => fill_disk(crew, random),
            Self::ServerRestart | Self::ServerCrash => bail!("{self} is not one pipeline's fault"),
        }
    }
}

fn kill(crew: &mut Crew) -> Result<bool> {
    crew.current.take().map_or(Ok(false), |mut process| process.signal(Signal::KILL))
}

fn short_pause(crew: &mut Crew, duration: Duration) -> Result<bool> {
    crew.process()?.signal(Signal::STOP)?;
    crew.idle(duration)?;
    crew.current.as_mut().map_or(Ok(false), |process| process.signal(Signal::CONT))
}

fn long_pause(crew: &mut Crew, random: &mut StdRng) -> Result<bool> {
    let mut first = crew.current.take().context("no copy is running")?;
    first.signal(Signal::STOP)?;
    crew.await_process()?;
    crew.idle(TIMEOUT)?;
    if !crew.scene.pair.keeps_lease_while_paused() {
        crew.await_progress().context("the standby did not take over")?;
    }
    let has_landed = first.signal(Signal::CONT)?;
    // Time for the woken copy to do whatever harm it can.
    crew.idle(Duration::from_secs(1))?;
    crew.await_progress()?;
    // One of the two goes on, and the other is killed.
    if !crew.has_finished(&mut first)? && random.random() {
        crew.current = Some(first);
    }
    Ok(has_landed)
}

/// Does `harm` while the proxy holds a commit or its reply, then delivers what is still held.
fn at_commit(
    crew: &mut Crew,
    proxy: &Proxy,
    moment: Moment,
    harm: impl FnOnce(&mut Crew, &Proxy) -> Result<()>,
) -> Result<bool> {
    proxy.stall_at(moment);
    let is_caught = crew.sees(AMBUSH, |_| proxy.holds_commit())?;
    if is_caught {
        harm(crew, proxy)?;
    }
    proxy.resume();
    Ok(is_caught)
}

/// For a while nothing gets through. Then new connections do, and the pipeline must find its way
/// to them while the old ones stay silent.
fn outlast_stall(crew: &mut Crew, proxy: &Proxy, random: &mut StdRng) -> Result<()> {
    // What had already come through is no sign of a recovery.
    crew.idle(Duration::from_secs(1) + up_to(TIMEOUT, random))?;
    proxy.admit_new();
    crew.await_progress().context("the stall went unnoticed")
}

fn fill_disk(crew: &mut Crew, random: &mut StdRng) -> Result<bool> {
    let sizes = crew.scene.target.store.file_sizes();
    // Just past a file's end, so that a write is torn; or anywhere before it.
    let size = sizes.choose(random).copied().unwrap_or_default();
    let limit = match random.random() {
        true => size + random.random_range(0..300),
        false => random.random_range(0..=size),
    };
    let process = crew.process()?;
    let retries = process.retries();
    process.limit_files(Some(limit))?;
    let has_landed = crew.sees(AMBUSH, |process| process.retries() > retries)?;
    crew.idle(up_to(Duration::from_secs(1), random))?;
    crew.current.as_mut().map_or(Ok(()), |process| process.limit_files(None))?;
    Ok(has_landed)
}

fn up_to(longest: Duration, random: &mut StdRng) -> Duration {
    longest.mul_f64(random.random())
}
