//! What every step works with: the seeded choices, the model, and a way to run statements.
//!
//! A step changes the model only after the source has accepted the statement that makes the change.
//! A refusal ends the step, so the model stays right however many statements the step had left.

use anyhow::{Error, Result, ensure};
use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;

use super::application::{Application, Reply};
use super::dialect::Dialect;
use super::model::{Column, NUMBERS, Schema, Table};
use super::pipeline::Pipeline;

/// It shares no factor with [`NUMBERS`], so its multiples visit every number before any repeats.
const STRIDE: u32 = 387;

/// Which steps a trial draws from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Repertoire {
    /// DML and routine maintenance, none of which justifies a reload.
    Routine,
    Full,
}

/// Why a step ended early.
pub enum Halt {
    /// The schema has nothing that the step could change.
    NotApplicable,
    Refused,
    /// The whole trial has failed.
    Failed(Error),
}

pub type Step<T = ()> = Result<T, Halt>;

/// What may be done to the pipeline before a statement that is outside a transaction.
#[derive(Clone, Copy)]
enum Phase {
    /// Nothing, since the tables for its first load are being made.
    Setup,
    Normal,
    /// It cannot catch up, since a second session is still changing the source.
    Concurrent,
}

pub struct Generator<'a, 'trial> {
    pub dialect: Dialect,
    pub repertoire: Repertoire,
    pub random: StdRng,
    pub schema: Schema,
    application: &'a mut Application<'trial>,
    pipeline: &'a mut Pipeline<'trial>,
    phase: Phase,
    last_number: u32,
    names_made: u32,
}

