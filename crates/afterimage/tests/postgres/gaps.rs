//! Changes that the log has lost stop the run, until the user chooses a way forward.

use std::fs;
use std::process::Command;

use afterimage_testbed::{Database, PostgresServer, unique, wait_until};

use crate::fixtures::{ENTRIES, Pair};
use crate::support::rows;

const MISSED: &str = "INSERT INTO entry VALUES (3, 'missed'); DELETE FROM entry WHERE id = 1";
const IDS: &str = "SELECT id FROM entry ORDER BY id";

fn remake_slot(pair: &Pair) {
    pair.drop_slot();
    let slot = pair.pipeline.slot();
    pair.source
        .execute(&format!("SELECT pg_create_logical_replication_slot('{slot}', 'pgoutput')"));
}

#[track_caller]
fn assert_needs_reload(pair: &Pair, why: &str) {
    for _ in 0..2 {
        pair.pipeline.set("on_doubt=stop").refuses(&["gap", why, "--reload", "--accept-gap"]);
    }
    pair.pipeline.with(&["--reload"]).catch_up();
    pair.assert_equal(&["entry"]);
    pair.source.execute("INSERT INTO entry VALUES (9, 'later')");
    pair.assert_catches_up(&["entry"]);
}

#[test]
fn a_slot_made_again_is_refused_and_a_reload_removes_deleted_rows() {
    let pair = Pair::loaded(ENTRIES);
    pair.source.execute(MISSED);
    remake_slot(&pair);
    pair.pipeline.with(&["--reload", "entry"]).refuses(&["gap"]);
    assert_needs_reload(&pair, "made again");
}

#[test]
fn a_dropped_slot_is_a_gap() {
    let pair = Pair::loaded(ENTRIES);
    pair.source.execute(MISSED);
    pair.drop_slot();
    assert_needs_reload(&pair, "is gone");
}

#[test]
fn a_dropped_publication_is_a_gap() {
    let pair = Pair::loaded(ENTRIES);
    pair.source.execute(&format!("DROP PUBLICATION {}; {MISSED}", pair.pipeline.slot()));
    assert_needs_reload(&pair, "publication");
}

#[test]
fn a_table_that_was_unpublished_for_a_time_is_a_gap() {
    let pair = Pair::loaded(ENTRIES);
    let alter = format!("ALTER PUBLICATION {}", pair.pipeline.slot());
    for sql in [&format!("{alter} DROP TABLE entry"), MISSED, &format!("{alter} ADD TABLE entry")] {
        pair.source.execute(sql);
    }
    assert_needs_reload(&pair, "unpublished");
}

fn hold_back_deletes(pair: &Pair) {
    let publish =
        |list| format!("ALTER PUBLICATION {} SET (publish = '{list}')", pair.pipeline.slot());
    for sql in [&publish("insert"), MISSED, &publish("insert, update, delete, truncate")] {
        pair.source.execute(sql);
    }
}

#[test]
fn deletes_that_the_publication_held_back_for_a_time_are_a_gap() {
    let pair = Pair::loaded(ENTRIES);
    hold_back_deletes(&pair);
    assert_needs_reload(&pair, "unpublished");

    pair.source.execute("UPDATE entry SET id = 1 WHERE id = 3");
    hold_back_deletes(&pair);
    pair.pipeline.catch_up().says("unpublished");
    pair.assert_equal(&["entry"]);
    pair.pipeline.set("on_doubt=stop").catch_up();
}

#[test]
fn deletes_that_the_publication_held_back_during_a_plan_are_healed() {
    let pair = Pair::loaded(ENTRIES);
    pair.source.execute("CREATE TABLE later (id int PRIMARY KEY)");
    let mut blocker = pair.target.client();
    blocker.batch_execute("BEGIN; CREATE TABLE later (id int)").unwrap();
    let mut running = pair.pipeline.with(&["--once"]).start();
    let waiting = "SELECT FROM pg_stat_activity
                   WHERE wait_event_type = 'Lock' AND datname = current_database()";
    running.until("the plan waits", || !pair.target.rows(waiting).is_empty());
    hold_back_deletes(&pair);
    drop(blocker);
    running.wait().succeeds().says("unpublished");
    pair.assert_equal(&["entry"]);
}

