//! Restored, copied and tampered databases.

use std::fs;

use crate::pair::{ENTRIES, Pair};
use crate::support::{Afterimage, SqliteFile, rows};

fn back_up(database: &SqliteFile) -> SqliteFile {
    let backup = SqliteFile::new();
    database.connect().execute("VACUUM INTO ?1", [backup.path().to_str()]).unwrap();
    backup
}

fn restore(backup: &SqliteFile, database: &SqliteFile) {
    fs::rename(backup.path(), database.path()).unwrap();
}

#[test]
fn a_restored_source_is_a_gap_even_once_its_log_has_grown() {
    let pair = Pair::loaded(ENTRIES);
    let backup = back_up(&pair.source);
    pair.execute("INSERT INTO entry VALUES (3, 'lost')");
    pair.pipeline.catch_up();
    restore(&backup, &pair.source);
    pair.pipeline.refuses(&["gap", "restored", "--reload"]);
    pair.execute("INSERT INTO entry VALUES (4, 'four'), (5, 'five')");
    pair.pipeline.refuses(&["gap", "restored", "--reload"]);

    pair.pipeline.with(&["--reload"]).catch_up();
    pair.execute("DELETE FROM entry WHERE id = 1");
    pair.catch_up_to_equal();
}

#[test]
fn a_source_that_is_replaced_under_a_running_pipeline_is_a_gap() {
    let pair = Pair::in_mode("DELETE", ENTRIES);
    let mut running = pair.follow();
    let backup = back_up(&pair.source);
    pair.execute("INSERT INTO entry VALUES (3, 'lost')");
    pair.await_delivery(&mut running);
    restore(&backup, &pair.source);
    running.wait().fails_with(&["gap", "restored"]);
}

#[test]
fn a_restored_target_is_a_gap_that_may_be_accepted() {
    let pair = Pair::loaded(ENTRIES);
    let backup = back_up(&pair.copy);
    pair.execute("INSERT INTO entry VALUES (3, 'missed')");
    pair.pipeline.catch_up();
    restore(&backup, &pair.copy);
    pair.pipeline.refuses(&["gap", "--accept-gap"]);
    pair.pipeline.with(&["--accept-gap"]).catch_up().says("going on");
    pair.execute("INSERT INTO entry VALUES (4, 'four')");
    pair.pipeline.catch_up();
    assert_eq!(pair.copy.rows("SELECT id FROM entry"), rows(&["1", "2", "4"]));
}

#[test]
fn a_copy_of_the_source_is_a_gap_and_another_database_is_another_source() {
    let pair = Pair::loaded(ENTRIES);
    pair.execute("INSERT INTO entry VALUES (3, 'three')");
    let from = |source: &SqliteFile| {
        Afterimage::replicate(source.url(), pair.copy.url()).named(&pair.pipeline.name)
    };
    from(&Pair::new(ENTRIES).source).refuses(&["another source", "--name"]);
    let moved = back_up(&pair.source);
    from(&moved).refuses(&["gap", "is a copy of", "--accept-gap"]);
    from(&moved).with(&["--accept-gap"]).catch_up();
    from(&moved).catch_up();
    pair.assert_equal();
}

#[test]
fn a_lost_trigger_is_a_gap_and_accepting_it_keeps_what_was_logged() {
    let pair = Pair::loaded(ENTRIES);
    let trigger =
        pair.source.rows("SELECT name FROM sqlite_schema WHERE name GLOB '*after_delete*'");
    pair.execute(&format!(
        "DROP TRIGGER {}; DELETE FROM entry WHERE id = 1; INSERT INTO entry VALUES (3, 'three')",
        trigger[0][0].as_ref().unwrap()
    ));
    let pipeline = pair.pipeline.set("on_doubt=stop");
    pipeline.refuses(&["gap", "lost its triggers"]);
    pipeline.with(&["--accept-gap"]).catch_up();
    pair.execute("DELETE FROM entry WHERE id = 2; VACUUM; VACUUM");
    pair.pipeline.catch_up();
    assert_eq!(pair.copy.rows("SELECT id FROM entry"), rows(&["1", "3"]));
}

#[test]
fn a_hole_in_the_log_is_a_gap() {
    let pair = Pair::loaded(ENTRIES);
    pair.execute("INSERT INTO entry VALUES (3, 'three'), (4, 'four'), (5, 'five')");
    pair.execute(&format!("DELETE FROM {} WHERE v2 = 'four'", pair.log()));
    pair.pipeline.refuses(&["gap", "missing or damaged", "--reload"]);
    assert_eq!(pair.copy.rows("SELECT count(*) FROM entry"), rows(&["2"]));
    pair.pipeline.with(&["--reload"]).catch_up();
    pair.assert_equal();
}

#[test]
fn a_later_format_is_refused() {
    let pair = Pair::loaded(ENTRIES);
    pair.execute(&format!(
        "UPDATE afterimage_capture_{} SET value = json_set(value, '$.format', 2) WHERE key = 'header'",
        pair.pipeline.name
    ));
    pair.pipeline.refuses(&["format 2", "newer version"]);
}