impl Repertoire {
    pub fn check_reloads(self, reloads: usize) -> Result<()> {
        ensure!(self == Self::Full || reloads == 0, "DML or routine maintenance caused a reload");
        Ok(())
    }
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl<'a, 'trial> Generator<'a, 'trial> {
    pub fn new(
        dialect: Dialect,
        repertoire: Repertoire,
        random: StdRng,
        application: &'a mut Application<'trial>,
        pipeline: &'a mut Pipeline<'trial>,
    ) -> Self {
        Self {
            dialect,
            repertoire,
            random,
            schema: Schema::default(),
            application,
            pipeline,
            phase: Phase::Setup,
            last_number: 0,
            names_made: 0,
        }
    }

    /// Brings the copy up to date and checks it. The first call ends the setup.
    pub fn catch_up(&mut self) -> Result<()> {
        self.phase = Phase::Normal;
        self.pipeline.catch_up(&mut self.schema)
    }

    pub fn run(&mut self, sql: impl AsRef<str>) -> Step {
        if !self.is_in_transaction() {
            match self.phase {
                Phase::Setup => {}
                Phase::Normal => self.pipeline.act(&mut self.schema)?,
                Phase::Concurrent => self.pipeline.disturb()?,
            }
        }
        accepted(self.application.execute(sql.as_ref())?)
    }

    /// Runs `ALTER TABLE` with `action`, after which the table must be as `table` describes it.
    pub fn alter(&mut self, table: &Table, action: impl AsRef<str>) -> Step {
        self.run(format!("ALTER TABLE {} {}", table.name, action.as_ref()))?;
        self.schema.put(table);
        Ok(())
    }

    /// Runs `sql` in a second session, and `meanwhile` in the first. The pipeline often restarts
    /// just then, which makes it read the catalog. The outcome is that of `sql`.
    pub fn run_concurrently(
        &mut self,
        sql: String,
        meanwhile: impl FnOnce(&mut Self) -> Step,
    ) -> Step {
        let background = self.application.spawn(sql)?;
        self.phase = Phase::Concurrent;
        let restarted = if self.chance(0.5) { self.pipeline.restart() } else { Ok(()) };
        let outcome = restarted.map_err(Halt::Failed).and_then(|()| meanwhile(self));
        self.phase = Phase::Normal;
        let reply = self.application.join(background)?;
        if let Err(Halt::Failed(_)) = outcome { outcome } else { accepted(reply) }
    }

    pub fn is_in_transaction(&self) -> bool {
        self.application.is_in_transaction()
    }

    /// Runs `body` in the open transaction, or else in one that commits.
    pub fn atomically(&mut self, body: impl FnOnce(&mut Self) -> Step) -> Step {
        if self.is_in_transaction() { body(self) } else { self.transaction(0.0, body) }
    }

    /// Runs `body` in a transaction, which is rolled back after a refusal or with the given chance.
    pub fn transaction(&mut self, rollback: f64, body: impl FnOnce(&mut Self) -> Step) -> Step {
        let begin = if self.dialect == Dialect::Sqlite { "BEGIN IMMEDIATE" } else { "BEGIN" };
        self.enclose([begin, "COMMIT", "ROLLBACK"], rollback, body)
    }

    /// Like [`Self::transaction`], for a savepoint in the open one.
    pub fn savepoint(&mut self, rollback: f64, body: impl FnOnce(&mut Self) -> Step) -> Step {
        let name = self.fresh_name("s");
        let statements = ["SAVEPOINT", "RELEASE SAVEPOINT", "ROLLBACK TO SAVEPOINT"];
        let [begin, keep, undo] = statements.map(|statement| format!("{statement} {name}"));
        self.enclose([&begin, &keep, &undo], rollback, body)
    }

    fn enclose(
        &mut self,
        [begin, keep, undo]: [&str; 3],
        rollback: f64,
        body: impl FnOnce(&mut Self) -> Step,
    ) -> Step {
        self.run(begin)?;
        let before = self.schema.clone();
        match body(self) {
            Ok(()) if !self.chance(rollback) => self.run(keep),
            Err(Halt::Failed(error)) => Err(Halt::Failed(error)),
            outcome => {
                self.run(undo)?;
                self.schema = before;
                outcome
            }
        }
    }

    pub fn chance(&mut self, probability: f64) -> bool {
        self.random.random_bool(probability)
    }

    pub fn choose<T: Clone>(&mut self, choices: &[T]) -> Step<T> {
        choices.choose(&mut self.random).cloned().ok_or(Halt::NotApplicable)
    }

    /// A copy of the model of one table that `is_wanted`.
    pub fn table(&mut self, is_wanted: impl Fn(&Schema, &Table) -> bool) -> Step<Table> {
        let schema = &self.schema;
        let tables: Vec<_> = schema.tables.values().filter(|it| is_wanted(schema, it)).collect();
        tables.choose(&mut self.random).map(|&table| table.clone()).ok_or(Halt::NotApplicable)
    }

    /// The position of one column of `table` that `is_wanted`.
    pub fn column(&mut self, table: &Table, is_wanted: impl Fn(&Column) -> bool) -> Step<usize> {
        let positions = (0..table.columns.len()).filter(|&at| is_wanted(&table.columns[at]));
        self.choose(&positions.collect::<Vec<_>>())
    }

    /// A table, and the position in it of a column that `is_wanted`.
    pub fn table_and_column(
        &mut self,
        is_wanted: impl Fn(&Schema, &Table, &Column) -> bool,
    ) -> Step<(Table, usize)> {
        let table = self
            .table(|schema, table| table.columns.iter().any(|it| is_wanted(schema, table, it)))?;
        let schema = self.schema.clone();
        let at = self.column(&table, |column| is_wanted(&schema, &table, column))?;
        Ok((table, at))
    }

    /// A number that has not been used for a long time, so that keys seldom collide.
    pub fn fresh_number(&mut self) -> u32 {
        self.last_number = (self.last_number + STRIDE) % NUMBERS;
        self.last_number
    }

    pub fn fresh_name(&mut self, prefix: &str) -> String {
        self.names_made += 1;
        format!("{prefix}{}", self.names_made)
    }

    /// One of the names in `pool` that is not `taken`.
    pub fn free_name(&mut self, pool: &[&str], taken: &[String]) -> Step<String> {
        let names = pool.iter().map(|&name| name.to_owned());
        self.choose(&names.filter(|name| !taken.contains(name)).collect::<Vec<_>>())
    }
}

fn accepted(reply: Reply) -> Step {
    match reply {
        Reply::Accepted => Ok(()),
        Reply::Refused(_) => Err(Halt::Refused),
    }
}
