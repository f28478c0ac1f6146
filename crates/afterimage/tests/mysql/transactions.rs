//! The log holds work that was never committed, and holds some work in other forms.

use afterimage_testbed::{MysqlServer, unique, wait_until};

use crate::fixtures::{ENTRIES, Pair};
use crate::support::{Store, rows};

fn prepare(pair: &Pair, id: u32) -> String {
    let xid = format!("'{}'", unique("xa"));
    let Store::Mysql(database) = &pair.source else { panic!("the source is MySQL") };
    let mut session = database.session();
    let own = session.rows("SELECT CONNECTION_ID()").remove(0).remove(0).unwrap();
    session.execute(&format!(
        "XA START {xid}; INSERT INTO entry VALUES ({id}, 'xa'); XA END {xid}; XA PREPARE {xid}"
    ));
    drop(session);
    // MariaDB logs a commit that comes while the session is going, and yet does not make it.
    let holder = format!("SELECT 1 FROM information_schema.processlist WHERE id = {own}");
    wait_until("its session has gone", || database.rows(&holder).is_empty());
    xid
}

/// A prepared transaction is free for another session once its own has gone.
fn finish(pair: &Pair, sql: &str) {
    wait_until(sql, || pair.source.try_rows(sql).is_ok());
}

#[test]
fn only_committed_xa_transactions_arrive_though_restarts_come_between() {
    let server = MysqlServer::start(&[]);
    let pair = Pair::on(&server, ENTRIES).loaded();
    let [undone, kept] = [3, 4].map(|id| prepare(&pair, id));
    pair.source.execute("FLUSH BINARY LOGS; INSERT INTO entry VALUES (5, 'plain')");
    pair.assert_catches_up();
    finish(&pair, &format!("XA ROLLBACK {undone}"));
    finish(&pair, &format!("XA COMMIT {kept}"));
    let [undone, kept] = [6, 7].map(|id| prepare(&pair, id));
    finish(&pair, &format!("XA ROLLBACK {undone}"));
    finish(&pair, &format!("XA COMMIT {kept}"));
    pair.source.execute(
        "XA START 'a'; INSERT INTO entry VALUES (8, 'xa'); XA END 'a'; XA COMMIT 'a' ONE PHASE",
    );
    pair.assert_catches_up();
    assert_eq!(pair.target.rows("SELECT id FROM entry"), rows(&["1", "2", "4", "5", "7", "8"]));
}

#[test]
fn rows_that_a_savepoint_undid_never_arrive() {
    let server =
        MysqlServer::start(&["--loose-gtid-mode=OFF", "--loose-enforce-gtid-consistency=OFF"]);
    let mut pair =
        Pair::on(&server, &format!("{ENTRIES} CREATE TABLE scratch (n int) ENGINE MyISAM"));
    pair.pipeline.refuses(&["scratch", "MyISAM", "--tables"]);
    pair.pipeline = pair.pipeline.with(&["--tables", "entry"]);
    pair.pipeline.catch_up();
    // Once a table with no transactions is touched, the server logs what is rolled back.
    pair.source.execute(
        "BEGIN; INSERT INTO entry VALUES (3, 'kept'); SAVEPOINT `a b`;
         INSERT INTO entry VALUES (4, 'undone'); INSERT INTO scratch VALUES (1);
         ROLLBACK TO `a b`; INSERT INTO entry VALUES (5, 'kept'); COMMIT;
         BEGIN; INSERT INTO entry VALUES (6, 'undone'); INSERT INTO scratch VALUES (2); ROLLBACK;
         DROP TABLE scratch",
    );
    pair.assert_catches_up();
}

#[test]
fn compressed_events_and_transactions_arrive() {
    let server = MysqlServer::start(&[
        "--loose-log-bin-compress=ON",
        "--loose-log-bin-compress-min-len=10",
        "--loose-binlog-transaction-compression=ON",
    ]);
    let pair = Pair::on(&server, ENTRIES).loaded();
    pair.source.execute(
        "INSERT INTO entry VALUES (3, REPEAT('a', 800)), (4, REPEAT('b', 800));
         ALTER TABLE entry ADD n int DEFAULT 7;
         BEGIN; UPDATE entry SET note = REPEAT('c', 800); DELETE FROM entry WHERE id = 3; COMMIT",
    );
    let file = pair.source.rows("SHOW BINARY LOGS").pop().unwrap().remove(0).unwrap();
    let events = format!("{:?}", pair.source.rows(&format!("SHOW BINLOG EVENTS IN '{file}'")));
    assert!(events.contains("Update_rows_compressed") || events.contains("Transaction_payload"));
    pair.assert_catches_up();
}

#[test]
fn a_transaction_too_large_to_keep_in_memory_arrives() {
    let pair = Pair::new("CREATE TABLE page (id int PRIMARY KEY, body longtext)").loaded();
    pair.source.execute(
        "BEGIN; INSERT INTO page VALUES (1, REPEAT('é', 9000000)), (2, 'short');
         DELETE FROM page WHERE id = 2; COMMIT",
    );
    pair.assert_catches_up();
}
