//! Runs a migration twice, under a running pipeline and a stopped one.

use std::thread;

use crate::support::{Afterimage, Store};

pub type Kind = fn() -> Store;

pub const KINDS: [Kind; 3] = [Store::postgres, Store::mysql, Store::sqlite];
pub const T: &str = "CREATE TABLE t (id int PRIMARY KEY, a int);
                     INSERT INTO t VALUES (1, 1), (2, 2), (3, NULL);";

/// The cases mostly wait for the pipeline's next poll of the catalog.
pub fn in_parallel<T: Send>(cases: impl IntoIterator<Item = T>, test: impl Fn(T) + Sync) {
    thread::scope(|scope| {
        for case in cases {
            scope.spawn(|| test(case));
        }
    });
}

#[derive(Clone, Copy)]
pub struct Migration<'a> {
    source: Kind,
    target: Kind,
    setup: &'a str,
    /// What is run at the target before the first load, and after it.
    at_target: [&'a str; 2],
    options: &'a [&'a str],
}

pub struct Pair {
    pub source: Store,
    pub target: Store,
    pub pipeline: Afterimage,
}

/// A pair whose copy has followed a migration, and all that its pipeline said since.
pub struct Followed {
    pub pair: Pair,
    pub said: String,
}

impl<'a> Migration<'a> {
    /// Into PostgreSQL.
    pub fn from(source: Kind, setup: &'a str) -> Self {
        Self { source, target: Store::postgres, setup, at_target: ["", ""], options: &[] }
    }

    pub fn into(self, target: Kind) -> Self {
        Self { target, ..self }
    }

    pub fn into_tables(self, sql: &'a str) -> Self {
        Self { at_target: [sql, self.at_target[1]], ..self }
    }

    pub fn then_at_target(self, sql: &'a str) -> Self {
        Self { at_target: [self.at_target[0], sql], ..self }
    }

    pub fn with(self, options: &'a [&'a str]) -> Self {
        Self { options, ..self }
    }

    #[track_caller]
    pub fn loaded(self) -> Pair {
        let (source, target) = ((self.source)(), (self.target)());
        let at_target = |sql: &str| (!sql.is_empty()).then(|| target.execute(sql));
        source.execute(self.setup);
        at_target(self.at_target[0]);
        let pipeline = Afterimage::replicate(source.url(), target.url()).with(self.options);
        pipeline.catch_up();
        at_target(self.at_target[1]);
        Pair { source, target, pipeline }
    }

    /// Each step is sent on a connection of its own. The copy must end equal.
    #[track_caller]
    pub fn follows(self, steps: &[&str]) -> [Followed; 2] {
        self.follows_work(|source| steps.iter().for_each(|step| source.execute(step)))
    }

    #[track_caller]
    pub fn follows_work(self, migrate: impl Fn(&Store)) -> [Followed; 2] {
        [false, true].map(|is_running| {
            let (pair, mut said) = (self.loaded(), String::new());
            let mut running = is_running.then(|| pair.pipeline.start());
            running.iter_mut().for_each(|running| running.until_following());
            migrate(&pair.source);
            if let Some(mut running) = running {
                let expected = pair.source.contents();
                running.until("the copy is equal", || pair.target.contents() == expected);
                said = running.stop().stderr;
            }
            said += &pair.pipeline.catch_up().stderr;
            println!("{said}");
            pair.target.assert_equals(&pair.source);
            Followed { pair, said }
        })
    }

    /// As [`Migration::follows`], and no table may be reloaded, even in part.
    #[track_caller]
    pub fn follows_exactly(self, steps: &[&str]) -> [Followed; 2] {
        let both = self.follows(steps);
        both.iter().for_each(|it| assert!(!it.said.contains("reloading"), "{}", it.said));
        both
    }

    /// Returns the pairs, whose pipelines have stopped with an error that has these phrases.
    #[track_caller]
    pub fn stops(self, steps: &[&str], phrases: &[&str]) -> [Pair; 2] {
        [false, true].map(|is_running| {
            let pair = self.loaded();
            let mut running = is_running.then(|| pair.pipeline.start());
            running.iter_mut().for_each(|running| running.until_following());
            steps.iter().for_each(|step| pair.source.execute(step));
            let running = running.unwrap_or_else(|| pair.pipeline.with(&["--once"]).start());
            running.wait().fails_with(phrases);
            pair
        })
    }
}

impl Pair {
    #[track_caller]
    pub fn assert_catches_up(&self) -> String {
        let said = self.pipeline.catch_up().stderr;
        self.target.assert_equals(&self.source);
        said
    }
}
