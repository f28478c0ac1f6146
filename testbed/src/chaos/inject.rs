//! Injects each kind of fault into one pipeline.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rustix::process::Signal;

use super::supervisor::{Supervisor, Wait};
use super::{Fault, TIMEOUT, archive};
use crate::harness::bank::ACCOUNT_TABLES;
use crate::harness::process::Signalled;
use crate::proxy::{Moment, Proxy};

/// How long a fault waits for the commit or the write that triggers it.
const TRIGGER_TIMEOUT: Duration = Duration::from_secs(5);

/// Whether a fault had anything to act on. Only one that landed is counted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Injection {
    Landed,
    Missed,
}

impl From<Signalled> for Injection {
    fn from(process: Signalled) -> Self {
        match process {
            Signalled::Alive => Self::Landed,
            Signalled::AlreadyFinished => Self::Missed,
        }
    }
}

impl From<Wait> for Injection {
    fn from(trigger: Wait) -> Self {
        match trigger {
            Wait::Met => Self::Landed,
            Wait::NotMet => Self::Missed,
        }
    }
}

impl Injection {
    fn landed_if(had_connections: bool) -> Self {
        if had_connections { Self::Landed } else { Self::Missed }
    }
}

impl Fault {
    pub(super) fn inject(
        self,
        supervisor: &mut Supervisor,
        random: &mut StdRng,
    ) -> Result<Injection> {
        let setup = supervisor.setup;
        let proxies: Vec<_> = setup.source.proxy.iter().chain(&setup.target.proxy).collect();
        let either = proxies.choose(random).copied().context("neither end has a server");
        let target = setup.target.proxy.as_ref().context("the target has no server");
        match self {
            Self::Kill => kill(supervisor),
            Self::KillAt(moment) => at_commit(supervisor, target?, moment, |supervisor, proxy| {
                kill(supervisor)?;
                // The commit that is held may still arrive while the next process starts.
                proxy.admit_new();
                supervisor.await_process()
            }),
            Self::ShortPause => short_pause(supervisor, up_to(TIMEOUT / 2, random)),
            Self::LongPause => long_pause(supervisor, random),
            Self::Cut => Ok(Injection::landed_if(either?.cut())),
            Self::CutAt(moment) => at_commit(supervisor, target?, moment, |_, proxy| {
                proxy.cut();
                Ok(())
            }),
            Self::Stall => {
                let proxy = either?;
                let injection = Injection::landed_if(proxy.stall());
                recover_from_stall(supervisor, proxy, random)?;
                proxy.resume();
                Ok(injection)
            }
            Self::StallAt(moment) => at_commit(supervisor, target?, moment, |supervisor, proxy| {
                recover_from_stall(supervisor, proxy, random)
            }),
            Self::FullDisk => fill_disk(supervisor, random),
            Self::Reload => reload(supervisor, random),
            Self::ServerRestart | Self::ServerCrash => bail!("{self} is not one pipeline's fault"),
        }
    }
}

fn kill(supervisor: &mut Supervisor) -> Result<Injection> {
    supervisor
        .current
        .take()
        .map_or(Ok(Injection::Missed), |mut process| Ok(process.signal(Signal::KILL)?.into()))
}

fn short_pause(supervisor: &mut Supervisor, duration: Duration) -> Result<Injection> {
    supervisor.process()?.signal(Signal::STOP)?;
    supervisor.idle(duration)?;
    supervisor
        .current
        .as_mut()
        .map_or(Ok(Injection::Missed), |process| Ok(process.signal(Signal::CONT)?.into()))
}

fn long_pause(supervisor: &mut Supervisor, random: &mut StdRng) -> Result<Injection> {
    let mut first = supervisor.current.take().context("no process is running")?;
    first.signal(Signal::STOP)?;
    supervisor.await_process()?;
    supervisor.idle(TIMEOUT)?;
    if !supervisor.setup.pair.keeps_lease_while_paused() {
        supervisor.await_progress().context("the standby did not take over")?;
    }
    let injection = first.signal(Signal::CONT)?.into();
    // This gives the woken process time to do whatever harm it can.
    supervisor.idle(Duration::from_secs(1))?;
    supervisor.await_progress()?;
    // One of the two goes on, and the other is killed.
    if !supervisor.has_finished(&mut first)? && random.random() {
        supervisor.current = Some(first);
    }
    Ok(injection)
}

/// Does `harm` while the proxy holds a commit or its reply, then delivers what is still held.
fn at_commit(
    supervisor: &mut Supervisor,
    proxy: &Proxy,
    moment: Moment,
    harm: impl FnOnce(&mut Supervisor, &Proxy) -> Result<()>,
) -> Result<Injection> {
    proxy.stall_at(moment);
    let trigger = supervisor.wait_for(TRIGGER_TIMEOUT, |_| proxy.holds_commit())?;
    if trigger == Wait::Met {
        harm(supervisor, proxy)?;
    }
    proxy.resume();
    Ok(trigger.into())
}

/// Keeps everything stalled for a while, and then admits new connections. The pipeline must
/// reconnect and commit while its old connections stay silent.
fn recover_from_stall(
    supervisor: &mut Supervisor,
    proxy: &Proxy,
    random: &mut StdRng,
) -> Result<()> {
    // The pause lets it finish with what it had received, which would look like a recovery.
    supervisor.idle(Duration::from_secs(1) + up_to(TIMEOUT, random))?;
    proxy.admit_new();
    supervisor.await_progress().context("the stall went unnoticed")
}

fn fill_disk(supervisor: &mut Supervisor, random: &mut StdRng) -> Result<Injection> {
    let sizes = supervisor.setup.target.store.file_sizes();
    // The limit is just past a file's end, so that a write is torn, or anywhere before that end.
    let size = sizes.choose(random).copied().unwrap_or_default();
    let limit = match random.random() {
        true => size + random.random_range(0..300),
        false => random.random_range(0..=size),
    };
    let process = supervisor.process()?;
    let Some(retries) = process.retries() else { return Ok(Injection::Missed) };
    process.limit_files(Some(limit))?;
    let injection =
        supervisor.wait_for(TRIGGER_TIMEOUT, |process| process.retries() > Some(retries))?.into();
    supervisor.idle(up_to(Duration::from_secs(1), random))?;
    supervisor.current.as_mut().map_or(Ok(()), |process| process.limit_files(None))?;
    Ok(injection)
}

/// Spoils the copy of the archive, and asks for a reload of that and of some account tables. They
/// are followed throughout, so the monitor's total must hold even for them. That takes a process
/// that has committed already, since one that starts with a reload passes over the table's backlog.
fn reload(supervisor: &mut Supervisor, random: &mut StdRng) -> Result<Injection> {
    let (setup, monitor) = (supervisor.setup, supervisor.monitor);
    let accounts = ACCOUNT_TABLES.into_iter().filter(|_| random.random());
    let tables = Vec::from_iter(accounts.chain([archive::TABLE])).join(",");
    supervisor.until("the first load is done", || monitor.is_strict())?;
    supervisor.await_progress()?;
    let held = supervisor.servers.hold(setup.pair);
    archive::spoil(setup.target.store.ledger().context("the target is no database")?, random)?;
    setup.pipeline.run(&["reload", &tables])?;
    drop(held);
    supervisor.until("the request is taken", || {
        let printed = setup.pipeline.json(&["status"]).unwrap_or_default();
        printed.last().is_some_and(|it| it["reloads"].as_array().is_some_and(Vec::is_empty))
    })?;
    Ok(Injection::Landed)
}

fn up_to(longest: Duration, random: &mut StdRng) -> Duration {
    longest.mul_f64(random.random())
}
