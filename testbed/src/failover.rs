//! Promotes one end of a pipeline again and again, while the bank makes its transfers.
//!
//! One process of the product must go through it all with no reload. At the end, the copy must have
//! each transfer of the last primary once and in order.

use std::fs;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rand::SeedableRng;
use rand::rngs::StdRng;

use crate::chaos::workload;
use crate::harness::check::{self, Books};
use crate::harness::ledger::Ledger;
use crate::harness::log::Log;
use crate::harness::process::{Launcher, Process};
use crate::harness::store::Store;
use crate::harness::{bank, catch_panic};
use crate::host::poll;
use crate::{Database, ReplicatedMysql, ReplicatedPostgres, unique};

/// The longest pause between two transfers. It is short, so that a crash finds one under way.
const PAUSE_MILLISECONDS: u64 = 20;
/// How many transfers must arrive after a promotion, and again before the next.
const TRANSFERS_BETWEEN: i64 = 20;
/// A running pipeline learns within five seconds that its source has a synchronous standby.
const TIME_TO_NOTICE: Duration = Duration::from_secs(6);

pub enum Promoted {
    PostgresSource(ReplicatedPostgres),
    PostgresTarget(ReplicatedPostgres),
    MysqlSource(ReplicatedMysql),
    MysqlTarget(ReplicatedMysql),
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Failover {
    /// The primary is killed, and its standby was synchronous.
    Crash,
    /// The primary stops taking writes, and its standby catches up.
    Switchover,
}

/// Crashes and switchovers alternate. Returns how many transfers were made.
pub fn run(binary: &Path, mut promoted: Promoted, promotions: u64) -> Result<usize> {
    let other = Ledger::Postgres(Box::new(Database::create()));
    let mut urls = [promoted.url(), other.url()];
    let primary = promoted.primary();
    let [bank, copy] = promoted.ends(&primary, &other);
    bank::open(bank, workload::ACCOUNTS)?;
    bank::prepare_copy(copy, bank)?;
    if !promoted.is_source() {
        urls.reverse();
    }
    let log = tempfile::NamedTempFile::new()?;
    let launcher = Launcher {
        role: "pipeline",
        binary: binary.to_owned(),
        settings: vec![
            format!("name={}", unique("test")),
            format!("source.url={}", urls[0]),
            format!("target.url={}", urls[1]),
            "on_doubt=stop".to_owned(),
        ],
        log: Log::create(log.path())?,
    };
    let outcome = catch_panic(|| {
        launcher.catch_up()?;
        let mut process = launcher.start()?;
        for number in 0..promotions {
            let failover = if number % 2 == 0 { Failover::Crash } else { Failover::Switchover };
            launcher.log.note(format!("promotion {number} is a {failover:?}"));
            promoted.go_through(failover, &other, &mut process, number)?;
        }
        let primary = promoted.primary();
        let [bank, copy] = promoted.ends(&primary, &other);
        await_transfer(bank::last_transfer(&mut bank.connect()?)?, copy, &mut process)?;
        process.stop()?;
        launcher.catch_up()?;
        let books = Books::of_bank(bank)?;
        check::compare(&books, &Store::Database(if promoted.is_source() { other } else { primary }))
    });
    outcome.with_context(|| fs::read_to_string(log.path()).unwrap_or_default())
}

impl Promoted {
    fn go_through(
        &mut self,
        failover: Failover,
        other: &Ledger,
        process: &mut Process,
        number: u64,
    ) -> Result<()> {
        let primary = self.primary();
        let [bank, copy] = self.ends(&primary, other);
        let mut await_more = || {
            let last = bank::last_transfer(&mut bank.connect()?)?;
            await_transfer(last + TRANSFERS_BETWEEN, copy, process)
        };
        with_teller(bank, 2 * number, &mut await_more)?;
        // The bank is closed meanwhile, since a slow machine's standby would never catch up.
        match self {
            Self::PostgresSource(servers) | Self::PostgresTarget(servers) => {
                servers.rebuild_standby()
            }
            Self::MysqlSource(servers) | Self::MysqlTarget(servers) => servers.rebuild_replica(),
        }
        // The bank's account could write to a server that is read-only.
        let closes_first =
            matches!((&self, failover), (Self::MysqlSource(_), Failover::Switchover));
        with_teller(bank, 2 * number + 1, || {
            self.prepare_standby(failover, number);
            await_more()?;
            if !closes_first {
                self.promote(failover);
            }
            Ok(())
        })?;
        if closes_first {
            self.promote(failover);
        }
        Ok(())
    }

