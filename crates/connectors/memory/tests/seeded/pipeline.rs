//! Runs a pipeline in this process, and scripts its faults.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use afterimage_engine::{
    CommitPolicy, Endpoints, Options, Pipeline, Report, SETTINGS, Source, Stop, Target,
};
use afterimage_memory::{Call, Database, Fault, MemorySource, MemoryTarget, Server};
use afterimage_model::Result;
use afterimage_settings::Settings;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

pub const FAULTS: [Fault; 3] = [Fault::Fail, Fault::LoseReply, Fault::Fence];
pub const ONCE: (&str, &str) = ("once", "true");

pub struct Databases<'a>(pub &'a Server<Database>, pub &'a Server<Database>);

impl Endpoints for Databases<'_> {
    fn source(&self) -> Result<Box<dyn Source>> {
        Ok(Box::new(MemorySource::connect(self.0)?))
    }

    fn target(&self) -> Result<Box<dyn Target>> {
        Ok(Box::new(MemoryTarget::connect(self.1)?))
    }
}

/// A server that commits at every mark, so that each is a place to fail at.
pub fn eager<T: Default>(name: &str) -> Server<T> {
    let server = Server::new(name);
    server.state().commit_policy =
        CommitPolicy { max_bytes: 0, chunk_bytes: 1, ..CommitPolicy::default() };
    server
}

pub fn run_until(stop: &Stop, endpoints: &dyn Endpoints, settings: &[(&str, &str)]) -> Result<()> {
    let options = &Options::new(&Settings::from_pairs(SETTINGS, settings)?)?;
    Pipeline { endpoints, options, report: &Report::default(), stop }.replicate()
}

pub fn run_once(endpoints: &dyn Endpoints, settings: &[(&str, &str)]) -> Result<()> {
    run_until(&Stop::default(), endpoints, &[settings, &[ONCE]].concat())
}

/// Runs as a service manager would: a process that cannot connect at its start is started again.
#[track_caller]
pub fn run_supervised(endpoints: &dyn Endpoints, settings: &[(&str, &str)]) {
    let mut outcomes = std::iter::repeat_with(|| run_once(endpoints, settings)).take(10);
    outcomes.find(|it| !it.as_ref().is_err_and(|error| error.is_transient())).unwrap().unwrap();
}

/// A script with one fault, at the call with this number among those that `counts`.
pub struct OneFault(Arc<AtomicBool>);

impl OneFault {
    pub fn at<T>(
        server: &Server<T>,
        number: usize,
        fault: Fault,
        counts: fn(Call) -> bool,
    ) -> Self {
        let (struck, mut calls) = (Arc::new(AtomicBool::new(false)), 0..);
        let has_struck = struck.clone();
        server.on_call(move |call| {
            let is_due = counts(call) && calls.next() == Some(number);
            has_struck.fetch_or(is_due, Ordering::Relaxed);
            is_due.then_some(fault)
        });
        Self(struck)
    }

    pub fn has_struck(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

/// Runs `trial` with each fault at each call, until the calls run out, and returns their number.
pub fn at_each_call(trial: impl Fn(usize, Fault) -> OneFault + Sync) -> usize {
    const AT_A_TIME: usize = 16;
    let mut calls = 0;
    loop {
        let cases = (calls..calls + AT_A_TIME).flat_map(|call| FAULTS.map(|fault| (call, fault)));
        let struck = side_by_side(cases, |(call, fault)| trial(call, fault).has_struck());
        calls += struck.iter().filter(|has_struck| **has_struck).count() / FAULTS.len();
        if struck.contains(&false) {
            return calls;
        }
    }
}

/// The trials mostly sleep, before a retry. Each thread is named for its case, for a panic to show.
pub fn side_by_side<C: std::fmt::Debug + Send, R: Send>(
    cases: impl IntoIterator<Item = C>,
    trial: impl Fn(C) -> R + Sync,
) -> Vec<R> {
    std::thread::scope(|scope| {
        let spawn = |case| {
            let thread = std::thread::Builder::new().name(format!("case {case:?}"));
            thread.spawn_scoped(scope, || trial(case)).unwrap()
        };
        let threads: Vec<_> = cases.into_iter().map(spawn).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

/// A script of up to three faults, at calls that the seed chooses.
pub fn seeded_faults(seed: u64) -> impl FnMut(Call) -> Option<Fault> + Send {
    let (mut random, mut left) = (StdRng::seed_from_u64(seed), 3);
    move |_| {
        let strikes = left > 0 && random.random_ratio(1, 20);
        left -= usize::from(strikes);
        strikes.then(|| FAULTS[random.random_range(0..FAULTS.len())])
    }
}

#[track_caller]
pub fn wait_until(is_ready: impl Fn() -> bool) {
    let started = Instant::now();
    while !is_ready() {
        assert!(started.elapsed() < Duration::from_secs(60), "timed out");
        std::thread::sleep(Duration::from_millis(2));
    }
}

/// Runs a pipeline while `test` does, and stops it even if `test` panics.
pub fn while_running(endpoints: &dyn Endpoints, test: impl FnOnce()) {
    struct StopOnDrop(Stop);
    impl Drop for StopOnDrop {
        fn drop(&mut self) {
            self.0.0.store(true, Ordering::Relaxed);
        }
    }
    let stop = Stop::default();
    std::thread::scope(|scope| {
        let _stops = StopOnDrop(stop.clone());
        scope.spawn(|| run_until(&stop, endpoints, &[]).unwrap());
        test();
    });
}
