//! Each transaction arrives whole and once, whatever is killed, stalled or restarted.

use afterimage_testbed::{Database, PostgresServer, wait_until};

use crate::fixtures::{ENTRIES, Gate, Pair};
use crate::support::rows;

/// With no key, a row that came twice would show.
const JOURNAL: &str = "CREATE TABLE journal (id int, note text);
                       ALTER TABLE journal REPLICA IDENTITY FULL;";

#[test]
fn a_transaction_that_began_first_and_commits_after_a_kill_comes_second() {
    let server = PostgresServer::start(&[]);
    let pair = Pair::on(&server, JOURNAL);
    let mut running = pair.follow();
    let mut slow = pair.source.client();
    slow.batch_execute("BEGIN; INSERT INTO journal VALUES (1)").unwrap();
    pair.source.execute("INSERT INTO journal VALUES (2)");
    let end = pair.source.value("SELECT pg_current_wal_flush_lsn()");
    pair.await_delivery(&mut running);
    running
        .until("it is acknowledged", || pair.slot_has(&format!("confirmed_flush_lsn >= '{end}'")));
    running.kill();
    slow.batch_execute("COMMIT").unwrap();
    pair.pipeline.catch_up();
    assert_eq!(pair.target.rows("SELECT id FROM journal ORDER BY ctid"), rows(&["2", "1"]));
}

#[test]
fn copied_rows_that_share_a_position_survive_a_kill_at_each() {
    let pair = Pair::loaded(JOURNAL);
    let mut client = pair.source.client();
    let mut copy = client.copy_in("COPY journal (id) FROM STDIN").unwrap();
    std::io::Write::write_all(&mut copy, b"1\n2\n3\n").unwrap();
    copy.finish().unwrap();
    pair.source.execute("INSERT INTO journal VALUES (4)");
    for id in 1..=4 {
        Gate::before(&pair.target, "journal", id).kill_on_arrival(pair.pipeline.start());
        let count = pair.target.value("SELECT count(*) FROM journal");
        assert!(count == "0" || (id, count.as_str()) == (4, "3"), "{count} rows before row {id}");
    }
    pair.follow().kill();
    pair.assert_catches_up(&["journal"]);
}

#[test]
fn a_stalled_target_neither_times_out_nor_lets_the_slot_pass() {
    let server = PostgresServer::start(&[("wal_sender_timeout", "3s")]);
    let pair = Pair::on(&server, JOURNAL);
    let mut running = pair.follow();
    let gate = Gate::before(&pair.target, "journal", 1);
    let inside =
        pair.source.value("INSERT INTO journal VALUES (1); SELECT pg_current_wal_insert_lsn()");
    gate.await_arrival(&mut running);
    // More than the pipeline queues, so that it stops reading.
    pair.source.execute(
        "INSERT INTO journal SELECT n, repeat('x', 100000) FROM generate_series(2, 500) n",
    );
    let stalled_at = pair.source.value("SELECT now()");
    let replied = format!(
        "SELECT FROM pg_stat_replication WHERE reply_time > '{stalled_at}'::timestamptz + '5s'"
    );
    running.until("it has outlasted the timeout", || !pair.source.rows(&replied).is_empty());
    assert!(pair.slot_has(&format!("confirmed_flush_lsn <= '{inside}'")));
    assert!(!server.log().contains("replication timeout"), "{}", server.log());
    gate.kill_on_arrival(running);

    pair.pipeline.catch_up();
    assert_eq!(pair.target.rows("SELECT count(*), max(id) FROM journal"), rows(&["500|500"]));
}

#[test]
fn a_large_transaction_is_all_or_nothing() {
    let server = PostgresServer::start(&[]);
    let pair = Pair::on(&server, &format!("{JOURNAL} {ENTRIES}"));
    let mut running = pair.follow();
    let gate = Gate::before(&pair.target, "journal", 30_000);
    pair.source.execute(
        "DELETE FROM entry;
         INSERT INTO journal SELECT n, repeat('x', 500) FROM generate_series(1, 40000) n",
    );
    let counts = "SELECT (SELECT count(*) FROM entry), count(*), count(DISTINCT id) FROM journal";
    gate.await_arrival(&mut running);
    assert_eq!(pair.target.rows(counts), rows(&["2|0|0"]));
    gate.kill_on_arrival(running);
    assert_eq!(pair.target.rows(counts), rows(&["2|0|0"]));
    pair.pipeline.catch_up();
    assert_eq!(pair.target.rows(counts), rows(&["0|40000|40000"]));
}

#[test]
fn the_slot_advances_while_only_other_tables_are_busy() {
    let mut pair =
        Pair::new(&format!("{ENTRIES} CREATE SCHEMA other; CREATE TABLE other.busy (t text)"));
    pair.pipeline = pair.pipeline.with(&["--tables", "entry"]);
    let mut running = pair.follow();
    let end = pair.source.value(
        "INSERT INTO other.busy SELECT repeat('x', 200) FROM generate_series(1, 40000);
         SELECT pg_current_wal_insert_lsn()",
    );
    running
        .until("the slot advances", || pair.slot_has(&format!("confirmed_flush_lsn >= '{end}'")));
    running.kill();
    pair.source.execute("INSERT INTO entry VALUES (3, 'three')");
    pair.assert_catches_up(&["entry"]);
}

#[test]
fn the_stream_goes_on_after_the_server_restarts_or_crashes() {
    let mut server = PostgresServer::start(&[]);
    let pair = Pair::between(server.database(), Database::create(), JOURNAL);
    let mut running = pair.follow();
    for end in [PostgresServer::stop, PostgresServer::crash] {
        pair.source.execute("INSERT INTO journal VALUES (1, 'delivered')");
        pair.await_delivery(&mut running);
        pair.source.execute("INSERT INTO journal VALUES (2, 'in flight')");
        end(&mut server);
        server.start_again();
        pair.source.execute("INSERT INTO journal VALUES (3, 'after')");
        pair.await_delivery(&mut running);
    }
    running.stop().says("trying again");
    pair.assert_equal(&["journal"]);
}

#[test]
fn a_second_copy_waits_and_takes_over() {
    let pair = Pair::new(JOURNAL);
    let mut first = pair.follow();
    let mut second = pair.pipeline.start();
    second.until_standby();
    pair.source.execute("INSERT INTO journal VALUES (1)");
    pair.await_delivery(&mut first);
    assert!(!second.stderr().contains("following"));
    first.kill();
    pair.source.execute("INSERT INTO journal VALUES (2)");
    pair.await_delivery(&mut second);
    second.stop();
    wait_until("the slot is free", || pair.slot_has("NOT active"));
    pair.assert_equal(&["journal"]);
}
