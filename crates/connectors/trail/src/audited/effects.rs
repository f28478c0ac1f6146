//! Learns from SQLite what a user's statement will do, and refuses what would undo the audit.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use afterimage_model::{Error, Result};
use rusqlite::hooks::{AuthAction, AuthContext, Authorization, TransactionOperation};
use sqlparser::keywords::Keyword;

use crate::error::sql_error;
use crate::index::Index;

#[derive(Default)]
pub(super) struct StatementEffects {
    pub control: Option<Control>,
    pub writes: bool,
    /// It makes, alters or drops a table or a trigger.
    pub defines: bool,
    pub alters: bool,
    /// The tables that it writes, and the triggers that write for it.
    pub involved: Vec<String>,
    /// What the user's own triggers do: `INSERT`, `UPDATE` or `DELETE`, and to which table.
    pub triggered: Vec<(Keyword, String)>,
    refusal: Option<Error>,
}

/// A savepoint's name is in lower case.
pub(super) enum Control {
    Begin,
    Commit,
    Rollback,
    Savepoint(String),
    Release(String),
    RollbackTo(String),
}

impl Control {
    /// Keeps a stack of savepoints as SQLite keeps its own. An empty one is not in use.
    pub fn follow(&self, open: &mut Vec<String>) {
        let find = |name| open.iter().rposition(|it| it == name);
        match self {
            Control::Savepoint(name) if !open.is_empty() => open.push(name.clone()),
            Control::Release(name) => open.truncate(find(name).unwrap_or(usize::MAX)),
            Control::RollbackTo(name) => open.truncate(find(name).map_or(usize::MAX, |at| at + 1)),
            _ => {}
        }
    }
}

/// SQLite's authorizer callback. It collects effects only while a user's statement is prepared or
/// run.
#[derive(Clone, Default)]
pub(super) struct Authorizer(Arc<Mutex<Option<StatementEffects>>>);

impl Authorizer {
    pub fn install(index: &mut Index) -> Result<Self> {
        let authorizer = Self::default();
        let shared = authorizer.clone();
        let authorize = move |context: AuthContext<'_>| {
            shared.effects().as_mut().map_or(Authorization::Allow, |effects| effects.note(context))
        };
        index.connection.authorizer(Some(authorize)).map_err(sql_error)?;
        Ok(authorizer)
    }

    pub fn watch<T>(&self, work: impl FnOnce() -> Result<T>) -> (Result<T>, StatementEffects) {
        /// The user's callback may panic.
        struct Watching<'a>(&'a Authorizer);
        impl Drop for Watching<'_> {
            fn drop(&mut self) {
                *self.0.effects() = None;
            }
        }
        let watching = Watching(self);
        *self.effects() = Some(StatementEffects::default());
        let outcome = work();
        let mut effects = watching.0.effects().take().unwrap_or_default();
        (outcome.map_err(|error| effects.refusal.take().unwrap_or(error)), effects)
    }

    fn effects(&self) -> MutexGuard<'_, Option<StatementEffects>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl StatementEffects {
    fn note(&mut self, context: AuthContext) -> Authorization {
        use AuthAction::*;
        let name = match context.action {
            Transaction { operation } => {
                self.control = Some(match operation {
                    TransactionOperation::Begin => Control::Begin,
                    TransactionOperation::Rollback => Control::Rollback,
                    _ => Control::Commit,
                });
                return Authorization::Allow;
            }
            Savepoint { operation, savepoint_name } => {
                let name = savepoint_name.to_ascii_lowercase();
                self.control = Some(match operation {
                    TransactionOperation::Begin => Control::Savepoint(name),
                    TransactionOperation::Rollback => Control::RollbackTo(name),
                    _ => Control::Release(name),
                });
                return Authorization::Allow;
            }
            Pragma { pragma_name, pragma_value: Some(value) } if is_unsafe(pragma_name, value) => {
                return self.refuse(format!("an audited connection cannot set {pragma_name} so"));
            }
            Insert { table_name } => self.write(Keyword::INSERT, table_name, context.accessor),
            Update { table_name, .. } => self.write(Keyword::UPDATE, table_name, context.accessor),
            Delete { table_name } => self.write(Keyword::DELETE, table_name, context.accessor),
            // It could run before ours, and the changes would be logged out of order.
            CreateTempTrigger { .. } => {
                return self.refuse("an audited connection cannot have TEMP triggers".to_owned());
            }
            AlterTable { table_name, .. } => {
                (self.defines, self.alters) = (true, true);
                table_name
            }
            CreateTable { table_name: name }
            | CreateTempTable { table_name: name }
            | DropTable { table_name: name }
            | DropTempTable { table_name: name }
            | CreateTrigger { table_name: name, .. }
            | DropTempTrigger { table_name: name, .. } => {
                self.defines = true;
                name
            }
            _ => return Authorization::Allow,
        };
        self.writes = true;
        // VACUUM copies every table into a database of its own.
        let is_here = matches!(context.database_name, Some("main" | "temp")) || self.alters;
        if is_here && belongs_to_trail(name) && !context.accessor.is_some_and(belongs_to_trail) {
            return self
                .refuse(format!("{name} is part of the audit trail, and cannot be changed"));
        }
        for name in [Some(name), context.accessor].into_iter().flatten() {
            if !self.involved.iter().any(|known| known == name) {
                self.involved.push(name.to_owned());
            }
        }
        Authorization::Allow
    }

    fn write<'a>(&mut self, verb: Keyword, table: &'a str, trigger: Option<&str>) -> &'a str {
        if trigger.is_some_and(|name| !belongs_to_trail(name)) {
            self.triggered.push((verb, table.to_owned()));
        }
        table
    }

    fn refuse(&mut self, message: String) -> Authorization {
        self.refusal = Some(Error::new(message).fix("leave this statement out"));
        Authorization::Deny
    }
}

pub(super) fn belongs_to_trail(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    name.starts_with("afterimage_trail") || name == "transaction_notifications"
}

/// These would let a crash undo a commit that readers have seen, or drop the temporary triggers.
fn is_unsafe(pragma: &str, value: &str) -> bool {
    let value = value.to_ascii_lowercase();
    match pragma.to_ascii_lowercase().as_str() {
        "synchronous" => !matches!(value.as_str(), "full" | "extra" | "2" | "3"),
        "journal_mode" => !matches!(value.as_str(), "wal" | "delete" | "truncate" | "persist"),
        "temp_store" | "temp_store_directory" | "writable_schema" | "schema_version" => true,
        _ => false,
    }
}
