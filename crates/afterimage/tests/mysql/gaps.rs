//! A log that lacks something stops the run.

use std::fs;

use afterimage_testbed::{MysqlServer, wait_until};

use crate::fixtures::{ENTRIES, Pair};
use crate::support::{Afterimage, rows};

/// A server keeps a file until it has no more need of it itself.
fn rotate_and_purge(pair: &Pair) {
    pair.source.execute("FLUSH BINARY LOGS");
    wait_until("one file is left", || {
        let files = pair.source.rows("SHOW BINARY LOGS");
        let last = files.last().unwrap()[0].as_ref().unwrap();
        pair.source.execute(&format!("PURGE BINARY LOGS TO '{last}'"));
        files.len() == 1
    });
}

#[test]
fn a_purged_or_reset_log_is_a_gap() {
    let server = MysqlServer::start(&[]);
    let pair = Pair::on(&server, ENTRIES).loaded();
    rotate_and_purge(&pair);
    pair.source.execute("INSERT INTO entry VALUES (3, 'nothing came before this')");
    pair.assert_catches_up();

    pair.source.execute("INSERT INTO entry VALUES (4, 'purged')");
    rotate_and_purge(&pair);
    pair.pipeline.refuses(&["gap", "purged", "--reload"]);
    pair.assert_reload_repairs();

    let reset = if pair.mysql().is_mariadb() { "MASTER" } else { "BINARY LOGS AND GTIDS" };
    pair.source.execute(&format!("INSERT INTO entry VALUES (5, 'lost'); RESET {reset}"));
    pair.pipeline.refuses(&["gap", "reset", "--reload"]);
    pair.pipeline.with(&["--accept-gap"]).catch_up().says("--accept-gap");
    pair.source.execute("INSERT INTO entry VALUES (6, 'after')");
    pair.pipeline.catch_up();
    assert_eq!(pair.target.rows("SELECT id FROM entry WHERE id > 4"), rows(&["6"]));
}

#[test]
fn purging_while_only_other_tables_are_busy_is_no_gap() {
    // MySQL then resumes by file and position.
    let server = MysqlServer::start(&["--loose-gtid-mode=OFF", "--binlog-checksum=NONE"]);
    let (pair, other) = (Pair::on(&server, ENTRIES), server.database("other"));
    let mut running = pair.follow();
    other.execute("CREATE TABLE busy (n int); INSERT INTO busy VALUES (1); FLUSH BINARY LOGS");
    other.execute("INSERT INTO busy VALUES (2)");
    rotate_and_purge(&pair);
    let file = pair.source.rows("SHOW BINARY LOGS").remove(0).remove(0).unwrap();
    let moved = format!("SELECT 1 FROM afterimage_checkpoint WHERE value LIKE '%{file}%'");
    running.until("the checkpoint moves", || !pair.target.rows(&moved).is_empty());
    running.kill();
    pair.source.execute("INSERT INTO entry VALUES (3, 'three')");
    pair.assert_catches_up();
}

#[test]
fn a_session_that_logs_part_of_a_row_has_its_table_healed() {
    let setup = "CREATE TABLE doc (id int PRIMARY KEY, n int, body json);
                 INSERT INTO doc VALUES (1, 1, JSON_OBJECT('a', 1, 'b', REPEAT('x', 200)))";
    for setting in ["binlog_row_image = MINIMAL", "binlog_row_value_options = PARTIAL_JSON"] {
        let pair = Pair::new(setup).loaded();
        let has_setting = !(pair.mysql().is_mariadb() && setting.ends_with("JSON"));
        let setting = if has_setting { setting } else { "binlog_row_image = NOBLOB" };
        pair.source
            .execute(&format!("SET {setting}; UPDATE doc SET body = JSON_SET(body, '$.a', 2)"));
        pair.pipeline.set("on_doubt=stop").refuses(&["doc", "part of its row", "--reload"]);
        pair.assert_catches_up().says("reloading");
    }
}

