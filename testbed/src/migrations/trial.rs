//! One seed on one source: its two databases, its pipeline and its steps.

use std::path::Path;
use std::{fmt, fs};

use anyhow::Result;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::Counts;
use super::application::Application;
use super::compare::Side;
use super::dialect::Dialect;
use super::generator::{Generator, Repertoire};
use super::pipeline::Pipeline;
use super::steps;
use crate::harness::catch_panic;
use crate::harness::ledger::Ledger;
use crate::harness::log::Log;
use crate::harness::pair::Pair;
use crate::harness::process::Launcher;
use crate::{Database, MysqlDatabase, unique};

/// A seed that is a multiple of this runs only DML and routine maintenance.
const ROUTINE_EVERY: u64 = 10;

#[derive(Clone, Copy)]
pub struct Trial {
    pub seed: u64,
    pub source: Dialect,
}

pub struct Report {
    pub counts: Counts,
    /// The lines with which the pipeline announced them.
    pub needless_reloads: Vec<String>,
    /// The statements, what was done to the pipeline and all that it logged, in order.
    pub log: String,
    pub verdict: Result<()>,
}

impl Trial {
    pub fn pair(self) -> Pair {
        Pair { source: self.source.kind(), target: self.target().kind() }
    }

    fn target(self) -> Dialect {
        Dialect::ALL[(self.seed % 3) as usize]
    }

    fn repertoire(self) -> Repertoire {
        if self.seed.is_multiple_of(ROUTINE_EVERY) { Repertoire::Routine } else { Repertoire::Full }
    }

    /// An error means that the trial could not be set up.
    pub fn run(self, binary: &Path) -> Result<Report> {
        let folder = tempfile::tempdir()?;
        let log_file = folder.path().join("log");
        let log = Log::create(&log_file)?;
        let source = create_database(self.source, &folder.path().join("source.db"));
        let target = create_database(self.target(), &folder.path().join("target.db"));
        let settings = vec![
            format!("name={}", unique("schema")),
            format!("source.url={}", source.ledger.url()),
            format!("target.url={}", target.ledger.url()),
            "postgres.replica_identity=full".to_owned(),
        ];
        let launcher =
            Launcher { role: "pipeline", binary: binary.to_owned(), settings, log: log.clone() };

        let mut random = StdRng::seed_from_u64(self.seed.wrapping_mul(3) ^ self.source as u64);
        let schedule = StdRng::seed_from_u64(random.random());
        let mut application = Application::connect(&source, log)?;
        let mut pipeline = Pipeline::new(launcher, &log_file, &source, &target, schedule);
        let mut generator =
            Generator::new(self.source, self.repertoire(), random, &mut application, &mut pipeline);
        let verdict = catch_panic(|| steps::run_all(&mut generator));

        let (mut counts, needless_reloads) = pipeline.finish();
        counts += application.counts;
        counts.seeds = 1;
        let verdict = verdict.and_then(|()| self.repertoire().check_reloads(counts.reloads));
        Ok(Report { counts, needless_reloads, log: fs::read_to_string(&log_file)?, verdict })
    }
}

impl fmt::Display for Trial {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "seed {}, {}", self.seed, self.pair())
    }
}

fn create_database(dialect: Dialect, sqlite_file: &Path) -> Side {
    let ledger = match dialect {
        Dialect::Postgres => Ledger::Postgres(Box::new(Database::create())),
        Dialect::Mysql => Ledger::Mysql(MysqlDatabase::create()),
        Dialect::Sqlite => Ledger::Sqlite(sqlite_file.to_owned()),
    };
    Side { dialect, ledger }
}
