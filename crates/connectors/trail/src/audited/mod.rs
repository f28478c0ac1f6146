//! An application's SQLite connection, whose transactions commit with their notifications.
//!
//! Temporary triggers log each change to a temporary table. SQLite undoes that log together with a
//! failed statement or a savepoint, so at the end it holds exactly the transaction's work, on disk.
//! The user's BEGIN, COMMIT and ROLLBACK are never run: we do them, with the trail's steps between.

mod definitions;
mod effects;
mod log;
mod replacing;
mod triggers;
mod values;

use std::cell::RefCell;
use std::path::Path;
use std::sync::Arc;

use afterimage_model::{Origin, Result, Transaction};
use jiff::Timestamp;
use rusqlite::Statement;
use rusqlite::fallible_iterator::FallibleIterator;

use crate::error::sql_error;
use crate::folder::{self, Folder};
use crate::write::WriteBatch;
use crate::{FILE_BYTES, Status, Trail};
pub use definitions::Selection;
use effects::{Authorizer, Control, StatementEffects};
use triggers::{ChangedBy, Triggers};

#[derive(Clone, Debug)]
pub struct Audit {
    pub user: String,
    pub session: String,
    /// It replaces the one that the trail remembers, for every writer.
    pub selection: Option<Selection>,
    pub file_bytes: u64,
}

impl Default for Audit {
    fn default() -> Self {
        let program = std::env::current_exe().unwrap_or_default();
        Self {
            user: std::env::var("USER").or_else(|_| std::env::var("LOGNAME")).unwrap_or_default(),
            session: program.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            selection: None,
            file_bytes: FILE_BYTES.default.parse().unwrap_or(u64::MAX),
        }
    }
}

/// How a transaction that changed audited data ended.
pub struct Outcome {
    pub transaction_id: String,
    pub status: Status,
}

pub struct AuditedConnection {
    trail: Trail,
    triggers: Triggers,
    authorizer: Authorizer,
    origin: Arc<Origin>,
    file_bytes: u64,
    /// The open savepoints, if the first of them began the transaction.
    savepoints: RefCell<Vec<String>>,
}

type Execute<'a> = dyn FnMut(&mut Statement) -> Result<()> + 'a;
type Ended<'a> = dyn FnMut(Outcome) + 'a;

impl AuditedConnection {
    /// Makes the database and the trail if need be.
    pub fn open(database: &Path, trail: &Path, audit: Audit) -> Result<Self> {
        if !database.exists() {
            tracing::info!("making the database {}", database.display());
        }
        let mut trail = Trail::open_or_create(Folder::new(trail)?, &folder::resolve(database)?)?;
        let connection = Self {
            triggers: Triggers::new(&trail.index)?,
            authorizer: Authorizer::install(&mut trail.index)?,
            origin: Origin { user: audit.user, program: audit.session, ..Origin::default() }.into(),
            file_bytes: audit.file_bytes,
            savepoints: RefCell::default(),
            trail,
        };
        connection.trail.lock()?;
        audit.selection.map_or(Ok(()), |selection| selection.save(&connection.trail.index))?;
        connection.catch_up()?;
        triggers::restore_counts(&connection.trail.index, 0, 0)?;
        Ok(connection)
    }

    pub fn in_transaction(&self) -> bool {
        self.trail.index.in_transaction()
    }

    pub fn last_insert_rowid(&self) -> i64 {
        self.trail.index.connection.last_insert_rowid()
    }

    pub fn changes(&self) -> u64 {
        self.trail.index.connection.changes()
    }

    /// Has `execute` step through each statement in turn, and stops at the first that fails.
    pub fn run(&self, sql: &str, execute: &mut Execute, ended: &mut Ended) -> Result<()> {
        let mut statements = rusqlite::Batch::new(&self.trail.index.connection, sql);
        loop {
            // A trigger on a column that another program dropped would fail the next statement.
            if !self.in_transaction() && self.triggers.is_stale(&self.trail.index)? {
                self.begin().and_then(|()| self.commit(ended))?;
            }
            let (prepared, effects) =
                self.authorizer.watch(|| statements.next().map_err(sql_error));
            let Some(mut statement) = prepared? else { return Ok(()) };
            let effects =
                if statement.is_explain() == 0 { effects } else { StatementEffects::default() };
            let is_own_transaction = !self.in_transaction();
            match &effects.control {
                Some(Control::Begin) if is_own_transaction => self.begin()?,
                Some(Control::Commit) if !is_own_transaction => self.commit(ended)?,
                Some(Control::Rollback) if !is_own_transaction => self.roll_back(ended)?,
                Some(Control::Savepoint(name)) if is_own_transaction => {
                    self.begin()?;
                    execute(&mut statement).inspect_err(|_| _ = self.trail.index.roll_back())?;
                    self.savepoints.borrow_mut().push(name.clone());
                }
                Some(Control::Release(name)) if self.is_outermost(name) => self.commit(ended)?,
                Some(control) => {
                    execute(&mut statement)?;
                    control.follow(&mut self.savepoints.borrow_mut());
                }
                None if statement.readonly() || !effects.writes => {
                    self.authorizer.watch(|| execute(&mut statement)).0?;
                }
                None if is_own_transaction => {
                    self.begin()?;
                    let written = self.write(&mut statement, &effects, execute);
                    written.inspect_err(|_| _ = self.trail.index.roll_back())?;
                    self.commit(ended)?;
                }
                None => self.write(&mut statement, &effects, execute)?,
            }
        }
    }