#[test]
fn what_a_session_keeps_from_the_log_stops_the_run() {
    for (sql, why) in [
        ("SET binlog_format = STATEMENT; DELETE FROM entry WHERE id = 1", "binlog_format"),
        (
            "SET sql_log_bin = 0; ALTER TABLE entry ADD n int;
             SET sql_log_bin = 1; UPDATE entry SET n = 1",
            "sql_log_bin",
        ),
    ] {
        let pair = Pair::new(ENTRIES).loaded();
        pair.source.execute(sql);
        pair.pipeline.set("on_doubt=stop").refuses(&[why, "--reload"]);
        pair.assert_reload_repairs();
    }
}

#[test]
fn a_damaged_or_unknown_event_stops_the_run() {
    const NOTE: &[u8] = b"find me in the log";
    let server = MysqlServer::start(&[]);
    let pair = Pair::on(&server, ENTRIES).loaded();
    pair.source.execute("INSERT INTO entry VALUES (3, CONCAT('find me', ' in the log'))");
    let file = pair.source.rows("SHOW BINARY LOGS").pop().unwrap().remove(0).unwrap();
    let events = pair.source.rows(&format!("SHOW BINLOG EVENTS IN '{file}'"));
    let insert = &events[events.len() - 2];
    let [start, end] = [1, 4].map(|at| insert[at].as_ref().unwrap().parse::<usize>().unwrap());
    let path = server.data_dir().join(file);
    let log = fs::read(&path).unwrap();

    let mut damaged = log.clone();
    damaged[log.windows(NOTE.len()).position(|bytes| bytes == NOTE).unwrap()] ^= 1;
    fs::write(&path, damaged).unwrap();
    pair.pipeline.refuses(&["wrong checksum"]);

    let (mut unknown, mut checksum) = (log.clone(), flate2::Crc::new());
    unknown[start + 4] = 120;
    checksum.update(&unknown[start..end - 4]);
    unknown[end - 4..end].copy_from_slice(&checksum.sum().to_le_bytes());
    fs::write(&path, unknown).unwrap();
    pair.pipeline.refuses(&["unknown kind 120"]);

    assert_eq!(pair.target.rows("SELECT count(*) FROM entry"), rows(&["2"]));
    fs::write(&path, log).unwrap();
    pair.assert_catches_up();
}

#[test]
fn a_pipeline_moves_to_a_replica_that_has_its_history() {
    let (primary, replica) =
        (MysqlServer::start(&[]), MysqlServer::start(&["--server-id=2", "--log-slave-updates"]));
    let pair = Pair::on(&primary, "CREATE TABLE journal (n int)").loaded();
    pair.source.execute("INSERT INTO journal VALUES (1)");
    pair.assert_catches_up();
    pair.source.execute("INSERT INTO journal VALUES (2)");

    let copy = replica.database("shop");
    let moved = Afterimage::command(&["replicate", &copy.url(), &pair.target.url()])
        .named(&pair.pipeline.name);
    moved.refuses(&["gap", "lacks transactions"]);

    let (port, password) = (pair.mysql().port(), pair.mysql().password());
    copy.execute(&match copy.is_mariadb() {
        true => format!(
            "RESET MASTER; CHANGE MASTER TO master_host = '127.0.0.1', master_port = {port},
             master_user = 'root', master_password = '{password}', master_use_gtid = slave_pos"
        ),
        false => format!(
            "CHANGE REPLICATION SOURCE TO source_host = '127.0.0.1', source_port = {port},
             source_user = 'root', source_password = '{password}', source_auto_position = 1,
             source_ssl = 1"
        ),
    });
    copy.execute("START REPLICA");
    let both = "SELECT n FROM journal WHERE n = 2";
    wait_until("it has caught up", || copy.session().try_rows(both).is_ok_and(|n| n.len() == 1));
    copy.execute("STOP REPLICA; INSERT INTO journal VALUES (3)");
    moved.catch_up();
    assert_eq!(pair.target.rows("SELECT n FROM journal"), rows(&["1", "2", "3"]));
}
