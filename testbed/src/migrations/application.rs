//! Plays the application: runs statements on the source, and logs and counts them.

use std::thread::{self, JoinHandle};

use anyhow::{Context, Error, Result};
use postgres::error::SqlState;
use rusqlite::ErrorCode;

use super::Counts;
use super::compare::Side;
use super::dialect::Dialect;
use crate::harness::ledger::Session;
use crate::harness::log::Log;
use crate::harness::panic_to_error;

/// How often a statement is tried that keeps conflicting with the pipeline.
const ATTEMPTS: usize = 5;
const DDL_KEYWORDS: [&str; 6] = ["CREATE ", "ALTER ", "RENAME ", "TRUNCATE ", "DROP ", "DO "];
const ER_LOCK_WAIT_TIMEOUT: u16 = 1205;
const ER_LOCK_DEADLOCK: u16 = 1213;

pub struct Application<'a> {
    source: &'a Side,
    session: Session,
    log: Log,
    /// The accepted statements of the open transaction, from its `BEGIN`.
    transaction: Vec<String>,
    pub counts: Counts,
}

pub enum Reply {
    Accepted,
    /// The statement changed nothing. The text is the server's.
    Refused(String),
}

/// A statement that is running in a session of its own.
pub struct Background {
    sql: String,
    thread: JoinHandle<Result<Reply>>,
}

/// What an error from the source means for a trial.
enum Cause {
    /// The statement does not suit the data or the schema, and never would have.
    Refusal(String),
    /// The statement lost to one of the pipeline's, and may succeed if it is tried again.
    Conflict,
    /// The connection is lost, or a lock was held for far too long.
    Fatal,
}

impl<'a> Application<'a> {
    pub fn connect(source: &'a Side, log: Log) -> Result<Self> {
        let session = open_session(source)?;
        Ok(Self { source, session, log, transaction: Vec::new(), counts: Counts::default() })
    }

    pub fn is_in_transaction(&self) -> bool {
        !self.transaction.is_empty()
    }

    pub fn execute(&mut self, sql: &str) -> Result<Reply> {
        self.log.note(format!("> {sql}"));
        let reply = execute_with_retries(&mut self.session, &self.transaction, sql)?;
        if matches!(sql, "COMMIT" | "ROLLBACK") {
            self.transaction.clear();
        } else if matches!(reply, Reply::Accepted)
            && (self.is_in_transaction() || sql.starts_with("BEGIN"))
        {
            self.transaction.push(sql.to_owned());
        }
        self.count(sql, &reply);
        Ok(reply)
    }

    pub fn spawn(&mut self, sql: String) -> Result<Background> {
        self.log.note(format!("> in a second session: {sql}"));
        let (mut session, statement) = (open_session(self.source)?, sql.clone());
        let thread = thread::spawn(move || execute_with_retries(&mut session, &[], &statement));
        Ok(Background { sql, thread })
    }

    pub fn join(&mut self, background: Background) -> Result<Reply> {
        let reply = panic_to_error(background.thread.join())?;
        self.log.note("the second session has finished");
        self.count(&background.sql, &reply);
        Ok(reply)
    }

    fn count(&mut self, sql: &str, reply: &Reply) {
        match reply {
            Reply::Accepted => {
                self.counts.statements += 1;
                self.counts.ddl += usize::from(DDL_KEYWORDS.iter().any(|it| sql.starts_with(it)));
            }
            Reply::Refused(message) => {
                self.log.note(format!("refused: {message}"));
                self.counts.refused += 1;
            }
        }
    }
}

fn open_session(source: &Side) -> Result<Session> {
    let mut session = source.ledger.connect()?;
    session.execute(match source.dialect {
        Dialect::Postgres => "SET lock_timeout = '30s'",
        Dialect::Mysql => "SET lock_wait_timeout = 30",
        Dialect::Sqlite => "PRAGMA busy_timeout = 10000; PRAGMA synchronous = OFF",
    })?;
    Ok(session)
}

/// A conflict depends on timing, so it must not change which statements take effect. After one,
/// the open `transaction` is rolled back and replayed, and the statement is tried again.
fn execute_with_retries(session: &mut Session, transaction: &[String], sql: &str) -> Result<Reply> {
    let (mut outcome, mut attempts) = (session.execute(sql), 1);
    while let Err(error) = outcome {
        match cause_of(&error) {
            Cause::Refusal(message) => return Ok(Reply::Refused(message)),
            Cause::Conflict if attempts < ATTEMPTS => attempts += 1,
            Cause::Conflict | Cause::Fatal => {
                return Err(error).with_context(|| format!("cannot run `{sql}`"));
            }
        }
        if !transaction.is_empty() {
            session.execute("ROLLBACK")?;
        }
        let mut statements = transaction.iter().map(String::as_str).chain([sql]);
        outcome = statements.try_for_each(|statement| session.execute(statement));
    }
    Ok(Reply::Accepted)
}

fn cause_of(error: &Error) -> Cause {
    if let Some(error) = error.downcast_ref().and_then(postgres::Error::as_db_error) {
        match *error.code() {
            // The second is "tuple concurrently updated", which a GRANT can meet.
            SqlState::T_R_DEADLOCK_DETECTED | SqlState::INTERNAL_ERROR => Cause::Conflict,
            SqlState::LOCK_NOT_AVAILABLE => Cause::Fatal,
            _ => Cause::Refusal(error.message().to_owned()),
        }
    } else if let Some(mysql::Error::MySqlError(error)) = error.downcast_ref() {
        match error.code {
            ER_LOCK_DEADLOCK => Cause::Conflict,
            ER_LOCK_WAIT_TIMEOUT => Cause::Fatal,
            _ => Cause::Refusal(error.message.clone()),
        }
    } else if let Some(error) = error.downcast_ref::<rusqlite::Error>() {
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseBusy) => Cause::Conflict,
            _ => Cause::Refusal(error.to_string()),
        }
    } else {
        Cause::Fatal
    }
}