    fn prepare_standby(&mut self, failover: Failover, number: u64) {
        if failover == Failover::Crash {
            match self {
                Self::PostgresSource(servers) | Self::PostgresTarget(servers) => {
                    servers.make_synchronous()
                }
                Self::MysqlSource(servers) | Self::MysqlTarget(servers) => {
                    servers.make_synchronous()
                }
            }
        }
        if let Self::PostgresSource(servers) = self {
            servers.await_slot_copy();
            if number % 4 < 2 {
                servers.hold_slots_back();
            }
        }
        if self.is_source() && failover == Failover::Crash {
            thread::sleep(TIME_TO_NOTICE);
        }
    }

    fn promote(&mut self, failover: Failover) {
        match (self, failover) {
            (Self::PostgresSource(servers) | Self::PostgresTarget(servers), _) => {
                match failover {
                    Failover::Crash => servers.primary.crash(),
                    Failover::Switchover => servers.primary.stop(),
                }
                servers.promote();
            }
            (Self::MysqlSource(servers) | Self::MysqlTarget(servers), Failover::Crash) => {
                servers.primary.crash();
                servers.promote();
            }
            // The former primary stays up, and keeps the pipeline's connections.
            (Self::MysqlSource(servers) | Self::MysqlTarget(servers), Failover::Switchover) => {
                servers.database().execute("SET GLOBAL read_only = ON");
                servers.await_replay();
                servers.promote();
            }
        }
    }

    fn is_source(&self) -> bool {
        matches!(self, Self::PostgresSource(_) | Self::MysqlSource(_))
    }

    fn url(&self) -> String {
        match self {
            Self::PostgresSource(servers) | Self::PostgresTarget(servers) => servers.url(),
            Self::MysqlSource(servers) | Self::MysqlTarget(servers) => servers.url(),
        }
    }

    fn primary(&self) -> Ledger {
        match self {
            Self::PostgresSource(servers) | Self::PostgresTarget(servers) => {
                Ledger::Postgres(Box::new(servers.database()))
            }
            Self::MysqlSource(servers) | Self::MysqlTarget(servers) => {
                Ledger::Mysql(servers.database())
            }
        }
    }

    /// The bank and its copy.
    fn ends<'a>(&self, primary: &'a Ledger, other: &'a Ledger) -> [&'a Ledger; 2] {
        if self.is_source() { [primary, other] } else { [other, primary] }
    }
}

/// The bank makes transfers for as long as `work` takes.
fn with_teller(bank: &Ledger, seed: u64, work: impl FnOnce() -> Result<()>) -> Result<()> {
    let (random, is_closed) = (StdRng::seed_from_u64(seed), AtomicBool::new(false));
    thread::scope(|scope| {
        scope.spawn(|| workload::run_with_pauses(bank, random, PAUSE_MILLISECONDS, &is_closed));
        let outcome = catch_panic(work);
        is_closed.store(true, SeqCst);
        outcome
    })
}

/// A slow machine may have a long backlog, so only a pipeline that delivers nothing times out.
fn await_transfer(number: i64, copy: &Ledger, process: &mut Process) -> Result<()> {
    let mut session = copy.connect()?;
    let mut last = bank::last_transfer(&mut session)?;
    while last < number {
        let before = last;
        poll(&format!("a transfer after {before} has arrived, on the way to {number}"), || {
            ensure!(!process.has_finished()?, "the pipeline has ended");
            last = bank::last_transfer(&mut session)?;
            Ok(last > before)
        })?;
    }
    Ok(())
}
