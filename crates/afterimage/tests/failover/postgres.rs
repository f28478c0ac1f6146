//! A PostgreSQL standby that lacks the end of the log, and what keeps a pipeline from outrunning one.

use std::thread;

use afterimage_testbed::jms::Broker;
use afterimage_testbed::{Database, PostgresServer, ReplicatedPostgres, wait_until};

use crate::support::{Afterimage, SqliteFile, Store, rows, unisys};
use crate::{ENTRIES, IDS};

/// A running pipeline, whose slot the standby has copied.
fn replicated_source() -> (ReplicatedPostgres, SqliteFile, Afterimage) {
    let (mut servers, copy) =
        (ReplicatedPostgres::of(PostgresServer::start_newest(&[])), SqliteFile::new());
    servers.database().execute(ENTRIES);
    let pipeline = Afterimage::replicate(servers.url(), copy.url()).set("on_doubt=stop");
    pipeline.catch_up();
    servers.rebuild_standby();
    let running = pipeline.start();
    servers.await_slot_copy();
    running.stop();
    servers.await_replay();
    (servers, copy, pipeline)
}

fn promote_stopped_standby(servers: &mut ReplicatedPostgres) {
    servers.primary.crash();
    servers.standby.start_again();
    servers.promote();
}

#[test]
fn a_source_that_lacks_what_was_delivered_is_a_gap() {
    let (mut servers, copy, pipeline) = replicated_source();
    servers.standby.stop();
    servers.database().execute("INSERT INTO entry VALUES (2)");
    pipeline.catch_up();
    promote_stopped_standby(&mut servers);
    servers.database().execute("INSERT INTO entry VALUES (3); SELECT pg_switch_wal()");

    pipeline.refuses(&["gap", "failed over"]);
    assert!(pipeline.verb("check").run().fails_with(&["1 problem"]).stdout.contains("failed over"));
    pipeline.with(&["--reload"]).catch_up();
    assert_eq!(copy.rows(IDS), rows(&["1", "3"]));
}

#[test]
fn a_source_that_lacks_only_our_markers_and_another_databases_log_is_no_gap() {
    let (mut servers, copy, pipeline) = replicated_source();
    servers.standby.stop();
    pipeline.catch_up();
    let (mut running, other) = (pipeline.start(), servers.primary.reach("postgres"));
    running.until_following();
    other.execute("CREATE TABLE noise AS SELECT repeat('x', 100) FROM generate_series(1, 30000)");
    let passed = format!(
        "SELECT FROM pg_replication_slots WHERE confirmed_flush_lsn >= '{}'",
        other.value("SELECT pg_current_wal_flush_lsn()")
    );
    running.until("the pipeline has passed it", || !other.rows(&passed).is_empty());
    promote_stopped_standby(&mut servers);

    servers.database().execute("INSERT INTO entry VALUES (2)");
    running.until("the row arrives", || copy.rows(IDS) == rows(&["1", "2"]));
    running.stop();
}

#[test]
fn a_commit_is_held_back_until_the_synchronous_standby_has_it() {
    let (mut servers, copy, pipeline) = replicated_source();
    servers.make_synchronous();
    servers.standby.stop();
    let (mut running, source) = (pipeline.set("timeout.seconds=2").start(), servers.database());
    let writer = thread::spawn(move || source.execute("INSERT INTO entry VALUES (2)"));
    running.until_it_says("has not confirmed a commit");
    assert_eq!(copy.rows(IDS), rows(&["1"]));

    servers.standby.start_again();
    writer.join().unwrap();
    running.until("the row arrives", || copy.rows(IDS) == rows(&["1", "2"]));
}

#[test]
fn a_slot_that_was_made_without_failover_is_altered() {
    let (server, copy) = (PostgresServer::start_newest(&[]), SqliteFile::new());
    let source = server.database();
    source.execute(ENTRIES);
    let pipeline = Afterimage::replicate(source.url(), copy.url());
    pipeline.catch_up();
    let (slot, failover) = (pipeline.slot(), "SELECT failover FROM pg_replication_slots");
    assert_eq!(source.value(failover), "t");
    // A copy of a slot does not have the option.
    for (from, to) in [(&*slot, "plain"), ("plain", &*slot)] {
        source.execute(&format!(
            "SELECT pg_copy_logical_replication_slot('{from}', '{to}'); SELECT pg_drop_replication_slot('{from}')"
        ));
    }
    assert_eq!(source.value(failover), "f");
    pipeline.catch_up();
    assert_eq!(source.value(failover), "t");
}

