//! A database, and the way that its changes reach a pipeline.

use std::ops::Range;
use std::time::Duration;

use tempfile::TempDir;

use crate::support::{Afterimage, Running, Store};

pub struct Origin {
    pub database: Store,
    /// Where the database is audited, if pipelines read that and not the database.
    trail: Option<TempDir>,
}

impl Origin {
    pub fn of(database: Store) -> Self {
        Self { database, trail: None }
    }

    pub fn postgres() -> Self {
        Self::of(Store::postgres())
    }

    pub fn mysql() -> Self {
        Self::of(Store::mysql())
    }

    pub fn sqlite() -> Self {
        Self::of(Store::sqlite())
    }

    pub fn trail() -> Self {
        Self { database: Store::sqlite(), trail: Some(TempDir::new().unwrap()) }
    }

    #[track_caller]
    pub fn execute(&self, sql: &str) {
        let Some(folder) = &self.trail else { return self.database.execute(sql) };
        let (url, folder) = (self.database.url(), folder.path().to_str().unwrap());
        Afterimage::command(&["sql", &url, "--trail", folder, sql]).run().succeeds();
    }

    /// Makes the table `number`, whose column `n` counts from 1 to `count`, for tables to be filled
    /// from.
    pub fn count_to(&self, count: u32) {
        let doubling = |power| {
            format!(
                "INSERT INTO number SELECT n + {0} FROM number WHERE n + {0} <= {count};",
                1 << power
            )
        };
        self.execute(&format!(
            "CREATE TABLE number (n int PRIMARY KEY); INSERT INTO number VALUES (1); {}",
            String::from_iter((0..=count.ilog2()).map(doubling))
        ));
    }

    /// Commits what `write` gives for each of `rounds`, one after another, while `test` runs. The
    /// rounds have an end, since on a busy machine a pipeline may never catch up with the writer.
    pub fn while_writing<T: Send>(
        &self,
        rounds: Range<u32>,
        write: impl Fn(u32) -> String,
        test: impl FnOnce() -> T + Send,
    ) -> T {
        std::thread::scope(|scope| {
            let test = scope.spawn(test);
            for round in rounds.take_while(|_| !test.is_finished()) {
                self.execute(&format!("BEGIN; {}; COMMIT", write(round)));
                std::thread::sleep(Duration::from_millis(10));
            }
            test.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }

    pub fn pipeline_to(&self, target: &str) -> Afterimage {
        match &self.trail {
            Some(folder) => {
                Afterimage::replicate(format!("trail:{}", folder.path().display()), target)
            }
            None => Afterimage::replicate(self.database.url(), target),
        }
    }

    /// Runs `setup`, and copies the result to a new database.
    #[track_caller]
    pub fn copied(&self, setup: &str) -> (Afterimage, Store) {
        self.execute(setup);
        let copy = Store::sqlite();
        let pipeline = self.pipeline_to(&copy.url());
        pipeline.catch_up();
        copy.assert_equals(&self.database);
        (pipeline, copy)
    }

    #[track_caller]
    pub fn await_delivery(&self, running: &mut Running, copy: &Store) {
        let expected = self.database.contents();
        running.until("the copy is equal", || copy.contents() == expected);
    }
}
