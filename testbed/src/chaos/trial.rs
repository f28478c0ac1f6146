//! One pair's turn: the workload and the reader run while faults strike, and then the copy is
//! judged.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

use super::check::{self, Watcher};
use super::crew::Crew;
use super::scene::Scene;
use super::servers::Servers;
use super::tally::Tally;
use super::{Fault, bank, joined};

pub struct Trial<'a> {
    pub scene: &'a Scene,
    pub servers: &'a Servers,
    pub tally: &'a Tally,
    pub random: StdRng,
}

/// Ends the workload and the reader, even in a panic.
struct Closing<'a>(&'a AtomicBool);

impl Drop for Closing<'_> {
    fn drop(&mut self) {
        self.0.store(true, SeqCst);
    }
}

impl Trial<'_> {
    /// Returns how many transfers arrived.
    pub fn run(mut self, duration: Duration) -> Result<usize> {
        let (scene, bank) = (self.scene, self.scene.bank()?);
        let (watcher, is_closed, is_over) = &<(Watcher, AtomicBool, AtomicBool)>::default();
        let transfers = StdRng::from_rng(&mut self.random);
        thread::scope(|scope| {
            let (closing, _ending) = (Closing(is_closed), Closing(is_over));
            let teller = scope.spawn(|| bank::work(bank, transfers, is_closed));
            if let Some(copy) = scene.target.store.ledger() {
                scope.spawn(|| watcher.watch(copy, is_over));
            }
            let mut crew = Crew::start(scene, self.servers, watcher)?;
            self.tally.running().insert(scene.pair, scene.pipeline.log.clone());
            self.strike(&mut crew, Instant::now() + duration)?;
            self.tally.running().remove(&scene.pair);
            crew.await_progress()?;
            if scene.target.store.ledger().is_some() {
                crew.until("the copy's total is right", || watcher.is_strict())?;
            }

            let _steady = self.servers.steady(scene.pair);
            drop(closing);
            joined(teller.join().map(Ok))?;
            crew.finish()?;
            watcher.verdict()?;
            check::compare(bank, &scene.target.store)
        })
    }

    /// Deals the faults like cards, so that every kind comes before any comes again.
    fn strike(&mut self, crew: &mut Crew, deadline: Instant) -> Result<()> {
        let pair = self.scene.pair;
        let mut deck = Vec::new();
        while Instant::now() < deadline {
            let Some(fault) = deck.pop() else {
                deck.extend(Fault::ALL.into_iter().filter(|fault| fault.can_strike(pair)));
                deck.shuffle(&mut self.random);
                continue;
            };
            self.inject(fault, crew).with_context(|| format!("at the fault \"{fault}\""))?;
        }
        Ok(())
    }

    fn inject(&mut self, fault: Fault, crew: &mut Crew) -> Result<()> {
        // Its own generator, so that what a fault meets does not change those that follow.
        let mut random = StdRng::from_rng(&mut self.random);
        let log = &self.scene.pipeline.log;
        crew.idle(Duration::from_millis(random.random_range(0..300)))?;
        crew.await_process()?;
        log.note(format!("FAULT {fault}"));
        let has_landed = fault.strike(crew, &mut random)?;
        if has_landed {
            self.tally.count(self.scene.pair, fault);
        }
        log.note(if has_landed { "FAULT is over" } else { "FAULT missed" });
        // Otherwise the next one strikes during the recovery.
        if random.random_ratio(3, 4) { crew.await_progress() } else { Ok(()) }
    }
}