#[test]
fn a_new_owner_of_the_publication_is_no_gap() {
    let (pair, role) = (Pair::loaded(ENTRIES), unique("role"));
    pair.source.execute(&format!("CREATE ROLE {role} SUPERUSER"));
    pair.source.execute(&format!("ALTER PUBLICATION {} OWNER TO {role}", pair.pipeline.slot()));
    pair.source.execute("VACUUM (FULL, FREEZE) pg_publication, pg_description");
    pair.source.execute(MISSED);
    pair.pipeline.set("on_doubt=stop").catch_up();
    pair.assert_equal(&["entry"]);
}

#[test]
fn a_table_replaced_while_running_is_a_gap() {
    let mut pair = Pair::new(ENTRIES);
    pair.pipeline = pair.pipeline.set("on_doubt=stop");
    let running = pair.follow();
    pair.source.execute(&format!("DROP TABLE entry; {ENTRIES} {MISSED}"));
    running.wait().fails_with(&["gap", "replaced"]);
    assert_needs_reload(&pair, "replaced");
}

#[test]
fn log_that_the_server_removed_is_a_gap() {
    let server = PostgresServer::start(&[("max_slot_wal_keep_size", "0")]);
    let pair = Pair::between(server.database(), Database::create(), ENTRIES);
    pair.pipeline.catch_up();
    pair.source.execute(MISSED);
    wait_until("the log is removed", || {
        pair.source.execute("SELECT pg_switch_wal(); CHECKPOINT");
        pair.slot_has("wal_status = 'lost'")
    });
    assert_needs_reload(&pair, "removed log");
}

#[test]
fn a_source_restored_to_an_earlier_time_is_a_gap() {
    let mut server = PostgresServer::start(&[]);
    let pair = Pair::between(server.database(), Database::create(), ENTRIES);
    pair.pipeline.catch_up();
    let (data, backup) = (server.data_dir(), server.data_dir().with_extension("backup"));
    server.stop();
    assert!(Command::new("cp").arg("-a").args([&data, &backup]).status().unwrap().success());
    server.start_again();
    pair.source.execute("SELECT pg_switch_wal()");
    pair.source.execute(MISSED);
    pair.assert_catches_up(&["entry"]);

    server.stop();
    fs::remove_dir_all(&data).unwrap();
    fs::rename(&backup, &data).unwrap();
    server.start_again();
    assert_needs_reload(&pair, "restored");
}

#[test]
fn an_accepted_gap_loses_only_what_was_missed() {
    let pair = Pair::loaded(ENTRIES);
    pair.source.execute(MISSED);
    remake_slot(&pair);
    pair.source.execute("INSERT INTO entry VALUES (4, 'in the new slot')");
    pair.pipeline.with(&["--accept-gap"]).catch_up().says("gap");
    assert_eq!(pair.target.rows(IDS), rows(&["1", "2", "4"]));

    pair.drop_slot();
    pair.pipeline.with(&["--accept-gap"]).catch_up();
    pair.source.execute("INSERT INTO entry VALUES (5, 'later')");
    pair.pipeline.catch_up();
    assert_eq!(pair.target.rows(IDS), rows(&["1", "2", "4", "5"]));
}

#[test]
fn a_full_vacuum_is_no_gap() {
    let pair = Pair::loaded(ENTRIES);
    pair.source.execute(MISSED);
    pair.source.execute("VACUUM FULL entry");
    pair.assert_catches_up(&["entry"]);
}

#[test]
fn a_reload_keeps_the_copy_of_a_table_that_has_become_a_partition() {
    let pair = Pair::loaded(ENTRIES);
    let copied = pair.target.rows(IDS);
    pair.source.execute(
        "CREATE TABLE parent (id int PRIMARY KEY, note text) PARTITION BY RANGE (id);
         ALTER TABLE parent ATTACH PARTITION entry DEFAULT",
    );
    pair.pipeline.with(&["--reload"]).catch_up().says("its rows stay at the target");
    assert!(!copied.is_empty());
    assert_eq!(pair.target.rows(IDS), copied);
}
