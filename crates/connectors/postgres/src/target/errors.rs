//! Adds the kind, the column and the remedy to what the server says of a write.

use afterimage_model::{Error, ErrorKind, ReadOnly, Remedy, TableName};
use afterimage_sql::{Parameter, Statement, StoredColumn};

use super::pipeline::Pipeline;
use crate::wire::{INSUFFICIENT_PRIVILEGE, ServerError, identifier, qualified};

/// The classes of SQLSTATE for a value that its type refuses, and a row that a constraint does.
const DATA_EXCEPTION: &str = "22";
const CONSTRAINT_VIOLATION: &str = "23";
/// What else a row's values can cause: a trigger's `RAISE`, `ASSERT` or `STRICT`, a subquery with
/// several rows, a view's check option, and a value that is too large for a page or an index.
const OTHER_REJECTIONS: [&str; 4] = ["P0", "21000", "44000", "54000"];
const READ_ONLY: &str = "25006";
const NOT_NULL_VIOLATION: &str = "23502";
const FOREIGN_KEY_VIOLATION: &str = "23503";

const PARTITION_ROOT: &str = "
    SELECT nspname, relname
    FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace
    WHERE c.oid = pg_catalog.pg_partition_root($1::regclass)";

/// The role that a session writes as.
pub(super) struct Role {
    /// As SQL.
    pub name: String,
    pub server_version: u32,
}

impl Role {
    /// The statement that lets it set `session_replication_role`.
    pub fn grant_replica(&self) -> String {
        match self.server_version {
            ..15 => format!("ALTER ROLE {} SUPERUSER;", self.name),
            _ => format!("GRANT SET ON PARAMETER session_replication_role TO {};", self.name),
        }
    }
}

/// The server's own hint is kept, if it gave one.
pub(super) fn explain(mut error: Error, role: &Role) -> Error {
    let Some(code) = error.code() else { return error };
    let remedy = remedy(code, role).filter(|_| error.remedy().is_none());
    if code == READ_ONLY {
        error = error.with_kind(ErrorKind::Transient).with_cause(ReadOnly);
    } else if ([DATA_EXCEPTION, CONSTRAINT_VIOLATION].iter().chain(&OTHER_REJECTIONS))
        .any(|it| code.starts_with(it))
    {
        error = error.with_kind(ErrorKind::Rejected);
    }
    remedy.into_iter().fold(error, Error::fix)
}

/// For an error at the end of a transaction, where deferring a foreign key has not helped.
pub(super) fn explain_deferred(error: Error, role: &Role) -> Error {
    if error.code() != Some(FOREIGN_KEY_VIOLATION) {
        return error;
    }
    let advice = "lets this role write as a replica; or carry the table that is referred to as well, \
                  and reload the two together; or drop the foreign key";
    error.fix(Remedy::sql_and(role.grant_replica(), advice))
}

/// Asks the server for what its error about one row leaves out. That ends the transaction, which
/// the error had already aborted.
pub(super) fn add_row_details(
    error: Error,
    pipeline: &mut Pipeline,
    statement: &Statement,
    row: &[Parameter],
) -> Error {
    let Some(server) = error.cause_as::<ServerError>() else { return error };
    let is_null = server.code == NOT_NULL_VIOLATION && !server.column.is_empty();
    if !(is_null || server.code.starts_with(DATA_EXCEPTION)) || pipeline.queue("ROLLBACK").is_err()
    {
        return error;
    }
    if is_null {
        // A partition cannot drop a constraint that its parent has.
        let table = TableName::new(&server.schema, &server.table);
        let table = qualified(&partition_root(pipeline, &table).unwrap_or(table));
        let column = identifier(&server.column);
        let sql = format!("ALTER TABLE {table} ALTER COLUMN {column} DROP NOT NULL;");
        return error.fix(Remedy::sql_and(sql, "at the target, then run again"));
    }
    // The server does not name the column whose value it refused, so each value is tried alone.
    let is_refused = |(column, value): &(&StoredColumn, &[Parameter])| {
        let cast = Statement::new(format!("SELECT CAST($1 AS {})", column.declared));
        pipeline.execute(&cast, value).is_err_and(|again| again.code() == error.code())
    };
    match statement.columns.iter().zip(row.chunks(1)).find(is_refused) {
        Some((column, _)) => error.at(format_args!("column {}", column.name)),
        None => error,
    }
}

fn partition_root(pipeline: &mut Pipeline, table: &TableName) -> Option<TableName> {
    let row = pipeline.idle().ok()?.query(PARTITION_ROOT, &[&qualified(table)]).ok()?.pop()?;
    Some(TableName::new(row.text(0), row.text(1)))
}

fn remedy(code: &str, role: &Role) -> Option<Remedy> {
    let advice = match code {
        FOREIGN_KEY_VIOLATION => {
            return Some(Remedy::sql_and(
                role.grant_replica(),
                "lets this role write as a replica; or make the foreign key DEFERRABLE",
            ));
        }
        "22P05" => "use a UTF8 database, and json or text for JSON that holds \\u0000",
        INSUFFICIENT_PRIVILEGE => "grant this role the privileges that docs/privileges.md lists",
        READ_ONLY => "connect to the primary, as a role whose transactions may write",
        "55000" => "if the target publishes this table, give it a key or REPLICA IDENTITY FULL",
        _ if code.starts_with(CONSTRAINT_VIOLATION) => {
            "mend the target's rows or relax its constraint, then run again"
        }
        _ if code.starts_with(DATA_EXCEPTION) => {
            "give the column a type at the target that holds the value, such as text"
        }
        _ => return None,
    };
    Some(advice.into())
}
