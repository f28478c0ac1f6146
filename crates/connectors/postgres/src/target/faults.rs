//! Adds the column and the remedy to what the server says.

use afterimage_model::Error;
use afterimage_sql::{Parameter, Statement, StoredColumn};

use super::pipeline::Pipeline;
use crate::wire::Fault;

/// The class of SQLSTATE for a value that its type refuses.
const DATA_EXCEPTION: &str = "22";

pub(super) fn explain(fault: Fault) -> Error {
    let fix = match &fault {
        Fault::Server(server) if server.hint.is_none() => remedy(&server.code),
        _ => None,
    };
    match fix {
        Some(fix) => Error::from(fault).fix(fix),
        None => fault.into(),
    }
}

/// The server does not name the column whose value it refused, so each value is tried alone. That
/// ends the transaction, which the error had already doomed.
pub(super) fn explain_row(
    fault: Fault,
    pipeline: &mut Pipeline,
    statement: &Statement,
    row: &[Parameter],
) -> Error {
    if !fault.code().starts_with(DATA_EXCEPTION) || pipeline.queue("ROLLBACK").is_err() {
        return explain(fault);
    }
    let is_refused = |(column, value): &(&StoredColumn, &[Parameter])| {
        let cast = Statement::new(format!("SELECT CAST($1 AS {})", column.declared));
        pipeline.execute(&cast, value).is_err_and(|again| again.code() == fault.code())
    };
    match statement.columns.iter().zip(row.chunks(1)).find(is_refused) {
        Some((column, _)) => explain(fault).at(format_args!("column {}", column.name)),
        None => explain(fault),
    }
}

fn remedy(code: &str) -> Option<&'static str> {
    Some(match code {
        "23502" => "ALTER TABLE ... ALTER COLUMN ... DROP NOT NULL; at the target, then run again",
        "23503" => {
            "make the foreign key DEFERRABLE, or let this role write as a replica: \
             GRANT SET ON PARAMETER session_replication_role TO the_role;"
        }
        "22P05" => "use a UTF8 database, and json or text for JSON that holds \\u0000",
        "42501" => "grant this role the privileges that docs/privileges.md lists",
        "25006" => "connect to the primary, as a role whose transactions may write",
        "55000" => "if the target publishes this table, give it a key or REPLICA IDENTITY FULL",
        _ if code.starts_with("23") => {
            "mend the target's rows or relax its constraint, then run again"
        }
        _ if code.starts_with(DATA_EXCEPTION) => {
            "give the column a type at the target that holds the value, such as text"
        }
        _ => return None,
    })
}
