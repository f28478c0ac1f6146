//! How a PostgreSQL database is told from others, and how [a transaction is marked](afterimage_engine::echo).

use afterimage_model::Result;

use crate::wire::{Connection, literal};

/// The prefix of the logical message whose content is marks, with spaces between them.
pub const MESSAGE_PREFIX: &str = "afterimage.origin";

/// A clone has its origin's system identifier, but not its start time.
const FINGERPRINT: &str = "
    SELECT concat_ws(' ', extract(epoch FROM pg_catalog.pg_postmaster_start_time()), current_database())";

const CAN_MARK: &str = "
    SELECT current_setting('wal_level') = 'logical' AND bool_and(has_function_privilege(oid, 'EXECUTE'))
    FROM pg_catalog.pg_proc WHERE proname = 'pg_logical_emit_message'";

/// The same for a database however its URL is spelled.
pub fn fingerprint(sql: &mut Connection) -> Result<String> {
    Ok(sql.execute(FINGERPRINT)?.iter().map(|row| row.text(0)).collect())
}

pub fn can_mark(sql: &mut Connection) -> Result<bool> {
    Ok(sql.execute(CAN_MARK)?.first().is_some_and(|row| row.is_true(0)))
}

/// Other readers of the log would pass the message on, so it is written only if one of our pipelines
/// reads this database. The transaction takes its id first: a slot that is made after that starts
/// after its commit. Neither statement returns a row.
pub fn marking(marks: &[String]) -> [String; 2] {
    let content = literal(&marks.join(" "));
    let emit = format!(
        "SELECT WHERE CASE WHEN EXISTS (SELECT FROM pg_catalog.pg_replication_slots
                                        WHERE database = current_database() AND slot_name LIKE 'afterimage%')
         THEN pg_catalog.pg_logical_emit_message(true, '{MESSAGE_PREFIX}', {content}::text) IS NULL END"
    );
    ["SELECT WHERE pg_catalog.txid_current() IS NULL".to_owned(), emit]
}
