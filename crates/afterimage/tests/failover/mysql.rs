//! A MySQL or MariaDB replica that lacks the end of the log, and what keeps a pipeline from outrunning one.

use std::thread;

use afterimage_testbed::ReplicatedMysql;

use crate::support::{Afterimage, SqliteFile, rows};
use crate::{ENTRIES, IDS};

fn replicated_source() -> (ReplicatedMysql, SqliteFile, Afterimage) {
    let (mut servers, copy) = (ReplicatedMysql::start(&[]), SqliteFile::new());
    servers.database().execute(ENTRIES);
    servers.rebuild_replica();
    let pipeline = Afterimage::replicate(servers.url(), copy.url());
    pipeline.catch_up();
    (servers, copy, pipeline)
}

#[test]
fn a_source_that_lacks_what_was_delivered_is_a_gap_however_much_it_logs_afterwards() {
    let (mut servers, copy, pipeline) = replicated_source();
    servers.replica.reach("mysql").execute("STOP REPLICA IO_THREAD");
    servers.database().execute("INSERT INTO entry VALUES (2)");
    pipeline.catch_up();
    servers.primary.crash();
    servers.promote();

    for id in 3..6 {
        pipeline.refuses(&["gap", "lacks transactions"]);
        servers.database().execute(&format!("INSERT INTO entry VALUES ({id})"));
    }
    assert!(
        pipeline
            .verb("check")
            .run()
            .fails_with(&["1 problem"])
            .stdout
            .contains("lacks transactions")
    );
    pipeline.with(&["--reload"]).catch_up();
    assert_eq!(copy.rows(IDS), rows(&["1", "3", "4", "5"]));
}

#[test]
fn a_commit_is_held_back_until_the_semi_synchronous_replica_has_it() {
    let (servers, copy, pipeline) = replicated_source();
    servers.make_synchronous();
    let (mut running, source) = (pipeline.set("timeout.seconds=2").start(), servers.database());
    // MariaDB can hang for good if a semi-synchronous replica disconnects during a commit.
    servers.replica.while_paused(|_| {
        thread::spawn(move || source.execute("INSERT INTO entry VALUES (2)"));
        running.until_it_says("has not confirmed a commit");
        assert_eq!(copy.rows(IDS), rows(&["1"]));
    });
    running.until("the row arrives", || copy.rows(IDS) == rows(&["1", "2"]));
}

#[test]
fn nothing_that_the_replica_has_confirmed_is_held_back() {
    let (servers, copy, pipeline) = replicated_source();
    servers.make_synchronous();
    let mut session = servers.database().session();
    for sql in [
        "ALTER TABLE entry ADD note text",
        "CREATE DATABASE other; CREATE TABLE other.plain (id int) ENGINE MyISAM",
        "INSERT INTO other.plain VALUES (1)",
        "XA START 'x'; INSERT INTO entry VALUES (2, ''); XA END 'x'; XA PREPARE 'x'",
        "XA COMMIT 'x'",
        "ANALYZE TABLE entry; FLUSH LOGS",
    ] {
        session.execute(sql);
        let said = pipeline.set("timeout.seconds=10").catch_up().stderr;
        assert!(!said.contains("has not confirmed"), "after {sql}: {said}");
    }
    assert_eq!(copy.rows(IDS), rows(&["1", "2"]));
}

#[test]
fn a_privileged_account_stops_writing_to_a_demoted_target() {
    let (mut servers, source) = (ReplicatedMysql::start(&[]), SqliteFile::new());
    servers.database().execute("GRANT ALL ON *.* TO carrier");
    servers.rebuild_replica();
    source.connect().execute_batch(ENTRIES).unwrap();
    let mut running = Afterimage::replicate(source.url(), servers.url()).start();
    running.until_following();
    let demoted = servers.database();
    running.until("the load arrives", || demoted.rows(IDS) == rows(&["1"]));
    demoted.execute("SET GLOBAL read_only = ON");
    servers.await_replay();
    servers.promote();

    source
        .connect()
        .execute_batch("PRAGMA busy_timeout = 5000; INSERT INTO entry VALUES (2)")
        .unwrap();
    running.until("the row arrives", || servers.database().rows(IDS) == rows(&["1", "2"]));
    assert_eq!(demoted.rows(IDS), rows(&["1"]));
}

#[test]
fn a_replica_is_not_written_to_while_the_primary_is_away() {
    let (mut servers, source) = (ReplicatedMysql::start(&[]), SqliteFile::new());
    servers.database().execute("GRANT ALL ON *.* TO carrier");
    servers.rebuild_replica();
    source.connect().execute_batch(ENTRIES).unwrap();
    let (pipeline, replica) =
        (Afterimage::replicate(source.url(), servers.url()), servers.replica.reach("bank"));
    replica.execute("SET GLOBAL read_only = OFF");
    assert!(pipeline.verb("check").run().succeeds().stdout.contains("takes writes too"));

    servers.primary.stop();
    pipeline.refuses(&["is a replica"]);
    replica.execute("STOP REPLICA; SET GLOBAL read_only = ON");
    pipeline.refuses(&["is read-only"]);
    assert_eq!(replica.rows("SHOW TABLES"), rows(&[]));
}
