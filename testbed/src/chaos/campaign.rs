//! Runs the pairs, several at a time, while their servers come and go.

use std::fs;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Mutex, PoisonError};
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

use super::log::Log;
use super::scene::Scene;
use super::servers::Servers;
use super::tally::Tally;
use super::trial::Trial;
use super::{Counts, Fault, Kind, Pair, joined};
use crate::host::paths;
use crate::jms::Broker;

const PAIRS_AT_A_TIME: usize = 13;
/// Well over a pipeline's longest pause between retries, or it might never find its server up.
const CALM_FOR_A_DATABASE: Duration = Duration::from_secs(30);
/// Longer, as a JVM's start takes much of the machine.
const CALM_FOR_A_BROKER: Duration = Duration::from_secs(70);

pub struct Campaign {
    pub binary: PathBuf,
    pub seed: u64,
    pub pairs: Vec<Pair>,
    /// How long faults strike, shared among the pairs. Starting and judging come on top.
    pub duration: Duration,
}

pub struct Outcome {
    pub counts: Counts,
    pub failures: Vec<String>,
}

impl Campaign {
    /// Logs and files of what failed stay in `.testbed/logs/`.
    pub fn run(&self) -> Result<Outcome> {
        ensure!(!self.pairs.is_empty(), "no pair is chosen");
        ensure!(self.binary.is_file(), "there is no binary at {}", self.binary.display());
        let prefix = format!("chaos-{}-", self.seed);
        let mut folder = tempfile::Builder::new().prefix(&prefix).tempdir_in(paths::logs())?;
        let (servers, tally) = (Servers::start(&self.pairs)?, Tally::default());
        let stage = Stage { campaign: self, servers, tally, folder: folder.path() };
        let mut failures = stage.run();
        let counts = stage.tally.counts().clone();
        if !failures.is_empty() {
            stage.servers.copy_logs(folder.path())?;
            failures.push(format!("the logs are in {}", folder.path().display()));
            folder.disable_cleanup(true);
        }
        Ok(Outcome { counts, failures })
    }

    /// The same for a pair or a server, whichever others are chosen.
    fn random_for(&self, subject: impl ToString) -> StdRng {
        let mix = |seed: u64, byte| seed.wrapping_mul(257).wrapping_add(u64::from(byte));
        StdRng::seed_from_u64(subject.to_string().bytes().fold(self.seed, mix))
    }
}

struct Stage<'a> {
    campaign: &'a Campaign,
    servers: Servers,
    tally: Tally,
    folder: &'a Path,
}

impl Stage<'_> {
    fn run(&self) -> Vec<String> {
        let mut pairs = self.campaign.pairs.clone();
        pairs.shuffle(&mut self.campaign.random_for("pairs"));
        let rounds = pairs.len().div_ceil(PAIRS_AT_A_TIME);
        let (lanes, turn) = (pairs.len().div_ceil(rounds), self.campaign.duration / rounds as u32);
        let (waiting, is_over) = (Mutex::new(pairs), AtomicBool::new(false));
        let next = || waiting.lock().unwrap_or_else(PoisonError::into_inner).pop();
        let lane = || -> Vec<_> {
            std::iter::from_fn(next).filter_map(|pair| self.judge(pair, turn).err()).collect()
        };
        thread::scope(|scope| {
            let is_over = &is_over;
            let outages = |kind| scope.spawn(move || self.interrupt(kind, is_over));
            let outages: Vec<_> = self.servers.kinds().map(outages).collect();
            let lanes: Vec<_> = (0..lanes).map(|_| scope.spawn(lane)).collect();
            let mut failures: Vec<_> =
                lanes.into_iter().flat_map(|it| it.join().expect("a lane's end")).collect();
            is_over.store(true, SeqCst);
            failures.extend(outages.into_iter().filter_map(|it| joined(it.join().map(Ok)).err()));
            failures.iter().map(|error| format!("{error:#}")).collect()
        })
    }

    fn judge(&self, pair: Pair, turn: Duration) -> Result<()> {
        let folder = self.folder.join(pair.to_string());
        let verdict = caught(|| self.try_pair(pair, &folder, turn));
        self.tally.running().remove(&pair);
        match &verdict {
            Ok(transfers) => eprintln!("{pair}: {transfers} transfers arrived"),
            Err(error) => eprintln!("{pair}: FAILED {error:#}"),
        }
        self.tally.counts().transfers += verdict.context(pair)?;
        Ok(fs::remove_dir_all(folder)?)
    }

    fn try_pair(&self, pair: Pair, folder: &Path, turn: Duration) -> Result<usize> {
        let Self { campaign, servers, tally, .. } = self;
        fs::create_dir(folder)?;
        let (log, mut random) = (Log::create(&folder.join("log"))?, campaign.random_for(pair));
        let broker = if random.random() { Broker::Artemis } else { Broker::Classic };
        if pair.uses(Kind::Jms) {
            log.note(format!("the JMS broker is {broker:?}"));
        }
        let scene =
            Scene::set(pair, &campaign.binary, folder, &log, &servers.steady(pair), broker)?;
        Trial { scene: &scene, servers, tally, random }.run(turn)
    }

    /// Crashes a server and stops it cleanly, by turns.
    fn interrupt(&self, kind: Kind, is_over: &AtomicBool) {
        let mut random = self.campaign.random_for(kind);
        // Even a short campaign has one outage of each database.
        let (mut calm, later_calm) = match kind {
            Kind::Kafka | Kind::Jms => (CALM_FOR_A_BROKER, CALM_FOR_A_BROKER),
            _ => (CALM_FOR_A_DATABASE.min(self.campaign.duration / 2), CALM_FOR_A_DATABASE),
        };
        for fault in [Fault::ServerCrash, Fault::ServerRestart].into_iter().cycle() {
            let due = Instant::now() + calm.mul_f64(random.random_range(0.7..1.3));
            calm = later_calm;
            while Instant::now() < due {
                if is_over.load(SeqCst) {
                    return;
                }
                sleep(Duration::from_millis(50));
            }
            let pause = Duration::from_millis(random.random_range(0..1_000));
            if self.tally.running().keys().any(|pair| pair.uses(kind)) {
                self.servers.interrupt(kind, fault, pause, || self.tally.count_outage(kind, fault));
            }
        }
    }
}

fn caught<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    joined(catch_unwind(AssertUnwindSafe(work)))
}