#[test]
fn check_says_what_would_spoil_a_failover() {
    let (mut servers, copy, pipeline) = replicated_source();
    let report = || pipeline.verb("check").run().succeeds().stdout;
    servers.standby.set("sync_replication_slots", "off");
    let unready = report();
    assert!(
        unready.contains("ALTER SYSTEM SET synchronized_standby_slots = 'standby';"),
        "{unready}"
    );
    assert!(unready.contains("lacks sync_replication_slots"), "{unready}");

    servers.standby.set("sync_replication_slots", "on");
    servers.hold_slots_back();
    assert!(!report().contains("standby"), "{}", report());

    let mut running = pipeline.start();
    running.until_following();
    servers.standby.stop();
    servers.database().execute("INSERT INTO entry VALUES (2)");
    running.until_it_says("no standby reads the slot standby");
    assert!(report().contains("no standby reads the slot standby"));

    // The shutdown ends the stream with an error about that slot.
    servers.primary.stop();
    servers.primary.start_again();
    servers.standby.start_again();
    running.until("the row arrives", || copy.rows(IDS) == rows(&["1", "2"]));
}

#[test]
fn a_target_that_lacks_what_was_acknowledged_is_a_gap() {
    let (source, mut servers) =
        (Database::create(), ReplicatedPostgres::of(PostgresServer::start(&[])));
    source.execute(ENTRIES);
    let pipeline = Afterimage::replicate(source.url(), servers.url());
    pipeline.catch_up();
    servers.rebuild_standby();
    servers.await_replay();
    servers.standby.stop();
    source.execute("INSERT INTO entry VALUES (2)");
    pipeline.catch_up();
    promote_stopped_standby(&mut servers);

    pipeline.refuses(&["gap", "the target was restored or failed over"]);
    pipeline.with(&["--reload"]).catch_up();
    assert_eq!(servers.database().rows(IDS), rows(&["1", "2"]));
}

#[test]
fn a_target_that_lacks_what_a_jms_broker_has_discarded_is_a_gap() {
    let (queue, mut servers) =
        (Broker::Artemis.unique_queue(), ReplicatedPostgres::of(PostgresServer::start(&[])));
    let pipeline = Afterimage::replicate(queue.url(), servers.url());
    let mut running = pipeline.start();
    let mut deliver = |number: u32, servers: &ReplicatedPostgres| {
        queue.send_text(&[unisys::whole(number, &[unisys::insert(number, "x")])]);
        let is_received =
            format!("SELECT FROM afterimage_checkpoint WHERE entry = 'received/{number}'");
        let target = Store::Postgres(Box::new(servers.database()));
        running.until("it arrives", || target.try_rows(&is_received).is_ok_and(|it| it.len() == 1));
    };
    deliver(1, &servers);
    servers.rebuild_standby();
    servers.await_replay();
    servers.standby.stop();
    // The third comes only after the second has been acknowledged.
    (2..=3).for_each(|number| deliver(number, &servers));
    promote_stopped_standby(&mut servers);

    queue.send_text(&[unisys::whole(4, &[unisys::insert(4, "x")])]);
    running.wait().fails_with(&["gap", "the target was restored or failed over"]);
    pipeline.refuses(&["the target had lost some", "--accept-gap"]);
    pipeline.with(&["--accept-gap"]).catch_up();
}

#[test]
fn target_session_attrs_chooses_among_the_hosts() {
    let mut servers = ReplicatedPostgres::of(PostgresServer::start(&[]));
    servers.database().execute(ENTRIES);
    servers.rebuild_standby();
    let (url, standby) = (servers.url(), servers.standby.reach("postgres"));
    standby.execute("SELECT pg_wal_replay_pause()");
    wait_until("it has paused", || {
        standby.value("SELECT pg_get_wal_replay_pause_state()") == "paused"
    });
    servers.database().execute("CREATE TABLE later (id int)");
    let ask = |wanted| {
        let url = format!("{url}?target_session_attrs={wanted}");
        Afterimage::command(&["schema", &url, "--as", "xsd"]).run()
    };
    let is_standby = |wanted| !ask(wanted).succeeds().stdout.contains("later");
    assert_eq!(["any", "read-write", "primary"].map(is_standby), [false; 3]);
    assert_eq!(["read-only", "standby", "prefer-standby"].map(is_standby), [true; 3]);

    servers.primary.stop();
    assert!(is_standby("any"));
    ask("primary").fails_with(&["it is a standby", "refused"]);
}
