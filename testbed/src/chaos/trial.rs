//! One pair's trial: the workload and the monitor run while faults are injected, and then the
//! copy is judged.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

use super::inject::Injection;
use super::monitor::Monitor;
use super::servers::Servers;
use super::setup::Setup;
use super::supervisor::Supervisor;
use super::tally::Tally;
use super::{Fault, archive, workload};
use crate::harness::check::{self, Books};
use crate::harness::panic_to_error;

pub struct Trial<'a> {
    pub setup: &'a Setup,
    pub servers: &'a Servers,
    pub tally: &'a Tally,
    pub random: StdRng,
}

/// Sets the flag that ends the workload or the monitor, even in a panic.
struct SetOnDrop<'a>(&'a AtomicBool);

impl Drop for SetOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, SeqCst);
    }
}

impl Trial<'_> {
    /// Returns how many transfers arrived.
    pub fn run(mut self, duration: Duration) -> Result<usize> {
        let (setup, bank) = (self.setup, self.setup.bank()?);
        let (monitor, is_closed, is_over) = &<(Monitor, AtomicBool, AtomicBool)>::default();
        let transfers = StdRng::from_rng(&mut self.random);
        thread::scope(|scope| {
            let (closing, _ending) = (SetOnDrop(is_closed), SetOnDrop(is_over));
            let workload = scope.spawn(|| workload::run(bank, transfers, is_closed));
            if let Some(copy) = setup.target.store.ledger() {
                scope.spawn(|| monitor.watch(copy, is_over));
            }
            let mut supervisor = Supervisor::start(setup, self.servers, monitor)?;
            self.tally.running().insert(setup.pair, setup.pipeline.log.clone());
            self.inject_until(&mut supervisor, Instant::now() + duration)?;
            self.tally.running().remove(&setup.pair);
            supervisor.await_progress()?;
            if setup.target.store.ledger().is_some() {
                supervisor.until("the copy's total is right", || monitor.is_strict())?;
            }

            let _held = self.servers.hold(setup.pair);
            drop(closing);
            panic_to_error(workload.join().map(Ok))?;
            supervisor.finish()?;
            monitor.verdict()?;
            if let Some(copy) =
                setup.target.store.ledger().filter(|_| Fault::Reload.applies_to(setup.pair))
            {
                archive::check(copy)?;
            }
            check::compare(&Books::of_bank(bank)?, &setup.target.store)
        })
    }

    /// Injects faults in shuffled rounds, so that every kind comes once before any comes again.
    fn inject_until(&mut self, supervisor: &mut Supervisor, deadline: Instant) -> Result<()> {
        let pair = self.setup.pair;
        let mut round = Vec::new();
        while Instant::now() < deadline {
            let Some(fault) = round.pop() else {
                round.extend(Fault::ALL.into_iter().filter(|fault| fault.applies_to(pair)));
                round.shuffle(&mut self.random);
                continue;
            };
            self.inject(fault, supervisor).with_context(|| format!("at the fault \"{fault}\""))?;
        }
        Ok(())
    }

    fn inject(&mut self, fault: Fault, supervisor: &mut Supervisor) -> Result<()> {
        // Each fault has its own generator, so that what it meets does not change the later ones.
        let mut random = StdRng::from_rng(&mut self.random);
        let log = &self.setup.pipeline.log;
        supervisor.idle(Duration::from_millis(random.random_range(0..300)))?;
        supervisor.await_process()?;
        log.note(format!("FAULT {fault}"));
        match fault.inject(supervisor, &mut random)? {
            Injection::Landed => {
                self.tally.count(self.setup.pair, fault);
                log.note("FAULT is over");
            }
            Injection::Missed => log.note("FAULT missed"),
        }
        // One time in four, the next fault comes during the recovery from this one.
        if random.random_ratio(3, 4) { supervisor.await_progress() } else { Ok(()) }
    }
}
