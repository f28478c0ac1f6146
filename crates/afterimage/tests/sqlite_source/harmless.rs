//! What the application must not notice.

use std::io::Read;
use std::process::{Command, Stdio};
use std::time::Duration;

use rusqlite::StatementStatus;
use rusqlite::config::DbConfig;

use crate::loads::MANY;
use crate::pair::{ENTRIES, Pair};

#[test]
fn writes_report_what_they_did_and_work_on_a_hardened_connection() {
    let pair = Pair::loaded(&format!(
        r#"{ENTRIES} CREATE UNIQUE INDEX by_note ON entry (note) WHERE note <> "none""#
    ));
    let application = pair.source.connect();
    application.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, false).unwrap();
    application.set_db_config(DbConfig::SQLITE_DBCONFIG_TRUSTED_SCHEMA, false).unwrap();
    assert_eq!(application.execute("REPLACE INTO entry VALUES (70, 'two')", []), Ok(1));
    assert_eq!(application.last_insert_rowid(), 70);
    pair.catch_up_to_equal();
}

#[test]
fn the_triggers_find_conflicts_by_index() {
    let pair = Pair::loaded(
        "CREATE TABLE t (id INTEGER PRIMARY KEY, a TEXT UNIQUE, b, c);
         CREATE UNIQUE INDEX by_b ON t (lower(b)) WHERE c > 0;
         CREATE TABLE w (id, a TEXT, b UNIQUE, c, PRIMARY KEY (a COLLATE NOCASE, id)) WITHOUT ROWID;
         WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 2000)
         INSERT INTO t SELECT i, i, i, i FROM n;
         INSERT INTO w SELECT * FROM t;",
    );
    let application = pair.source.connect();
    for table in ["t", "w"] {
        for sql in
            ["REPLACE INTO ? VALUES (1, 2, 3, 4)", "UPDATE OR REPLACE ? SET b = 9 WHERE id = 8"]
        {
            let sql = sql.replace('?', table).replace("WHERE", "WHERE a = '8' COLLATE NOCASE AND");
            let mut statement = application.prepare(&sql).unwrap();
            assert_eq!(statement.execute([]), Ok(1));
            assert!(statement.get_status(StatementStatus::VmStep) < 2000, "{sql}");
        }
    }
    pair.catch_up_to_equal();
}

#[test]
fn a_column_can_be_dropped_by_another_build_of_sqlite() {
    let pair = Pair::loaded(ENTRIES);
    let script = "import sqlite3, sys; sqlite3.connect(sys.argv[1]).executescript(sys.argv[2])";
    let sql = "ALTER TABLE entry DROP COLUMN note; REPLACE INTO entry VALUES (2), (3)";
    let python =
        Command::new("python3").args(["-c", script]).arg(pair.source.path()).arg(sql).status();
    assert!(python.unwrap().success());
    pair.catch_up_to_equal();
}

#[test]
fn without_wal_a_stalled_target_does_not_keep_writers_out() {
    let pair = Pair::in_mode("DELETE", MANY);
    let mut printer = Command::new(env!("CARGO_BIN_EXE_afterimage"))
        .args(["replicate", &pair.source.url(), "-"])
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    // The load has begun, and goes no further than the pipe and the queue hold.
    printer.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    let application = pair.source.connect();
    application.busy_timeout(Duration::ZERO).unwrap();
    let written = application.execute("DELETE FROM many WHERE id = 1", []);
    printer.kill().unwrap();
    printer.wait().unwrap();
    assert_eq!(written, Ok(1));
}
