//! A paused process loses its lease, and writes nothing when it wakes.

use std::time::Duration;

use afterimage_testbed::{Database, Topic};
use rustix::process::Signal;

use crate::support::unisys::{insert, whole};
use crate::support::{Afterimage, Store, rows};
use crate::with_short_timeouts;

macro_rules! on_pairs {
    ($($name:ident = $source:ident $copy:ident,)*) => {$(
        #[test]
        fn $name() {
            a_standby_takes_over_from_a_pause_inside_a_commit(Store::$source(), Store::$copy());
        }
    )*};
}

on_pairs! {
    from_postgres_to_postgres = postgres postgres,
    from_postgres_to_mysql = postgres mysql,
    from_mysql_to_postgres = mysql postgres,
}

fn a_standby_takes_over_from_a_pause_inside_a_commit(source: Store, copy: Store) {
    source.execute(
        "CREATE TABLE tally (id int PRIMARY KEY, n int); CREATE TABLE entry (n int);
                    INSERT INTO tally VALUES (1, 0)",
    );
    let pipeline = Afterimage::replicate(source.url(), copy.url());
    let pipeline = with_short_timeouts(&pipeline.set("postgres.replica_identity=full"));
    let write = |n| {
        source.execute(&format!(
            "BEGIN; INSERT INTO entry VALUES ({n}); UPDATE tally SET n = {n}; COMMIT"
        ));
    };
    let has = |n: &str| copy.rows("SELECT n FROM tally") == rows(&[n]);
    let mut first = pipeline.start();
    first.until_following();
    let mut second = pipeline.start();
    second.until_standby();

    // The first is paused while it waits for a row, and so comes to hold that row's lock.
    let release = lock_tally(&source, &copy);
    write(1);
    std::thread::sleep(Duration::from_secs(1));
    first.signal(Signal::STOP);
    release();
    write(2);
    second.until("the standby has delivered", || has("2"));

    first.signal(Signal::CONT);
    first.until_standby();
    second.kill();
    write(3);
    first.until("the first has taken over again", || has("3"));
    first.stop();
    copy.assert_equals(&source);
}

fn lock_tally(source: &Store, copy: &Store) -> Box<dyn FnOnce()> {
    let schema = if let Store::Mysql(source) = source { source.name() } else { "public" };
    match copy {
        Store::Postgres(database) => {
            let mut session = database.client();
            session
                .batch_execute(&format!("BEGIN; SELECT FROM {schema}.tally FOR UPDATE"))
                .unwrap();
            Box::new(move || drop(session))
        }
        Store::Mysql(database) => {
            let mut session = database.session();
            session.execute("BEGIN; SELECT * FROM tally FOR UPDATE");
            Box::new(move || drop(session))
        }
        Store::Sqlite(_) => unreachable!("a paused process keeps a file's lock"),
    }
}

#[test]
fn a_statement_that_outlasts_the_timeout_is_no_stall_and_costs_no_lease() {
    for copy in [Store::postgres(), Store::mysql()] {
        let source = Store::Postgres(Box::new(Database::create()));
        source.execute(
            "CREATE TABLE tally (id int PRIMARY KEY, n int); INSERT INTO tally VALUES (1, 0)",
        );
        let pipeline = Afterimage::replicate(source.url(), copy.url()).set("timeout.seconds=2");
        let mut first = pipeline.start();
        first.until_following();
        let mut second = pipeline.start();
        second.until_standby();
        let release = lock_tally(&source, &copy);
        source.execute("UPDATE tally SET n = 1");
        std::thread::sleep(Duration::from_secs(5));
        release();
        first.until("the update", || copy.rows("SELECT n FROM tally") == rows(&["1"]));
        assert!(!second.stop().stderr.contains("resuming"));
        assert!(!first.stop().stderr.contains("trying again"));
    }
}

#[test]
fn a_gap_is_not_accepted_again_after_a_standby_has_had_its_turn() {
    let (source, copy) = (Store::postgres(), Store::postgres());
    source.execute("CREATE TABLE entry (n int PRIMARY KEY)");
    let pipeline = with_short_timeouts(&Afterimage::replicate(source.url(), copy.url()));
    let has = |n| !copy.rows(&format!("SELECT 1 FROM entry WHERE n = {n}")).is_empty();
    pipeline.catch_up();
    let mut first = pipeline.with(&["--accept-gap"]).start();
    source.execute("INSERT INTO entry VALUES (1)");
    first.until("the first row", || has(1));
    let mut second = pipeline.start();
    second.until_standby();
    source.execute("INSERT INTO entry VALUES (2)");
    first.until("the second row", || has(2));

    first.signal(Signal::STOP);
    source.execute("INSERT INTO entry VALUES (3)");
    second.until("the standby has delivered", || has(3));
    second.stop();
    source.execute("INSERT INTO entry VALUES (4)");
    let slot = format!("FROM pg_replication_slots WHERE slot_name = '{}'", pipeline.slot());
    let drop = format!("SELECT pg_drop_replication_slot(slot_name)::text {slot} AND NOT active");
    first.until("the slot is dropped", || !source.rows(&drop).is_empty());
    first.signal(Signal::CONT);
    first.wait().fails_with(&["gap"]);
}

#[test]
fn a_relay_into_kafka_has_a_standby_too() {
    let (source, target) = (Topic::unique(), Topic::unique());
    source.create(1, &[]);
    let send = |id| source.produce(0, &[whole(id, &[insert(id, "new")])]);
    let count = || if target.exists() { target.read_committed().len() } else { 0 };
    let relay = with_short_timeouts(&Afterimage::replicate(source.url(), target.url()));
    send(1);
    let mut first = relay.start();
    first.until("the first message", || count() == 1);
    let mut second = relay.start();
    second.until_standby();
    send(2);
    first.until("the second message", || count() == 2);
    assert!(!second.stderr().contains("resuming"));

    first.signal(Signal::STOP);
    send(3);
    second.until("the standby has delivered", || count() == 3);
    first.signal(Signal::CONT);
    std::thread::sleep(Duration::from_secs(1));
    second.stop();
    send(4);
    first.until("the first has taken over again", || count() >= 4);
    first.stop();
    assert_eq!(count(), 4);
}
