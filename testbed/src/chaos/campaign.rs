//! Runs the pairs, several at a time, while their servers come and go.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

use super::servers::Servers;
use super::setup::Setup;
use super::tally::Tally;
use super::trial::Trial;
use super::{Counts, Fault, Kind, Pair};
use crate::harness::log::Log;
use crate::harness::{catch_panic, in_parallel, panic_to_error};
use crate::host::paths;
use crate::jms::Broker;

const PAIRS_AT_A_TIME: usize = 13;
/// The time between a database's outages. It is well over a pipeline's longest pause between
/// retries, or the pipeline might never find its server up.
const DATABASE_UPTIME: Duration = Duration::from_secs(30);
/// A broker's is longer, since a JVM's start takes much of the machine.
const BROKER_UPTIME: Duration = Duration::from_secs(70);

pub struct Campaign {
    pub binary: PathBuf,
    pub seed: u64,
    pub pairs: Vec<Pair>,
    /// How long faults are injected, shared among the pairs. Starting and judging come on top.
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
        let run = CampaignRun { campaign: self, servers, tally, folder: folder.path() };
        let mut failures = run.run();
        let counts = run.tally.counts().clone();
        if !failures.is_empty() {
            run.servers.copy_logs(folder.path())?;
            failures.push(format!("the logs are in {}", folder.path().display()));
            folder.disable_cleanup(true);
        }
        Ok(Outcome { counts, failures })
    }

    /// A generator for one pair or server, which does not depend on which others are chosen.
    fn random_for(&self, subject: impl ToString) -> StdRng {
        let mix = |seed: u64, byte| seed.wrapping_mul(257).wrapping_add(u64::from(byte));
        StdRng::seed_from_u64(subject.to_string().bytes().fold(self.seed, mix))
    }
}

struct CampaignRun<'a> {
    campaign: &'a Campaign,
    servers: Servers,
    tally: Tally,
    folder: &'a Path,
}

impl CampaignRun<'_> {
    fn run(&self) -> Vec<String> {
        let mut pairs = self.campaign.pairs.clone();
        pairs.shuffle(&mut self.campaign.random_for("pairs"));
        let rounds = pairs.len().div_ceil(PAIRS_AT_A_TIME);
        let (workers, turn) =
            (pairs.len().div_ceil(rounds), self.campaign.duration / rounds as u32);
        let is_over = &AtomicBool::new(false);
        thread::scope(|scope| {
            let outages = |kind| scope.spawn(move || self.interrupt(kind, is_over));
            let outages: Vec<_> = self.servers.kinds().map(outages).collect();
            let mut failures = in_parallel(pairs, workers, |pair| self.judge(pair, turn));
            is_over.store(true, SeqCst);
            failures.extend(
                outages.into_iter().filter_map(|it| panic_to_error(it.join().map(Ok)).err()),
            );
            failures.iter().map(|error| format!("{error:#}")).collect()
        })
    }

    fn judge(&self, pair: Pair, turn: Duration) -> Result<()> {
        let folder = self.folder.join(pair.to_string());
        let verdict = catch_panic(|| self.try_pair(pair, &folder, turn));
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
        let setup =
            Setup::create(pair, &campaign.binary, folder, &log, &servers.hold(pair), broker)?;
        Trial { setup: &setup, servers, tally, random }.run(turn)
    }

    /// Until the campaign is over, alternately crashes a server and stops it cleanly.
    fn interrupt(&self, kind: Kind, is_over: &AtomicBool) {
        let mut random = self.campaign.random_for(kind);
        // Even a short campaign has one outage of each database.
        let (mut uptime, later_uptime) = match kind {
            Kind::Kafka | Kind::Jms => (BROKER_UPTIME, BROKER_UPTIME),
            Kind::Postgres | Kind::Mysql => {
                (DATABASE_UPTIME.min(self.campaign.duration / 2), DATABASE_UPTIME)
            }
            Kind::Sqlite | Kind::File | Kind::Trail => return,
        };
        for fault in [Fault::ServerCrash, Fault::ServerRestart].into_iter().cycle() {
            let due = Instant::now() + uptime.mul_f64(random.random_range(0.7..1.3));
            uptime = later_uptime;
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