    fn is_outermost(&self, name: &str) -> bool {
        let savepoints = self.savepoints.borrow();
        self.in_transaction() && savepoints.iter().rposition(|open| open == name) == Some(0)
    }

    fn write(
        &self,
        statement: &mut Statement,
        effects: &StatementEffects,
        execute: &mut Execute,
    ) -> Result<()> {
        let index = &self.trail.index;
        // With its triggers in doubt, the transaction must not go on.
        let or_roll_back = |outcome: Result<()>| outcome.inspect_err(|_| _ = index.roll_back());
        if effects.alters {
            or_roll_back(self.preserving_counts(|| self.triggers.remove_triggers(index)))?;
        }
        let may_replace = self.triggers.replacers.borrow().are_in(statement, effects);
        let written = replacing::with_delete_triggers(index, effects, may_replace, || {
            self.authorizer.watch(|| execute(statement)).0
        });
        if effects.defines && self.in_transaction() {
            or_roll_back(
                self.preserving_counts(|| self.triggers.install(index, ChangedBy::OwnStatement)),
            )?;
        }
        written
    }

    fn begin(&self) -> Result<()> {
        self.savepoints.borrow_mut().clear();
        self.preserving_counts(|| {
            self.trail.lock()?;
            while self.triggers.is_stale(&self.trail.index)? {
                self.catch_up()?;
                self.trail.lock()?;
            }
            Ok(())
        })
        .inspect_err(|_| _ = self.trail.index.roll_back())
    }

    /// Records what others did to the tables' definitions, with no user or session, and commits.
    fn catch_up(&self) -> Result<()> {
        let index = &self.trail.index;
        self.triggers.install(index, ChangedBy::Others).inspect_err(|_| _ = index.roll_back())?;
        self.finish(Status::Committed, None, &mut |_| {})
    }

    fn commit(&self, ended: &mut Ended) -> Result<()> {
        self.preserving_counts(|| self.finish(Status::Committed, Some(&self.origin), ended))
    }

    pub fn roll_back(&self, ended: &mut Ended) -> Result<()> {
        if !self.in_transaction() {
            return Ok(());
        }
        self.preserving_counts(|| self.finish(Status::Aborted, Some(&self.origin), ended))
    }

    /// Commits or aborts. Even if this fails, the transaction has ended.
    fn finish(
        &self,
        wanted: Status,
        origin: Option<&Arc<Origin>>,
        ended: &mut Ended,
    ) -> Result<()> {
        let Trail { index, .. } = &self.trail;
        let (batch, id) = self.prepare(origin).inspect_err(|_| _ = index.roll_back())?;
        let outcome = if wanted == Status::Committed { batch.commit(&self.trail) } else { Ok(()) };
        let status = if outcome.is_ok() { wanted } else { Status::Aborted };
        index.roll_back()?;
        if let Some(transaction_id) = id {
            if status == Status::Aborted {
                // It is aborted either way, and the next writer or reader would mark it.
                _ = self.trail.recover_unless_busy();
            }
            ended(Outcome { transaction_id, status });
        }
        outcome
    }

    /// Also returns the transaction's id, unless it changed nothing that is audited.
    fn prepare(&self, origin: Option<&Arc<Origin>>) -> Result<(WriteBatch, Option<String>)> {
        let mut batch = WriteBatch::new(&self.trail, self.file_bytes)?;
        let transaction = Transaction {
            id: Some(batch.next_serial().to_string()),
            committed_at: Some(Timestamp::now()),
            bulk: origin.is_none(),
            origin: origin.cloned(),
        };
        let drained = log::drain(&self.trail, &self.triggers, &transaction, &mut batch);
        match drained.and_then(|()| batch.prepare(&self.trail)) {
            Ok(()) => {
                let id = transaction.id.filter(|_| !batch.is_empty());
                Ok((batch, id))
            }
            Err(error) => {
                batch.withdraw(&self.trail);
                Err(error.at("the transaction is rolled back"))
            }
        }
    }

    /// Our own writes must not show in the user's `last_insert_rowid()` and `changes()`.
    fn preserving_counts(&self, work: impl FnOnce() -> Result<()>) -> Result<()> {
        let before = (self.last_insert_rowid(), self.changes());
        let outcome = work();
        if before != (self.last_insert_rowid(), self.changes()) {
            // It must not turn a commit into an error.
            _ = triggers::restore_counts(&self.trail.index, before.0, before.1);
        }
        outcome
    }
}

impl Drop for AuditedConnection {
    fn drop(&mut self) {
        // Closing rolls back anyway; this only adds the record of it.
        _ = self.roll_back(&mut |_| {});
    }
}
